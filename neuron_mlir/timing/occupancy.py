"""When each tile holds its bytes: from the start of its first use to the end of its last."""

import re
from collections import defaultdict
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from neuron_mlir.arch import EngineType, Memory
from neuron_mlir.sources import SourceLine
from neuron_mlir.timing.timeline import Timeline, Times
from neuron_mlir.wire.image import TileInfo

_NUMBER = re.compile(r"\d+")


class Tensor(NamedTuple):
    """The tiles that one line allocates."""

    name: str
    where: SourceLine | None


class Stay(NamedTuple):
    tensor: Tensor
    tile: TileInfo
    start: float
    end: float


def stays(timeline: Timeline, core: int) -> dict[Memory, list[Stay]]:
    """A tile whose uses all lie in one dynamic loop has a stay for each iteration."""
    runs = {engine: _Runs(timeline, core, engine) for engine in EngineType}
    tiles = timeline.image.cores[core].tiles
    found: dict[Memory, list[Stay]] = {Memory.SBUF: [], Memory.PSUM: []}
    for tile, tensor in zip(tiles, _tensors(tiles), strict=True):
        uses = [
            times for engine, at in {*tile.reads, *tile.writes} if (times := runs[engine].of(at))
        ]
        if len({len(times) for times in uses}) > 1:
            uses = [[(times[0][0], times[-1][1])] for times in uses]
        for each_pass in zip(*uses, strict=True):
            starts, ends = zip(*each_pass, strict=True)
            found[tile.memory].append(Stay(tensor, tile, min(starts), max(ends)))
    return found


def _tensors(tiles: tuple[TileInfo, ...]) -> list[Tensor]:
    """Tiles of one line with names like `x_0` and `x_1` are the tensor `x_*`."""
    kinds = [Tensor(_NUMBER.sub("*", t.name), next(iter(t.source), None)) for t in tiles]
    names: defaultdict[Tensor, set[str]] = defaultdict(set)
    for tile, kind in zip(tiles, kinds, strict=True):
        names[kind].add(tile.name)
    named = {k: k._replace(name=min(own)) if len(own) == 1 else k for k, own in names.items()}
    return [named[kind] for kind in kinds]


class _Runs:
    """The times at which each bundle of one engine works on its operands."""

    def __init__(self, timeline: Timeline, core: int, engine: EngineType) -> None:
        own = [
            span
            for track, spans in timeline.spans_of.items()
            if track[:2] == (core, engine)
            for span in spans.tolist()
            if timeline.cost[span].unit is track.unit
        ]
        bundles = np.asarray(timeline.bundle)[own]
        order = np.argsort(bundles, kind="stable")
        self._starts: Times = timeline.starts[own][order]
        self._ends: Times = timeline.ends[own][order]
        self._firsts: list[int] = [0, *np.bincount(bundles).cumsum().tolist()]

    def of(self, bundle: int) -> list[tuple[float, float]]:
        if not 0 <= bundle < len(self._firsts) - 1:
            return []
        runs = range(self._firsts[bundle], self._firsts[bundle + 1])
        return [(self._starts.item(run), self._ends.item(run)) for run in runs]


def peak(stays: list[Stay]) -> int:
    """The most bytes per partition that the tiles of these stays take at one time."""
    changes = sorted(
        (time, sign * len(stay.tile.span))
        for stay in stays
        for time, sign in ((stay.start, 1), (stay.end, -1))
    )
    return max(accumulate(change for _, change in changes), default=0)
