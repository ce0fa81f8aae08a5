"""Dynamic loops whose bodies change Python's state, which may or may not matter.

A body is traced once and stands for every iteration. That is wrong if Python would trace a later
iteration otherwise, or what follows the loop after some other number of iterations. Yet kernels
also count names and addresses, or keep logs, to no ill effect. So the kernel is traced again, with
such bodies run as often as they will run or else 0, 2 and many times. It is refused if any
instruction differs, and draws a warning if such probes cannot cover all that may happen.
"""

import io
import logging
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from neuron_mlir.diagnostics import Error, KernelWarning, one_of
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import AllocOp, ConstantOp, LoopOp
from neuron_mlir.dialects.neuron.locations import stack_of
from neuron_mlir.dialects.neuron.loops import loops_around
from neuron_mlir.sources import Stack
from neuron_mlir.tracing.overlaps import Overlaps
from neuron_mlir.tracing.python_state import Snapshot

_MANY_ITERATIONS = 256
_MOST_INSTRUCTIONS = 16_384
"""What a probe may add to the kernel. A quarter, for loops that it cannot trace to their end."""
_MOST_NAMED = 3
_ADVICE = "update a tile or a register in place instead, or unroll the loop with range"


class Doubt(NamedTuple):
    changed: tuple[str, ...]
    """What the body has changed or, failing that, may have changed unseen."""
    is_counted: bool
    """Whether its number of iterations is known."""
    before: Snapshot
    can_undo: bool


@dataclass
class Probe:
    """How often to run the doubted bodies. Each iteration becomes a loop of its own."""

    doubted: Collection[Stack]
    guess: int | None = None
    """The iterations of a loop whose bounds only the run will tell. With None, each has one."""
    size: int = 0
    """The instructions of the first trace."""
    iterations: dict[Operation, int] = field(default_factory=dict)
    """The number of the iteration that each such loop holds, or 0 if it is empty."""
    unfinished: set[Stack] = field(default_factory=set)
    """The loops that were left while Python might still have done something new."""

    def can_afford(self, instructions: int, *, is_counted: bool) -> bool:
        return instructions - self.size < _MOST_INSTRUCTIONS // (1 if is_counted else 4)


class Traced(NamedTuple):
    block: Block
    hoisted: set[Operation]
    """The buffers that a loop's body has made outside it."""
    returns: Any
    size: int
    failure: Exception | None = None


def settle(
    doubts: dict[Stack, Doubt], first: Traced, retrace: Callable[[Probe], Traced], state: Snapshot
) -> list[KernelWarning]:
    """`state` is all that the kernel can reach, which the probes leave as they found it."""
    states = [state, *(doubt.before.retaken() for doubt in doubts.values())]
    inquiry = _Inquiry(doubts, first, retrace, states)
    try:
        with _silence():
            undecided = inquiry.undecided()
    finally:
        for each in states:
            each.restore()
    return [
        KernelWarning(
            f"the body of a dynamic loop is traced once, and it cannot be told whether a change of "
            f"{_named(doubts[loop])} between iterations would matter; if it does, {_ADVICE}",
            "python-state",
            loop,
        )
        for loop in doubts
        if loop in undecided
    ]


@contextmanager
def _silence() -> Iterator[None]:
    level = logging.root.manager.disable
    logging.disable()
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)


def _named(doubt: Doubt) -> str:
    return one_of(doubt.changed[:_MOST_NAMED])


@dataclass
class _Inquiry:
    doubts: dict[Stack, Doubt]
    first: Traced
    retrace: Callable[[Probe], Traced]
    states: list[Snapshot]

    def undecided(self) -> set[Stack]:
        """The loops of which nothing is proved. Raises the error, if a difference is."""
        loops = list(self.doubts)
        guessed = [loop for loop in loops if not self.doubts[loop].is_counted]
        undecided = self._try(loops, _MANY_ITERATIONS)
        if guessed and undecided:  # or else they have all come to rest after two iterations
            self._try(loops, 2)
        if guessed:
            self._try(loops, 0)
        if len(loops) > 1:  # one may undo what another does, or use up the probe
            for loop in filter({*undecided, *guessed}.__contains__, loops):
                self._try([loop], _MANY_ITERATIONS if loop in undecided else 0)
        return undecided

    def _trace(self, probe: Probe) -> Traced:
        for state in self.states:
            state.restore()
        for doubt in reversed(self.doubts.values()):
            doubt.before.restore()
        return self.retrace(probe)

    @cached_property
    def _control(self) -> Traced | None:
        """A plain trace from where the probes start, unless no two such traces are alike."""
        control = self._trace(Probe(()))
        again = self._trace(probe := Probe(self.doubts))
        is_stable = not control.failure and _Comparison(control, again, probe).differs() is None
        return control if is_stable else None

    def _try(self, loops: list[Stack], guess: int) -> set[Stack]:
        probed = self._trace(probe := Probe(loops, guess, self.first.size))
        if _Comparison(self.first, probed, probe).refusal(self.doubts):
            if error := _Comparison(probed, probed, probe).refusal(self.doubts):
                raise error
            if (control := self._control) is None:
                return set(loops)
            if error := _Comparison(control, probed, probe).refusal(self.doubts):
                raise error
            if not all(doubt.can_undo for doubt in self.doubts.values()):
                return set(loops)
        if probed.failure is None:
            return probe.unfinished
        if self._is_fatal(probed.failure, probe) and self._control:
            error = _refusal(self.doubts, stack_of(list(probe.iterations)[-1]), loops[0])
            reason = getattr(probed.failure, "message", repr(probed.failure))
            stack = getattr(probed.failure, "stack", None) or None
            raise error.noting(f"Python fails when it runs each iteration: {reason}", stack)
        return set(loops)

    def _is_fatal(self, failure: Exception, probe: Probe) -> bool:
        """An allocator that never frees will assert sooner or later, which proves nothing."""
        iterations = max(probe.iterations.values(), default=0)
        is_sure = all(self.doubts[loop].is_counted for loop in probe.doubted)
        if iterations < 2 or getattr(failure, "code", None) == "limit":
            return False
        if isinstance(failure, AssertionError):
            return is_sure and iterations == 2
        return is_sure or iterations == 2


def _refusal(doubts: dict[Stack, Doubt], loop: Stack, otherwise: Stack) -> Error:
    loop = loop if loop in doubts else otherwise
    message = (
        f"the body of a dynamic loop is traced once, so Python changes {_named(doubts[loop])} once "
        f"rather than in each iteration; {_ADVICE}"
    )
    return Error(message, "python-state", loop)


class _Comparison:
    """Two traces are alike if they differ at most in the names and addresses of their buffers.

    Before the first doubted loop, settings and constants may differ too, since it is not the cause.
    """

    def __init__(self, first: Traced, second: Traced, probe: Probe) -> None:
        self._first, self._second, self._probe = first, second, probe
        self._twins: dict[SSAValue, SSAValue] = {}
        self._taken: set[SSAValue] = set()
        self._overlaps = Overlaps(first.block), Overlaps(second.block)
        self._loop: Stack = ()
        """The doubted loop that is being repeated, or else the one that was passed last."""

    def differs(self) -> Stack | None:
        """Where they first do, if they do."""
        if op := self._in_blocks(self._first.block, self._second.block):
            return stack_of(op)
        return None if self._second.failure or self._second.returns == self._first.returns else ()

    def refusal(self, doubts: dict[Stack, Doubt]) -> Error | None:
        if (effect := self.differs()) is None:
            return None
        error = _refusal(doubts, self._loop, next(iter(self._probe.doubted)))
        return error.noting("this depends on that", effect)

    def _in_blocks(self, first: Block, second: Block) -> Operation | None:
        ops = (op for op in _steps(first) if self._probe.iterations.get(op, 0) < 2)
        known = len(self._twins)
        op: Operation | None = None
        for other in _steps(second):
            if self._probe.iterations.get(other, 0) > 1:
                assert op is not None
                self._forget_made_in(op, known)
            else:
                op, known = next(ops, None), len(self._twins)
            if op is None or not self._are_alike(op, other):
                return op or other
            if other in self._probe.iterations:
                self._loop = stack_of(other)
            has_body = isinstance(op, LoopOp) and self._probe.iterations.get(other, 1)
            if has_body and (inner := self._in_blocks(op.regions[0].block, other.regions[0].block)):
                return inner
            around = (
                each for each in loops_around(other) if self._probe.iterations.get(each, 0) > 1
            )
            if other in self._probe.iterations and (repeated := next(around, None)):
                self._loop = stack_of(repeated)
        return None if self._second.failure else next(ops, None)

    def _forget_made_in(self, loop: Operation, known: int) -> None:
        for value in list(self._twins)[known:]:
            if value.owner in self._first.hoisted or loop.is_ancestor(value.owner):
                del self._twins[value]

    def _are_alike(self, op: Operation, other: Operation) -> bool:
        return (
            type(op) is type(other)
            and (_settings(op) == _settings(other) or not self._loop)
            and len(op.operands) == len(other.operands)
            and all(map(self._pair, (*op.operands, *op.results), (*other.operands, *other.results)))
        )

    def _pair(self, value: SSAValue, other: SSAValue) -> bool:
        if (
            value not in self._twins
            and other not in self._taken
            and (_origin(value) == _origin(other) or not self._loop)
            and self._overlaps[0].are_alike(value, self._overlaps[1], other)
        ):
            self._twins[value] = other
            self._taken.add(other)
        return self._twins.get(value) is other


def _steps(block: Block) -> Iterator[Operation]:
    return (op for op in block.ops if not isinstance(op, AllocOp | ConstantOp))


def _settings(op: Operation) -> object:
    """Without those that change no result. Every engine fills with the same bits."""
    ignored = ("event", "after", *["engine"] * isinstance(op, nki.MemsetOp))
    return {name: value for name, value in op.properties.items() if name not in ignored}


def _origin(value: SSAValue) -> object:
    if isinstance(value, BlockArgument):
        return value.index
    return value.type, value.owner.properties if isinstance(value.owner, ConstantOp) else None
