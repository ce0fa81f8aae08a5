"""The Python loops around a line of a kernel, read from its source."""

import ast
import linecache
from collections.abc import Iterable, Sequence
from itertools import takewhile
from types import FrameType

from neuron_mlir.sources import SourceLine, Stack, in_iteration, statements_at
from neuron_mlir.tracing import edits

Loop = ast.For | ast.While


def loop_with_header(frame: FrameType) -> Loop | None:
    """The statement whose header `frame` is running."""
    edits.notice(frame.f_code)
    linecache.lazycache(frame.f_code.co_filename, frame.f_globals)
    for node in statements_around(SourceLine(frame.f_code.co_filename, frame.f_lineno))[:1]:
        if isinstance(node, Loop):
            header = node.iter if isinstance(node, ast.For) else node.test
            if frame.f_lineno <= (header.end_lineno or node.lineno):
                return node
    return None


def statements_around(where: SourceLine) -> list[Loop | ast.If]:
    """The loops and branches of its function that hold a line, innermost first."""
    around = takewhile(
        lambda node: not isinstance(node, ast.FunctionDef), statements_at(where)[::-1]
    )
    return [node for node in around if isinstance(node, Loop | ast.If)]


def counters_of(frame: FrameType, line: int) -> list[str]:
    """The variables of the `for` loops around a line of its function, outermost first."""
    loops = reversed(statements_around(SourceLine(frame.f_code.co_filename, line)))
    targets = (
        part for loop in loops if isinstance(loop, ast.For) for part in ast.walk(loop.target)
    )
    return [part.id for part in targets if isinstance(part, ast.Name) and part.id != "_"]


def show_counters(counters: Iterable[tuple[FrameType, list[str]]]) -> str:
    """Those that hold integers, from frames that come innermost first."""
    shown: list[str] = []
    for frame, names in counters:
        values = frame.f_locals
        shown[:0] = [f"{n} = {values[n]}" for n in names if isinstance(values.get(n), int)]
    return ", ".join(shown)


def visited(frames: Sequence[tuple[FrameType, int]]) -> Stack:
    """The stack of these frames' lines, in the iteration that they are in."""
    stack = tuple(SourceLine(frame.f_code.co_filename, line) for frame, line in frames)
    return in_iteration(stack, show_counters((f, counters_of(f, line)) for f, line in frames))
