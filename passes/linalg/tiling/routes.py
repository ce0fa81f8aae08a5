"""How a window of a head or a source is reached from the tiles that it has, and what that costs."""

from collections.abc import Iterator
from enum import Enum, auto
from itertools import product
from math import prod
from typing import NamedTuple

from neuron_mlir.numerics.views import View
from neuron_mlir.passes.linalg import terms
from neuron_mlir.passes.linalg.indices import Box, volume
from neuron_mlir.passes.linalg.terms import Computed, Merged, Node, Source
from neuron_mlir.passes.linalg.tiling.prices import Prices
from neuron_mlir.passes.linalg.tiling.windows import PARTITIONS, WIDTH, Block, Grid, Window

_FEW = 16  # instructions that put one tile together
_ROOMY = 8 * WIDTH  # elements in a partition that a tile may have for the sake of a narrower one
_LONG_RUN, _SHORT_STEP = 2048, 8  # bytes that make a transfer efficient; elements worth skipping


class Way(Enum):
    direct = auto()
    """From the tiles that the node has, or by one transfer."""
    view = auto()
    """As part of the block, which is a larger one or has its dimensions in another order."""
    transposed = auto()
    repeated = auto()
    """By one partition's copy to all."""
    with_gaps = auto()
    """From the window that has the elements between those of its last dimension too."""
    in_parts = auto()
    through_hbm = auto()


class Route(NamedTuple):
    way: Way
    block: Block = Block(None, ())
    axis: int | None = None
    """For a transpose, the rows that it starts from. For parts, the window's dimension to cut."""


def route_to_head(node: Node, grid: Grid, window: Window) -> Route:
    if window.is_repeated:
        return Route(Way.repeated)
    block = window.block(grid.rows)
    if block is None or _is_wasteful(block := _widened(node, grid, block), window):
        dims = [dim for dim in range(1, len(window.shape)) if 1 < window.shape[dim] <= _FEW]
        dim = next((dim for dim in dims if _is_compact(node, grid, window.part(dim, 0, 1))), None)
        return Route(Way.through_hbm if dim is None else Way.in_parts, axis=dim)
    if block.window != window:
        return Route(Way.view, block)
    if block.rows != grid.rows:
        is_thin = grid.rows is None or len(block.box[grid.rows]) < _FEW
        way = (
            Way.through_hbm if is_thin and _transposes(block, grid.rows) > _FEW else Way.transposed
        )
        return Route(way, block, grid.rows)
    if isinstance(node, Merged) and count_parts(node, block) > 4 * _FEW:
        return Route(Way.through_hbm)
    parts = grid.count_meeting(block.box) if isinstance(node, Computed) else 1
    are_slivers = parts > _FEW and parts * prod(grid.counts) > _FEW * volume(block.box)
    return Route(Way.through_hbm if are_slivers else Way.direct, block)


def _is_compact(node: Node, grid: Grid, window: Window) -> bool:
    block = window.block(grid.rows)
    return block is not None and not _is_wasteful(_widened(node, grid, block), window)


def _is_wasteful(block: Block, window: Window) -> bool:
    return prod(block.window.shape[1:]) > max(_ROOMY, 4 * prod(window.shape[1:]))


def _widened(node: Node, grid: Grid, block: Block) -> Block:
    """Without gaps along a merged axis. A transposed one takes whole tiles, which are shared."""
    merged = (
        [a for a, group in enumerate(node.groups) if group[1:]] if isinstance(node, Merged) else []
    )
    for each in merged:
        block = block.with_span(each, range(block.box[each][0], block.box[each][-1] + 1))
    if (axis := grid.rows) is None or axis == block.rows:
        return block
    low, high = block.box[axis][0], block.box[axis][-1] + 1
    aligned = block.with_span(axis, _aligned(low, high, PARTITIONS, grid.sizes[axis]))
    is_roomy = prod(aligned.window.shape[1:]) <= _ROOMY
    return aligned if is_roomy else block.with_span(axis, range(low, high))


def _aligned(low: int, high: int, unit: int, size: int) -> range:
    return range(low - low % unit, min(high + -high % unit, size))


def _transposes(block: Block, rows: int | None) -> int:
    counts = (
        -(-len(block.box[a]) // PARTITIONS) if a == rows else len(block.box[a]) for a in block.free
    )
    return prod(counts)


def route_to_source(node: Source, window: Window, prices: Prices, *, is_arranged: bool) -> Route:
    """Reversals, short steps and transposes are left to the engines, so that runs are long."""
    if (block := window.block(None)) is None or _is_wasteful(block, window):
        step = terms.placed(node.view, window.index, window.shape).strides[-1]
        is_short = 1 < step <= _SHORT_STEP and [row[-1] for row in window.index if row[-1]] == [
            step
        ]
        return Route(Way.with_gaps if is_short and not is_arranged else Way.direct)
    if (block := _in_long_runs(node, block, is_arranged)).window != window:
        return Route(Way.view, block)
    if block.rows is None or is_arranged:
        return Route(Way.direct, block)
    strides = list(map(abs, node.view.strides))
    outer = (axis for axis in block.free if strides[axis] > strides[block.rows])
    routes = [Route(Way.direct, block), *(Route(Way.transposed, block, axis) for axis in outer)]
    return min(routes, key=lambda route: _source_price(node, route, window, prices, is_arranged))


def _in_long_runs(node: Source, block: Block, is_arranged: bool) -> Block:
    """A tile for the array takes its neighbours along, which are usually needed next."""
    for axis in block.free:
        span, is_contiguous = block.box[axis], node.view.strides[axis] == 1
        is_for_array = span.step == 1 and len(span) == PARTITIONS and not span.start % PARTITIONS
        if is_for_array and block.free == [axis] and (is_arranged or is_contiguous):
            run = _LONG_RUN // node.dtype.size
            return block.with_span(axis, _aligned(span.start, span.stop, run, node.shape[axis]))
        if is_contiguous and not is_arranged and span.step <= _SHORT_STEP:
            return block.with_span(axis, range(span[0], span[-1] + 1))
    return block


def price_of_source(node: Source, window: Window, prices: Prices, *, is_arranged: bool) -> float:
    route = route_to_source(node, window, prices, is_arranged=is_arranged)
    return _source_price(node, route, window, prices, is_arranged)


def _source_price(
    node: Source, route: Route, window: Window, prices: Prices, is_arranged: bool
) -> float:
    if route.way is Way.view:
        larger = route.block.window
        share = min(volume(window.box) / volume(route.block.box), 1) if route.block.box else 1
        return share * price_of_source(node, larger, prices, is_arranged=is_arranged)
    if route.way is Way.with_gaps:
        return price_of_source(node, window.without_gaps()[0], prices, is_arranged=is_arranged)
    if route.way is Way.direct:
        view = terms.placed(node.view, window.index, window.shape)
        return prices.contiguous(node.dtype, window.shape) if is_arranged else prices.transfer(view)
    turned = list(turned_blocks(route.block, route.axis))
    view = terms.placed(node.view, turned[0].window.index, turned[0].window.shape)
    return len(turned) * prices.transfer(view) + _transposing(node, route, prices)


def turned_blocks(block: Block, rows: int | None) -> Iterator[Block]:
    """The same elements, with other rows."""
    if rows is None:
        yield Block(None, block.box)
        return
    span = block.box[rows]
    first = PARTITIONS - span.start % PARTITIONS if span.step == 1 else PARTITIONS
    for start, stop in zip(
        (0, *range(first, len(span), PARTITIONS)),
        range(first, len(span) + PARTITIONS + first, PARTITIONS),
        strict=False,
    ):
        yield Block(rows, block.box).with_span(rows, span[start:stop])


def _transposing(node: Node, route: Route, prices: Prices) -> float:
    block, axis = route.block, route.axis
    rows = 1 if axis is None else min(len(block.box[axis]), PARTITIONS)
    return prices.transposes(_transposes(block, axis), node.dtype, rows, block.window.shape[0])


def price_of_head(node: Node, grid: Grid, window: Window, prices: Prices) -> float:
    """Beyond that of computing the node."""
    way, block, axis = route = route_to_head(node, grid, window)
    match way:
        case Way.repeated:
            row = price_of_head(node, grid, window.part(0, 0, 1), prices)
            return row + 2 * prices.contiguous(node.dtype, window.shape)
        case Way.in_parts:
            part = window.part(axis or 0, 0, 1).without_repeats()[0]
            each = price_of_head(node, grid, part, prices) + prices.contiguous(
                node.dtype, part.shape
            )
            return each * window.shape[axis or 0]
        case Way.view:
            share = volume(window.box) / volume(block.box)
            return share * price_of_head(node, grid, block.window, prices)
        case Way.transposed:
            return _transposing(node, route, prices)
        case Way.through_hbm:
            view = terms.placed(View.dense(node.dtype, node.extent), window.index, window.shape)
            return 2 * prices.contiguous(node.dtype, window.shape) + prices.transfer(view)
    is_shifted = grid.rows is not None and window.shape[0] < grid.counts[grid.rows]
    is_whole = not isinstance(node, Computed) or grid.count_meeting(block.box) == 1
    return 0 if is_whole and not is_shifted else prices.arithmetic(window.shape)


def merged_parts(node: Merged, block: Block) -> Iterator[tuple[Box, Box]]:
    """Boxes of the block that are boxes of the node's operand too, each in both coordinates."""
    for parts in product(*_splits(node, block)):
        yield tuple(span for span, _ in parts), tuple(span for _, box in parts for span in box)


def count_parts(node: Merged, block: Block) -> int:
    return prod(map(len, _splits(node, block)))


def _splits(node: Merged, block: Block) -> Iterator[list[tuple[range, Box]]]:
    for axis, (span, group) in enumerate(zip(block.box, node.groups, strict=True)):
        sizes = [node.operand.shape[each] for each in group]
        yield (
            list(_split(span, sizes, is_line=axis == block.rows))
            if group[1:]
            else [(span, (span,))]
        )


def _split(span: range, sizes: list[int], *, is_line: bool) -> Iterator[tuple[range, Box]]:
    """Each part takes as much as it can. That of a line, across the partitions, has one axis."""
    units, start = [prod(sizes[axis + 1 :]) for axis in range(len(sizes))], span.start
    while start < span.stop:
        digits = [start // unit % size for unit, size in zip(units, sizes, strict=True)]
        most = 1 if is_line else span.stop - start
        axis = next(
            a for a, unit in enumerate(units) if unit <= most and not start % unit and sizes[a] > 1
        )
        count = min((span.stop - start) // units[axis], sizes[axis] - digits[axis])
        outer = (
            range(digit, digit + (count if a == axis else 1))
            for a, digit in enumerate(digits[: axis + 1])
        )
        yield (
            range(start, start := start + count * units[axis]),
            (*outer, *map(range, sizes[axis + 1 :])),
        )
