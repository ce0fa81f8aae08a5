"""Dynamic loops whose bodies change Python's state, which may or may not matter.

A body is traced once and stands for every pass. That is wrong if Python would trace a later pass
otherwise, or what follows the loop after some other number of passes. Yet kernels also count names
and addresses, or keep logs, to no ill effect. So the kernel is traced again, with such bodies run
several times and then not at all, and is refused if any instruction differs.
"""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.dialects.neuron import AllocOp, ConstantOp, LoopOp
from neuron_mlir.dialects.neuron.locations import stack_of
from neuron_mlir.nki.python_state import Snapshot
from neuron_mlir.sources import Stack

_MOST_PASSES = 256
_MOST_INSTRUCTIONS = 4096
"""What a probe may spend on passes beyond the second."""
_MOST_NAMED = 3


class Doubt(NamedTuple):
    changed: tuple[str, ...]
    """Empty if a change could not have been seen."""
    may_repeat: bool
    may_not_run: bool


@dataclass
class Probe:
    """How often to run the doubted bodies. Each pass becomes a loop of its own."""

    doubted: Sequence[Stack]
    most_passes: int
    spare_instructions: int = _MOST_INSTRUCTIONS
    passes: dict[Operation, int] = field(default_factory=dict)
    """The number of the pass that each such loop holds, or 0 if it is empty."""


class Traced(NamedTuple):
    block: Block
    hoisted: set[Operation]
    """The buffers that a loop's body has made outside it."""
    returns: Any
    failure: Exception | None = None


def settle(
    doubts: dict[Stack, Doubt], first: Traced, retrace: Callable[[Probe], Traced], state: Snapshot
) -> None:
    """`state` is all that the kernel can reach, which the probes leave as they found it."""

    def run(loops: list[Stack], most_passes: int) -> Exception | None:
        probe = Probe(loops, most_passes)
        try:
            with redirect_stdout(io.StringIO()):
                second = retrace(probe)
        finally:
            state.restore()
        comparison = _Comparison(first, second, probe)
        if (difference := comparison.first_difference()) is not None:
            raise _refusal(doubts, comparison.loop or loops[0], stack_of(difference))
        if second.failure is None and second.returns != first.returns:
            raise _refusal(doubts, loops[0], ())
        return second.failure

    repeating = [loop for loop, doubt in doubts.items() if doubt.may_repeat]
    # An allocator that never frees will assert sooner or later, which says nothing.
    failure = repeating and run(repeating, _MOST_PASSES) and run(repeating, 2)
    if failure and not isinstance(failure, AssertionError):
        raise _refusal(doubts, repeating[0], getattr(failure, "stack", ()))
    if skippable := [loop for loop, doubt in doubts.items() if doubt.may_not_run]:
        run(skippable, 0)


def _refusal(doubts: dict[Stack, Doubt], loop: Stack, effect: Stack) -> Error:
    changed = one_of(doubts[loop].changed[:_MOST_NAMED] or ["an iterator"])
    message = (
        f"the body of a dynamic loop is traced once, so Python changes {changed} once rather than "
        "in each pass; update a tile or a register in place instead, or unroll the loop with range"
    )
    return Error(message, "python-state", loop).noting("this depends on that", effect)


class _Comparison:
    """Two traces are alike if they differ at most in the names and addresses of their buffers."""

    def __init__(self, first: Traced, second: Traced, probe: Probe) -> None:
        self._first, self._second, self._probe = first, second, probe
        self._twins: dict[SSAValue, SSAValue] = {}
        self._taken: set[SSAValue] = set()
        self.loop: Stack = ()
        """The doubted loop that was passed last."""

    def first_difference(self) -> Operation | None:
        return self._in_blocks(self._first.block, self._second.block)

    def _in_blocks(self, first: Block, second: Block) -> Operation | None:
        ops, known = _steps(first), len(self._twins)
        op: Operation | None = None
        for other in _steps(second):
            if self._probe.passes.get(other, 0) > 1:
                assert op is not None
                self._forget_made_in(op, known)
            else:
                op, known = next(ops, None), len(self._twins)
            if op is None or not self._are_alike(op, other):
                return op or other
            if other in self._probe.passes:
                self.loop = stack_of(other)
            has_body = isinstance(op, LoopOp) and self._probe.passes.get(other, 1)
            if has_body and (inner := self._in_blocks(op.regions[0].block, other.regions[0].block)):
                return inner
        return None if self._second.failure else next(ops, None)

    def _forget_made_in(self, loop: Operation, known: int) -> None:
        for value in list(self._twins)[known:]:
            if value.owner in self._first.hoisted or loop.is_ancestor(value.owner):
                del self._twins[value]

    def _are_alike(self, op: Operation, other: Operation) -> bool:
        return (
            type(op) is type(other)
            and _settings(op) == _settings(other)
            and len(op.operands) == len(other.operands)
            and all(map(self._pair, (*op.operands, *op.results), (*other.operands, *other.results)))
        )

    def _pair(self, value: SSAValue, other: SSAValue) -> bool:
        if (
            value not in self._twins
            and other not in self._taken
            and _origin(value) == _origin(other)
        ):
            self._twins[value] = other
            self._taken.add(other)
        return self._twins.get(value) is other


def _steps(block: Block) -> Iterator[Operation]:
    return (op for op in block.ops if not isinstance(op, AllocOp | ConstantOp))


def _settings(op: Operation) -> object:
    return {name: value for name, value in op.properties.items() if name not in ("event", "after")}


def _origin(value: SSAValue) -> object:
    if isinstance(value, BlockArgument):
        return value.index
    return value.type, value.owner.properties if isinstance(value.owner, ConstantOp) else None
