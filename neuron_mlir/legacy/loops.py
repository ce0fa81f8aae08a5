"""Where unrolling differs from the old compiler, which ran the body of most loops only once."""

import ast
import copy
import functools
import inspect
from collections.abc import Callable, Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any

from neuron_mlir.diagnostics import Error
from neuron_mlir.sources import SourceLine, statements_at
from neuron_mlir.tracing import edits
from neuron_mlir.tracing.source_loops import loop_with_header, statements_around
from neuron_mlir.tracing.trace import active_trace

_RUN_ONCE = ("affine_range", "sequential_range", "range")
_HOISTED = "<returns hoisted>"
"""Among the constants of code that has been rewritten."""


def _ran_once(node: ast.AST) -> bool:
    return (
        isinstance(node, ast.For)
        and isinstance(node.iter, ast.Call)
        and ast.unparse(node.iter.func).rpartition(".")[2] in _RUN_ONCE
    )


def names_in(node: ast.AST) -> list[str]:
    return [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]


def counters(*, only_once: bool = False) -> Iterator[tuple[FrameType, str]]:
    """The variables of the loops around the running call, or of those whose bodies ran once."""
    for frame, line in active_trace().frames():
        for loop in statements_around(SourceLine(frame.f_code.co_filename, line)):
            if isinstance(loop, ast.For) and (_ran_once(loop) or not only_once):
                yield from ((frame, name) for name in names_in(loop.target))


def current_pass() -> tuple[object, ...]:
    return tuple(frame.f_locals.get(name) for frame, name in counters(only_once=True))


def has_counter_in(keyword: str) -> bool:
    """Whether the running statement passes that argument the variable of a loop around it."""
    frame, line = active_trace().frames()[0]
    statements = statements_at(SourceLine(frame.f_code.co_filename, line))[-1:]
    nodes = (node for each in statements for node in ast.walk(each))
    given = (node for node in nodes if isinstance(node, ast.keyword) and node.arg == keyword)
    used = {name for node in given for name in names_in(node)}
    return any(each is frame and name in used for each, name in counters())


def _only_returns(node: ast.stmt) -> bool:
    if isinstance(node, ast.If):
        return all(map(_only_returns, node.body + node.orelse))
    return isinstance(node, ast.Return)


def _taken_returns(body: list[ast.stmt]) -> list[ast.stmt]:
    """Remove the statements by which every iteration returns, if they do nothing else."""
    for position, node in enumerate(body):
        if isinstance(node, ast.With) and (taken := _taken_returns(node.body)):
            del body[position + 1 :]
            return taken
        if _only_returns(node) and _always_returns(node):
            start = position
            while start and _only_returns(body[start - 1]):
                start -= 1
            taken, body[start:] = body[start : position + 1], [ast.copy_location(ast.Pass(), node)]
            return taken
    return []


def require_no_return(frame: FrameType) -> None:
    """Only a kernel's own function is rewritten, and a helper would stop after one iteration."""
    if _HOISTED not in frame.f_code.co_consts and _always_returns(loop_with_header(frame)):
        message = "this loop returns in its first iteration, but the old compiler ran them all"
        raise Error(f"{message}; move the return below the loop", "bad-result")


def _always_returns(node: ast.AST | None) -> bool:
    if isinstance(node, ast.For | ast.With):
        return any(map(_always_returns, node.body))
    if isinstance(node, ast.If):
        return all(any(map(_always_returns, branch)) for branch in (node.body, node.orelse))
    return isinstance(node, ast.Return)


class _Hoisting(ast.NodeTransformer):
    has_changed = False

    def visit_For(self, node: ast.For) -> Any:
        self.generic_visit(node)
        if not _ran_once(node) or not (returning := _taken_returns(node.body)):
            return node
        self.has_changed = True
        return [node, *returning]


def with_returns_hoisted(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, with each `return` in the body of such a loop moved below that loop."""
    if not inspect.isfunction(function):
        return function
    edits.notice(old := function.__code__)
    if (code := _hoisted(old, old.co_filename)) is None:
        return function
    cells = dict(zip(old.co_freevars, function.__closure__ or (), strict=True))
    closure = tuple(cells[name] for name in code.co_freevars)
    hoisted = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    hoisted.__kwdefaults__ = function.__kwdefaults__
    return hoisted


@functools.lru_cache(1024)
def _hoisted(code: CodeType, file: str) -> CodeType | None:
    last = max((line for *_, line in code.co_lines() if line), default=0)
    definitions = [
        node
        for node in statements_at(SourceLine(file, last))
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name
    ]
    if not definitions:
        return None
    hoisting = _Hoisting()
    definition = hoisting.visit(copy.deepcopy(definitions[-1]))
    if not hoisting.has_changed:
        return None
    module = ast.parse(f"def enclosing({', '.join(code.co_freevars)}): pass")
    (enclosing,) = module.body
    assert isinstance(enclosing, ast.FunctionDef)
    enclosing.body = [definition]
    found = compile(module, file, "exec")
    for name in (enclosing.name, code.co_name):
        found = next(c for c in found.co_consts if isinstance(c, CodeType) and c.co_name == name)
    return found.replace(co_consts=(*found.co_consts, _HOISTED))
