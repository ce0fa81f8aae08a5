"""Dependences from physical ranges: the last writers and readers of each stretch of memory.

An access is a box: an interval along one axis and a bit mask across it. In SBUF those are bytes
and partitions. In PSUM they are banks and nothing, since a bank cannot be written while any of it
is read. In an HBM buffer they are rows and strips of columns.

A box may cover more than a strided pattern touches. That only adds dependences: a write that
replaces an entry has waited for it, so whoever waits for the write has too.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from neuron_mlir.arch import COMMON
from neuron_mlir.dialects.neuron import Buffer, Tile
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import Shape, View

_STRIP_BITS = 128
_BANK = COMMON.psumbuf.bank_size

Event = tuple[int, int]
"""A timeline, and a number on it."""

Reach = tuple[object, tuple[int, int, int], bool]
"""A space, a box in it, and whether that is written. Plain tuples are the quickest to make."""

_Entries = dict[tuple[int, int], Event]
"""The latest for each timeline and mask."""


class Box(NamedTuple):
    low: int
    high: int
    mask: int


ALL = Box(0, 1, 1)
"""The whole of a space that has no parts."""


def banks_of(low: int, high: int) -> tuple[int, int, int]:
    """The box around these bytes of PSUM."""
    return low // _BANK, (high - 1) // _BANK + 1, 1


def hbm_boxes(tiles: Iterable[Tile], buffer: Buffer) -> dict[Tile, Box]:
    """The boxes around all the accesses to one buffer, whose edges cut its rows into strips.

    Strips share a bit only if they are far apart, so that neighbouring stores can overlap.
    """
    row = buffer.dtype.size * (buffer.shape[-1] if len(buffer.shape) > 1 else 1)
    columns = {tile: _columns(tile.free, row) for tile in set(tiles)}
    strips = {edge: n for n, edge in enumerate(sorted(set(chain(*columns.values()))))}
    boxes = {}
    for tile, (left, right) in columns.items():
        low, high = tile.free.byte_extent()
        first, count = strips[left] % _STRIP_BITS, min(strips[right] - strips[left], _STRIP_BITS)
        wrapped, mask = divmod(_bits(first, first + count), 1 << _STRIP_BITS)
        boxes[tile] = Box(low // row, (high - 1) // row + 1, mask | wrapped)
    return boxes


def _columns(view: View, row: int) -> tuple[int, int]:
    """The bytes that it may touch in each row."""
    dtype, offset, shape, strides = view
    (left, right), first = _within_row(dtype, shape, strides, row), offset * dtype.size % row
    left, right = left + first, right + first
    return (0, row) if left < 0 or right > row else (left, right)


@lru_cache(4096)
def _within_row(dtype: DType, shape: Shape, strides: Shape, row: int) -> tuple[int, int]:
    view = View(dtype, 0, shape, strides)
    return view.with_dims(dim for dim in view.dims if dim[1] * dtype.size % row).byte_extent()


def _bits(low: int, high: int) -> int:
    return (1 << high - low) - 1 << low


class Hazards:
    """Takes ops in program order, and says which earlier ones each must follow."""

    def __init__(self) -> None:
        self._histories: defaultdict[object, History] = defaultdict(History)

    def before(self, own: Event, reaches: Sequence[Reach]) -> set[Event]:
        """Writes go first, since a read of its own would hide the last one on its timeline."""
        found: set[Event] = set()
        for space, box, writes in reaches:
            if writes:
                self._histories[space].write(box, own, found)
        for space, box, writes in reaches:
            if not writes:
                self._histories[space].read(box, own, found)
        found.discard(own)
        return found


class History:
    """Who last wrote and read each stretch of one space. An access adds those that it meets."""

    __slots__ = ("_starts", "_stretches")

    def __init__(self) -> None:
        self._starts = [0]
        self._stretches: list[tuple[_Entries, _Entries]] = [({}, {})]

    def read(self, box: tuple[int, int, int], own: Event, found: set[Event]) -> None:
        low, high, mask = box
        first, end = self._between(low, high)
        key = own[0], mask
        for writers, readers in self._stretches[first:end]:
            for (_, other), event in writers.items():
                if other & mask:
                    found.add(event)
            readers[key] = own

    def write(self, box: tuple[int, int, int], own: Event, found: set[Event]) -> None:
        low, high, mask = box
        first, end = self._between(low, high)
        survivors = []
        for stretch in self._stretches[first:end]:
            left: tuple[_Entries, _Entries] = {}, {}
            for side in 0, 1:
                for key, event in stretch[side].items():
                    if key[1] & mask:
                        found.add(event)
                    if key[1] & ~mask:
                        left[side][key] = event
            left[0][own[0], mask] = own
            survivors.append(left)
        if survivors.count(survivors[0]) == len(survivors):
            del self._starts[first + 1 : end], survivors[1:]
        self._stretches[first:end] = survivors

    def _between(self, low: int, high: int) -> tuple[int, int]:
        """Make stretches start at both ends, and return their indices."""
        starts = self._starts
        if starts[first := bisect_right(starts, low) - 1] != low:
            self._split(first := first + 1, low)
        if (end := bisect_left(starts, high, first)) == len(starts) or starts[end] != high:
            self._split(end, high)
        return first, end

    def _split(self, index: int, at: int) -> None:
        writers, readers = self._stretches[index - 1]
        self._starts.insert(index, at)
        self._stretches.insert(index, (writers.copy(), readers.copy()))
