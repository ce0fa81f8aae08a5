"""A structured op as terms: its body, applied to its operands as its indexing maps see them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, UnknownLoc
from xdsl.ir import Operation, SSAValue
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
from neuron_mlir.passes.linalg import reductions, scalars
from neuron_mlir.passes.linalg.scalars import unsupported
from neuron_mlir.passes.linalg.terms import (
    Affine,
    Index,
    Ramp,
    Refused,
    Term,
    along,
    compose,
    moved_by,
    whole,
)


@contextmanager
def blaming(op: Operation) -> Iterator[None]:
    try:
        yield
    except (Error, InvalidIR) as error:
        raise located(error, op) from None


def evaluate(op: Operation, term_of: Callable[[SSAValue], Term]) -> list[tuple[SSAValue, Term]]:
    """Each output, and what it holds afterwards.

    Of several, one that cannot be computed is refused only if it is needed: torch-mlir finds a
    maximum together with its place, and then drops the place.
    """
    inputs, outputs, maps = structure_of(op)
    operands, block = [term_of(value) for value in op.operands], op.regions[0].block
    indices = [_linear(op, map, maps[0].num_dims) for map in maps]
    sizes = _loop_sizes(op, indices, operands, maps[0].num_dims)
    expected = [element_type(value) for value in (*inputs, *outputs)]
    yielded = list(block.ops)[-1].operands
    if (
        list(block.arg_types) not in (expected, expected[: len(inputs)])
        or [value.type for value in yielded] != expected[len(inputs) :]
    ):
        raise InvalidIR(f"the body of {name_of(op)} must take and yield its operands' elements")
    seen = [term.through(index, sizes) for term, index in zip(operands, indices, strict=True)]
    indices = [compose(index, _identity(sizes), sizes) for index in indices]
    folds = {
        number: [axis for axis, n in enumerate(sizes) if n > 1 and axis not in moved_by(index)]
        for number, index in enumerate(indices[len(inputs) :], len(inputs))
    }
    running = {value for value in block.args if folds.get(value.index)}
    body = _Body(op, dict(zip(block.args, seen, strict=False)), running, sizes, term_of)
    results = []
    for number, (output, value) in enumerate(zip(outputs, yielded, strict=True), len(inputs)):
        old, axes = operands[number], folds[number]
        try:
            term = body.folded(value, number, axes) if axes else body.plain(value)
            term = term.through(_inverse(op, indices[number], sizes, old.shape), old.shape)
        except Error as error:
            if len(outputs) == 1:
                raise
            term = whole(Refused(old.shape, located(error, op), dtype=old.dtype), op.location)
        results.append((output, term.at(op.location)))
    return results


def _identity(sizes: Shape) -> Index:
    return tuple(along(axis, len(sizes)) for axis in range(len(sizes)))


class _Body:
    def __init__(
        self,
        op: Operation,
        terms: dict[SSAValue, Term],
        running: Iterable[SSAValue],
        sizes: Shape,
        outer: Callable[[SSAValue], Term],
    ) -> None:
        self._name, self._block = name_of(op), op.regions[0].block
        self._terms, self._sizes, self._outer = terms, sizes, outer
        self._running = set(running)
        """The values that depend on what a reduction has gathered so far."""
        for inner in list(self._block.ops)[:-1]:
            if isinstance(inner.location, UnknownLoc):
                inner.location = op.location
            with blaming(inner):
                term = self._scalar(inner)
            terms[inner.results[0]] = term
            if self._running.intersection(inner.operands):
                self._running.add(inner.results[0])

    def term(self, value: SSAValue) -> Term:
        if value in self._terms:
            return self._terms[value]
        return self._outer(value).through((), self._sizes)

    def _scalar(self, op: Operation) -> Term:
        if isinstance(op, arith.ConstantOp) and isinstance(op.value, FloatAttr | IntegerAttr):
            return scalars.scalar_constant(op, op.value).through((), self._sizes)
        loop = op.properties.get("dim")
        if name_of(op) == "linalg.index" and isinstance(loop, IntegerAttr):
            if not 0 <= (axis := loop.value.data) < len(self._sizes):
                raise InvalidIR(f"there is no loop {axis} among {len(self._sizes)}")
            ramp = Ramp(dtype=DType.int32, bound=self._sizes[axis])
            line = Term(ramp, ((0, 1),), (self._sizes[axis],), op.location)
            return line.through((along(axis, len(self._sizes)),), self._sizes)
        scalars.require_supported(op)
        return scalars.evaluate(op, [self.term(value) for value in op.operands])

    def plain(self, value: SSAValue) -> Term:
        if value in self._running:
            raise unsupported(f"{self._name} with an output that follows a reduction as it goes")
        return self.term(value)

    def folded(self, value: SSAValue, number: int, axes: Sequence[int]) -> Term:
        """The body must combine the output with something that depends on no reduction."""
        combiner = value.owner
        held = self._block.args[number] if number < len(self._block.args) else None
        name = name_of(combiner) if isinstance(combiner, Operation) else ""
        if not (
            isinstance(combiner, Operation)
            and name in reductions.COMBINERS
            and held in combiner.operands[: 1 if ".sub" in name else 2]
            and [v for v in combiner.operands if v in self._running] == [held]
        ):
            kinds = one_of(name.removeprefix("arith.") for name in reductions.COMBINERS)
            rule = f"the body must use its output just once, in a final {kinds}"
            raise unsupported(f"this reduction in {self._name}; {rule}")
        (element,) = (
            self.term(v).at(combiner.location) for v in combiner.operands if v is not held
        )
        initial = self.term(self._block.args[number])
        total = reductions.fold(name, element, axes, initial, scalars.fastmath(combiner))
        scalars.require_narrow(combiner, total)
        if initial.constant is not None and initial.constant == reductions.COMBINERS[name][1]:
            return total
        return scalars.evaluate(combiner, [initial, total])


def _linear(op: Operation, map: AffineMap, rank: int) -> Index:
    if map.num_dims != rank or map.num_symbols or not all(_is_linear(r) for r in map.results):
        fix = "it takes sums of multiples of the loops"
        raise unsupported(f"{name_of(op)} with the indexing map {map}; {fix}")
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


def _loop_sizes(op: Operation, indices: Sequence[Index], terms: Sequence[Term], rank: int) -> Shape:
    dims = [d for i, t in zip(indices, terms, strict=True) for d in zip(i, t.shape, strict=True)]
    found = {_plain_axis(row): size for row, size in dims}
    if not found.keys() >= set(range(rank)):
        raise InvalidIR(f"no operand of {name_of(op)} gives the size of each of its loops")
    sizes = tuple(found[axis] for axis in range(rank))
    for row, size in dims:
        low, high = View(DType.int32, row[0], sizes, row[1:]).extent()
        if low < 0 or high > size or (high < size and _plain_axis(row) is not None):
            shapes = " and ".join(str(list(term.shape)) for term in terms)
            raise InvalidIR(f"the shapes {shapes} do not suit {name_of(op)}", "shape-mismatch")
    return sizes


def _inverse(op: Operation, index: Index, sizes: Shape, shape: Shape) -> Index:
    """The loops, from an output's indices."""
    axes = [_plain_axis(row) for row in index]
    used = [axis for axis, size in zip(axes, shape, strict=True) if size > 1]
    if None in used or len(set(used)) < len(used):
        raise unsupported(f"{name_of(op)} with an output whose indices are not distinct loops")
    rank = len(shape)
    return tuple(along(axes.index(a) if a in used else None, rank) for a in range(len(sizes)))
