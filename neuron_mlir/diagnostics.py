"""Errors and warnings that name a line of the user's input."""

import sys
import textwrap
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple, Self

from neuron_mlir.sources import SourceLine as SourceLine
from neuron_mlir.sources import Stack as Stack
from neuron_mlir.sources import iteration_of, module_in, past_returns, statement_text

_MOST_QUOTED = 24  # lines of one statement


class Note(NamedTuple):
    """Another line that bears on a diagnostic; with no line, a remark."""

    message: str
    where: SourceLine | None = None


STRICT_CODES = ("core-race", "engine-conflict", "overwritten-tile", "race", "uninitialised")
"""Warnings by default, and errors for whoever asks for the checks."""
WARNING_CODES = (
    "accumulate-onto-preset",
    "activation-range",
    "always-true",
    "ambiguous-offset",
    "clamped-slice",
    "collective-axis",
    "divide",
    "dropped-gradient",
    "dropped-preset",
    "duplicate-index",
    "duplicate-write",
    "duplicate-name",
    "float-bits",
    "ignored-argument",
    "ignored-bias",
    "inherited-data",
    "large-program",
    "mixed-skips",
    "narrowed",
    "not-portable",
    "python-state",
    "read-only",
    "rounded-integer",
    "serialised-buffer",
    "spill",
    "stray-index",
    "unsupported-group",
    "unwritten-output",
    *STRICT_CODES,
)


class _Diagnostic(Exception):
    severity: str

    def __init__(self, message: str, code: str, stack: Stack = ()) -> None:
        super().__init__(message, code, stack)
        self.message = message
        self.code = code
        self.stack = stack
        self.notes: tuple[Note, ...] = ()

    def noting(self, message: str, stack: Stack | None = None) -> Self:
        """Add a remark, or point at the first line of `stack` if it has one."""
        if stack is None or stack:
            self.notes += (Note(message, stack[0] if stack else None),)
        return self

    def all_notes(self) -> list[Note]:
        """The calls that led here, and then the others."""
        module = module_in(self.stack)
        calls = [Note("called from here", line) for line in self.stack[1 : -1 if module else None]]
        calls += [Note(f"in the module {module}")] * bool(module)
        values = iteration_of(self.stack)
        return [*calls, *self.notes, *[Note(f"in the iteration where {values}")] * bool(values)]

    def render(self, severity: str) -> str:
        where = self.stack[0] if self.stack else None
        lines = _located(where, f"{severity}: {self.message} [{self.code}]", underline=True)
        for message, place in self.all_notes():
            if place is None:
                lines.append(f"      = note: {message}")
            else:  # a line that has just been quoted is not quoted again
                lines += _located(place, f"note: {message}")[: 1 if place == where else None]
                where = place
        return "\n".join(lines)


class Error(_Diagnostic):
    """A fault in the user's input. Its text starts `file:line: error: message [code]`."""

    severity = "error"
    others: tuple["Error", ...] = ()
    """Independent faults that the same run found."""

    def at(self, stack: Stack) -> Self:
        """Attach `stack`, unless the code that raised this error knew a place already."""
        self.stack = self.stack or stack
        return self

    def __str__(self) -> str:
        return "\n".join(error.render(self.severity) for error in (self, *self.others))


class KernelWarning(_Diagnostic, UserWarning):
    """Something that runs here but probably does not do what its author meant."""

    severity = "warning"

    def issue(self) -> None:
        """Give it to Python's `warnings`, as coming from the kernel's line."""
        file, line = self.stack[0] if self.stack else SourceLine("<unknown>")
        if self.stack:  # for the traceback, if a filter makes this an exception
            self.__notes__ = [f"at {self.stack[0]}"]
        warnings.warn_explicit(self, KernelWarning, file, line, registry=_shown(file))
        if (record := _record.get()) is not None:
            record.append(self)

    def __str__(self) -> str:
        """Python puts the file and line before this, and the line's text after it."""
        notes = (
            f"    {f'{place}: ' if place else ''}note: {message}"
            for message, place in self.all_notes()
        )
        statement = _quoted(self.stack[0]) if self.stack else []
        return "\n".join(
            [f"{self.message} [{self.code}]", *statement * (len(statement) > 1), *notes]
        )


@cache
def _shown(file: str) -> dict[Any, Any]:
    """What `warnings` has shown of a file, so that a second call does not repeat it."""
    return {}


_record: ContextVar[list[KernelWarning] | None] = ContextVar("warnings", default=None)


@contextmanager
def recorded_warnings() -> Iterator[list[KernelWarning]]:
    """Those that are issued meanwhile, whether or not the filters show them."""
    token = _record.set(record := list[KernelWarning]())
    try:
        yield record
    finally:
        _record.reset(token)


class Errors:
    """Collects faults that do not follow from each other: the first of each kind on each line."""

    MOST = 20

    def __init__(self) -> None:
        self._found: dict[tuple[str, Stack], Error] = {}

    def add(self, error: Error) -> None:
        for each in (error, *error.others):
            self._found.setdefault((each.code, each.stack[:1]), each)
        if len(self._found) >= self.MOST:
            self.raise_any()

    def __bool__(self) -> bool:
        return bool(self._found)

    def raise_any(self) -> None:
        if self._found:
            first, *others = self._found.values()
            first.others = tuple(others)
            raise first from None


def tile_title(name: str, allocation: Stack) -> str:
    if name:
        return f"tile {name!r}"
    return f"the tile of line {past_returns(allocation)[0].line}" if allocation else "a tile"


def _located(where: SourceLine | None, text: str, *, underline: bool = False) -> list[str]:
    return [text] if where is None else [f"{where}: {text}", *_quoted(where, underline=underline)]


def _quoted(where: SourceLine, *, underline: bool = False) -> list[str]:
    statement, quoted = statement_text(where), []
    lines = textwrap.dedent("\n".join(statement.values())).split("\n")
    for number, line in zip(statement, lines, strict=False):
        if abs(number - where.line) <= _MOST_QUOTED:
            quoted.append(f"{number:5} | {line}")
    if underline and len(statement) == 1:
        quoted.append(f"{'':5} | {'^' * len(lines[0])}")
    return quoted


def warn(message: str, code: str, stack: Stack) -> None:
    KernelWarning(message, code, stack).issue()


def caller() -> Stack:
    """The innermost line of running Python that is not part of this package."""
    frame = sys._getframe(1)
    while frame.f_back and is_internal(frame.f_globals):
        frame = frame.f_back
    return (SourceLine(frame.f_code.co_filename, frame.f_lineno),)


def is_internal(module_globals: dict[str, object]) -> bool:
    """Whether a module with these globals is part of this package, or of xDSL beneath it."""
    name = str(module_globals.get("__name__"))
    is_wrapper = name == "torch._dynamo.eval_frame"  # which keeps `torch.compile` out of our code
    return is_wrapper or name.partition(".")[0] in (__package__, "xdsl")


def one_of(choices: Iterable[object]) -> str:
    """`a, b or c`, for the values that a message allows."""
    *others, last = map(str, choices)
    return f"{', '.join(others)} or {last}" if others else last
