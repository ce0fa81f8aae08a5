"""A function's tensors, as a graph of expressions that nothing has computed yet.

A `Node` is a function of integer coordinates, and a `Term` looks at one through an affine map. So
transposes, broadcasts and slices are no nodes at all, and any consumer can fuse with its producer.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from math import prod

from xdsl.dialects.builtin import LocationAttr

from neuron_mlir.numerics.activation import Activation
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.casts import Bits
from neuron_mlir.numerics.dtypes import DType, Kind
from neuron_mlir.numerics.views import Shape, View
from neuron_mlir.passes.linalg import constants
from neuron_mlir.passes.linalg.indices import Box, Index, along, compose, identity, moved_by

EXACT_IN_FLOAT = 1 << 24
"""The engines compute in float32, which holds every whole number up to this."""

COSTLY = 17  # operations: a tile that takes fewer may be made again for each reader


@dataclass(frozen=True)
class Check:
    """The run stops with this message if any element of `fails` is true."""

    fails: "Term"
    message: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Node:
    dtype: DType
    bound: int = 0
    """For an integer, a limit on its magnitude where one is known."""
    cost: int = 1
    """The operations of one element, counting no further than `COSTLY`."""
    check: Check | None = None
    """What must hold if anything needs this value."""

    @property
    def magnitude(self) -> int:
        bits = 1 if self.dtype is DType.bool_ else 8 * self.dtype.size
        most = 1 << bits - (self.dtype.kind is Kind.SIGNED)
        return min(self.bound or most, most)

    @property
    def is_cheap(self) -> bool:
        return self.cost < COSTLY

    @property
    def inputs(self) -> Sequence["Term"]:
        return ()

    @property
    def extent(self) -> Shape:
        """How many values each coordinate takes."""
        return ()


@dataclass(frozen=True, eq=False)
class Constant(Node):
    """It has no coordinates."""

    value: float
    is_defined: bool = True


@dataclass(frozen=True, eq=False)
class Ramp(Node):
    """Its one coordinate."""


@dataclass(frozen=True, eq=False)
class Shaped(Node):
    """Its coordinates are the indices of a tensor."""

    shape: Shape

    @property
    def extent(self) -> Shape:
        return self.shape


@dataclass(frozen=True, eq=False)
class Source(Shaped):
    """A tensor in HBM."""

    @property
    def view(self) -> View:
        return View.dense(self.dtype, self.shape)


@dataclass(frozen=True, eq=False)
class Argument(Source):
    pass


@dataclass(frozen=True, eq=False)
class Table(Source):
    bits: Bits


@dataclass(frozen=True, eq=False)
class Alias(Source):
    """Another's storage, with other strides."""

    of: "Term"
    place: View

    @property
    def view(self) -> View:
        return self.place

    @property
    def inputs(self) -> Sequence["Term"]:
        return (self.of,)


@dataclass(frozen=True, eq=False)
class Stored(Source):
    """Each piece is written to its view, in order."""

    pieces: tuple[tuple[View, "Term"], ...]

    @property
    def inputs(self) -> Sequence["Term"]:
        return [piece for _, piece in self.pieces]


@dataclass(frozen=True, eq=False)
class Call:
    """Code that runs as a whole, on inputs that are each all of a `Source`."""

    inputs: tuple["Term", ...]
    location: LocationAttr


@dataclass(frozen=True, eq=False)
class Outcome(Source):
    """What a call leaves in one of its inputs or, counting on from those, of its results."""

    call: Call
    number: int

    @property
    def inputs(self) -> Sequence["Term"]:
        return self.call.inputs


@dataclass(frozen=True, eq=False)
class Refused(Source):
    """What cannot be computed. That is an error only if an output depends on it."""

    error: Exception


@dataclass(frozen=True, eq=False)
class Joined(Shaped):
    """`base`, with each piece in place of a box of it. Pieces do not overlap each other."""

    base: "Term"
    pieces: tuple[tuple[Box, "Term"], ...]

    @property
    def inputs(self) -> Sequence["Term"]:
        return [self.base, *(piece for _, piece in self.pieces)]


@dataclass(frozen=True, eq=False)
class Merged(Shaped):
    """Its operand, with each group of neighbouring axes as one."""

    operand: "Term"
    groups: tuple[range, ...]

    @property
    def inputs(self) -> Sequence["Term"]:
        return (self.operand,)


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

    @property
    def inputs(self) -> Sequence["Term"]:
        return self.operands

    @cached_property
    def extent(self) -> Shape:
        return tuple(n if axis in self.varies else 1 for axis, n in enumerate(self.sizes))

    @cached_property
    def varies(self) -> frozenset[int]:
        """The loops on which it depends."""
        return moved_by(row for each in self.operands for row in each.index)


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

    @cached_property
    def varies(self) -> frozenset[int]:
        return self.operands[0].axes - set(self.axes)


@dataclass(frozen=True, eq=False)
class Scan(Computed):
    """The fold of its operand up to each place along `axis`, in float32."""

    function: AluOp
    axis: int

    @cached_property
    def varies(self) -> frozenset[int]:
        return self.operands[0].axes | {self.axis}


@dataclass(frozen=True, eq=False)
class Gather(Computed):
    """Its operands are a count and a `Source`, which each count moves by `stride` elements."""

    stride: int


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

    @cached_property
    def axes(self) -> frozenset[int]:
        """Those on which it depends."""
        return moved_by(self.index)

    @property
    def size(self) -> int:
        """How many of its elements are not mere repeats."""
        return prod(self.shape[axis] for axis in self.axes)

    @property
    def constant(self) -> float | None:
        if isinstance(node := self.node, Constant):
            return node.value
        if not isinstance(node, Table | Ramp) or self.axes:
            return None
        place = tuple(row[0] for row in self.index)
        return constants.value_of(node.bits[place], node.dtype) if type(node) is Table else place[0]

    def through(self, index: Index, shape: Shape) -> "Term":
        """The tensor of `shape` whose element i is this one's at `index(i)`."""
        return Term(self.node, compose(self.index, index, shape), shape, self.location)

    def spread(self, shape: Shape) -> "Term":
        """Its first element, everywhere."""
        return self.through((along(None, len(shape)),) * len(self.shape), shape)

    def at(self, location: LocationAttr) -> "Term":
        return Term(self.node, self.index, self.shape, location)

    def filled(self, value: float, dtype: DType) -> "Term":
        return constant(value, dtype, self.shape, self.location)


def constant(value: float, dtype: DType, shape: Shape, location: LocationAttr) -> Term:
    bound = max(abs(int(value)), 1) if dtype.is_integer else 0
    return Term(Constant(value, dtype=dtype, bound=bound), (), shape, location)


def whole(node: Shaped, location: LocationAttr) -> Term:
    return Term(node, identity(node.shape), node.shape, location)


def is_whole(term: Term) -> bool:
    node = term.node
    return isinstance(node, Shaped) and term == whole(node, term.location)


def ramp(axis: int, like: Term) -> Term:
    """The place along an axis."""
    line = Term(Ramp(dtype=DType.int32, bound=like.shape[axis]), ((0, 1),), (), like.location)
    return line.through((along(axis, len(like.shape)),), like.shape)


def apply(function: Function, dtype: DType, *operands: Term, bound: int = 0) -> Term:
    values = [(operand.constant, operand.dtype) for operand in operands]
    if function is Special.select and values[0][0] is not None:
        return operands[1 if values[0][0] else 2]
    known = [(value, kind) for value, kind in values if value is not None]
    if len(known) == len(values) and (result := _folded(function, dtype, known)) is not None:
        return operands[0].filled(result, dtype)
    cost = min(1 + sum(operand.node.cost for operand in operands), COSTLY)
    return own(Apply(operands, function, dtype=dtype, bound=bound, cost=cost))


def _folded(function: Function, dtype: DType, values: Sequence[constants.Typed]) -> float | None:
    if isinstance(function, AluOp):
        return constants.combined(function, *values, dtype=dtype)
    if function is Special.bitcast:
        return constants.reinterpreted(values[0], dtype)
    return constants.converted(values[0], dtype) if function is Special.cast else None


def reduce(
    function: AluOp, dtype: DType, operand: Term, axes: Sequence[int], factors: Sequence[Term] = ()
) -> Term:
    bound = 0
    if dtype.is_integer and function in (AluOp.add, AluOp.maximum, AluOp.minimum):
        count = prod(operand.shape[axis] for axis in axes) if function is AluOp.add else 1
        bound = operand.node.magnitude * count
    in_order = sorted(factors, key=lambda f: (sorted(f.axes - set(axes)), f.index))  # either way
    settings = function, tuple(axes), tuple(in_order)
    return own(Reduce((operand,), *settings, dtype=dtype, bound=bound, cost=COSTLY))


def own(node: Computed) -> Term:
    """The node in its own loops."""
    return Term(node, identity(node.extent), node.sizes, node.operands[0].location)


def place_of(term: Term) -> View:
    """Where a term of a `Source` lies in its storage."""
    assert isinstance(term.node, Source)
    return placed(term.node.view, term.index, term.shape)


def placed(view: View, index: Index, shape: Shape) -> View:
    """The elements of `view` at `index(i)`, for i in `shape`."""
    ((offset, *strides),) = compose(((view.offset, *view.strides),), index, shape)
    return View(view.dtype, offset, shape, tuple(strides))


def reachable(roots: Iterable[Term]) -> Iterable[Node]:
    seen, pending = dict[Node, None](), list(roots)
    while pending:
        if (node := pending.pop().node) not in seen:
            seen[node] = None
            pending += node.inputs
    return seen


def operands_if(function: Function, x: Term) -> list[Term]:
    if not isinstance(x.node, Apply) or x.node.function is not function:
        return []
    return [operand.through(x.index, x.shape) for operand in x.node.operands]
