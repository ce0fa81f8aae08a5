"""A block of a reduction or a scan, on the Vector engine."""

from math import prod

from neuron_mlir.dialects.neuron import Ref
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.linalg.terms import Apply, Reduce, Scan
from neuron_mlir.passes.linalg.tiling.demands import Context, Demand, Rule, demand, patch
from neuron_mlir.passes.linalg.tiling.elementwise import is_beyond_float
from neuron_mlir.passes.linalg.tiling.instructions import Builder, Stage
from neuron_mlir.passes.linalg.tiling.layouts import MOST_TAPS, operand_window
from neuron_mlir.passes.linalg.tiling.windows import Block, Grid, Window, window_of

_NEUTRAL = {AluOp.add: -0.0, AluOp.multiply: 1.0}


def folded(context: Context, node: Reduce, block: Block) -> Rule:
    b, inner, (operand,) = context.b, context.plan.layout_of(node).inner, node.operands
    if inner.rows is not None or inner.is_folded:
        return (yield from _across_partitions(b, node, block.window, inner))
    if inner.total > 1 and prod(inner.sizes) <= MOST_TAPS:
        taps = window_of(tuple(map(range, inner.sizes)), [None, *node.axes])
        for leaf in context.plan.regions.region(operand).leaves:
            yield from patch(context, leaf, block.window.beside(taps))
    total = None
    for step in inner.windows():
        window = operand_window(block.window, step, inner)
        if total and not inner.free and (sides := _weighted(context, node, window)):
            data, weight = (yield sides[0]), (yield sides[1])
            stages = Stage(AluOp.multiply, weight, False), Stage(node.function, total, False)
            total = b.staged(node.dtype, data, *stages)
        else:
            total = _fold(b, node, (yield demand(operand, window)), len(inner.free), total)
    assert total is not None
    return total


def _weighted(context: Context, node: Reduce, window: Window) -> list[Demand]:
    """A tile and a column, if their product is all that a step has to take in."""
    (operand,) = node.operands
    if not isinstance(product := operand.node, Apply) or product.function is not AluOp.multiply:
        return []
    if {node.dtype, product.dtype} != {DType.float32} or not context.plan.regions.is_inline(
        product
    ):
        return []
    sides = sorted(
        (demand(side, window.of(operand.index)) for side in product.operands), key=_is_column
    )
    return sides if _is_column(sides[1]) and not _is_column(sides[0]) else []


def _is_column(asked: Demand) -> bool:
    return asked.node.dtype is DType.float32 and asked.window.without_repeats()[1] == [0]


def _fold(b: Builder, node: Reduce, tile: Ref, dims: int, earlier: Ref | None) -> Ref:
    """Fold the last dimensions of a tile, and then what the tiles before it gave."""
    if dims and is_beyond_float(node):
        tile = b.reduce_exactly(node.function, tile, dims)
    elif dims:
        tile = b.reduce(node.function, node.dtype, tile, dims)
    return tile if earlier is None else b.binary(node.function, node.dtype, earlier, tile)


def _across_partitions(b: Builder, node: Reduce, block: Window, inner: Grid) -> Rule:
    """Each partition folds its own share. Only then are the shares transposed, and folded too."""
    shares, total = dict[int, Ref](), None
    for step in inner.windows():
        tile = yield demand(node.operands[0], operand_window(block, step, inner))
        shares[step.shape[0]] = _fold(b, node, tile, len(inner.free), shares.get(step.shape[0]))
    for count, share in shares.items():
        b.transpose([(turned := b.new(share.dtype, (block.shape[0], count)), share)])
        total = _fold(b, node, turned, 1, total)
    assert total is not None
    return total


def scanned(context: Context, node: Scan, block: Block) -> Rule:
    b, span, initial = context.b, block.box[node.axis], None
    if span.start:
        initial = yield Demand(
            node, block.with_span(node.axis, range(span.start - 1, span.start)).window
        )
    tile = yield demand(node.operands[0], block.window)
    return b.scan(node.function, tile, _NEUTRAL[node.function], initial)
