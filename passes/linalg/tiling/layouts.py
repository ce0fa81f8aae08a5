"""The ways in which each kind of head can be computed, and what each costs and reads."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

from neuron_mlir.numerics.activation import Activation
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.views import View
from neuron_mlir.passes.linalg import indices, terms
from neuron_mlir.passes.linalg.indices import Box
from neuron_mlir.passes.linalg.terms import Apply, Gather, Joined, Merged, Node, Reduce, Scan, Term
from neuron_mlir.passes.linalg.tiling import routes
from neuron_mlir.passes.linalg.tiling.options import TilingOptions
from neuron_mlir.passes.linalg.tiling.prices import Prices
from neuron_mlir.passes.linalg.tiling.regions import Regions
from neuron_mlir.passes.linalg.tiling.windows import MAX_FREE, Block, Grid, Window, filling, grids

MOST_TAPS = 128
"""A stencil of up to so many points is read as one patch."""


class Layout(NamedTuple):
    grid: Grid
    inner: Grid = Grid((), None)
    """For a reduction, the steps along the axes that it folds."""
    stationary: int = 0
    """For a product, which factor."""
    is_stored: bool = False
    """Whether its readers load it from HBM."""


class Reading(NamedTuple):
    node: Node
    window: Window
    """The first of those that are read."""
    times: float


class Candidate(NamedTuple):
    layout: Layout
    price: float
    readings: Sequence[Reading]


def operand_window(block: Window, step: Window, inner: Grid) -> Window:
    """What a fold reads for one block of its result, in one step."""
    both, count = block.beside(step), len(block.shape)
    folded = range(count + 1, count + 1 + len(inner.free))
    if inner.rows is not None or inner.is_folded:
        return both.keeping([count, 0, *folded])
    kept = [0, *(dim for dim in range(1, count) if block.shape[dim] > 1)]
    return both.keeping([*kept, *folded] if kept[1:] or folded else [0, 1])


def factor_windows(block: Window, step: Window) -> tuple[Window, Window]:
    """What one matmul reads of the stationary factor, and of the moving one."""
    both, count = block.beside(step), len(block.shape)
    return both.keeping([count, 0]), both.keeping([count, *range(1, count)])


def moving_axes(node: Reduce, stationary: int) -> list[int]:
    return sorted(node.varies - node.factors[stationary].axes)


def is_stencil(term: Term, axes: Sequence[int]) -> bool:
    """Whether some coordinate moves both with these axes and with others."""
    moved = (indices.moved_by([row]) for row in term.index)
    return any(each.intersection(axes) and each.difference(axes) for each in moved)


def product_steps(node: Reduce, prices: Prices, width: int) -> Iterator[Candidate]:
    """Each layout for the Tensor engine, with the price of its own instructions."""
    folded = tuple(n if axis in node.axes else 1 for axis, n in enumerate(node.sizes))
    for stationary in range(2):
        moving = moving_axes(node, stationary)
        for rows in tuple(moving_axes(node, 1 - stationary)) or (None,):
            free = filling(node.extent, moving, width)
            columns = prod(count for _, count in free)
            outer = [
                a
                for a in sorted(node.varies)
                if a != rows and a < min(moving, default=0) and a not in moving
            ]
            is_whole = columns == prod(node.extent[axis] for axis in moving)
            batch = (
                filling(node.extent, outer, width // columns, MAX_FREE - len(free))
                if is_whole
                else ()
            )
            for depth in node.axes:
                inner = Grid(folded, depth)
                each = inner.total * prices.matmul(node.factors[0].dtype, columns)
                price = Grid(node.extent, rows, free).total * (
                    each + prices.arithmetic((1, columns))
                )
                yield Candidate(
                    Layout(Grid(node.extent, rows, (*batch, *free)), inner, stationary), price, ()
                )


def is_product(node: Reduce, prices: Prices, width: int) -> bool:
    """Whether matmuls would be quicker than the Vector engine's multiplying and adding."""
    loops = grids(node.sizes, sorted({*node.varies, *node.axes}), width)
    folding = min(2 * grid.total * prices.arithmetic(grid.first.shape) for grid in loops)
    return min(way.price for way in product_steps(node, prices, width)) < folding


class Layouts:
    def __init__(self, regions: Regions, prices: Prices, options: TilingOptions) -> None:
        self._regions, self._prices, self._width = regions, prices, options.width

    def of_store(self, view: View, term: Term) -> Iterator[Candidate]:
        axes = sorted(range(len(view.shape)), key=lambda axis: -abs(view.strides[axis]))
        for grid in grids(view.shape, axes, self._width):
            place = terms.placed(view, grid.first.index, grid.first.shape)
            price = grid.total * self._prices.transfer(place, is_store=True)
            yield self._way(Layout(grid), price, (term, grid.first))

    def of_head(self, node: Node) -> Iterator[Candidate]:
        if isinstance(node, Reduce):
            yield from self._products(node) if node in self._regions.products else self._folds(node)
            return
        for grid in grids(node.extent, range(len(node.extent)), self._width):
            if grid.is_folded:
                continue
            if isinstance(node, Apply):
                price = grid.total * self._prices.arithmetic(
                    grid.first.shape, _tiles_read(node, grid.first)
                )
                yield self._way(
                    Layout(grid), price, *((side, grid.first) for side in node.operands)
                )
            elif isinstance(node, Scan) and grid.rows != node.axis:
                grid = grid._replace(free=((node.axis, min(self._width, node.sizes[node.axis])),))
                price = 2 * grid.total * self._prices.arithmetic(grid.first.shape)
                yield self._way(Layout(grid), price, (node.operands[0], grid.first))
            elif isinstance(node, Gather):
                yield self._gather(node, grid)
            elif isinstance(node, Joined):
                yield self._join(node, grid)
            elif isinstance(node, Merged):
                yield self._merge(node, grid)
        if isinstance(node, Merged):
            for way in self.of_store(View.dense(node.dtype, node.operand.shape), node.operand):
                yield way._replace(layout=way.layout._replace(is_stored=True))

    def _way(self, layout: Layout, price: float, *sides: tuple[Term, Window]) -> Candidate:
        """With the price of what is inline in these terms, which are read in such windows."""
        readings = {}
        for term, window in sides:
            inline, leaves = self._regions.region(term)
            for each in inline:
                part = window.of(each.index).without_repeats()[0]
                tiles = _tiles_read(each.node, part)
                share = 1 if tiles > 1 else 0.5  # two such ops often share an instruction
                price += share * _times(each, part) * self._prices.arithmetic(part.shape, tiles)
            for leaf in leaves:
                part = window.of(leaf.index).without_repeats()[0]
                readings[leaf.node, part] = Reading(leaf.node, part, _times(leaf, part))
        return Candidate(layout, price, list(readings.values()))

    def _products(self, node: Reduce) -> Iterator[Candidate]:
        for layout, price, _ in product_steps(node, self._prices, self._width):
            grid, inner, stationary, _ = layout
            moving = moving_axes(node, stationary)
            block = grid._replace(free=tuple(pair for pair in grid.free if pair[0] in moving)).first
            factors = node.factors[stationary], node.factors[1 - stationary]
            yield self._way(
                layout, price, *zip(factors, factor_windows(block, inner.first), strict=True)
            )

    def _folds(self, node: Reduce) -> Iterator[Candidate]:
        (operand,), width = node.operands, self._width
        folded = tuple(n if axis in node.axes else 1 for axis, n in enumerate(node.sizes))
        leaves = self._regions.region(operand).leaves
        has_taps = prod(folded) <= MOST_TAPS and any(is_stencil(leaf, node.axes) for leaf in leaves)
        is_activation_sum = node.function is AluOp.add and isinstance(
            getattr(operand.node, "function", None), Activation
        )
        for rows in (*sorted(node.varies), None):
            others, inner = sorted(node.varies - {rows}), filling(folded, node.axes, width, 2)
            room = width // prod(count for _, count in inner)
            kept = filling(node.extent, others, room, MAX_FREE - len(inner))
            layouts = [Layout(Grid(node.extent, rows, kept), Grid(folded, None, inner))]
            if has_taps or prod(folded) <= MAX_FREE + 1:
                layouts.append(
                    Layout(
                        Grid(node.extent, rows, filling(node.extent, others, width)),
                        Grid(folded, None),
                    )
                )
            grid = Grid(node.extent, rows)
            for across in grids(folded, node.axes, max(width // grid.first.shape[0], 1)):
                if (across.rows is not None or across.is_folded) and len(across.free) < MAX_FREE:
                    layouts.append(Layout(grid, across))
            for layout in layouts:
                window = operand_window(layout.grid.first, layout.inner.first, layout.inner)
                is_summed_anyway = (
                    is_activation_sum
                    and layout.inner.rows is None
                    and len(window.shape) == 2
                    and layout.inner.free
                )
                each = layout.inner.total * self._prices.arithmetic(
                    (1, 1) if is_summed_anyway else window.shape
                )
                if layout.inner.rows is not None or layout.inner.is_folded:
                    each += self._prices.transposes(1, node.dtype, *window.shape[:2])
                    each += self._prices.arithmetic(window.shape[1::-1])
                yield self._way(layout, layout.grid.total * each, (operand, window))

    def _gather(self, node: Gather, grid: Grid) -> Candidate:
        count, table = node.operands
        window = grid.first
        for dim in (dims := window.dims_moving(count.axes) - {0}):
            window = window.part(dim, 0, 1)
        view = terms.placed(terms.place_of(table), window.index, window.shape)
        transfers = grid.total * prod(grid.first.shape[dim] for dim in dims)
        return self._way(
            Layout(grid), 2 * transfers * self._prices.transfer(view), (count, grid.first)
        )

    def _join(self, node: Joined, grid: Grid) -> Candidate:
        price, sides = 0.0, []
        for box, piece in ((tuple(map(range, node.shape)), node.base), *node.pieces):
            part = grid._replace(sizes=piece.shape)
            span = range(1) if grid.rows is None else box[grid.rows]
            is_shifted = (
                span.step > 1 or span.start % self._prices.arch.core.partitions_per_quadrant
            )
            moving = self._prices.contiguous(node.dtype, part.first.shape) * 2
            moving *= part.first.shape[0] if span.step > 1 else 1
            price += part.total * (
                moving if is_shifted else self._prices.arithmetic(part.first.shape)
            )
            sides.append((piece, part.first))
        return self._way(Layout(grid), price, *sides)

    def _merge(self, node: Merged, grid: Grid) -> Candidate:
        block = Block(grid.rows, tuple(map(range, grid.counts)))
        _, box = next(routes.merged_parts(node, block))
        window, parts = merged_window(node, block, box), routes.count_parts(node, block)
        each = self._prices.arithmetic(window.shape)
        if (
            window.shape[0] % self._prices.arch.core.partitions_per_quadrant
            and window.shape[0] < block.window.shape[0]
        ):
            each = 2 * self._prices.contiguous(node.dtype, window.shape)
        return self._way(
            Layout(grid), grid.total * parts * each * (parts > 1), (node.operand, window)
        )


def merged_window(node: Merged, block: Block, box: Box) -> Window:
    """A box of the node's operand, with its partitions where the block has them."""
    group = () if block.rows is None else node.groups[block.rows]
    rows = max(reversed(group), key=lambda axis: len(box[axis]), default=None)
    return Block(rows, box).window


def _times(term: Term, window: Window) -> float:
    """How many such windows make up all that is read of a node."""
    entire = min(term.size, indices.volume(indices.box_around(term.index, term.shape)))
    return max(
        entire / min(prod(window.shape[window.is_repeated :]), indices.volume(window.box)), 1
    )


def _tiles_read(node: Node, window: Window) -> int:
    """An operand that has one value in each partition does not count."""
    return sum(bool(window.dims_moving(side.axes) - {0}) for side in node.inputs)
