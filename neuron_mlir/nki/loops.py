"""Loops that run on the device. The Python of a body runs once, to trace it."""

import ast
import dis
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any, NoReturn

from xdsl.ir import Operation

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron import LoopOp, NextOp
from neuron_mlir.dialects.neuron.locations import stack_of
from neuron_mlir.nki import restrictions, tracing
from neuron_mlir.nki.doubts import Doubt
from neuron_mlir.nki.isa.registers import register_alloc, register_move
from neuron_mlir.nki.python_state import Snapshot
from neuron_mlir.nki.source_loops import loop_with_header
from neuron_mlir.nki.tensor import NkiTensor
from neuron_mlir.nki.tracing import Trace
from neuron_mlir.nki.values import RunTimeValue, VirtualRegister
from neuron_mlir.nki.views import whole_number
from neuron_mlir.wire.fields import I32

Bound = int | VirtualRegister

_GET_ITER = dis.opmap["GET_ITER"]


@dataclass(frozen=True)
class _DynamicRange:
    """Like a `range`, it can serve several loops."""

    start: Bound
    stop: Bound
    step: int

    def __iter__(self) -> Iterator[VirtualRegister]:
        frame = sys._getframe(1)
        is_plain = frame.f_code.co_code[frame.f_lasti] == _GET_ITER
        # Otherwise something like `enumerate` takes the indices, and may count them.
        is_hidden = not is_plain or bool(frame.f_code.co_flags & inspect.CO_GENERATOR)
        return _counting(self.start, self.stop, self.step, is_hidden=is_hidden)

    def __len__(self) -> NoReturn:
        """`list` and `tuple` ask this too, and would leave the loop with an empty body."""
        message = "a dynamic range has its indices only when the kernel runs"
        raise Error(f"{message}; use it directly in a `for` statement", "run-time-value")


def dynamic_range(
    start: Bound, stop: Bound | None = None, step: int = 1
) -> Iterable[VirtualRegister]:
    """A loop over `range(start, stop, step)` whose bounds may be registers, and whose index is."""
    return _DynamicRange(0, start, step) if stop is None else _DynamicRange(start, stop, step)


def fori_loop(
    lower: Bound, upper: Bound, body_fun: Callable[[VirtualRegister], object], step: int = 1
) -> None:
    """Run `body_fun(i)` for each i of `dynamic_range(lower, upper, step)`."""
    for index in _counting(lower, upper, step, body=body_fun):
        if not isinstance(body_fun(index), tracing.NkiInstruction | None):
            tracing.active().warn_of(restrictions.BODY_RESULT)


def while_loop(init: Bound, body_fun: Callable[[VirtualRegister], Bound]) -> None:
    """While a value is not zero, starting from `init`, replace it by what `body_fun` returns."""
    condition = _holding(init)
    for _ in _passes([condition], None, body=body_fun):
        if (following := body_fun(register_alloc(condition))) is None:
            raise Error("the body of a while_loop must return its next condition", "bad-argument")
        if not (isinstance(init, VirtualRegister) and isinstance(following, VirtualRegister)):
            tracing.active().warn_of(restrictions.CONDITION)
        register_move(condition, following)


def test_of_while(register: VirtualRegister, frame: FrameType) -> bool:
    """Open a loop at a `while` statement's first test, and close it at its second."""
    statement, trace = loop_with_header(frame), tracing.active()
    if not isinstance(statement, ast.While) or isinstance(statement.test, ast.BoolOp | ast.UnaryOp):
        raise Error(
            "a register's value exists only when the kernel runs, so Python cannot branch on it; "
            "loop with `while register:` in a source file, nl.while_loop or nl.fori_loop",
            "run-time-value",
        )
    if running := trace.while_statements.pop((frame, statement), None):
        condition, passes = running
        register_move(condition, register)
    else:
        passes = _passes([condition := register_alloc(register)], None)
    if goes_on := next(passes, False):
        trace.while_statements[frame, statement] = condition, passes
    return goes_on


def require_closed(trace: Trace) -> None:
    _require_innermost(trace, None)


@contextmanager
def counted_loop(start: Any, stop: Any, step: int) -> Iterator[VirtualRegister]:
    """A loop for code that builds kernels, and answers for its own state."""
    loop = _open([counter := _holding(start), _holding(stop)], step)
    yield _index(counter)
    _close(loop)


def _counting(
    start: Any, stop: Any, step: Any, *, body: object = None, is_hidden: bool = False
) -> Iterator[VirtualRegister]:
    if isinstance(start, NkiTensor) or isinstance(stop, NkiTensor):
        tracing.active().warn_of(restrictions.TENSOR_BOUND)
    registers, step = [_holding(start), _holding(stop)], whole_number(step, "a loop's step")
    if not 0 < step <= I32.high:
        raise Error(f"the step of a dynamic loop must be positive, not {step}", "bad-argument")
    is_known = not any(isinstance(bound, RunTimeValue) for bound in (start, stop))
    trips = len(range(int(start), int(stop), step)) if is_known else None
    for _ in _passes(registers, step, trips, body=body, is_hidden=is_hidden):
        yield _index(registers[0])


def _index(counter: VirtualRegister) -> VirtualRegister:
    index = register_alloc(counter)  # a copy, since the counter belongs to the loop
    index.is_loop_index = True
    return index


def _holding(value: Any) -> VirtualRegister:
    return register_alloc(whole_number(value, "a bound of a loop") if value is None else value)


def _passes(
    registers: list[VirtualRegister],
    step: int | None,
    trips: int | None = None,
    *,
    body: object = None,
    is_hidden: bool = False,
) -> Iterator[bool]:
    """Yield for the body to be traced: once, unless this trace is to settle a doubt."""
    trace = tracing.active()
    where, probe = trace.stack(), trace.probe

    def watch() -> Callable[[LoopOp], Doubt | None]:
        """Call the result after the body. It gives None if that has surely changed nothing."""
        state = Snapshot([*(frame for frame, _ in trace.frames()), body])
        hoisted = set(trace.hoisted)

        def doubt(loop: LoopOp) -> Doubt | None:
            changes = (c for c in state.changes() if _may_matter(c.old, c.new, loop, hoisted))
            unseen = filter(None, ["an iterator" if is_hidden else state.unseen])
            changed = tuple(dict.fromkeys(change.path for change in changes)) or tuple(unseen)
            return (
                Doubt(changed, trips is not None, state, state.can_restore()) if changed else None
            )

        return doubt

    if probe is None or where not in probe.doubted:
        doubt = watch() if probe is None and trips != 1 else None
        loop = _open(registers, step)
        yield True
        _close(loop)
        if doubt and (found := doubt(loop)):
            earlier = trace.doubts.get(where, found)
            trace.doubts[where] = earlier._replace(
                is_counted=earlier.is_counted and found.is_counted
            )
        return
    most = 1 if probe.guess is None else probe.guess if trips is None else trips
    for number in range(1, most + 1) or [0]:
        doubt = watch() if number == 2 and trips != 2 else None
        probe.passes[loop := _open(registers, step)] = number
        if number:
            yield True
        _close(loop)
        if number == trips or (doubt and not doubt(loop)):
            return
        if number > 1 and not probe.can_afford(trace.growth.count, is_counted=trips is not None):
            break
    probe.unfinished.add(where)


def _may_matter(old: object, new: object, loop: LoopOp, hoisted: set[Operation]) -> bool:
    """Not if a view is made again, or something of an earlier pass gives way, unused, to its like.

    `hoisted` is what loops had made outside themselves before this pass.
    """
    if isinstance(old, tracing.NkiInstruction) and isinstance(new, tracing.NkiInstruction):
        return False
    if not (isinstance(old, RunTimeValue) and isinstance(new, RunTimeValue)):
        return True
    if old.form != new.form or any(
        _may_matter(*pair, loop, hoisted) for pair in zip(old.movers, new.movers, strict=True)
    ):
        return True
    if old.definition is new.definition:
        return False
    trace, maker, remaker = tracing.active(), old.definition.owner, new.definition.owner
    is_earlier = maker in hoisted or (
        isinstance(maker, Operation) and maker.parent_op() not in (None, *trace.loops)
    )
    is_carried = any(loop.is_ancestor(use.operation) for use in old.definition.uses)
    is_fresh = loop.is_ancestor(remaker) or (remaker in trace.hoisted and remaker not in hoisted)
    return is_carried or not (is_earlier and is_fresh)


def _open(registers: list[VirtualRegister], step: int | None) -> LoopOp:
    trace = tracing.active()
    if trace.orderings.is_in_order:
        message = "a dynamic loop cannot stand inside nl.no_reorder(), which orders straight code"
        raise Error(f"{message}; put the `with` inside the loop's body", "run-time-value")
    loop = LoopOp.of(trace.location(), [register.as_value() for register in registers], step)
    trace.add(loop)
    trace.loops.append(loop)
    return loop


def _close(loop: LoopOp) -> None:
    trace = tracing.active()
    _require_innermost(trace, loop)
    trace.add(NextOp.create(location=loop.location))
    trace.loops.pop()


def _require_innermost(trace: Trace, loop: LoopOp | None) -> None:
    if trace.loops and trace.loops[-1] is not loop:
        message = (
            "this dynamic loop is left by break or return, which Python does once, while tracing"
        )
        fix = "make its condition zero instead"
        raise Error(f"{message}; {fix}", "run-time-value", stack_of(trace.loops[-1]))
