"""Where to take tiles out of a memory that is too small for them all (Belady, 1966).

Whenever the tiles in use exceed the budget, those whose next use is furthest away go.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence

from neuron_mlir.passes.analysis.lifetimes import Lifetime

Evictions = dict[Lifetime, set[int]]
"""For each tile that leaves the memory, the uses at which it has to come back."""


def evictions(
    tiles: Sequence[Lifetime],
    uses: Mapping[Lifetime, Sequence[int]],
    sizes: Mapping[Lifetime, int],
    budget: int,
) -> Evictions:
    """`uses` has the indices of the ops that use each tile that can be spilled."""
    arriving: defaultdict[int, list[Lifetime]] = defaultdict(list)
    for tile in tiles:
        for index in (tile.first, *uses.get(tile, ())):
            arriving[index].append(tile)
    evicted: Evictions = {t: set(uses[t]) for t in uses if sizes[t] > budget}
    resident: dict[Lifetime, None] = {}
    for now in sorted(arriving):
        resident = {tile: None for tile in resident if tile.last >= now}
        resident.update((tile, None) for tile in arriving[now] if sizes[tile] <= budget)
        excess = sum(map(sizes.__getitem__, resident)) - budget
        if excess <= 0:
            continue
        idle = {}
        for tile in filter(uses.__contains__, resident):
            done = bisect_right(uses[tile], now)
            if now not in uses[tile][done - 1 : done]:
                idle[tile] = uses[tile][done] if done < len(uses[tile]) else tile.last + len(sizes)
        for tile in sorted(idle, key=idle.__getitem__, reverse=True):
            if excess <= 0:
                break
            evicted.setdefault(tile, set()).add(idle[tile])
            del resident[tile]
            excess -= sizes[tile]
    return evicted
