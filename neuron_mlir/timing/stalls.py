"""Why the busiest engines stand idle: the dependence behind each gap in their work."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median_low
from typing import NamedTuple

import numpy as np

from neuron_mlir.timing.cost import Unit
from neuron_mlir.timing.timeline import NO_SPAN, Timeline, Track
from neuron_mlir.wire.image import TileInfo, Use

_LONGEST_CHAIN = 12
_SHORTEST_SHARE = 0.002

_Touch = tuple[TileInfo, bool]
"""A tile, and whether it is written."""


class Link(NamedTuple):
    """One span had to wait for another."""

    waiter: int
    awaited: int
    reason: str
    """It completes "waits for X, ...". Empty if the debug section does not tell."""
    is_false: bool
    """The two share only an address, so more buffers would part them."""


@dataclass
class Stall:
    """The gaps of one track in which one source line waits for another."""

    track: Track
    times: int
    total: float
    longest: float
    span: int
    """The one that ends the longest."""
    links: list[Link]
    """What a typical one waits for; then, if that was held up in turn by a buffer in use, why."""

    def awaits_a_buffer(self, timeline: Timeline) -> bool:
        """Whether a transfer cannot overlap other work only because the two share a buffer."""
        waiter, awaited, _, is_false = self.links[-1]
        return is_false and any(timeline.cost[span].unit.is_dma for span in (waiter, awaited))


def find_stalls(timeline: Timeline, tracks: Iterable[Track], most: int) -> list[Stall]:
    groups: defaultdict[object, list[tuple[float, int]]] = defaultdict(list)
    for track in tracks:
        spans = timeline.spans_of[track]
        idle = timeline.idle_before(spans)
        stalled = np.flatnonzero(idle > 0)
        for span, gap in zip(spans[stalled].tolist(), idle[stalled].tolist(), strict=True):
            if (cause := timeline.cause[span]) != NO_SPAN:
                lines = timeline.line(span), timeline.line(cause)
                groups[track, timeline.track[cause], lines].append((gap, span))
    totals = sorted(((sum(gap for gap, _ in gaps), gaps) for gaps in groups.values()), reverse=True)
    totals = [entry for entry in totals[:most] if entry[0] >= _SHORTEST_SHARE * timeline.duration]
    longest = [max(gaps) for _, gaps in totals]
    # The longest is often the first, which waits for something that the others do not.
    typical = [median_low(gaps) for _, gaps in totals]
    chains = [_chain(timeline, span, timeline.start[span] - gap) for gap, span in typical]
    touched = _touched(timeline, {span for chain in chains for span in chain})
    stalls = []
    for (total, gaps), (gap, span), chain in zip(totals, longest, chains, strict=True):
        first, *rest = (_link(timeline, waiter, touched) for waiter in chain[:-1])
        links = [first, *[link for link in rest if link.is_false and not first.is_false][:1]]
        stalls.append(Stall(timeline.track_of(span), len(gaps), total, gap, span, links))
    return stalls


def _chain(timeline: Timeline, span: int, since: float) -> list[int]:
    """A span and its causes, back to one that began before `since`."""
    chain = [span, timeline.cause[span]]
    while len(chain) < _LONGEST_CHAIN and timeline.start[chain[-1]] > since:
        if (cause := timeline.cause[chain[-1]]) == NO_SPAN:
            break
        chain.append(cause)
    return chain


def _touched(timeline: Timeline, spans: set[int]) -> dict[int, list[_Touch]]:
    """One pass over the tiles, which is far cheaper than indexing them all by bundle."""
    found: dict[int, list[_Touch]] = {span: [] for span in spans}
    for core, program in enumerate(timeline.image.cores):
        wanted: defaultdict[Use, list[int]] = defaultdict(list)
        for span in spans:
            if (track := timeline.track_of(span)).core == core:
                wanted[track.engine, timeline.bundle[span]].append(span)
        for tile in program.tiles if wanted else ():
            for writes, uses in ((True, tile.writes), (False, tile.reads)):
                for use in wanted.keys() & uses:
                    for span in wanted[use]:
                        found[span].append((tile, writes))
    return found


def _link(timeline: Timeline, waiter: int, touched: dict[int, list[_Touch]]) -> Link:
    awaited = timeline.cause[waiter]
    mine, theirs = timeline.track_of(waiter), timeline.track_of(awaited)
    if mine.core != theirs.core:
        return Link(waiter, awaited, "on the other core", False)
    if not mine.unit.is_engine or theirs.unit is Unit.SEQUENCER:
        return Link(waiter, awaited, "", False)
    pairs = [(a, b) for a in touched[waiter] for b in touched[awaited] if a[1] or b[1]]
    for (tile, writes), (other, wrote) in pairs:
        if tile is other and wrote and not writes:
            return Link(waiter, awaited, f"which writes {tile}", False)
    for (tile, _), (other, wrote) in pairs:
        verb = "writes" if wrote else "reads"
        if tile is other:
            return Link(waiter, awaited, f"which still {verb} {tile}", not wrote)
        if _collide(tile, other):
            reason = f"which still {verb} {other} where {tile} is placed"
            return Link(waiter, awaited, reason, True)
    return Link(waiter, awaited, "", False)


def _collide(one: TileInfo, other: TileInfo) -> bool:
    if one.memory is not other.memory:
        return False
    return one.span.start < other.span.stop and other.span.start < one.span.stop
