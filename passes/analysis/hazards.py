"""Dependences from physical ranges: the last writers and readers of each stretch of memory.

An access is a box: an interval along one axis and a bit mask across it. In SBUF those are bytes
and partitions. In PSUM they are banks and nothing, since a bank cannot be written while any of it
is read. In an HBM buffer they are rows and strips of columns.

A box may cover more than a strided pattern touches. That only adds dependences: a write that
replaces an entry has waited for it, so whoever waits for the write has too.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from neuron_mlir.arch import COMMON, Memory
from neuron_mlir.dialects.neuron import Buffer, Tile
from neuron_mlir.numerics.views import View

_STRIP_BITS = 128

Needs = dict[int, int]
"""For each timeline, the latest of its events that must have happened."""

_Entries = dict[tuple[int, int], int]
"""(timeline, mask) to the latest event."""


class Box(NamedTuple):
    low: int
    high: int
    mask: int


ALL = Box(0, 1, 1)
"""The whole of a space that has no parts."""


@lru_cache(65536)
def box_of(tile: Tile, memory: Memory) -> Box:
    """The box around a physical tile of SBUF or PSUM."""
    low, high = tile.free.byte_extent()
    if memory is Memory.SBUF:
        return Box(low, high, _bits(*tile.partition_extent))
    bank = COMMON.psumbuf.bank_size
    return Box(low // bank, (high - 1) // bank + 1, 1)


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
    size = view.dtype.size
    within_row = view.with_dims(dim for dim in view.dims if dim[1] * size % row)
    left, right = (edge - view.offset * size // row * row for edge in within_row.byte_extent())
    return (0, row) if left < 0 or right > row else (left, right)


def _bits(low: int, high: int) -> int:
    return (1 << high - low) - 1 << low


class History:
    """Who last wrote and read each stretch of one address space."""

    def __init__(self) -> None:
        self._starts = [0]
        self._stretches: list[tuple[_Entries, _Entries]] = [({}, {})]

    def collect(self, box: Box, writes: bool, needs: Needs) -> None:
        """Add the events that an access to `box` must follow."""
        first, end = bisect_right(self._starts, box.low) - 1, bisect_left(self._starts, box.high)
        for stretch in self._stretches[first:end]:
            for entries in stretch if writes else stretch[:1]:
                for (timeline, mask), event in entries.items():
                    if mask & box.mask and event > needs.get(timeline, 0):
                        needs[timeline] = event

    def record(self, box: Box, writes: bool, timeline: int, event: int) -> None:
        first, end = self._split(box.low), self._split(box.high)
        key, stretches = (timeline, box.mask), self._stretches[first:end]
        if not writes:
            for _, readers in stretches:
                readers[key] = event
            return
        survivors = [
            (_uncovered(writers, box.mask) | {key: event}, _uncovered(readers, box.mask))
            for writers, readers in stretches
        ]
        if all(stretch == survivors[0] for stretch in survivors[1:]):
            del self._starts[first + 1 : end], survivors[1:]
        self._stretches[first:end] = survivors

    def _split(self, at: int) -> int:
        """Make a stretch start at `at`, and return its index."""
        index = bisect_right(self._starts, at) - 1
        if self._starts[index] == at:
            return index
        writers, readers = self._stretches[index]
        self._starts.insert(index + 1, at)
        self._stretches.insert(index + 1, (dict(writers), dict(readers)))
        return index + 1


def _uncovered(entries: _Entries, mask: int) -> _Entries:
    return {key: event for key, event in entries.items() if key[1] & ~mask}
