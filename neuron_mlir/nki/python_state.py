"""Python variables that the body of a dynamic loop tries to carry from one pass to the next.

The body is traced once, so after `total = nl.add(total, x)` every pass still reads the first
`total`. Each `watch_` function is called before the body, and what it returns after it.
"""

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from types import FrameType, FunctionType

from neuron_mlir.diagnostics import SourceLine, warn
from neuron_mlir.nki.source_loops import loop_with_header
from neuron_mlir.nki.tensor import NkiTensor
from neuron_mlir.nki.values import VirtualRegister

Variables = Callable[[], Mapping[str, object]]


def watch_statement(frame: FrameType) -> Callable[[], None]:
    """For the loop whose header `frame` is running: the names that it reads and then assigns."""
    is_read_first: dict[str, bool] = {}
    carried: dict[str, SourceLine] = {}
    if statement := loop_with_header(frame):
        index = [statement.target] if isinstance(statement, ast.For) else []
        for name, reads in _uses([*index, *statement.body]):
            if is_read_first.setdefault(name.id, reads) and not reads:
                carried.setdefault(name.id, SourceLine(frame.f_code.co_filename, name.lineno))
    return _watch(carried, lambda: frame.f_locals)


def watch_closure(body: object) -> Callable[[], None]:
    """For a function: its `nonlocal` names."""
    if not isinstance(body, FunctionType):
        return lambda: None
    code, cells = body.__code__, body.__closure__ or ()

    def variables() -> dict[str, object]:
        found = {}
        for name, cell in zip(code.co_freevars, cells, strict=True):
            with suppress(ValueError):  # not assigned yet
                found[name] = cell.cell_contents
        return found

    where = SourceLine(code.co_filename, code.co_firstlineno)
    return _watch(dict.fromkeys(code.co_freevars, where), variables)


def _uses(nodes: Iterable[ast.AST]) -> Iterator[tuple[ast.Name, bool]]:
    """Each name in the order of evaluation, and whether it is read there."""
    for node in nodes:
        match node:
            case ast.Name():
                yield node, isinstance(node.ctx, ast.Load)
            case ast.AugAssign(target=ast.Name() as name):
                yield name, True
                yield from _uses([node.value, name])
            case ast.Assign():
                yield from _uses([node.value, *node.targets])
            case ast.AnnAssign(value=ast.expr() as value) | ast.NamedExpr(value=value):
                yield from _uses([value, node.target])
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                yield from _uses([*node.generators, *ast.iter_child_nodes(node)])
            case _:
                yield from _uses(ast.iter_child_nodes(node))


def _watch(names: Mapping[str, SourceLine], variables: Variables) -> Callable[[], None]:
    before = {name: variables().get(name) for name in names}
    uses = {name: _register_uses(old) for name, old in before.items()}

    def warn_of_changes() -> None:
        for name, where in names.items():
            if uses[name] is not None and uses[name] == _register_uses(before[name]):
                continue  # no instruction of the body took the old register
            if fix := _remedy(before[name], variables().get(name)):
                problem = f"{name} changes once rather than in each pass"
                message = f"the body of a dynamic loop is traced once, so {problem}; {fix}"
                warn(message, "python-state", (where,))

    return warn_of_changes


def _register_uses(value: object) -> int | None:
    return value.use_count() if isinstance(value, VirtualRegister) else None


def _remedy(old: object, new: object) -> str | None:
    if old is new:
        return None
    if isinstance(old, NkiTensor):
        is_same = isinstance(new, NkiTensor) and old.is_same_view(new)
        return None if is_same else "update one tile in place, as the dst of an nki.isa call"
    if isinstance(old, VirtualRegister):
        return "update one register in place, with nisa.register_move or register_load"
    is_same = isinstance(new, int | float) and old == new
    return (
        "keep it in a tile or a register" if isinstance(old, int | float) and not is_same else None
    )
