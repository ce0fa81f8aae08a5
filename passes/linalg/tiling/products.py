"""A block of a sum of products, on the Tensor engine."""

from collections.abc import Sequence
from itertools import product
from math import prod

from neuron_mlir.arch import Memory
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import Ref
from neuron_mlir.dialects.neuron.attributes import boolean
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.linalg.terms import EXACT_IN_FLOAT, Reduce
from neuron_mlir.passes.linalg.tiling.demands import (
    Context,
    Demand,
    Rule,
    Steps,
    demand,
    patch,
    view_in,
)
from neuron_mlir.passes.linalg.tiling.layouts import MOST_TAPS, factor_windows, moving_axes
from neuron_mlir.passes.linalg.tiling.windows import PARTITIONS, Block, Window, window_of


def multiplied(context: Context, node: Reduce, block: Block) -> Rule:
    """The other blocks of its band are made with it, and remembered."""
    b, (grid, _, stationary, _) = context.b, context.plan.layout_of(node)
    moving = moving_axes(node, stationary)
    if batch := [axis for axis in block.free if axis not in moving]:
        dst = b.new(node.dtype, block.window.shape)
        for entries in product(*(block.box[axis] for axis in batch)):
            one = block
            for axis, entry in zip(batch, entries, strict=True):
                one = one.with_span(axis, range(entry, entry + 1))
            (tile,) = yield from _sums(context, node, [one.window], is_kept=False)
            b.move(view_in(dst, block, one.window), tile)
        return dst
    band = [block]
    if block.rows is not None:
        rows, size = context.plan.row_blocks(node) * PARTITIONS, grid.sizes[block.rows]
        first = block.box[block.rows].start // rows * rows
        wide = block.with_span(block.rows, range(first, min(first + rows, size)))
        band = [Block(block.rows, box) for box in grid.boxes_meeting(wide.box)]
    tiles = yield from _sums(context, node, [each.window for each in band], is_kept=True)
    context.tiles.update(
        (Demand(node, each.window), tile) for each, tile in zip(band, tiles, strict=True)
    )
    return tiles[band.index(block)]


def _sums(
    context: Context, node: Reduce, blocks: Sequence[Window], *, is_kept: bool
) -> Steps[list[Ref]]:
    """In SBUF if they are kept, and else perhaps still in PSUM."""
    b, inner = context.b, context.plan.layout_of(node).inner
    taps = [axis for axis in node.axes if axis != inner.rows]
    steps = sorted(inner.windows(), key=lambda step: step.index[inner.rows or 0][0])
    length = len(steps)
    if node.dtype.is_integer:  # only so many products add up exactly
        length = EXACT_IN_FLOAT // (node.operands[0].node.magnitude * PARTITIONS)
    totals: list[Ref] = []
    for first in range(0, len(steps), length):
        some = steps[first : first + length]
        # Whatever needs matmuls of its own comes first, so that few banks of PSUM are ever open.
        yield from _matmuls(context, node, blocks, some, taps, [])
        sums = [b.new(DType.float32, block.shape, Memory.PSUM) for block in blocks]
        yield from _matmuls(context, node, blocks, some, taps, sums)
        tiles = [
            b.copy(each, node.dtype) if is_kept or length < len(steps) else each for each in sums
        ]
        totals = [
            b.binary(AluOp.add, node.dtype, *pair) for pair in zip(totals, tiles, strict=False)
        ] or tiles
    return totals


def _matmuls(
    context: Context,
    node: Reduce,
    blocks: Sequence[Window],
    steps: Sequence[Window],
    taps: Sequence[int],
    sums: Sequence[Ref],
) -> Steps[None]:
    """Without `sums` it only asks for the factors, and leaves what is merely loaded for later."""
    _, inner, stationary, _ = context.plan.layout_of(node)
    factors = node.factors[stationary], node.factors[1 - stationary]
    count = prod(inner.sizes[axis] for axis in taps)
    every_tap = window_of(
        tuple(range(n if a in taps else 1) for a, n in enumerate(inner.sizes)), [None, *taps]
    )
    for start in range(0, len(steps), count):
        for number, block in enumerate(blocks):
            for place, step in enumerate(steps[start : start + count]):
                tiles = []
                for factor, window in zip(factors, factor_windows(block, step), strict=True):
                    if not sums and factor.node.is_cheap:
                        continue
                    if (
                        not place
                        and 1 < count <= MOST_TAPS
                        and not any(step.index[a][0] for a in taps)
                    ):
                        yield from patch(context, factor, window.beside(every_tap))
                    tiles.append((yield demand(factor, window)))
                if sums:
                    adds = boolean(start + place > 0)
                    context.b.emit(
                        nki.MatmulOp,
                        dst=sums[number],
                        stationary=tiles[0],
                        moving=tiles[1],
                        accumulate=adds,
                    )
