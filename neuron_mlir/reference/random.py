"""What the instructions on random numbers mean."""

from neuron_mlir.dialects.instructions.random import (
    Dropout,
    Rand2,
    RandGetState,
    RandSetState,
    Rng,
    SetRngSeed,
)
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.numerics import random
from neuron_mlir.reference.meaning import means, operands
from neuron_mlir.reference.state import State


@means(Rng)
def _rng(op: Rng, refs: Refs, state: State) -> None:
    dst, source = state.operand(refs["dst"]), state.generators[op.runs_on]
    dst.store(random.random_bits(source, dst.partitions, refs["dst"].pattern.elements, dst.dtype))


@means(Rand2)
def _rand2(op: Rand2, refs: Refs, state: State) -> None:
    dst, source = state.operand(refs["dst"]), state.generators[op.runs_on]
    low, high = state.scalar(refs.get("min", op.min)), state.scalar(refs.get("max", op.max))
    count = refs["dst"].pattern.elements
    dst.store(random.between(source, low, high, dst.partitions, count, dst.dtype))


@means(Dropout)
def _dropout(op: Dropout, refs: Refs, state: State) -> None:
    dst, data = operands(refs, state, "dst", "data")
    threshold = state.scalar(refs.get("prob", op.prob))
    dst.store(random.dropout(state.generators[op.runs_on], data, threshold))


@means(RandGetState)
def _get_state(op: RandGetState, refs: Refs, state: State) -> None:
    dst = state.operand(refs["dst"])
    dst.store(state.generators[op.runs_on].get(dst.partitions))


@means(RandSetState)
def _set_state(op: RandSetState, refs: Refs, state: State) -> None:
    state.generators[op.runs_on].set(state.operand(refs["src_seeds"]))


@means(SetRngSeed)
def _seed(op: SetRngSeed, refs: Refs, state: State) -> None:
    state.generators[op.runs_on].seed(state.operand(refs["src_seeds"]).bits().item())
