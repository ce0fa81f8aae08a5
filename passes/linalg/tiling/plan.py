"""A layout for every head, so that the sum of the prices is low.

Layouts meet at each reading, where a mismatch costs a transpose or worse. Going from the inputs to
the outputs, each layout is priced with the best that its operands could do for it, as dynamic
programming would on a tree. Going back, each head then takes the layout that best serves the
readers that have been decided, and that agrees with what those have asked of its operands.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from math import prod

from neuron_mlir.arch import Arch
from neuron_mlir.limits import Limit
from neuron_mlir.numerics.views import View
from neuron_mlir.passes.linalg.terms import Computed, Node, Reduce, Source, Stored, Table, Term
from neuron_mlir.passes.linalg.tiling import layouts, routes
from neuron_mlir.passes.linalg.tiling.layouts import Candidate, Layout, Layouts, Reading
from neuron_mlir.passes.linalg.tiling.lines import lines_of
from neuron_mlir.passes.linalg.tiling.options import TilingOptions
from neuron_mlir.passes.linalg.tiling.prices import Prices
from neuron_mlir.passes.linalg.tiling.regions import Regions
from neuron_mlir.passes.linalg.tiling.windows import PARTITIONS, WIDTH, Grid, Window

Piece = tuple[View, Term]

MOST_ROW_BLOCKS = 4
"""Half of PSUM's banks, so that the next tiles can start while these are read."""
_SPILLED = 8  # transfers: two stages are stored and loaded, in float32
_RESIDENT_SHARE = 0.6  # of SBUF. The rest lets the scheduler run ahead


class Plan:
    def __init__(self, pieces: Sequence[Piece], arch: Arch, options: TilingOptions) -> None:
        self.options, self.prices = options, Prices(arch)
        self.resident_bytes = options.resident_bytes or int(
            _RESIDENT_SHARE * arch.core.statebuf.usable_size
        )
        is_product = partial(layouts.is_product, prices=self.prices, width=options.width)
        self.regions = Regions([term for _, term in pieces], is_product)
        self._layouts = Layouts(self.regions, self.prices, options)
        self._ways: dict[Node, list[Candidate]] = {}
        self._excess: dict[Node, dict[Layout, float]] = {}
        """The layouts still open, and how much more than the best each costs with its operands."""
        self._readings = defaultdict[Node, dict[Reading, None]](dict)
        self._asked = defaultdict[tuple[Node, Layout], float](float)
        """The readings that are decided, and what they would cost with each layout."""
        self._known: dict[tuple[Node, Layout | None, Window], float] = {}
        self._stores: dict[Piece, Grid] = {}
        self._at_roots = {
            leaf.node for _, term in pieces for leaf in self.regions.region(term).leaves
        }
        sources = [node for node in self.regions.heads if isinstance(node, Source)]
        self._streams = sum(map(_partition_bytes, sources)) > self.resident_bytes
        self._lines = lines_of(self.regions)
        self._require_feasible(pieces)
        for node in reversed(self.regions.heads):
            if not isinstance(node, Source):
                self._ways[node] = self._allowed(node, list(self._layouts.of_head(node)))
                self._open(node)
        for piece in pieces:
            self.grid_of(piece)
        for node in self.regions.heads:
            self._decide(node)

    def layout_of(self, node: Node) -> Layout:
        return next(iter(self._excess[node]))

    def is_arranged(self, node: Node) -> bool:
        return isinstance(node, Table) and self.options.arrange_constants

    def grid_of(self, piece: Piece) -> Grid:
        """The tiles in which a term is stored."""
        if piece not in self._stores:
            way = min(self._allowed(None, list(self._layouts.of_store(*piece))), key=self._total)
            self._note(way)
            self._stores[piece] = way.layout.grid
        return self._stores[piece]

    def fix(self, piece: Piece, grid: Grid) -> None:
        self._stores[piece] = grid

    def row_blocks(self, node: Node) -> int:
        """How many blocks of a product's rows are made together, so that less is loaded again.

        A moving factor that cannot stay in SBUF is loaded once for each such band. The results wait
        for their readers meanwhile, unless those only store them.
        """
        if node not in self.regions.products or (layout := self.layout_of(node)).grid.rows is None:
            return 1
        if self.options.row_blocks:
            return self.options.row_blocks
        assert isinstance(node, Reduce)
        leaves = (leaf for factor in node.factors for leaf in self.regions.region(factor).leaves)
        is_loaded = any(isinstance(leaf.node, Source) for leaf in leaves) and self._streams
        moving = node.factors[1 - layout.stationary]
        if not is_loaded and 3 * _partition_bytes(moving.node) < self.resident_bytes:
            return 1
        first = layout.grid.first.keeping([0]).of(node.factors[layout.stationary].index)
        if not self._has_room(node.factors[layout.stationary].node, first, MOST_ROW_BLOCKS):
            return 1
        if node in self._at_roots and self.regions.uses[node] == 1:
            return MOST_ROW_BLOCKS
        waiting = node.dtype.size * prod(
            node.extent[a] for a in layouts.moving_axes(node, layout.stationary)
        )
        return min(1 + self.resident_bytes // (3 * waiting), MOST_ROW_BLOCKS)

    def _require_feasible(self, pieces: Sequence[Piece]) -> None:
        """Refuse at once what would pass the limit even if every instruction were full."""
        least = sum(view.size for view, _ in pieces)
        for node in (node for node in self.regions.uses if isinstance(node, Computed)):
            elements = prod(node.extent) * prod(node.sizes[a] for a in getattr(node, "axes", ()))
            least += elements // (PARTITIONS if node in self.regions.products else 4)
        subject = "the instructions of this function would number at least"
        Limit.instructions.require(least // (PARTITIONS * WIDTH), subject)

    def _open(self, node: Node) -> None:
        """Keep the cheapest way for each choice of rows."""
        best: dict[object, tuple[float, Candidate]] = {}
        for way in self._ways[node]:
            key, total = way.layout.is_stored or (way.layout.grid.rows,), self._total(way)
            if key not in best or total < best[key][0]:
                best[key] = total, way
        least = min(total for total, _ in best.values())
        self._excess[node] = {way.layout: total - least for total, way in best.values()}

    def _total(self, way: Candidate) -> float:
        return way.price + sum(map(self._least, way.readings))

    def _allowed(self, node: Node | None, ways: list[Candidate]) -> list[Candidate]:
        picks = {"first": min, "last": max}
        if (
            isinstance(node, Reduce)
            and node in self.regions.products
            and self.options.stationary in picks
        ):
            axis = picks[self.options.stationary](
                node.varies - (node.factors[0].axes & node.factors[1].axes), default=None
            )
            return [
                w for w in ways if axis is None or axis in node.factors[w.layout.stationary].axes
            ]
        axes = {way.layout.grid.rows for way in ways if way.layout.grid.rows is not None}
        if axes and self.options.partition_axis in picks:
            return [
                w for w in ways if w.layout.grid.rows == picks[self.options.partition_axis](axes)
            ]
        return ways

    def _least(self, reading: Reading) -> float:
        """What it adds to the node's price, and to that of the readings that are decided."""
        node, window, times = reading
        if isinstance(node, Source):
            return times * self._serving(node, None, window)
        excess = self._excess[node]
        if reading in self._readings.get(node, ()):
            return 0
        prices = [price + self._asked[node, layout] for layout, price in excess.items()]
        added = (
            price + times * self._serving(node, layout, window)
            for layout, price in zip(excess, prices, strict=True)
        )
        return min(added) - min(prices)

    def _has_room(self, node: Node, window: Window, times: int = 1) -> bool:
        """For the lines that so many such windows begin. There is always room for one."""
        if (line := self._lines.get(node)) is None:
            return True
        least = line.bytes_begun_by(Window((1, 1), ((0, 0, 0),) * len(window.index)))
        return times * line.bytes_begun_by(window) <= max(self.resident_bytes // 2, least)

    def _serving(self, node: Node, layout: Layout | None, window: Window) -> float:
        if (key := (node, layout, window)) not in self._known:
            if layout and not layout.is_stored:
                price = routes.price_of_head(node, layout.grid, window, self.prices)
                if not all(self._has_room(node, each) for each in (window, layout.grid.first)):
                    price += _SPILLED * self.prices.contiguous(node.dtype, window.shape)
                self._known[key] = price
            else:
                source = node if isinstance(node, Source) else Source(node.extent, dtype=node.dtype)
                is_arranged = self.is_arranged(node)
                self._known[key] = routes.price_of_source(
                    source, window, self.prices, is_arranged=is_arranged
                )
        return self._known[key]

    def _decide(self, node: Node) -> None:
        if isinstance(node, Stored):
            for piece in node.pieces:
                self.grid_of(piece)
        if isinstance(node, Source):
            return
        ways = self._ways.pop(node)
        chosen = min(
            ways,
            key=lambda way: (
                self._total(way)
                + sum(
                    n * self._serving(node, way.layout, w)
                    for _, w, n in self._readings.get(node, ())
                )
            ),
        )
        self._excess[node] = {chosen.layout: 0}
        self._note(chosen)

    def _note(self, way: Candidate) -> None:
        for node, window, times in (
            each for each in way.readings if not isinstance(each.node, Source)
        ):
            if (reading := Reading(node, window, times)) not in self._readings[node]:
                self._readings[node][reading] = None
                for layout in self._excess[node]:
                    self._asked[node, layout] += times * self._serving(node, layout, window)


def _partition_bytes(node: Node) -> int:
    return prod(node.extent) * node.dtype.size // PARTITIONS
