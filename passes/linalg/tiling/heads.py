"""A window of a head, from the tiles that it has: by views, copies and transposes."""

from itertools import product

from neuron_mlir.dialects.neuron import Ref
from neuron_mlir.numerics.views import reshaped
from neuron_mlir.passes.linalg import indices
from neuron_mlir.passes.linalg.terms import Joined, Merged, Node
from neuron_mlir.passes.linalg.tiling import routes
from neuron_mlir.passes.linalg.tiling.demands import Demand, Rule, demand, view_in
from neuron_mlir.passes.linalg.tiling.instructions import Builder, part, seen_as, view_of
from neuron_mlir.passes.linalg.tiling.layouts import merged_window
from neuron_mlir.passes.linalg.tiling.routes import Route, Way
from neuron_mlir.passes.linalg.tiling.windows import Block, Grid, Window, window_of


def rerouted(b: Builder, node: Node, window: Window, route: Route) -> Rule:
    """By other windows of the same node."""
    way, block, axis = route
    if way is Way.view:
        return view_in((yield Demand(node, block.window)), block, window)
    if way is Way.transposed:
        return (yield from _transposed(b, node, block, axis))
    if way is Way.with_gaps:
        wide, step = window.without_gaps()
        view = view_of(tile := (yield Demand(node, wide)))
        return seen_as(
            tile.buffer,
            view.with_dims([*view.dims[:-1], (window.shape[-1], step * view.strides[-1])]),
        )
    if way is Way.repeated:
        row = yield Demand(node, window.part(0, 0, 1))
        if not view_of(row).is_dense:
            b.move(dense := b.new(row.dtype, view_of(row).shape), row)
            row = dense
        return b.load(
            seen_as(
                row.buffer, (view := view_of(row)).with_dims([(window.shape[0], 0), *view.dims[1:]])
            )
        )
    assert axis is not None
    dst = b.new(node.dtype, window.shape)
    for start in range(window.shape[axis]):
        b.move(part(dst, axis, start, 1), (yield Demand(node, window.part(axis, start, 1))))
    return dst


def _transposed(b: Builder, node: Node, block: Block, rows: int | None) -> Rule:
    others, pairs = [axis for axis in block.free if axis != rows], []
    turned = []
    for source in routes.turned_blocks(block, rows):
        turned.append((source, (yield Demand(node, source.window))))
    dst = b.new(node.dtype, block.window.shape)
    for entries in product(*(block.box[axis] for axis in others)):
        for source, tile in turned:
            box = list(source.box)
            for axis, entry in zip(others, entries, strict=True):
                box[axis] = range(entry, entry + 1)
            after, before = (
                window_of(tuple(box), axes) for axes in ([block.rows, rows], [rows, block.rows])
            )
            pairs.append((view_in(dst, block, after), view_in(tile, source, before)))
    b.transpose(pairs)
    return dst


def assembled(b: Builder, node: Node, grid: Grid, block: Block) -> Rule:
    """From the tiles of its grid."""
    parts = []
    for box in grid.boxes_meeting(block.box):
        if common := indices.intersection(box, block.box):
            tile = yield Demand(node, (whole := Block(block.rows, box)).window)
            window = Block(block.rows, common).window
            parts.append((window, view_in(tile, whole, window)))
    if len(parts) == 1 and not parts[0][1].first_partition:
        return parts[0][1]
    dst = b.new(node.dtype, block.window.shape)
    for window, tile in parts:
        b.move(view_in(dst, block, window), tile)
    return dst


def joined(b: Builder, node: Joined, block: Block) -> Rule:
    met = [
        (common, box, piece)
        for box, piece in node.pieces
        if (common := indices.intersection(box, block.box))
    ]
    if sum(indices.volume(common) for common, _, _ in met) < indices.volume(block.box):
        met.insert(0, (block.box, tuple(map(range, node.shape)), node.base))
    parts: list[tuple[Window, Ref | float]] = []
    for common, box, piece in met:
        window = Block(block.rows, common).window
        if len(met) > 1 and piece.constant is not None and common is block.box:
            parts.append((window, piece.constant))
        else:
            within = Window(window.shape, indices.places_in(box, window.index))
            parts.append((window, (yield demand(piece, within))))
    if len(parts) == 1 and isinstance(only := parts[0][1], Ref):
        return only
    dst = b.new(node.dtype, block.window.shape)
    for window, tile in parts:
        if isinstance(tile, Ref):
            b.move(view_in(dst, block, window), tile)
        else:
            b.fill_into(dst, tile)
    return dst


def merged(b: Builder, node: Merged, block: Block) -> Rule:
    parts = []
    for box, inner in routes.merged_parts(node, block):
        parts.append(
            (
                Block(block.rows, box).window,
                (yield demand(node.operand, merged_window(node, block, inner))),
            )
        )
    if len(parts) == 1 and (whole := _in_shape(parts[0][1], block.window.shape)):
        return whole
    dst = b.new(node.dtype, block.window.shape)
    for window, tile in parts:
        place = _in_shape(view_in(dst, block, window), view_of(tile).shape)
        assert place is not None
        b.move(place, tile)
    return dst


def _in_shape(tile: Ref, shape: tuple[int, ...]) -> Ref | None:
    view = view_of(tile)
    free = reshaped(view.with_dims(view.dims[1:]), shape[1:])
    return free and seen_as(tile.buffer, view.with_dims([view.dims[0], *free.dims]))
