"""The trace in progress: the block that a kernel's calls append to."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from math import prod
from types import FrameType
from typing import NamedTuple, TypeVar

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Attribute, Block, Operation

from neuron_mlir.arch import Arch, default_target
from neuron_mlir.diagnostics import (
    Error,
    Errors,
    KernelWarning,
    Note,
    SourceLine,
    Stack,
    caller,
    is_internal,
)
from neuron_mlir.dialects.neuron import AllocOp, Instruction, LoopOp
from neuron_mlir.dialects.neuron.caching import signature
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.instruction import Part
from neuron_mlir.dialects.neuron.locations import location_of
from neuron_mlir.nki import edits
from neuron_mlir.nki.growth import Growth
from neuron_mlir.nki.source_loops import iteration
from neuron_mlir.passes.nki.verify_target import TargetCheck
from neuron_mlir.portability import Restriction

_D = TypeVar("_D", Error, KernelWarning)


class OpenLoop(NamedTuple):
    op: LoopOp
    key: object = None
    """For a `while` statement, what tells it from all others."""


class Trace:
    def __init__(
        self,
        arch: Arch,
        grid: tuple[int, ...],
        entry: FrameType,
        earlier: "Sequence[Trace]" = (),
        *,
        argument_types: Iterable[Attribute] = (),
        checks_target: bool = False,
    ) -> None:
        """`entry` is the frame that calls the kernel; `earlier` are the cores before this one."""
        self.arch = arch
        self.grid, self.core, self.cores = grid, len(earlier), prod(grid)
        self.block = Block(arg_types=argument_types)
        self.loops: list[OpenLoop] = []
        """The dynamic loops whose bodies are being traced, outermost first."""
        self.ordered_blocks = 0
        self.shared: list[AllocOp] = []
        """Its allocations in shared HBM."""
        self.verified: set[tuple[object, ...]] = set()
        self.errors = Errors()
        """Faults of single instructions, after which tracing goes on to find more."""
        self.growth = Growth(self.block)
        self._check_target = TargetCheck(arch) if checks_target else None
        self._entry = entry
        self._locations: dict[tuple[object, ...], tuple[LocationAttr, object]] = {}
        self._names: dict[str, Stack] = {}
        self._warned: set[tuple[str, Stack]] = earlier[0]._warned if earlier else set()

    def frames(self) -> list[tuple[FrameType, int]]:
        """The kernel's frames and lines that led to the running call."""
        frames = []
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and frame is not self._entry:
            if not is_internal(frame.f_globals):
                frames.append((frame, frame.f_lineno))
            frame = frame.f_back
        return frames

    def stack(self) -> Stack:
        return tuple([SourceLine(frame.f_code.co_filename, line) for frame, line in self.frames()])

    def location(self) -> LocationAttr:
        """Looked up by the bytecode that is running, which is cheaper to find than its line."""
        places: list[object] = []
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and frame is not self._entry:
            places += id(frame.f_code), frame.f_lasti
            frame = frame.f_back
        if (known := self._locations.get(key := tuple(places))) is None:
            code = [frame.f_code for frame, _ in self.frames()]  # kept, so that no id is reused
            for each in code:
                edits.notice(each)
            known = self._locations[key] = location_of(self.stack()), code
        return known[0]

    def add(self, op: Operation) -> None:
        (self.loops[-1].op.body.block if self.loops else self.block).add_op(op)
        if self._check_target:
            try:
                for restriction in self._check_target(op):
                    self.warn_of(restriction)
            except Error as error:
                self.refuse(error)

    def refuse(self, error: Error) -> None:
        self.errors.add(in_iteration(error.at(self.stack()), self.frames()))

    def claim_name(self, name: str) -> None:
        stack = self.stack()
        if (first := self._names.setdefault(name, stack)) is not stack:
            message = f"another tensor is named {name!r} already, but the vendor's tools"
            notes = [Note("it is allocated here", line) for line in first[:1] if first != stack]
            self.warn(f"{message} need names to be unique", "duplicate-name", *notes)

    def add_outside_loops(self, op: Operation) -> None:
        """Add the definition of something that does not change from one pass to the next."""
        if self.loops:
            self.block.insert_op_before(op, self.loops[0].op)
        else:
            self.block.add_op(op)

    def warn(self, message: str, code: str, *notes: Note) -> None:
        warning = KernelWarning(message, code)
        warning.notes = notes
        self.report(warning)

    def warn_of(self, restriction: Restriction, stack: Stack = ()) -> None:
        self.report(restriction.warning(stack), kind=restriction.instead)

    def report(self, warning: KernelWarning, kind: str = "") -> None:
        """Warn once for each line, however often a loop or another core comes back to it."""
        is_here, warning.stack = not warning.stack, warning.stack or self.stack()
        if (key := (kind or warning.code, warning.stack)) in self._warned:
            return
        self._warned.add(key)
        try:
            in_iteration(warning, self.frames() if is_here else ()).issue()
        except KernelWarning:  # a filter makes it an error, which earlier ones must not hide
            if not self.errors:
                raise
            error = Error(warning.message, warning.code, warning.stack)
            error.notes = warning.notes
            self.errors.add(error)


def in_iteration(diagnostic: _D, frames: Iterable[tuple[FrameType, int]]) -> _D:
    values = iteration(frames)
    return diagnostic.noting(f"in the iteration where {values}") if values else diagnostic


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
        try:
            op.verify_()
        except InvalidIR as fault:
            trace.refuse(Error(str(fault), fault.code))
            return NkiInstruction()
        trace.verified.add(key)
    trace.add(op)
    growth = trace.growth
    growth.count += 1
    if growth.count >= growth.checkpoint:
        growth.check(trace.frames())
    return NkiInstruction()
