"""Errors and warnings that name a line of the user's input."""

import sys
import warnings
from collections.abc import Iterable
from typing import NamedTuple, Self


class SourceLine(NamedTuple):
    """A line of a file. Line 0 stands for the file as a whole."""

    file: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


Stack = tuple[SourceLine, ...]
"""A source line followed by the calls that led to it, innermost first."""


class _Diagnostic(Exception):
    severity: str

    def __init__(self, message: str, code: str, stack: Stack = ()) -> None:
        super().__init__(message, code, stack)
        self.message = message
        self.code = code
        self.stack = stack

    def __str__(self) -> str:
        where = f"{self.stack[0]}: " if self.stack else ""
        callers = "".join(f"\n{line}: note: called from here" for line in self.stack[1:])
        return f"{where}{self.severity}: {self.message} [{self.code}]{callers}"


class Error(_Diagnostic):
    """A fault in the user's input. Its text starts `file:line: error: message [code]`."""

    severity = "error"

    def at(self, stack: Stack) -> Self:
        """Attach `stack`, unless the code that raised this error knew a place already."""
        self.stack = self.stack or stack
        return self


class KernelWarning(_Diagnostic, UserWarning):
    """Something that runs here but probably does not do what its author meant."""

    severity = "warning"


def warn(message: str, code: str, stack: Stack) -> None:
    """Issue a `KernelWarning` that Python attributes to the kernel's line."""
    file, line = stack[0] if stack else SourceLine("<unknown>")
    warnings.warn_explicit(KernelWarning(message, code, stack), KernelWarning, file, line)


def caller() -> Stack:
    """The innermost line of running Python that is not part of this package."""
    frame = sys._getframe(1)
    while frame.f_back and is_internal(frame.f_globals):
        frame = frame.f_back
    return (SourceLine(frame.f_code.co_filename, frame.f_lineno),)


def is_internal(module_globals: dict[str, object]) -> bool:
    """Whether a module with these globals is part of this package, or of xDSL beneath it."""
    return str(module_globals.get("__name__")).partition(".")[0] in (__package__, "xdsl")


def one_of(choices: Iterable[object]) -> str:
    """`a, b or c`, for the values that a message allows."""
    *others, last = map(str, choices)
    return f"{', '.join(others)} or {last}" if others else last
