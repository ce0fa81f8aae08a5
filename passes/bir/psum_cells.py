"""Sets of PSUM cells as the bits of an integer."""

from collections.abc import Iterable
from functools import cache

from neuron_mlir.arch.model import Psumbuf
from neuron_mlir.dialects.neuron import Tile
from neuron_mlir.numerics.views import covered_bits, repeated_bits

_CELL = 2  # bytes: the narrowest thing that anything writes


class Cells:
    """Partitions that every given tile treats alike share a row, so that most sets are short."""

    def __init__(self, tiles: Iterable[Tile], psum: Psumbuf) -> None:
        edges = sorted({edge for tile in tiles for edge in tile.partition_extent})
        self._row = {edge: row for row, edge in enumerate(edges)}
        self._width = psum.partition_step // _CELL
        self._bank = psum.bank_size
        self.of = cache(self._of)
        self.zero_region = cache(self._zero_region)

    def _of(self, tile: Tile) -> int:
        size = tile.free.dtype.size
        dims = [(count, abs(stride) * size // _CELL) for count, stride in tile.free.dims]
        cells = covered_bits(max(size // _CELL, 1), dims)
        return self._in_rows(tile, cells << tile.free.byte_extent()[0] // _CELL)

    def _zero_region(self, tile: Tile) -> tuple[int, int]:
        """The smallest aligned window of banks that holds `tile`: log2 of its banks; its cells."""
        low, high = tile.free.byte_extent()
        order = (low // self._bank ^ (high - 1) // self._bank).bit_length()
        width = (self._bank << order) // _CELL
        return order, self._in_rows(tile, (1 << width) - 1 << low // _CELL // width * width)

    def _in_rows(self, tile: Tile, cells: int) -> int:
        first, end = (self._row[edge] for edge in tile.partition_extent)
        return repeated_bits(cells, end - first, self._width) << first * self._width
