"""Lines of the user's files, and the Python statements that they belong to."""

import ast
import linecache
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

_BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
_ALLOCATES = ("ndarray", "zeros", "ones", "full", "load")


class SourceLine(NamedTuple):
    """A line of a file. Line 0 stands for the file as a whole."""

    file: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


Stack = tuple[SourceLine, ...]
"""A source line followed by the calls that led to it, innermost first."""


_MODULE = "module "


def module_line(path: str, kind: str) -> SourceLine:
    """It ends the stack of an op that a model's module made."""
    return SourceLine(f"{_MODULE}{path} ({kind})")


def module_in(stack: Stack) -> str:
    file, line = stack[-1] if stack else ("", 0)
    return file.removeprefix(_MODULE) if file.startswith(_MODULE) and not line else ""


class _Visit(Stack):
    """It equals the plain stack, so that all iterations still count as one line."""

    iteration: str


def in_iteration(stack: Stack, iteration: str) -> Stack:
    """The stack as one iteration of the unrolled loops came to it, such as "i = 1, j = 0"."""
    if not iteration:
        return stack
    visit = _Visit(stack)
    visit.iteration = iteration
    return visit


def iteration_of(stack: Stack) -> str:
    return stack.iteration if isinstance(stack, _Visit) else ""


def _lines_of(file: str) -> list[str]:
    """Those of Python. Other files' lines may be very long, or not text at all."""
    return linecache.getlines(file) if file.endswith(".py") or file in linecache.cache else []


def statements_at(where: SourceLine) -> list[ast.stmt]:
    """Those that hold a line, outermost first."""
    found: list[ast.stmt] = []
    nodes, line = statements_of(_lines_of(where.file)), where.line
    while node := next((n for n in nodes if n.lineno <= line <= (n.end_lineno or 0)), None):
        found.append(node)
        parts = ([part] if isinstance(part, ast.stmt) else part.body for part in _within(node))
        nodes = list(chain.from_iterable(parts))
    return found


def _within(node: ast.AST) -> list[Any]:
    """The statements and clauses directly inside it. Its expressions would be slow to walk."""
    return [part for name in _BLOCKS for part in getattr(node, name, ())]


def statements_of(lines: list[str]) -> list[ast.stmt]:
    """For lines from `linecache`, which makes a new list when a file has changed."""
    return _parsed(_Lines(lines)) if lines else []


@dataclass(frozen=True, eq=False)
class _Lines:
    """A key by the identity of the list, since joining and hashing a file takes long."""

    lines: list[str]

    def __hash__(self) -> int:
        return id(self.lines)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Lines) and self.lines is other.lines


@lru_cache(64)
def _parsed(source: _Lines) -> list[ast.stmt]:
    try:
        return ast.parse("".join(source.lines)).body
    except (SyntaxError, ValueError):  # the file has changed since it was run
        return []


def statement_text(where: SourceLine) -> dict[int, str]:
    """The lines, by number, of the statement at a line. Of one with a body, only the header."""
    first = last = where.line
    for node in statements_at(where)[-1:]:
        header = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
        ends = (part.end_lineno or 0 for part in (header if hasattr(node, "body") else [node]))
        if (end := max(ends, default=0)) >= where.line:
            first, last = node.lineno, end
    lines = _lines_of(where.file)[max(first - 1, 0) : last]
    return {number: line.rstrip() for number, line in enumerate(lines, first) if line.strip()}


def source_text(where: SourceLine) -> str:
    return "\n".join(statement_text(where).values())


def past_returns(stack: Stack) -> Stack:
    """The first line that does more with a value than hand it back."""
    while len(stack) > 1 and _hands_back(statements_at(stack[0])[-1:]):
        stack = stack[1:]
    return stack


def _hands_back(statements: list[ast.stmt]) -> bool:
    return any(
        isinstance(each, ast.Return) or isinstance(getattr(each, "value", None), ast.Lambda)
        for each in statements
    )


@lru_cache(4096)
def assigned_name(stack: Stack) -> str:
    """The variable that a tile ends up in, or ''."""
    return ["", *filter(None, _names_along(stack))][-1]


def _names_along(stack: Stack) -> Iterator[str]:
    """What a new tile is called on each line that it comes to as it is returned."""
    helper, position = "", None  # the function that returns it, and its place among the results
    for where in stack:
        *outer, statement = statements_at(where) or [ast.Pass()]
        if _shares_its_line(statement, where.file):
            return
        value, target = _flow_of(statement)
        if isinstance(value, ast.Lambda):
            value, target = value.body, None
        if isinstance(target, ast.Tuple) and position is not None and position < len(target.elts):
            target, position = target.elts[position], None
        is_clear = position is None and _is_the_result(value, helper)
        while isinstance(target, ast.Subscript):
            target = target.value
        is_named = is_clear and isinstance(target, ast.Name | ast.Attribute)
        yield (name := ast.unparse(target) if target and is_named else "")
        functions = [node for node in outer if isinstance(node, ast.FunctionDef)]
        helper = functions[-1].name if functions else ""
        if _hands_back([statement]) and _made_by(value):
            continue
        results = [r for f in functions[-1:] for r in _results_of(f) if name and name in r]
        if not results:
            return
        position = results[0].index(name) if len(results[0]) > 1 else None


def _shares_its_line(statement: ast.stmt, file: str) -> bool:
    """With a later statement. A line's number does not tell which of them is running."""
    line, column = statement.end_lineno or 0, statement.end_col_offset
    rest = "".join(_lines_of(file)[line - 1 : line]).encode()[column:]
    return bool(re.match(rb"\s*;\s*[^\s#]", rest))


def _flow_of(statement: ast.stmt) -> tuple[ast.expr | None, ast.expr | None]:
    """The value that a statement stores or returns, and where it stores it."""
    match statement:
        case ast.Assign(targets=[target, *_], value=value) | ast.AnnAssign(target, _, value):
            return value, target
        case ast.Expr(ast.Call(ast.Attribute(target, "append"), [value])):
            return value, target
    return getattr(statement, "value", None), None


def _made_by(value: ast.expr | None) -> ast.Call | None:
    """The call whose result this is, or is a view or a list of."""
    match value:
        case ast.ListComp(elt=inner) | ast.List([inner, *_]) | ast.Subscript(inner):
            return _made_by(inner)
        case ast.Call(ast.Attribute(owner)):
            return _made_by(owner) or value
    return value if isinstance(value, ast.Call) else None


def _is_the_result(value: ast.expr | None, helper: str) -> bool:
    """With calls inside its arguments, a line may make several tiles; the name is for one."""
    if (call := _made_by(value)) is None:
        return False
    function = ast.unparse(call.func).rpartition(".")[2]
    calls = sum(isinstance(node, ast.Call) for node in ast.walk(call))
    return calls == 1 or function == helper or function.startswith(_ALLOCATES)


@lru_cache(256)
def _results_of(function: ast.FunctionDef) -> list[list[str]]:
    results, pending = [], deque[ast.AST]([function])
    while pending:
        pending += _within(node := pending.popleft())
        if isinstance(node, ast.Return) and node.value is not None:
            parts = node.value.elts if isinstance(node.value, ast.Tuple) else [node.value]
            results.append(list(map(ast.unparse, parts)))
    return results
