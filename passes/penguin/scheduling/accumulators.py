"""Which uses of an engine's accumulator may change places.

A chain runs from a fold that starts afresh to the last use before the next such fold. Most are one
fold and the read of its result. As long as those two stay together, their order among the other
short chains does not matter. A longer chain keeps its place.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from xdsl.ir import Operation

from neuron_mlir.arch import EngineType
from neuron_mlir.dialects.instructions.activation import SCALAR_ACCUMULATOR, Activating
from neuron_mlir.dialects.instructions.base import ChipInstruction
from neuron_mlir.dialects.instructions.folds import (
    VECTOR_ACCUMULATOR,
    Accumulating,
    ReadAccumulator,
)
from neuron_mlir.numerics.accumulator import AccumulatorCommand

_ACCUMULATORS = SCALAR_ACCUMULATOR, VECTOR_ACCUMULATOR


class Chains(NamedTuple):
    alone: set[Operation]
    """The ops of the short chains."""
    closing: set[Operation]
    """Among those, each read, which directly follows its fold."""


def chains_of(stretches: Iterable[Sequence[Operation]]) -> Chains:
    chains: list[list[ChipInstruction]] = []
    for stretch in stretches:
        latest: dict[EngineType, list[ChipInstruction]] = {}
        for op in stretch:
            if not isinstance(op, (Activating, Accumulating, ReadAccumulator)):
                continue
            if not any(state in _ACCUMULATORS for state, _ in op.state_accesses()):
                continue
            if not isinstance(op, ReadAccumulator) and op.command is not AccumulatorCommand.reduce:
                latest[op.runs_on] = []
                chains.append(latest[op.runs_on])
            chain = latest.get(op.runs_on)
            if chain is None or (chain and _lanes(op) > _lanes(chain[0])):
                return Chains(set(), set())  # it takes up a value from anywhere earlier
            chain.append(op)
    short = [chain for chain in chains if _is_short(*chain)]
    return Chains(
        {op for chain in short for op in chain}, {r for chain in short for r in chain[1:]}
    )


def _lanes(op: ChipInstruction) -> int:
    return op.ref("dst").pattern.partitions


def _is_short(fold: ChipInstruction, *rest: ChipInstruction) -> bool:
    return not rest or (list(rest) == [fold.next_op] and isinstance(rest[0], ReadAccumulator))
