"""match-cores: the two cores come to the same meetings in the same order.

A meeting blocks until the other core reaches one too, so any other program would deadlock, or
exchange the wrong tiles. The vendor also wants the same dynamic loops on both; we run any.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from neuron_mlir.arch import Arch
from neuron_mlir.dialects.instructions.cores import Exchange, Meeting
from neuron_mlir.dialects.instructions.registers import RegisterMove, Sequenced
from neuron_mlir.dialects.neuron import LoopOp, NextOp
from neuron_mlir.dialects.neuron.cores import cores_beside
from neuron_mlir.dialects.neuron.locations import error_at, stack_of
from neuron_mlir.dialects.neuron.loops import in_order, loops_around
from neuron_mlir.passes.base import KernelPass
from neuron_mlir.portability import Restriction


@dataclass(frozen=True)
class MatchCoresPass(KernelPass):
    """Refuse a barrier or an exchange that the other core does not answer; warn of unlike loops."""

    name = "match-cores"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        if kernel is (cores := cores_beside(kernel))[0]:
            paired_meetings(cores)
            if len(cores) > 1:
                _warn_of_other_loops(cores)


class _Loop(NamedTuple):
    op: LoopOp
    depth: int
    trips: int | None
    """If constants decide it."""


def _warn_of_other_loops(cores: list[FuncOp]) -> None:
    for first, second in zip_longest(*map(_loops, cores)):
        if first is None or second is None or first.depth != second.depth:
            difference = "this dynamic loop has no counterpart on the other core"
        elif None not in (first.trips, second.trips) and first.trips != second.trips:
            difference = f"this loop has {first.trips} trips on core 0 and {second.trips} on core 1"
        else:
            continue
        problem = f"{difference}, but the vendor needs the same control flow on both"
        instead = "give both cores the same loops and bounds, or use a Python loop"
        restriction = Restriction(problem, "the NKI guide to logical cores", instead)
        restriction.warning(stack_of((first or second).op)).issue()
        return


def _loops(kernel: FuncOp) -> Iterator[_Loop]:
    constants: dict[SSAValue, int | None] = {}
    for op in in_order(kernel.body.block):
        if isinstance(op, LoopOp):
            start, stop = (constants.get(op.operands[place]) for place in (0, -1))
            trips = None
            if op.step and start is not None and stop is not None:
                trips = len(range(start, stop, op.step.value.data))
            yield _Loop(op, len(list(loops_around(op))), trips)
        if isinstance(op, LoopOp | NextOp):
            constants.clear()  # another trip may have changed any
        elif isinstance(op, RegisterMove):
            value = constants.get(op.registers[-1]) if op.value is None else op.value.value.data
            constants[op.registers[0]] = value
        elif isinstance(op, Sequenced) and op.SETS_REGISTER:
            constants[op.registers[0]] = None


def paired_meetings(cores: list[FuncOp]) -> list[tuple[Meeting, ...]]:
    """For each meeting, its op on each core."""
    meetings = [
        [op for op in in_order(core.body.block) if isinstance(op, Meeting)] for core in cores
    ]
    pairs = []
    for number, ops in enumerate(zip_longest(*meetings), 1):
        some = next(op for op in ops if op is not None)
        if len(cores) == 1:
            message = f"{some.name} needs a second core; launch the kernel as kernel[2](...)"
            raise error_at(some, message, "unmatched-cores")
        if len(set(map(_describe, ops))) > 1:
            sides = (f"core {core} has {_describe(op)}{_place(op)}" for core, op in enumerate(ops))
            message = f"the cores disagree on their meeting {number}: {', but '.join(sides)}"
            raise error_at(some, message, "unmatched-cores")
        pairs.append(ops)
    return pairs


def _describe(op: Meeting | None) -> str:
    if op is None:
        return "ended"
    text = "a core_barrier"
    if isinstance(op, Exchange):
        src = op.ref("src").pattern
        size = f"{src.partitions} x {src.elements} {src.dtype}"
        text = f"a sendrecv of {size} on pipe {op.pipe.value.data}"
    return text + " in a loop" * len(list(loops_around(op)))


def _place(op: Meeting | None) -> str:
    return f" ({stack[0]})" if op is not None and (stack := stack_of(op)) else ""
