"""The Python loops around a line of a kernel, read from its source."""

import ast
import linecache
from collections.abc import Iterable
from functools import lru_cache
from types import FrameType

from neuron_mlir.diagnostics import SourceLine
from neuron_mlir.nki import edits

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
    nodes: Iterable[ast.AST] = parsed("".join(linecache.getlines(where.file)))
    found: list[Loop | ast.If] = []
    while node := next((n for n in nodes if _holds(n, where.line)), None):
        if isinstance(node, Loop | ast.If):
            found.insert(0, node)
        elif isinstance(node, ast.FunctionDef):
            found.clear()
        nodes = ast.iter_child_nodes(node)
    return found


def iteration(frames: Iterable[tuple[FrameType, int]]) -> str:
    """The variables of the `for` loops around these frames' lines, which come innermost first."""
    values: list[str] = []
    for frame, line in frames:
        for node in statements_around(SourceLine(frame.f_code.co_filename, line)):
            targets = ast.walk(node.target) if isinstance(node, ast.For) else ()
            names = [name.id for name in targets if isinstance(name, ast.Name) and name.id != "_"]
            found = ((name, frame.f_locals.get(name)) for name in names)
            values[:0] = [f"{name} = {value}" for name, value in found if isinstance(value, int)]
    return ", ".join(values)


def _holds(node: ast.AST, line: int) -> bool:
    is_statement = isinstance(node, ast.stmt | ast.excepthandler)
    return is_statement and vars(node)["lineno"] <= line <= vars(node)["end_lineno"]


@lru_cache(64)
def parsed(source: str) -> list[ast.stmt]:
    try:
        return ast.parse(source).body
    except (SyntaxError, ValueError):  # the file has changed since it was run
        return []
