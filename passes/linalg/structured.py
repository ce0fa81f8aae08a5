"""A structured op as terms: its body, applied to its operands as its indexing maps see them."""

from collections.abc import Sequence
from functools import lru_cache, partial

from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSymExpr,
)

from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.kernels import name_of
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import Shape, View
from neuron_mlir.parsing.linalg import element_type, structure_of
from neuron_mlir.passes.base import located
from neuron_mlir.passes.linalg import lookups, narrowing, reductions, scalars, searches, terms
from neuron_mlir.passes.linalg.bodies import Body, affine
from neuron_mlir.passes.linalg.environment import Environment, Place, layout_of
from neuron_mlir.passes.linalg.indices import Affine, Index, along, compose, identity, moved_by
from neuron_mlir.passes.linalg.integers import to_float
from neuron_mlir.passes.linalg.operators import F32
from neuron_mlir.passes.linalg.scalars import unsupported
from neuron_mlir.passes.linalg.shaping import axis_in
from neuron_mlir.passes.linalg.terms import Refused, Term, whole

_GROWING = ("arith.addi", "arith.subi", "arith.muli")


def evaluate(env: Environment, op: Operation) -> None:
    """Of several outputs, one that cannot be computed is refused only if it is needed."""
    inputs, outputs, maps = structure_of(op)
    operands, block = [env.term(value) for value in op.operands], op.regions[0].block
    indices = [_linear(map, maps[0].num_dims) for map in maps]
    sizes = _loop_sizes(op, indices, operands, maps[0].num_dims)
    expected = [element_type(value) for value in (*inputs, *outputs)]
    yielded = list(block.ops)[-1].operands
    if (
        list(block.arg_types) not in (expected, expected[: len(inputs)])
        or [value.type for value in yielded] != expected[len(inputs) :]
    ):
        raise InvalidIR(f"the body of {name_of(op)} must take and yield its operands' elements")
    body = Body(env, sizes)
    for argument, term, index, map in zip(block.args, operands, indices, maps, strict=False):
        body.terms[argument] = _seen(term.at(op.location), index, map, sizes)
    body.run(block)
    walks = [index and compose(index, identity(sizes), sizes) for index in indices[len(inputs) :]]
    inverses = [
        _inverse(op, walk, sizes, old.shape)
        for walk, old in zip(walks, operands[len(inputs) :], strict=True)
    ]
    folds = {
        held: axes
        for held, walk in zip(block.args[len(inputs) :], walks, strict=False)
        if (axes := [a for a, n in enumerate(sizes) if n > 1 and a not in moved_by(walk or ())])
    }
    ends, results = _Ends(op, body, folds, yielded), []
    for number, (old, inverse) in enumerate(zip(operands[len(inputs) :], inverses, strict=True)):
        try:
            term = ends.of(number).through(inverse, old.shape)
        except Error as error:
            if len(outputs) == 1:
                raise
            term = whole(Refused(old.shape, located(error, op), dtype=old.dtype), op.location)
        results.append(term.at(op.location))
    _assign(env, op, outputs, results)


def softmax(env: Environment, op: Operation) -> None:
    if len(op.operands) != 2 or layout_of(op.operands[0]) != layout_of(op.operands[1]):
        raise InvalidIR("a softmax has an input and an output of one type", "shape-mismatch")
    if not (x := env.term(op.operands[0]).at(op.location)).dtype.is_float:
        raise unsupported(f"a softmax of {x.dtype}")
    _assign(
        env, op, op.operands[1:], [reductions.softmax(x, axis_in(op, "dimension", len(x.shape)))]
    )


def _assign(
    env: Environment, op: Operation, outputs: Sequence[SSAValue], ends: Sequence[Term]
) -> None:
    pairs = [(env.meaning(output), term) for output, term in zip(outputs, ends, strict=True)]
    tensors = [term for output, term in pairs if not isinstance(output, Place)]
    if len(tensors) != len(op.results):
        raise InvalidIR(f"{name_of(op)} needs a result for each output that is a tensor")
    for result, term in zip(op.results, tensors, strict=True):
        env.define(result, term)
    for output, term in pairs:
        if isinstance(output, Place):
            env.write(output, term)


def _seen(term: Term, index: Index | None, map: AffineMap, sizes: Shape) -> Term:
    if index is not None:
        return term.through(index, sizes)
    loops = [terms.ramp(axis, term.spread(sizes)) for axis in range(len(sizes))]
    places = [affine(result, loops, len(sizes), loops[0]) for result in map.results]
    return lookups.extracted(term, places, sizes)


class _Ends:
    """What each output holds in the end. `folds` has the loops that an output is reduced over."""

    def __init__(
        self,
        op: Operation,
        body: Body,
        folds: dict[BlockArgument, list[int]],
        yielded: Sequence[SSAValue],
    ) -> None:
        self._name, self._body, self._folds, self._yielded = name_of(op), body, folds, yielded
        block = op.regions[0].block
        self._held = block.args[len(op.operands) - len(yielded) :]
        self._running: set[SSAValue] = set(folds)
        """The values that depend on what a reduction has gathered so far."""
        for inner in block.ops if folds else ():
            if any(self._running.intersection(each.operands) for each in inner.walk()):
                self._running.update(inner.results)
        self._searched: dict[SSAValue, Term] = {}
        if len(axes := list(folds.values())) == len(yielded) == 2 and axes[0] == axes[1]:
            self._searched = searches.searched(body, self._held, yielded, self._running, axes[0])

    def of(self, number: int) -> Term:
        value, held = self._yielded[number], next(iter(self._held[number:]), None)
        if held in self._searched:
            return self._searched[held]
        if held is not None and held in self._folds:
            return self._folded(value, held, is_scan=False)
        if value not in self._running:
            return self._body.term(value)
        for other, same in zip(self._held, self._yielded, strict=True):
            if same is value and len(self._folds.get(other, ())) == 1:
                return self._folded(value, other, is_scan=True)
        raise unsupported(f"{self._name} with an output that follows a reduction as it goes")

    def _folded(self, value: SSAValue, held: BlockArgument, *, is_scan: bool) -> Term:
        """The body must combine the output with something that depends on no reduction."""
        combiner, axes = value.owner, self._folds[held]
        name = name_of(combiner) if isinstance(combiner, Operation) else ""
        if not (
            isinstance(combiner, Operation)
            and name in reductions.COMBINERS
            and held in combiner.operands[: 1 if ".sub" in name else 2]
            and [v for v in combiner.operands if v in self._running] == [held]
        ):
            kinds = one_of(name.removeprefix("arith.") for name in reductions.COMBINERS)
            rule = f"the body must use its output just once, in a final {kinds}, or be an arg-max"
            raise unsupported(f"this reduction in {self._name}; {rule}")
        (x,) = (
            self._body.term(v).at(combiner.location) for v in combiner.operands if v is not held
        )
        initial, flags = self._body.term(held), scalars.fastmath(combiner)
        if is_scan:
            adding = name.replace(".sub", ".add")
            total = reductions.scan(adding, x, axes[0], partial(scalars.combined, combiner, adding))
        else:
            total = reductions.fold(name, x, axes, initial, flags)
            if scalars.is_wide(value.type) and name in _GROWING and total.node.magnitude >> 31:
                rough = terms.reduce(reductions.COMBINERS[name][0], F32, to_float(x), axes)
                total = narrowing.near(total, rough)
        if reductions.is_neutral(name, initial):
            return total
        return scalars.evaluate(combiner, [initial, total])


@lru_cache(4096)
def _linear(map: AffineMap, rank: int) -> Index | None:
    """None if it divides."""
    if map.num_dims != rank or map.num_symbols:
        raise InvalidIR(f"the indexing map {map} must take the {rank} loops, and no symbols")
    if not all(_is_linear(result) for result in map.results):
        return None
    origin = map.eval([0] * rank, [])
    moved = [map.eval(along(axis, rank)[1:], []) for axis in range(rank)]
    return tuple((start, *(point[i] - start for point in moved)) for i, start in enumerate(origin))


def _is_linear(expression: AffineExpr) -> bool:
    if not isinstance(expression, AffineBinaryOpExpr):
        return not isinstance(expression, AffineSymExpr)
    sides = expression.lhs, expression.rhs
    is_scaled = expression.kind is AffineBinaryOpKind.Mul and not all(
        any(isinstance(part, AffineDimExpr) for part in side.dfs()) for side in sides
    )
    return (is_scaled or expression.kind is AffineBinaryOpKind.Add) and all(map(_is_linear, sides))


def _plain_axis(row: Affine) -> int | None:
    """The loop that an index is, if it is nothing else."""
    return next((a for a in moved_by([row]) if row == along(a, len(row) - 1)), None)


def _loop_sizes(
    op: Operation, indices: Sequence[Index | None], operands: Sequence[Term], rank: int
) -> Shape:
    pairs = zip(indices, operands, strict=True)
    dims = [dim for index, term in pairs if index for dim in zip(index, term.shape, strict=True)]
    found = {_plain_axis(row): size for row, size in dims}
    if not found.keys() >= set(range(rank)):
        raise InvalidIR(f"no operand of {name_of(op)} gives the size of each of its loops")
    sizes = tuple(found[axis] for axis in range(rank))
    for row, size in dims:
        low, high = View(DType.int32, row[0], sizes, row[1:]).extent()
        if low < 0 or high > size or (high < size and _plain_axis(row) is not None):
            shapes = " and ".join(str(list(term.shape)) for term in operands)
            raise InvalidIR(f"the shapes {shapes} do not suit {name_of(op)}", "shape-mismatch")
    return sizes


def _inverse(op: Operation, index: Index | None, sizes: Shape, shape: Shape) -> Index:
    """The loops, from an output's indices."""
    axes = [_plain_axis(row) for row in index or [(0,)] * len(shape)]
    used = [axis for axis, size in zip(axes, shape, strict=True) if size > 1]
    if None in used or len(set(used)) < len(used):
        raise unsupported(f"{name_of(op)} with an output whose indices are not distinct loops")
    rank = len(shape)
    return tuple(along(axes.index(a) if a in used else None, rank) for a in range(len(sizes)))
