"""Linear-scan placement of byte ranges in one memory, around ranges that are fixed."""

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple


class Claim(NamedTuple):
    """Bytes [low, high), from time `first` through time `last`."""

    first: int
    last: int
    low: int
    high: int


class FixedRanges:
    """Claims that were placed beforehand. They may overlap each other, and lie in the future."""

    def __init__(self, claims: Iterable[Claim]) -> None:
        claims = sorted(claims)
        self._edges = sorted({edge for claim in claims for edge in (claim.low, claim.high)})
        # For each stretch between two edges, the disjoint periods in which it is taken.
        self._periods: list[list[list[int]]] = [[] for _ in pairwise(self._edges)]
        for first, last, low, high in claims:
            for periods in self._periods[self._stretches(low, high)]:
                if periods and periods[-1][1] >= first:
                    periods[-1][1] = max(periods[-1][1], last)
                else:
                    periods.append([first, last])

    def obstacle(self, claim: Claim) -> int | None:
        """The end of the highest stretch that is in the way of `claim`."""
        stretches = range(len(self._periods))[self._stretches(claim.low, claim.high)]
        for stretch in reversed(stretches):
            periods = self._periods[stretch]
            started = bisect_left(periods, [claim.last + 1])
            if started and periods[started - 1][1] >= claim.first:
                return self._edges[stretch + 1]
        return None

    def _stretches(self, low: int, high: int) -> slice:
        return slice(max(bisect_right(self._edges, low) - 1, 0), bisect_left(self._edges, high))


class Arena:
    """Places claims in order of their first use."""

    def __init__(self, space: range, fixed: FixedRanges, *, rotate: bool) -> None:
        """`space.step` is the alignment. With `rotate`, a search starts where the last ended."""
        self._space, self._fixed, self._rotate = space, fixed, rotate
        self._cursor = space.start
        self._lows: list[int] = []
        self._highs: list[int] = []
        self._expiry: list[tuple[int, int]] = []

    def place(self, first: int, last: int, size: int) -> int | None:
        """The start of `size` bytes that are free for that time, if there are any."""
        while self._expiry and self._expiry[0][0] < first:
            index = bisect_left(self._lows, heapq.heappop(self._expiry)[1])
            del self._lows[index], self._highs[index]
        low = self._search(self._cursor, first, last, size)
        if low is None and self._cursor != self._space.start:
            low = self._search(self._space.start, first, last, size)
        if low is not None:
            index = bisect_left(self._lows, low)
            self._lows.insert(index, low)
            self._highs.insert(index, low + size)
            heapq.heappush(self._expiry, (last, low))
            self._cursor = low + size if self._rotate else self._space.start
        return low

    def _search(self, low: int, first: int, last: int, size: int) -> int | None:
        while (low := low + -low % self._space.step) + size <= self._space.stop:
            below = bisect_left(self._lows, low + size)
            if below and self._highs[below - 1] > low:
                low = self._highs[below - 1]
            elif (end := self._fixed.obstacle(Claim(first, last, low, low + size))) is not None:
                low = end
            else:
                return low
        return None


Box = tuple[Claim, range]
"""A claim, and the partitions that it covers."""


def pack_largest_first(wanted: Sequence[Box], fixed: Sequence[Box], space: range) -> list[int]:
    """The start of each claim of `wanted`, whose bytes count from 0; or nothing if one is left out.

    Each goes in the lowest gap among the placed claims that it meets in time and in partitions.
    """
    boxes = [*wanted, *fixed]
    neighbours: list[list[int]] = [[] for _ in boxes]
    live: list[int] = []
    for index in sorted(range(len(boxes)), key=lambda index: boxes[index][0].first):
        claim, rows = boxes[index]
        live = [other for other in live if boxes[other][0].last >= claim.first]
        for other in live:
            if rows.start < boxes[other][1].stop and boxes[other][1].start < rows.stop:
                neighbours[index].append(other)
                neighbours[other].append(index)
        live.append(index)
        if sum(wanted[other][0].high for other in live if other < len(wanted)) > space.stop:
            return []
    placed = {index: claim[2:] for index, (claim, _) in enumerate(fixed, len(wanted))}
    for index in sorted(range(len(wanted)), key=lambda index: -wanted[index][0].high):
        start, size = space.start, wanted[index][0].high
        for low, high in sorted(placed[other] for other in neighbours[index] if other in placed):
            if start + size <= low:
                break
            start = max(start, high + -high % space.step)
        if start + size > space.stop:
            return []
        placed[index] = start, start + size
    return [placed[index][0] for index in range(len(wanted))]
