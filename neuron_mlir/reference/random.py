"""What the instructions on random numbers mean."""

from neuron_mlir.dialects import nki
from neuron_mlir.numerics import random
from neuron_mlir.reference.semantics import Refs, means, operands
from neuron_mlir.reference.state import State


@means(nki.RngOp)
def _rng(op: nki.RngOp, refs: Refs, state: State) -> None:
    dst, source = state.operand(refs["dst"]), state.generators[op.drawn_from]
    dst.store(random.random_bits(source, dst.partitions, refs["dst"].pattern.elements, dst.dtype))


@means(nki.Rand2Op)
def _rand2(op: nki.Rand2Op, refs: Refs, state: State) -> None:
    dst, source = state.operand(refs["dst"]), state.generators[op.drawn_from]
    low, high = state.scalar(refs.get("min", op.min)), state.scalar(refs.get("max", op.max))
    count = refs["dst"].pattern.elements
    dst.store(random.between(source, low, high, dst.partitions, count, dst.dtype))


@means(nki.DropoutOp)
def _dropout(op: nki.DropoutOp, refs: Refs, state: State) -> None:
    dst, data = operands(refs, state, "dst", "data")
    threshold = state.scalar(refs.get("prob", op.prob))
    dst.store(random.dropout(state.generators[op.drawn_from], data, threshold))


@means(nki.RandGetStateOp)
def _get_state(op: nki.RandGetStateOp, refs: Refs, state: State) -> None:
    dst = state.operand(refs["dst"])
    dst.store(state.generators[op.drawn_from].get(dst.partitions))


@means(nki.RandSetStateOp)
def _set_state(op: nki.RandSetStateOp, refs: Refs, state: State) -> None:
    state.generators[op.drawn_from].set(state.operand(refs["src_seeds"]))


@means(nki.SetRngSeedOp)
def _seed(op: nki.SetRngSeedOp, refs: Refs, state: State) -> None:
    state.generators[op.drawn_from].seed(state.operand(refs["src_seeds"]).bits().item())
