"""Loops that run on the device. The Python of a body runs once, to trace it."""

import ast
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any, NoReturn

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron import LoopOp, NextOp
from neuron_mlir.dialects.neuron.locations import stack_of
from neuron_mlir.nki import restrictions, tracing
from neuron_mlir.nki.isa.registers import register_alloc, register_move
from neuron_mlir.nki.python_state import watch_closure, watch_statement
from neuron_mlir.nki.source_loops import loop_with_header
from neuron_mlir.nki.tensor import NkiTensor
from neuron_mlir.nki.tracing import OpenLoop, Trace
from neuron_mlir.nki.values import VirtualRegister
from neuron_mlir.nki.views import whole_number

Bound = int | VirtualRegister


@dataclass(frozen=True)
class _DynamicRange:
    """Like a `range`, it can serve several loops."""

    start: Bound
    stop: Bound
    step: int

    def __iter__(self) -> Iterator[VirtualRegister]:
        return _counting(self.start, self.stop, self.step, watch_statement(sys._getframe(1)))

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
    for index in _counting(lower, upper, step, watch_closure(body_fun)):
        if not isinstance(body_fun(index), tracing.NkiInstruction | None):
            tracing.active().warn_of(restrictions.BODY_RESULT)


def while_loop(init: Bound, body_fun: Callable[[VirtualRegister], Bound]) -> None:
    """While a value is not zero, starting from `init`, replace it by what `body_fun` returns."""
    loop, warn_of_changes = _open([condition := _holding(init)]), watch_closure(body_fun)
    if (following := body_fun(register_alloc(condition))) is None:
        raise Error("the body of a while_loop must return its next condition", "bad-argument")
    if not (isinstance(init, VirtualRegister) and isinstance(following, VirtualRegister)):
        tracing.active().warn_of(restrictions.CONDITION)
    register_move(condition, following)
    _close(loop)
    warn_of_changes()


def test_of_while(register: VirtualRegister, frame: FrameType) -> bool:
    """Open a loop at a `while` statement's first test, and close it at its second."""
    statement, trace = loop_with_header(frame), tracing.active()
    if not isinstance(statement, ast.While) or isinstance(statement.test, ast.BoolOp | ast.UnaryOp):
        raise Error(
            "a register's value exists only when the kernel runs, so Python cannot branch on it; "
            "loop with `while register:` in a source file, nl.while_loop or nl.fori_loop",
            "run-time-value",
        )
    for loop in trace.loops:
        if isinstance(loop.key, tuple) and loop.key[:2] == (frame, statement):
            _require_innermost(trace, loop)
            condition, warn_of_changes = loop.key[2:]
            register_move(condition, register)
            _close(loop)
            warn_of_changes()
            return False
    condition = register_alloc(register)
    _open([condition], key=(frame, statement, condition, watch_statement(frame)))
    return True


def require_closed(trace: Trace) -> None:
    _require_innermost(trace, None)


def _counting(
    start: Any, stop: Any, step: Any, warn_of_changes: Callable[[], None]
) -> Iterator[VirtualRegister]:
    if isinstance(start, NkiTensor) or isinstance(stop, NkiTensor):
        tracing.active().warn_of(restrictions.TENSOR_BOUND)
    counter = _holding(start)
    loop = _open([counter, _holding(stop)], whole_number(step, "the step of a dynamic loop"))
    index = register_alloc(counter)  # a copy, since the counter belongs to the loop
    index.is_loop_index = True
    yield index
    _close(loop)
    warn_of_changes()


@contextmanager
def counted_loop(start: Any, stop: Any, step: Any) -> Iterator[VirtualRegister]:
    yield from _counting(start, stop, step, lambda: None)


def _holding(value: Any) -> VirtualRegister:
    return register_alloc(whole_number(value, "a bound of a loop") if value is None else value)


def _open(
    registers: list[VirtualRegister], step: int | None = None, key: object = None
) -> OpenLoop:
    trace = tracing.active()
    if trace.ordered_blocks:
        message = "a dynamic loop cannot stand inside nl.no_reorder(), which orders straight code"
        raise Error(f"{message}; put the `with` inside the loop's body", "run-time-value")
    if step is not None and not 0 < step < 1 << 31:
        raise Error(f"the step of a dynamic loop must be positive, not {step}", "bad-argument")
    trace.add(
        op := LoopOp.of(trace.location(), [register.as_value() for register in registers], step)
    )
    trace.loops.append(loop := OpenLoop(op, key))
    return loop


def _close(loop: OpenLoop) -> None:
    trace = tracing.active()
    _require_innermost(trace, loop)
    trace.add(NextOp.create(location=loop.op.location))
    trace.loops.pop()


def _require_innermost(trace: Trace, loop: OpenLoop | None) -> None:
    if trace.loops and trace.loops[-1] is not loop:
        message = (
            "this dynamic loop is left by break or return, which Python does once, while tracing"
        )
        fix = "make its condition zero instead"
        raise Error(f"{message}; {fix}", "run-time-value", stack_of(trace.loops[-1].op))
