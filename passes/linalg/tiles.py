"""Computing a window of a node as a tile, from windows of its operands.

Each rule is a generator that yields the tiles it needs, so that a graph may be of any depth.
"""

from collections.abc import Generator, Mapping, Sequence
from itertools import chain, permutations
from math import prod
from typing import NamedTuple

from neuron_mlir.arch import Memory
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import Ref
from neuron_mlir.dialects.neuron.attributes import boolean
from neuron_mlir.numerics.activation import Activation
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.linalg import terms
from neuron_mlir.passes.linalg.instructions import Builder, Stage, low_bits, part, stretched
from neuron_mlir.passes.linalg.terms import Apply, Computed, Constant, Node, Reduce, Special, Term
from neuron_mlir.passes.linalg.windows import (
    MAX_FREE,
    PARTITIONS,
    WIDTH,
    Window,
    boxes,
    cover,
    filling,
)

_FOLD_ROOM = 4 * WIDTH  # elements in a partition of the operand of a fold
_NO_BIAS = Constant(-0.0, dtype=DType.float32)
"""The Scalar engine always adds a bias, and the default of 0 would turn -0 into 0."""
_KEEPS_SIGN_OF_ZERO = {Activation[name] for name in ("sqrt", "rsqrt", "sin", "tanh", "erf")}


class Demand(NamedTuple):
    node: Node
    window: Window


Rule = Generator[Demand, Ref, Ref]


def demand(term: Term, window: Window) -> Demand:
    return Demand(term.node, window.of(term.index))


def computed(b: Builder, node: Computed, window: Window, uses: Mapping[Node, int]) -> Rule:
    """A value that wants other rows than the window's is made its own way, and then transposed."""
    wanted = window.dims_moving(node.rows.axes)
    if wanted and 0 not in wanted:
        if len(window.shape) == 2:
            return transposed(b, node, window)
        return _in_parts(b, node, window, 2 if min(wanted) == 1 else 1, 1)
    if isinstance(node, Apply):
        first = _first_stage(node, window, uses)
        return _in_two_stages(b, node, first, window) if first else _applied(b, node, window)
    assert isinstance(node, Reduce)
    if not terms.moved_by(window.index):
        return _total(b, node, window)
    for stationary, moving in zip(node.factors, node.factors[::-1], strict=True):
        if 0 not in window.dims_moving(moving.axes):
            return _product(b, node, window, stationary, moving)
    if len(window.shape) > MAX_FREE:
        return _in_parts(b, node, window, 1, 1)
    return _folded(b, node, window)


def transposed(b: Builder, node: Node, window: Window) -> Rule:
    dst = None
    for start in range(0, window.shape[1], PARTITIONS):
        wide, offset = _widened(node, window.part(1, start, PARTITIONS).keeping([1, 0]))
        tile = part((yield Demand(node, wide)), 1, offset, window.shape[0])
        dst = dst or b.new(node.dtype, window.shape)
        b.transpose_into(part(dst, 1, start, PARTITIONS), tile)
    assert dst is not None
    return dst


def _widened(node: Node, window: Window) -> tuple[Window, int]:
    """The usual tile around a narrow one, so that all who need it share it; and where that lies."""
    moving = [axis for axis, row in enumerate(window.index) if row[2]]
    if not isinstance(node, Computed) or len(moving) != 1:
        return window, 0
    start, *steps = window.index[axis := moving[0]]
    offset = start % WIDTH
    if steps != [0, 1] or offset + window.shape[1] > WIDTH:
        return window, 0
    index = (*window.index[:axis], (start - offset, 0, 1), *window.index[axis + 1 :])
    return Window((window.shape[0], min(WIDTH, node.sizes[axis] - start + offset)), index), offset


def _in_parts(b: Builder, node: Node, window: Window, dim: int, count: int) -> Rule:
    dst = b.new(node.dtype, window.shape)
    for start in range(0, window.shape[dim], count):
        tile = yield Demand(node, window.part(dim, start, count))
        b.emit(nki.TensorCopyOp, dst=part(dst, dim, start, count), src=tile)
    return dst


def _is_beyond_float(node: Apply | Reduce) -> bool:
    """Whether it is integer arithmetic that float32 would round."""
    is_arithmetic = node.function in (AluOp.add, AluOp.subtract, AluOp.multiply)
    return is_arithmetic and node.dtype is DType.int32 and node.magnitude > terms.EXACT_IN_FLOAT


def _is_immediate(node: Apply, operand: Term) -> bool:
    """The constant of a shift can only be its count."""
    is_shift = node.function in (AluOp.left_shift, AluOp.right_shift)
    return operand.constant is not None and (not is_shift or operand is node.operands[1])


def _is_scalar(node: Apply, operand: Term, window: Window) -> bool:
    is_column = operand.dtype is DType.float32 and window.dims_moving(operand.axes) <= {0}
    return is_column or _is_immediate(node, operand)


def _first_stage(node: Apply, window: Window, uses: Mapping[Node, int]) -> Term | None:
    """An operand that nobody else needs, and that the node's instruction can compute on its way."""
    for operand, other in permutations(node.operands, 2):
        inner, second = operand.node, node.function
        if not (isinstance(inner, Apply) and uses[inner] == 1 and terms.shares_loops(operand)):
            continue
        if not (isinstance(first := inner.function, AluOp) and isinstance(second, AluOp)):
            continue
        if second.is_bitvec:
            fits = first.is_bitvec and _is_immediate(node, other)
        else:
            fits = inner.dtype is DType.float32 and AluOp.power not in (first, second)
        scalars = sum(_is_scalar(inner, side, window) for side in inner.operands)
        if fits and scalars == 1 and inner.rows == node.rows:
            return operand
    return None


def _in_two_stages(b: Builder, node: Apply, first: Term, window: Window) -> Rule:
    inner = first.node
    assert isinstance(inner, Apply)
    scalar, data = sorted(inner.operands, key=lambda side: not _is_scalar(inner, side, window))
    tile, stages = (yield demand(data, window)), []
    for step, side in ((inner, scalar), (node, node.operands[node.operands[0] is first])):
        assert isinstance(step.function, AluOp)
        value = (yield demand(side, window)) if side.constant is None else side.constant
        stages.append(Stage(step.function, value, side is step.operands[0]))
    return b.staged(node.dtype, tile, *stages)


def _applied(b: Builder, node: Apply, window: Window) -> Rule:
    function, dtype = node.function, node.dtype
    if isinstance(function, AluOp):
        may_be_inline = function is not AluOp.power and not _is_beyond_float(node)
        sides: list[Ref | float] = []
        for operand in node.operands:
            if may_be_inline and operand.constant is not None and _is_immediate(node, operand):
                sides.append(operand.constant)
                may_be_inline = False
            else:
                sides.append((yield demand(operand, window)))
        return b.binary(function, dtype, *sides)
    tiles = []
    for operand in node.operands:
        tiles.append((yield demand(operand, window)))
    if isinstance(function, Activation):
        bias = None
        if function in _KEEPS_SIGN_OF_ZERO:
            bias = yield Demand(_NO_BIAS, Window((window.shape[0], 1), ()))
        return b.activation(function, dtype, tiles[0], bias)
    if function is Special.reciprocal:
        return b.make(nki.ReciprocalOp, dtype, window.shape, data=tiles[0])
    if function is Special.select:
        return b.select(*tiles)
    return b.copy(tiles[0], dtype) if function is Special.cast else low_bits(tiles[0], dtype)


def _fold(b: Builder, node: Reduce, tile: Ref, dims: int, earlier: Ref | None) -> Ref:
    """Fold the last dimensions of a tile, and then what the tiles before it gave."""
    if _is_beyond_float(node):
        tile = b.reduce_exactly(node.function, tile, dims)
    else:
        tile = b.reduce(node.function, node.dtype, tile, dims)
    return tile if earlier is None else b.binary(node.function, node.dtype, earlier, tile)


def _folded(b: Builder, node: Reduce, window: Window) -> Rule:
    """The axes to fold become the innermost dimensions of the operand's tiles."""
    window = window.keeping([0]) if window.shape[1:] == (1,) else window
    room = max(min(WIDTH, _FOLD_ROOM // prod(window.shape[1:])), 2)
    inner = filling(node.sizes, node.axes, room, MAX_FREE + 1 - len(window.shape))
    inner, total = inner or {node.axes[0]: 1}, None
    for box in boxes(node.sizes, dict.fromkeys(node.axes, 1) | inner):
        tile = yield demand(node.operands[0], window.within(box, list(inner)))
        total = _fold(b, node, tile, len(inner), total)
    assert total is not None
    return total


def _total(b: Builder, node: Reduce, window: Window) -> Rule:
    """One number. The operand can use the partitions, which are then folded too."""
    (operand,), columns, total = node.operands, dict[int, Ref](), None
    for piece in cover(node.sizes, node.axes, operand.rows):
        piece = piece if len(piece.shape) > 1 else piece.keeping([0, None])
        pairs = zip(window.index, piece.index, strict=True)
        index = tuple((fixed[0] + row[0], *row[1:]) for fixed, row in pairs)
        tile, count = (yield demand(operand, Window(piece.shape, index))), piece.shape[0]
        columns[count] = _fold(b, node, tile, len(piece.shape) - 1, columns.get(count))
    for count, column in columns.items():
        b.transpose_into(row := b.new(node.dtype, (1, count)), column)
        total = _fold(b, node, row, 1, total)
    assert total is not None
    return total if window.shape[0] == 1 else b.load(stretched(total, window.shape, []))


def _product(b: Builder, node: Reduce, window: Window, stationary: Term, moving: Term) -> Rule:
    """The longest axis to sum over goes across the partitions of both factors."""
    if shared := window.dims_moving(stationary.axes) - {0}:
        return (yield from _in_parts(b, node, window, min(shared), 1))
    if (elements := prod(window.shape[1:])) > WIDTH:
        count = max(window.shape[1] * WIDTH // elements, 1)
        return (yield from _in_parts(b, node, window, 1, count))
    depth, rank = max(node.axes, key=node.sizes.__getitem__), len(window.shape)
    counts = {axis: 1 for axis in node.axes if axis != depth} | {depth: PARTITIONS}
    steps = [
        (
            demand(stationary, w.keeping([rank, 0])),
            demand(moving, w.keeping([rank, *range(1, rank)])),
        )
        for w in (window.within(box, [depth]) for box in boxes(node.sizes, counts))
    ]
    length, total = len(steps), None
    if node.dtype.is_integer:  # only so many products add up exactly
        length = terms.EXACT_IN_FLOAT // (node.operands[0].node.magnitude * PARTITIONS)
    for first in range(0, len(steps), length):
        tile = yield from _group(b, steps[first : first + length], node.dtype, window)
        total = tile if total is None else b.binary(AluOp.add, node.dtype, total, tile)
    assert total is not None
    return total


def _group(
    b: Builder, steps: Sequence[tuple[Demand, Demand]], dtype: DType, window: Window
) -> Rule:
    """Matmuls that add up in one PSUM tile. What needs matmuls of its own comes before them all."""
    for factor in chain.from_iterable(steps):
        if not factor.node.is_cheap:
            yield factor
    psum = b.new(DType.float32, window.shape, Memory.PSUM)
    for number, (stationary, moving) in enumerate(steps):
        factors = {"stationary": (yield stationary), "moving": (yield moving)}
        b.emit(nki.MatmulOp, dst=psum, **factors, accumulate=boolean(number > 0))
    return b.copy(psum, dtype)
