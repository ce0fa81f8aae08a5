"""What a function computes: a term for each result, and for each argument that it writes."""

from collections.abc import Callable, Mapping, Sequence

from xdsl.dialects.builtin import ShapedType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation

from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.kernels import name_of
from neuron_mlir.parsing.linalg import is_structured, shape_of
from neuron_mlir.passes.base import blaming
from neuron_mlir.passes.linalg import control, literals, shaping, structured, terms
from neuron_mlir.passes.linalg.bodies import Body
from neuron_mlir.passes.linalg.environment import (
    Environment,
    Meaning,
    Place,
    layout_of,
    needed_checks,
)
from neuron_mlir.passes.linalg.outputs import Outputs
from neuron_mlir.passes.linalg.scalars import unsupported
from neuron_mlir.passes.linalg.terms import Argument, Term

_HANDLERS: Mapping[str, Callable[[Environment, Operation], Term | None]] = {
    **literals.HANDLERS,
    **shaping.HANDLERS,
    "linalg.softmax": structured.softmax,
}


def outputs_of(function: FuncOp) -> Outputs:
    with blaming(function):
        if len(function.body.blocks) != 1:
            raise unsupported("a function of several blocks")
        views = list(map(layout_of, function.args))
    env, arguments = Environment(), [Argument(view.shape, dtype=view.dtype) for view in views]
    for value, argument in zip(function.args, arguments, strict=True):
        env.define(value, terms.whole(argument, function.location))
    given = list(map(env.meaning, function.args))
    returned = _run(env, function.body.block, given)
    *_, end = function.body.block.ops
    results = [env.read(each).at(end.location) for each in returned]
    updates = {
        argument: contents
        for argument, place in zip(arguments, given, strict=True)
        if isinstance(place, Place)
        and (contents := place.allocation.contents) != terms.whole(argument, contents.location)
    }
    checks = needed_checks(env.checks, [*results, *updates.values()])
    return Outputs(arguments, results, updates, checks)


def _run(env: Environment, block: Block, arguments: Sequence[Meaning]) -> list[Meaning]:
    """What the block's last op takes."""
    if len(arguments) != len(block.args) or not block.last_op:
        raise InvalidIR(f"this needs a block of {len(arguments)} arguments, with a terminator")
    env.meanings.update(zip(block.args, arguments, strict=True))
    *ops, last = block.ops
    for op in ops:
        with blaming(op):
            _follow(env, op)
    with blaming(last):
        return list(map(env.meaning, last.operands))


def _follow(env: Environment, op: Operation) -> None:
    if (name := name_of(op)) == "tensor.empty" and not op.results[0].uses:
        return  # which may have no elements
    if is_structured(name):
        structured.evaluate(env, op)
    elif name in control.HANDLERS:
        results = control.HANDLERS[name](env, op, _run)
        env.meanings.update(zip(op.results, results, strict=True))
    elif name in _HANDLERS:
        if (term := _HANDLERS[name](env, op)) is not None:
            env.define(op.results[0], term.at(op.location))
    else:
        is_whole = op.results and isinstance(op.results[0].type, ShapedType)
        shape = shape_of(op.results[0]) if is_whole else ()
        for result, term in zip(op.results, Body(env, shape).evaluate(op), strict=True):
            env.define(result, term)
