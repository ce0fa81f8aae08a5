"""Source stacks as MLIR locations, and errors at an op."""

from collections.abc import Iterator
from functools import lru_cache, reduce

from xdsl.dialects.builtin import (
    ArrayAttr,
    CallSiteLoc,
    FileLineColLoc,
    FusedLoc,
    IntAttr,
    LocationAttr,
    NameLoc,
    StringAttr,
    UnknownLoc,
)
from xdsl.ir import Attribute, Operation

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron.caching import identity_cache
from neuron_mlir.sources import SourceLine, Stack, in_iteration
from neuron_mlir.wire.labels import MOST_COPIES

_ITERATION, _COPY = "where ", "copy "


def line_location(file: str, line: int, column: int = 0) -> FileLineColLoc:
    return FileLineColLoc(StringAttr(file), IntAttr(line), IntAttr(column))


@lru_cache(4096)
def location_of(stack: Stack) -> LocationAttr:
    lines: list[LocationAttr] = [line_location(file, line) for file, line in reversed(stack)]
    return reduce(lambda outer, inner: CallSiteLoc(inner, outer), lines) if lines else UnknownLoc()


def iteration_location(location: LocationAttr, values: str) -> LocationAttr:
    """`location`, in the iteration of the unrolled loops whose variables have these values."""
    named = object.__new__(NameLoc)  # verifying its two parameters takes five times as long
    object.__setattr__(named, "desc", _iteration_name(values))
    object.__setattr__(named, "location", location)
    return named


@lru_cache(16)
def _iteration_name(values: str) -> StringAttr:
    return StringAttr(_ITERATION + values)


def copy_location(location: LocationAttr, number: int) -> LocationAttr:
    """`location`, in that copy of the body of a dynamic loop."""
    return NameLoc.new([StringAttr(f"{_COPY}{number}"), location])


def copy_at(location: LocationAttr) -> int:
    number = location.desc.data.removeprefix(_COPY) if isinstance(location, NameLoc) else ""
    return int(number) % MOST_COPIES if number.isdecimal() and len(number) < 4 else 0


def line_of(location: LocationAttr) -> Attribute:
    """What all the iterations of a line have in common."""
    return location.location if type(location) is NameLoc else location


def stack_of(op: Operation) -> Stack:
    """Where `op` came from, or failing that, the nearest op around it that knows."""
    return stack_at(op.location) or (stack_of(outer) if (outer := op.parent_op()) else ())


def error_at(op: Operation, message: str, code: str) -> Error:
    return Error(message, code, stack_of(op))


@identity_cache
def stack_at(location: Attribute) -> Stack:
    if type(location) is NameLoc and location.desc.data.startswith(_ITERATION):
        values = location.desc.data.removeprefix(_ITERATION)
        return in_iteration(stack_at(location.location), values)
    return tuple(_lines(location))


def _lines(location: Attribute) -> Iterator[SourceLine]:
    if isinstance(location, FileLineColLoc):
        yield SourceLine(location.filename.data, location.line.data)
    elif isinstance(location, CallSiteLoc):
        yield from _lines(location.callee)
        yield from _lines(location.caller)
    elif isinstance(location, NameLoc):
        yield from _lines(location.location)
    elif isinstance(location, FusedLoc) and isinstance(location.locations, ArrayAttr):
        yield from next(filter(None, map(stack_at, location.locations)), ())
