"""The trace in progress: the block that a kernel's calls append to."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import product
from math import prod
from types import FrameType
from typing import Any, NamedTuple, TypeVar, cast

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue

from neuron_mlir.arch import Arch, default_target
from neuron_mlir.diagnostics import Error, Errors, KernelWarning, Note, caller, is_internal
from neuron_mlir.dialects.neuron import AllocOp, Buffer, Instruction, LoopOp, ViewAttr
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.forms import per_form
from neuron_mlir.dialects.neuron.instruction import Part
from neuron_mlir.dialects.neuron.locations import iteration_location, location_of, stack_of
from neuron_mlir.passes.nki.verify_target import TargetCheck
from neuron_mlir.portability import Restriction
from neuron_mlir.sources import SourceLine, Stack
from neuron_mlir.tracing import edits
from neuron_mlir.tracing.doubts import Doubt, Probe
from neuron_mlir.tracing.growth import Growth
from neuron_mlir.tracing.orderings import Orderings
from neuron_mlir.tracing.source_loops import counters_of, show_counters, visited

_F = TypeVar("_F", bound=Callable[..., Any])


class _Place(NamedTuple):
    """What is the same each time that the kernel's bytecode comes to one point."""

    location: LocationAttr
    counters: list[tuple[int, list[str]]]
    """The variables of the loops around it, by how far up their frames are."""
    code: object
    """Kept, so that no id is reused."""


class FrontEnd(NamedTuple):
    """What the syntax of Python means in one API. It is made of that API's own instructions."""

    assign: Callable[[Any, Any], None]
    """`tensor[...] = value`"""
    test_of_while: Callable[[Any, FrameType], bool]
    """`while register:`"""
    as_error: Callable[[Exception], Error | None]
    """The misuse of the API behind an exception, if that is what it is."""
    run: Callable[[Any, Any, Any], Any] = lambda function, args, kwargs: function(*args, **kwargs)
    """Calls the kernel's function, on one core."""
    is_current: bool = True
    """Whether the restrictions of the vendor's current compiler concern it."""


class Trace:
    def __init__(
        self,
        front_end: FrontEnd,
        arch: Arch,
        grid: tuple[int, ...],
        entry: FrameType,
        earlier: "Sequence[Trace]" = (),
        *,
        argument_types: Iterable[Attribute] = (),
        checks_target: bool = False,
        probe: Probe | None = None,
    ) -> None:
        """`entry` is the frame that calls the kernel; `earlier` are the cores before this one."""
        self.front_end, self.arch = front_end, arch
        self.grid, self.core, self.cores = grid, len(earlier), prod(grid)
        self.block = Block(arg_types=argument_types)
        self.loops: list[LoopOp] = []
        """The dynamic loops whose bodies are being traced, outermost first."""
        self.while_statements: dict[object, Any] = {}
        self.hoisted: set[Operation] = set()
        self.identities: dict[Buffer, SSAValue] = {}
        self.doubts: dict[Stack, Doubt] = {}
        self.probe = probe
        """If this trace only serves to settle the doubts of another."""
        self.orderings = Orderings()
        self.shared: list[AllocOp] = []
        """Its allocations in shared HBM."""
        self.errors = Errors()
        """Faults of single instructions, after which tracing goes on to find more."""
        self.growth = Growth(self.block)
        self._check_target = TargetCheck(arch) if checks_target else None
        self._entry = entry
        self._locations: dict[tuple[object, ...], _Place] = {}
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

    def location(self, *, with_iteration: bool = False) -> LocationAttr:
        """Looked up by the bytecode that is running, which is cheaper to find than its line."""
        frames: list[FrameType] = []
        key: list[object] = []
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and frame is not self._entry:
            frames.append(frame)
            key += id(frame.f_code), frame.f_lasti
            frame = frame.f_back
        if (place := self._locations.get(tuple(key))) is None:
            place = self._locations[tuple(key)] = self._place(frames)
        if not (with_iteration and place.counters):
            return place.location
        values = show_counters((frames[depth], names) for depth, names in place.counters)
        return iteration_location(place.location, values) if values else place.location

    def _place(self, frames: Sequence[FrameType]) -> _Place:
        own = [(depth, f) for depth, f in enumerate(frames) if not is_internal(f.f_globals)]
        for _, frame in own:
            edits.notice(frame.f_code)
        counters = [(depth, names) for depth, f in own if (names := counters_of(f, f.f_lineno))]
        return _Place(location_of(self.stack()), counters, [frame.f_code for frame in frames])

    def add(self, op: Operation) -> None:
        (self.loops[-1].body.block if self.loops else self.block).add_op(op)
        if self._check_target:
            try:
                for restriction in self._check_target(op):
                    self.warn_of(restriction)
            except Error as error:
                self.refuse(error)

    def refuse(self, error: Error) -> None:
        self.errors.add(error.at(visited(self.frames())))

    def claim_name(self, name: str) -> None:
        stack = self.stack()
        if (first := self._names.setdefault(name, stack)) is not stack:
            message = f"another tensor is named {name!r} already, but the vendor's tools"
            notes = [Note("it is allocated here", line) for line in first[:1] if first != stack]
            self.warn(f"{message} need names to be unique", "duplicate-name", *notes)

    def add_outside_loops(self, op: Operation) -> None:
        """Add the definition of something that does not change from one iteration to the next."""
        if self.loops:
            self.block.insert_op_before(op, self.loops[0])
            self.hoisted.add(op)
        else:
            self.block.add_op(op)

    def warn(self, message: str, code: str, *notes: Note) -> None:
        warning = KernelWarning(message, code)
        warning.notes = notes
        self.report(warning)

    def warn_of(self, restriction: Restriction, stack: Stack = ()) -> None:
        if self.front_end.is_current:
            self.report(restriction.warning(stack), kind=restriction.instead)

    def report(self, warning: KernelWarning, kind: str = "") -> None:
        """Warn once for each line, however often a loop or another core comes back to it."""
        if (
            self.probe
            or (key := (kind or warning.code, warning.stack or self.stack())) in self._warned
        ):
            return
        self._warned.add(key)
        warning.stack = warning.stack or visited(self.frames())
        try:
            warning.issue()
        except KernelWarning:  # a filter makes it an error, which earlier ones must not hide
            if not self.errors:
                raise
            error = Error(warning.message, warning.code, warning.stack)
            error.notes = warning.notes
            self.errors.add(error)


_active: ContextVar[Trace | None] = ContextVar("trace", default=None)


def is_tracing() -> bool:
    return _active.get() is not None


def active_trace() -> Trace:
    if (trace := _active.get()) is None:
        message = (
            "NKI operations work only inside a kernel; call it through nki.jit or nki.simulate"
        )
        raise Error(message, "outside-kernel", caller())
    return trace


def current_target() -> Arch:
    """The chip being traced for or, outside a kernel, the one that a call would use."""
    return active_trace().arch if is_tracing() else default_target()


@contextmanager
def recording(trace: Trace) -> Iterator[None]:
    token = _active.set(trace)
    try:
        yield
    finally:
        _active.reset(token)


class NkiInstruction:
    """What an `nki.isa` call returns."""

    def __init__(self, ops: Sequence[Instruction] = ()) -> None:
        self.ops = ops

    def depends_on(self, *producers: "NkiInstruction") -> "NkiInstruction":
        """Start only once each of these has completed."""
        for producer in producers:
            if not isinstance(producer, NkiInstruction):
                message = "depends_on takes what nki.isa calls return"
                raise Error(f"{message}, not a {type(producer).__name__}", "bad-argument")
            require_order(active_trace(), self.ops, producer.ops)
        return self


def require_order(
    trace: Trace, waiters: Sequence[Instruction], awaited: Sequence[Instruction]
) -> None:
    for waiter, producer in product(waiters[:1], awaited[:1]):
        if not all(map(trace.block.is_ancestor, (waiter, producer))):
            raise Error("this instruction belongs to another call of a kernel", "outside-kernel")
        if producer.parent is not None and not producer.parent.is_ancestor(waiter):
            problem = "an ordering cannot lead out of a dynamic loop"
            instead = "drop it, since a loop is over before what follows it starts"
            trace.warn_of(Restriction(problem, "the nki.isa reference", instead), stack_of(waiter))
    trace.orderings.require(waiters, awaited)


def nameable(function: _F) -> _F:
    """For a function that emits instructions: it returns them, and records their `name=`."""
    parameters = list(inspect.signature(function).parameters)
    position = parameters.index("name") if "name" in parameters else sys.maxsize

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        orderings = active_trace().orderings
        start, result = len(orderings.emitted), function(*args, **kwargs)
        ops = orderings.since(start)
        if name := args[position] if len(args) > position else kwargs.get("name"):
            orderings.named[str(name)].append(ops)
        return NkiInstruction(ops) if isinstance(result, NkiInstruction | None) else result

    return cast(_F, call)


def _verify(op: Instruction) -> None:
    """Finding its form holds each view against its buffer, and the rest follows from the form."""
    try:
        is_sound = _is_sound_on_views(op)
    except InvalidIR:  # the verifier may have something to say before that
        is_sound = False
    if not is_sound:
        op.verify_()


@per_form
def _is_sound_on_views(op: Instruction) -> bool:
    if has_views := all(type(ref.pattern) is ViewAttr for _, ref in op.refs()):
        op.verify_()
    return has_views


def emit(kind: type[Instruction], **parts: Part | None) -> NkiInstruction:
    trace = active_trace()
    op = kind.of(trace.location(with_iteration=True), **parts)
    try:
        _verify(op)
    except InvalidIR as fault:
        trace.refuse(Error(str(fault), fault.code))
        return NkiInstruction()
    trace.add(op)
    trace.orderings.emitted.append(op)
    growth = trace.growth
    growth.count += 1
    if growth.count >= growth.checkpoint:
        growth.check(trace.frames())
    return NkiInstruction()
