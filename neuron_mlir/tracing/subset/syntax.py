"""What the source of one function shows: the syntax that is refused, and the names that it uses."""

import ast
import linecache
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from types import CodeType
from typing import NamedTuple

from neuron_mlir.portability import Restriction
from neuron_mlir.sources import statements_of
from neuron_mlir.tracing import edits
from neuron_mlir.tracing.subset import rules

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Path = tuple[str, ...]
"""A name and the attributes that follow it."""

_LOOPS_WITH_BODIES = ("fori_loop", "while_loop")
_BRANCHES = (ast.If, ast.IfExp, ast.BoolOp, ast.Assert, ast.While, ast.ExceptHandler, ast.Match)
_EXITS = (ast.Return, ast.Break, ast.Continue)
_TELLING = {ast.Call, ast.For, ast.Assign, ast.AnnAssign, ast.arg}
_JUDGED = {
    *rules.SYNTAX,
    *(ast.Lambda, ast.With, ast.For, ast.While, ast.Compare, ast.FormattedValue),
    *(ast.keyword, ast.Dict, ast.Subscript, ast.Constant),
}
"""The nodes that `_learn` and `_rules` look at. A `match` is slow to turn the others down."""


class Use(NamedTuple):
    """A mention of something that lives outside the function."""

    path: Path
    is_call: bool = False
    is_certain: bool = False
    """Whether the call runs whenever the function does."""
    keywords: tuple[str, ...] = ()


@dataclass
class Outline:
    findings: list[tuple[int, Restriction]] = field(default_factory=list)
    uses: dict[Use, int] = field(default_factory=dict)
    """With the first line of each."""
    attributes: set[str] = field(default_factory=set)


def outline_of(code: CodeType, module_globals: dict[str, object]) -> Outline:
    edits.notice(code)
    linecache.lazycache(code.co_filename, module_globals)
    return _outline(code, code.co_filename)


@edits.per_version
def _outline(code: CodeType, file: str) -> Outline:
    """Equal code may come from several files."""
    if (definition := _definition(code, linecache.getlines(file))) is None:
        uses = (Use((name,)) for name in (*code.co_names, *code.co_freevars))
        return Outline([], dict.fromkeys(uses, code.co_firstlineno), set(code.co_names))
    return _Reader(definition, code).outline


def _definition(code: CodeType, lines: list[str]) -> Definition | None:
    """Lambdas may share a line, so the innermost one that holds all the bytecode is taken."""
    candidates = list(_definitions(statements_of(lines), code.co_firstlineno, code.co_name))
    if len(candidates) < 2:
        return next(iter(candidates), None)
    starts = [(line, column) for line, _, column, end in code.co_positions() if line and end]

    def holds_code(node: Definition) -> bool:
        first, last = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
        return all(first < start < last for start in starts)

    return next(filter(holds_code, reversed(candidates)), None)


def _definitions(nodes: Iterable[ast.AST], line: int, name: str) -> Iterator[Definition]:
    """Those whose code would have this first line and name, outermost first."""
    for node in nodes:
        if getattr(node, "end_lineno", line) < line:
            continue
        heads = (*getattr(node, "decorator_list", ()), node)
        first = getattr(heads[0], "lineno", line)
        if first <= line:
            is_named = getattr(node, "name", "<lambda>") == name
            if isinstance(node, Definition) and first == line and is_named:
                yield node
                if name != "<lambda>":
                    return
            yield from _definitions(ast.iter_child_nodes(node), line, name)


class _Reader:
    def __init__(self, definition: Definition, code: CodeType) -> None:
        self.outline = Outline()
        self._locals = {*code.co_varnames, *code.co_cellvars}
        self._keywords = definition.args.kwarg and definition.args.kwarg.arg
        self._loop_bodies: set[ast.AST] = set()
        self._dicts: set[str] = set()
        self._counters: set[str] = set()
        inner: list[ast.FunctionDef] = []
        names: list[ast.Name] = []
        self._note(definition.lineno, _parameter_rules(definition.args))
        for node, is_certain in _walk(definition):
            if type(node) is ast.Name:  # half of all nodes, and no rule is about one
                if type(node.ctx) is ast.Store:
                    self._locals.add(node.id)
                if node.id not in self._locals:
                    self.outline.uses.setdefault(Use((node.id,)), node.lineno)
                names.append(node)
                continue
            if type(node) in _TELLING:
                self._learn(node)
            if type(node) in _JUDGED:
                self._note(getattr(node, "lineno", 0), self._rules(node))
            self._note_use(node, is_certain)
            if type(node) is ast.FunctionDef:
                inner.append(node)
        bodies = {name.id for name in names if name in self._loop_bodies}
        bodies -= {name.id for name in names if name not in self._loop_bodies}
        for function in inner:
            self._note(function.lineno, [rules.INNER_FUNCTION] * (function.name not in bodies))

    def _note(self, line: int, broken: Iterable[Restriction]) -> None:
        self.outline.findings += [(line, restriction) for restriction in broken]

    def _learn(self, node: ast.AST) -> None:
        """What later nodes are judged by."""
        match node:
            case ast.Call() if _called(node) in _LOOPS_WITH_BODIES:
                self._loop_bodies.update(node.args, (keyword.value for keyword in node.keywords))
            case ast.For(target=ast.Name(name)) if _called(node.iter).endswith("range"):
                self._counters.add(name)
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                self._counters.discard(name)
                self._dicts.discard(name)
                if isinstance(value, ast.Dict) or _called(value) == "dict":
                    self._dicts.add(name)
            case ast.arg(name):
                self._locals.add(name)

    def _rules(self, node: ast.AST) -> Iterator[Restriction]:
        if restriction := rules.SYNTAX.get(type(node)):
            yield restriction
        match node:
            case ast.Lambda() if node not in self._loop_bodies:
                yield rules.LAMBDA
            case ast.With() if any(_called(i.context_expr) != "no_reorder" for i in node.items):
                yield rules.WITH
            case ast.For() | ast.While():
                if node.orelse:
                    yield rules.LOOP_ELSE
                if isinstance(node, ast.For) and not isinstance(node.target, ast.Name):
                    yield rules.LOOP_TARGETS
            case ast.Compare() if _tests_identity(node):
                yield rules.IDENTITY
            case ast.FormattedValue() if node.format_spec:
                yield rules.FORMAT
            case ast.keyword(None, value) if _path(value) != (self._keywords,):
                yield rules.EXPANSION
            case ast.Dict(keys) if None in keys:
                yield rules.EXPANSION
            case ast.Dict(keys) if any(map(self._is_no_string, keys)):
                yield rules.KEY
            case ast.Subscript(ast.Name(name), key, ast.Store()) if name in self._dicts:
                yield from [rules.KEY] * self._is_no_string(key)
            case ast.Constant(bytes() | complex() as constant):
                yield rules.foreign_value(type(constant))

    def _is_no_string(self, key: ast.expr | None) -> bool:
        match key:
            case ast.Constant(value):
                return not isinstance(value, str)
            case ast.Name(name):
                return name in self._counters
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.FloorDiv(), right):
                return self._is_no_string(left) or self._is_no_string(right)
        return isinstance(key, ast.Tuple | ast.UnaryOp)

    def _note_use(self, node: ast.AST, is_certain: bool) -> None:
        if isinstance(node, ast.Call):
            keywords = tuple(keyword.arg for keyword in node.keywords if keyword.arg)
            use = Use(_path(node.func), True, is_certain, keywords)
        elif isinstance(node, ast.Attribute):
            use = Use(_path(node))
            self.outline.attributes.add(node.attr)
        else:
            return
        if use.path and use.path[0] not in self._locals:
            self.outline.uses.setdefault(use, node.lineno)


def _walk(definition: Definition) -> Iterator[tuple[ast.AST, bool]]:
    """The nodes of the body in order, each with whether it runs whenever the function does."""
    body = definition.body if isinstance(definition.body, list) else [definition.body]
    pending: list[tuple[ast.AST, bool]] = [(node, True) for node in reversed(body)]
    has_exit = False
    while pending:
        node, is_certain = pending.pop()
        yield node, is_certain and not has_exit
        if type(node) is ast.Name or type(node) is ast.Constant:
            continue
        has_exit |= not is_certain and isinstance(node, _EXITS)
        test = getattr(node, "test", None) if (branches := isinstance(node, _BRANCHES)) else None
        for name in reversed(node._fields):
            if name in ("ctx", "annotation"):
                continue
            part = getattr(node, name)
            for child in reversed(part) if type(part) is list else (part,):
                if isinstance(child, ast.AST):
                    pending.append((child, is_certain and (not branches or child is test)))


def _parameter_rules(parameters: ast.arguments) -> Iterator[Restriction]:
    if parameters.posonlyargs:
        yield rules.POSITIONAL_ONLY
    if parameters.vararg:
        yield rules.STAR_PARAMETER
    elif parameters.kwonlyargs:
        yield rules.KEYWORD_ONLY


def _tests_identity(node: ast.Compare) -> bool:
    sides = [node.left, *node.comparators]
    is_none = [isinstance(side, ast.Constant) and side.value is None for side in sides]
    return any(
        isinstance(op, ast.Is | ast.IsNot) and not any(is_none[index : index + 2])
        for index, op in enumerate(node.ops)
    )


def _path(node: ast.AST) -> Path:
    """Empty for any other expression."""
    attributes: list[str] = []
    while isinstance(node, ast.Attribute):
        attributes.insert(0, node.attr)
        node = node.value
    return (node.id, *attributes) if isinstance(node, ast.Name) else ()


def _called(node: ast.AST | None) -> str:
    """The last name of the function, if this is a call."""
    return "".join(_path(node.func)[-1:]) if isinstance(node, ast.Call) else ""
