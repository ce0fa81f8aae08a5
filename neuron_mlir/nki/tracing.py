"""The trace in progress: the block that a kernel's calls append to."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import prod
from types import FrameType
from typing import NamedTuple

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Block, Operation

from neuron_mlir import diagnostics
from neuron_mlir.arch import Arch, default_target
from neuron_mlir.diagnostics import Error, SourceLine, Stack, caller, is_internal
from neuron_mlir.dialects.neuron import AllocOp, Instruction, LoopOp
from neuron_mlir.dialects.neuron.caching import signature
from neuron_mlir.dialects.neuron.instruction import Part
from neuron_mlir.dialects.neuron.locations import location_of


class OpenLoop(NamedTuple):
    op: LoopOp
    key: object = None
    """For a `while` statement, what tells it from all others."""


class Trace:
    def __init__(self, arch: Arch, grid: tuple[int, ...], entry: FrameType, core: int = 0) -> None:
        """`entry` is the frame that calls the kernel; source stacks stop short of it."""
        self.arch = arch
        self.grid, self.core, self.cores = grid, core, prod(grid)
        self.block = Block()
        self.loops: list[OpenLoop] = []
        """The dynamic loops whose bodies are being traced, outermost first."""
        self.shared: list[AllocOp] = []
        """Its allocations in shared HBM."""
        self.verified: set[tuple[object, ...]] = set()
        self._entry = entry
        self._warned: set[tuple[str, Stack]] = set()

    def stack(self) -> Stack:
        """The kernel's lines that led to the running call."""
        lines = []
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and frame is not self._entry:
            if not is_internal(frame.f_globals):
                lines.append(SourceLine(frame.f_code.co_filename, frame.f_lineno))
            frame = frame.f_back
        return tuple(lines)

    def location(self) -> LocationAttr:
        return location_of(self.stack())

    def add(self, op: Operation) -> None:
        (self.loops[-1].op.body.block if self.loops else self.block).add_op(op)

    def add_outside_loops(self, op: Operation) -> None:
        """Add the definition of something that does not change from one pass to the next."""
        if self.loops:
            self.block.insert_op_before(op, self.loops[0].op)
        else:
            self.block.add_op(op)

    def warn(self, message: str, code: str) -> None:
        """Warn once for each line, however often a loop comes back to it."""
        if (key := (code, stack := self.stack())) not in self._warned:
            self._warned.add(key)
            diagnostics.warn(message, code, stack)


_active: ContextVar[Trace | None] = ContextVar("trace", default=None)


def is_tracing() -> bool:
    return _active.get() is not None


def active() -> Trace:
    if (trace := _active.get()) is None:
        message = (
            "NKI operations work only inside a kernel; call it through nki.jit or nki.simulate"
        )
        raise Error(message, "outside-kernel", caller())
    return trace


def target() -> Arch:
    """The chip being traced for or, outside a kernel, the one that a call would use."""
    return active().arch if is_tracing() else default_target()


@contextmanager
def tracing(trace: Trace) -> Iterator[None]:
    token = _active.set(trace)
    try:
        yield
    finally:
        _active.reset(token)


class NkiInstruction:
    """What an `nki.isa` call returns."""

    def depends_on(self, *producers: "NkiInstruction") -> "NkiInstruction":
        """A scheduling hint. It changes no result, and the compiler does not act on it."""
        return self


def emit(kind: type[Instruction], **parts: Part | None) -> NkiInstruction:
    trace = active()
    op = kind.of(trace.location(), **parts)
    if (key := signature(op)) not in trace.verified:
        op.verify_()
        trace.verified.add(key)
    trace.add(op)
    return NkiInstruction()
