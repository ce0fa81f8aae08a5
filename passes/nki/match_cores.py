"""match-cores: the two cores come to the same meetings in the same order.

A meeting blocks until the other core reaches one too, so any other program would deadlock, or
exchange the wrong tiles.
"""

from dataclasses import dataclass
from itertools import zip_longest

from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import Arch
from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.neuron.cores import cores_beside
from neuron_mlir.dialects.neuron.locations import error_at, stack_of
from neuron_mlir.dialects.neuron.loops import in_order, loops_around
from neuron_mlir.passes.base import KernelPass


@dataclass(frozen=True)
class MatchCoresPass(KernelPass):
    """Refuse a barrier or an exchange that the other core does not answer."""

    name = "match-cores"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        if kernel is (cores := cores_beside(kernel))[0]:
            paired_meetings(cores)


def paired_meetings(cores: list[FuncOp]) -> list[tuple[forms.Meeting, ...]]:
    """For each meeting, its op on each core."""
    meetings = [
        [op for op in in_order(core.body.block) if isinstance(op, forms.Meeting)] for core in cores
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


def _describe(op: forms.Meeting | None) -> str:
    if op is None:
        return "ended"
    text = "a core_barrier"
    if isinstance(op, forms.Exchange):
        src = op.ref("src").pattern
        size = f"{src.partitions} x {src.elements} {src.dtype}"
        text = f"a sendrecv of {size} on pipe {op.pipe.value.data}"
    return text + " in a loop" * len(list(loops_around(op)))


def _place(op: forms.Meeting | None) -> str:
    return f" ({stack[0]})" if op is not None and (stack := stack_of(op)) else ""
