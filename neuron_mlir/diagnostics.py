"""Errors and warnings that name a line of the user's input."""

import linecache
import re
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, Self


class SourceLine(NamedTuple):
    """A line of a file. Line 0 stands for the file as a whole."""

    file: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


Stack = tuple[SourceLine, ...]
"""A source line followed by the calls that led to it, innermost first."""


class Note(NamedTuple):
    """Another line that bears on a diagnostic; with no line, a remark."""

    message: str
    where: SourceLine | None = None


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
    "ignored-bias",
    "inherited-data",
    "large-program",
    "mixed-skips",
    "not-portable",
    "python-state",
    "read-only",
    "rounded-integer",
    "serialised-buffer",
    "spill",
    "unsupported-group",
    "unwritten-output",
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
        return [*(Note("called from here", line) for line in self.stack[1:]), *self.notes]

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
        warnings.warn_explicit(self, KernelWarning, file, line, registry=_shown[file])
        if (record := _record.get()) is not None:
            record.append(self)

    def __str__(self) -> str:
        """Python puts the file and line before this, and the line's text after it."""
        notes = (
            f"    {f'{place}: ' if place else ''}note: {message}"
            for message, place in self.all_notes()
        )
        return "\n".join([f"{self.message} [{self.code}]", *notes])


_shown: defaultdict[str, dict[Any, Any]] = defaultdict(dict)
"""For each file, what `warnings` has shown, so that a second call does not repeat it."""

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


def source_text(where: SourceLine) -> str:
    """A line of Python. Other files' lines may be very long, or not text at all."""
    is_python = where.file.endswith(".py") or where.file in linecache.cache
    return linecache.getline(where.file, where.line).rstrip() if is_python else ""


_HANDS_BACK = re.compile(r"\s*(return|\w+ = lambda)\b")


def tile_title(name: str, allocation: Stack) -> str:
    if name:
        return f"tile {name!r}"
    return f"the tile of line {past_returns(allocation)[0].line}" if allocation else "a tile"


def past_returns(stack: Stack) -> Stack:
    """Where a value ends up that helper functions only hand back."""
    while len(stack) > 1 and _HANDS_BACK.match(source_text(stack[0])):
        stack = stack[1:]
    return stack


def _located(where: SourceLine | None, text: str, *, underline: bool = False) -> list[str]:
    if where is None:
        return [text]
    lines, source = [f"{where}: {text}"], source_text(where).strip()
    lines += [f"{where.line:5} | {source}"] if source else []
    return [*lines, f"{'':5} | {'^' * len(source)}"] if source and underline else lines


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
