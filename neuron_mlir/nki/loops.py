"""The ways in which a kernel writes a loop that runs on the device."""

import ast
import dis
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any, NoReturn

from neuron_mlir.diagnostics import Error
from neuron_mlir.nki.isa.registers import register_alloc, register_move
from neuron_mlir.tracing import restrictions
from neuron_mlir.tracing.loops import close_loop, open_loop, traced_iterations
from neuron_mlir.tracing.source_loops import loop_with_header
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import NkiInstruction, active_trace
from neuron_mlir.tracing.values import RunTimeValue, VirtualRegister
from neuron_mlir.tracing.views import whole_number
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
        if not isinstance(body_fun(index), NkiInstruction | None):
            active_trace().warn_of(restrictions.BODY_RESULT)


def while_loop(init: Bound, body_fun: Callable[[VirtualRegister], Bound]) -> None:
    """While a value is not zero, starting from `init`, replace it by what `body_fun` returns."""
    condition = _holding(init)
    for _ in traced_iterations([condition], None, body=body_fun):
        if (following := body_fun(register_alloc(condition))) is None:
            raise Error("the body of a while_loop must return its next condition", "bad-argument")
        if not (isinstance(init, VirtualRegister) and isinstance(following, VirtualRegister)):
            active_trace().warn_of(restrictions.CONDITION)
        register_move(condition, following)


def test_of_while(register: VirtualRegister, frame: FrameType) -> bool:
    """Open a loop at a `while` statement's first test, and close it at its second."""
    statement, trace = loop_with_header(frame), active_trace()
    if not isinstance(statement, ast.While) or isinstance(statement.test, ast.BoolOp | ast.UnaryOp):
        raise Error(
            "a register's value exists only when the kernel runs, so Python cannot branch on it; "
            "loop with `while register:` in a source file, nl.while_loop or nl.fori_loop",
            "run-time-value",
        )
    if running := trace.while_statements.pop((frame, statement), None):
        condition, iterations = running
        register_move(condition, register)
    else:
        iterations = traced_iterations([condition := register_alloc(register)], None)
    if goes_on := next(iterations, False):
        trace.while_statements[frame, statement] = condition, iterations
    return goes_on


@contextmanager
def counted_loop(start: Any, stop: Any, step: int) -> Iterator[VirtualRegister]:
    """A loop for code that builds kernels, and answers for its own state."""
    loop = open_loop([counter := _holding(start), _holding(stop)], step)
    yield _index(counter)
    close_loop(loop)


def _counting(
    start: Any, stop: Any, step: Any, *, body: object = None, is_hidden: bool = False
) -> Iterator[VirtualRegister]:
    if isinstance(start, NkiTensor) or isinstance(stop, NkiTensor):
        active_trace().warn_of(restrictions.TENSOR_BOUND)
    registers, step = [_holding(start), _holding(stop)], whole_number(step, "a loop's step")
    if not 0 < step <= I32.high:
        raise Error(f"the step of a dynamic loop must be positive, not {step}", "bad-argument")
    is_known = not any(isinstance(bound, RunTimeValue) for bound in (start, stop))
    trips = len(range(int(start), int(stop), step)) if is_known else None
    for _ in traced_iterations(registers, step, trips, body=body, is_hidden=is_hidden):
        yield _index(registers[0])


def _index(counter: VirtualRegister) -> VirtualRegister:
    index = register_alloc(counter)  # a copy, since the counter belongs to the loop
    index.is_loop_index = True
    return index


def _holding(value: Any) -> VirtualRegister:
    return register_alloc(whole_number(value, "a bound of a loop") if value is None else value)
