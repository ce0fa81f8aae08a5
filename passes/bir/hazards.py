"""Dependences from physical ranges: the last writers and readers of each stretch of memory.

An access is a box: an interval along one axis and a bit mask across it. In SBUF those are bytes
and partitions. In PSUM they are banks and nothing, since a bank cannot be written while any of it
is read. In an HBM buffer they are rows and buckets of columns.

A box may cover more than a strided pattern touches. That only adds dependences: a write that
replaces an entry has waited for it, so whoever waits for the write has too.
"""

from bisect import bisect_left, bisect_right
from functools import lru_cache
from typing import NamedTuple

from neuron_mlir.arch import COMMON, Memory
from neuron_mlir.dialects.neuron import Buffer, Tile

_COLUMN_BUCKETS = 128

Needs = dict[int, int]
"""For each timeline, the latest of its events that must have happened."""

_Entries = dict[tuple[int, int], int]
"""(timeline, mask) to the latest event."""


class Box(NamedTuple):
    low: int
    high: int
    mask: int


@lru_cache(65536)
def box_of(tile: Tile, buffer: Buffer) -> Box:
    """The box around a physical tile."""
    low, high = tile.free.byte_extent()
    if buffer.memory is Memory.SBUF:
        return Box(low, high, _bits(*tile.partition_extent))
    if buffer.memory is Memory.PSUM:
        bank = COMMON.psumbuf.bank_size
        return Box(low // bank, (high - 1) // bank + 1, 1)
    row = buffer.dtype.size * (buffer.shape[-1] if len(buffer.shape) > 1 else 1)
    size = tile.free.dtype.size
    within_row = tile.free.with_dims(dim for dim in tile.free.dims if dim[1] * size % row)
    left, right = (edge - tile.free.offset * size // row * row for edge in within_row.byte_extent())
    if left < 0 or right > row:
        left, right = 0, row
    mask = _bits(left * _COLUMN_BUCKETS // row, -(-right * _COLUMN_BUCKETS // row))
    return Box(low // row, (high - 1) // row + 1, mask)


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
