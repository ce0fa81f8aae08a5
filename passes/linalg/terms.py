"""A function's tensors, as a graph of expressions that nothing has computed yet.

A `Node` is a function of integer coordinates, and a `Term` looks at one through an affine map. So
transposes, broadcasts and slices are no nodes at all, and every consumer fuses with its producer.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from math import prod
from typing import NamedTuple

from xdsl.dialects.builtin import LocationAttr

from neuron_mlir.numerics.activation import Activation
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType, Kind
from neuron_mlir.numerics.views import Shape, View

Affine = tuple[int, ...]
"""A constant, and then a coefficient for each axis."""
Index = tuple[Affine, ...]

EXACT_IN_FLOAT = 1 << 24
"""The engines compute in float32, which holds every whole number up to this."""

_CHEAP = 16  # operations: a tile that takes no more is made again rather than kept
_SMALL_MATMUL, _FEW_MATMULS = 4096, 32  # products in one, and how many


class Rows(NamedTuple):
    """The axes that a value wants across the partitions, and how much it minds."""

    weight: int = 0
    axes: frozenset[int] = frozenset()


@dataclass(frozen=True, eq=False, kw_only=True)
class Node:
    dtype: DType
    bound: int = 0
    """For an integer, a limit on its magnitude where one is known."""
    rows: Rows = field(default=Rows())
    cost: int = 1
    """The operations of one element, counting no further than is cheap."""

    @property
    def magnitude(self) -> int:
        bits = 1 if self.dtype is DType.bool_ else 8 * self.dtype.size
        most = 1 << bits - (self.dtype.kind is Kind.SIGNED)
        return min(self.bound or most, most)

    @property
    def is_cheap(self) -> bool:
        return self.cost <= _CHEAP


@dataclass(frozen=True, eq=False)
class Constant(Node):
    """It has no coordinates."""

    value: float
    is_defined: bool = True


@dataclass(frozen=True, eq=False)
class Ramp(Node):
    """Its one coordinate."""


@dataclass(frozen=True, eq=False)
class Source(Node):
    """A tensor in HBM, whose one coordinate is the place in it."""

    shape: Shape


@dataclass(frozen=True, eq=False)
class Argument(Source):
    position: int


@dataclass(frozen=True, eq=False)
class Table(Source):
    contents: bytes


@dataclass(frozen=True, eq=False)
class Stored(Source):
    """What no affine map can express: each piece is written to its view, in order."""

    pieces: tuple[tuple[View, "Term"], ...]
    earlier: "Stored | None" = None
    """What it was before its last piece."""


@dataclass(frozen=True, eq=False)
class Refused(Source):
    """What cannot be computed. That is an error only if an output depends on it."""

    error: Exception


class Special(Enum):
    cast = auto()
    """The nearest value of the node's dtype."""
    bitcast = auto()
    """The low bits."""
    reciprocal = auto()
    select = auto()


Function = AluOp | Activation | Special


@dataclass(frozen=True, eq=False)
class Computed(Node):
    """Its coordinates are the loops of the op that it comes from."""

    operands: tuple["Term", ...]

    @property
    def sizes(self) -> Shape:
        return self.operands[0].shape


@dataclass(frozen=True, eq=False)
class Apply(Computed):
    function: Function
    equals: "Term | None" = None
    """A simpler term of the same value, except perhaps for the sign of a zero."""


@dataclass(frozen=True, eq=False)
class Reduce(Computed):
    """Its operand, folded along `axes`. A sum of products also knows its two factors."""

    function: AluOp
    axes: tuple[int, ...]
    factors: tuple["Term", ...] = ()


@dataclass(frozen=True)
class Term:
    """The tensor of `shape` whose element i is that of `node` at `index(i)`."""

    node: Node
    index: Index
    shape: Shape
    location: LocationAttr

    @property
    def dtype(self) -> DType:
        return self.node.dtype

    @property
    def axes(self) -> frozenset[int]:
        """Those on which it depends."""
        return moved_by(self.index)

    @property
    def rows(self) -> Rows:
        axes = moved_by(self.index[axis] for axis in self.node.rows.axes)
        return Rows(self.node.rows.weight, axes) if axes else Rows()

    @property
    def constant(self) -> float | None:
        return self.node.value if isinstance(self.node, Constant) else None

    def through(self, index: Index, shape: Shape) -> "Term":
        """The tensor of `shape` whose element i is this one's at `index(i)`."""
        return Term(self.node, compose(self.index, index, shape), shape, self.location)

    def at(self, location: LocationAttr) -> "Term":
        return replace(self, location=location)

    def filled(self, value: float, dtype: DType) -> "Term":
        bound = max(abs(int(value)), 1) if dtype.is_integer else 0
        return Term(Constant(value, dtype=dtype, bound=bound), (), self.shape, self.location)


def moved_by(index: Iterable[Affine]) -> frozenset[int]:
    return frozenset(axis for row in index for axis, step in enumerate(row[1:]) if step)


def along(axis: int | None, rank: int, start: int = 0, step: int = 1) -> Affine:
    return (start, *(step * (other == axis) for other in range(rank)))


def compose(outer: Index, inner: Index, shape: Shape) -> Index:
    """`outer(inner(i))` for i in `shape`. An axis with one entry gets no coefficient."""
    counts = (True, *(size > 1 for size in shape))
    return tuple(
        tuple(
            (0 if column else row[0])
            + sum(a * b[column] for a, b in zip(row[1:], inner, strict=True))
            if counted
            else 0
            for column, counted in enumerate(counts)
        )
        for row in outer
    )


def whole(source: Source, location: LocationAttr, view: View | None = None) -> Term:
    view = view or View.dense(source.dtype, source.shape)
    strides = (stride * (size > 1) for size, stride in view.dims)
    return Term(source, ((view.offset, *strides),), view.shape, location)


def apply(function: Function, dtype: DType, *operands: Term, bound: int = 0) -> Term:
    rows = max((operand.rows for operand in operands), key=lambda rows: rows.weight)
    cost = min(1 + sum(operand.node.cost for operand in operands), _CHEAP + 1)
    return own(Apply(operands, function, dtype=dtype, bound=bound, rows=rows, cost=cost))


def reduce(
    function: AluOp, dtype: DType, operand: Term, axes: Sequence[int], factors: Sequence[Term] = ()
) -> Term:
    """A fold wants what it keeps across the partitions, and a product its left factor's rows."""
    kept = operand.axes - set(axes)
    alone = [
        kept & (one.axes - other.axes) for one, other in zip(factors, factors[::-1], strict=True)
    ]
    if any(alone) and _fills_matmuls(operand, alone, axes):
        rows = Rows(1, alone[0] or alone[1])
    else:
        rows, factors = Rows(2, kept & operand.rows.axes or kept), ()
    bound = 0
    if dtype.is_integer and function in (AluOp.add, AluOp.maximum, AluOp.minimum):
        count = prod(operand.shape[axis] for axis in axes) if function is AluOp.add else 1
        bound = operand.node.magnitude * count
    settings = function, tuple(axes), tuple(factors)
    return own(Reduce((operand,), *settings, dtype=dtype, bound=bound, rows=rows, cost=_CHEAP + 1))


def _fills_matmuls(product: Term, alone: Sequence[frozenset[int]], axes: Sequence[int]) -> bool:
    """A matmul walks one axis of each kind. The Vector engine is better at very many tiny ones."""
    work = prod(max((product.shape[axis] for axis in kind), default=1) for kind in (*alone, axes))
    count = prod(product.shape[axis] for axis in {*product.axes, *axes}) // work
    return work >= _SMALL_MATMUL or count <= _FEW_MATMULS


def own(node: Computed) -> Term:
    """The node in its own loops."""
    rank, axes = len(node.sizes), moved_by(row for each in node.operands for row in each.index)
    axes -= set(node.axes if isinstance(node, Reduce) else ())
    index = tuple(along(axis if axis in axes else None, rank) for axis in range(rank))
    return Term(node, index, node.sizes, node.operands[0].location)


def shares_loops(term: Term) -> bool:
    return isinstance(term.node, Computed) and term == own(term.node).at(term.location)


def viewed(term: Term, view: View) -> Term:
    """The elements that `view` picks from the row-major order of `term`."""
    if (index := _unravel(view, term.shape)) is not None:
        return term.through(index, view.shape)
    if isinstance(term.node, Source) and (place := place_of(term)).is_dense:
        return whole(term.node, term.location, view._replace(offset=place.offset + view.offset))
    if not term.axes:
        return term.through(tuple(along(None, len(view.shape)) for _ in term.shape), view.shape)
    pieces = ((View.dense(term.dtype, term.shape), term),)
    return whole(Stored(term.shape, pieces, dtype=term.dtype), term.location, view)


def place_of(term: Term) -> View:
    """Where a term of a `Source` lies in it."""
    ((offset, *strides),) = term.index
    return View(term.dtype, offset, term.shape, tuple(strides))


def is_all_of(term: Term) -> bool:
    """Whether it is every element of a `Source`, in order."""
    return isinstance(term.node, Source) and covers(place_of(term), term.node.shape)


def covers(view: View, shape: Shape) -> bool:
    return view.size == prod(shape) and view.is_dense


def _unravel(view: View, shape: Shape) -> Index | None:
    """The coordinates in `shape` as affine functions, if no step of the view carries over."""
    index, places = [], (view.offset, *view.strides)
    for axis, (size, unit) in enumerate(View.dense(view.dtype, shape).dims):
        start, *steps = row = tuple(p // unit % size if axis else p // unit for p in places)
        last = start + sum(
            step * (count - 1) for step, count in zip(steps, view.shape, strict=True)
        )
        if last >= size or min(row) < 0:
            return None
        index.append(row)
    return tuple(index)


def updated(term: Term, view: View, piece: Term) -> Term:
    """`term` with `piece` written over the elements that `view` picks."""
    if covers(view, term.shape):
        return piece
    earlier = term.node if isinstance(term.node, Stored) and is_all_of(term) else None
    if earlier:
        pieces = [each for each in earlier.pieces if each[0] != view]
    elif isinstance(term.node, Constant) and not term.node.is_defined:
        pieces = []
    else:
        pieces = [(View.dense(term.dtype, term.shape), term)]
    stored = Stored(term.shape, (*pieces, (view, piece)), earlier, dtype=term.dtype)
    return whole(stored, piece.location)


def read(term: Term, view: View) -> Term:
    """`viewed`, except that what was last written to the same view does not come from HBM."""
    if isinstance(term.node, Stored) and is_all_of(term) and term.node.pieces[-1][0] == view:
        return term.node.pieces[-1][1]
    return viewed(term, view)
