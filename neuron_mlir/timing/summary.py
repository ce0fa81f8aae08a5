"""The figures that a timeline comes down to."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neuron_mlir.arch import EngineType
from neuron_mlir.sources import SourceLine, module_in
from neuron_mlir.timing.causes import Limiter, advice_for, causes_of
from neuron_mlir.timing.cost import Unit
from neuron_mlir.timing.speeds import SPEEDS
from neuron_mlir.timing.stalls import Stall, find_stalls
from neuron_mlir.timing.timeline import ENGINE_NAMES, Numbers, Timeline, Track

_MOST_STALLS = 6


class Throughput(NamedTuple):
    work: float
    """Bytes, or floating-point operations."""
    instructions: int
    share_of_peak: float


class Line(NamedTuple):
    where: SourceLine | None
    time: float
    name: str
    """Of the kind of span that takes the most of it."""


class CoreSummary(NamedTuple):
    busy: dict[str, float]
    """For each engine, for DMA and for any collectives, the time in which it works."""
    tensor: Throughput
    dma: Throughput
    lines: dict[str, list[Line]]
    """The work of each by source line, most first."""


@dataclass(frozen=True)
class Summary:
    """Times are in nanoseconds."""

    duration: float
    launch: float
    cores: list[CoreSummary]
    limiters: list[tuple[Limiter, float]]
    """The critical path by what it is spent on, most first."""
    advice: str
    """For the first of those."""
    lines: list[Line]
    """The critical path by source line, most first."""
    modules: dict[str, float]
    """The same by the module of a model."""
    stalls: list[Stall]
    guesses: dict[str, float]
    """Its time in instructions whose speed is not published."""


def summarise(timeline: Timeline) -> Summary:
    image = timeline.image
    guesses: defaultdict[str, float] = defaultdict(float)
    modules: defaultdict[str, float] = defaultdict(float)
    for span, time in timeline.critical_path:
        if module := module_in(timeline.source(span)):
            modules[module] += time
        if timeline.cost[span].is_guess:
            guesses[timeline.name(span)] += time
    cores = [_core(timeline, core) for core in range(len(image.cores))]
    stalls = find_stalls(timeline, _busiest(timeline), _MOST_STALLS)
    limiters = causes_of(timeline, busy := [core.busy for core in cores], stalls)
    return Summary(
        timeline.duration,
        SPEEDS[image.arch].launch_ns,
        cores,
        limiters,
        advice_for(limiters[0][0], busy, timeline.duration) if limiters else "",
        _lines(timeline, timeline.critical_path),
        dict(sorted(modules.items(), key=lambda entry: -entry[1])),
        stalls,
        dict(guesses),
    )


def _core(timeline: Timeline, core: int) -> CoreSummary:
    def spans(tracks: list[Track]) -> Numbers:
        none = np.empty(0, np.int64)
        return np.concatenate([none, *(timeline.spans_of.get(track, none) for track in tracks)])

    def throughput(spans: Numbers) -> Throughput:
        costs = [cost for span in spans.tolist() if (cost := timeline.cost[span]).work]
        share = sum(cost.ideal for cost in costs) / (timeline.duration or 1)
        return Throughput(sum(cost.work for cost in costs), len(costs), share)

    groups: dict[str, list[Track]] = {name: [] for name in (*ENGINE_NAMES.values(), "DMA")}
    for track in timeline.spans_of:
        if track.core == core:
            groups.setdefault(track.group, []).append(track)
    # Every sequencer follows every loop, which is no work of its engine.
    is_work = np.array([cost.unit is not Unit.SEQUENCER for cost in timeline.cost], bool)
    owned = {name: spans(tracks) for name, tracks in groups.items()}
    busy = {name: timeline.busy(own[is_work[own]]) for name, own in owned.items()}
    matmuls = spans([Track(core, EngineType.PE, Unit.DATAPATH)])
    lengths = (timeline.ends - timeline.starts).tolist()
    lines = {
        name: _lines(timeline, ((span, lengths[span]) for span in own[is_work[own]].tolist()))
        for name, own in owned.items()
    }
    return CoreSummary(busy, throughput(matmuls), throughput(owned["DMA"]), lines)


def _lines(timeline: Timeline, spans: Iterable[tuple[int, float]]) -> list[Line]:
    times: defaultdict[SourceLine | None, dict[str, float]] = defaultdict(
        lambda: defaultdict(float)
    )
    for span, time in spans:
        times[timeline.line(span)][timeline.cost[span].name] += time
    lines = [
        Line(where, sum(kinds.values()), max(kinds, key=kinds.__getitem__))
        for where, kinds in times.items()
    ]
    return sorted(lines, key=lambda line: -line.time)


def _busiest(timeline: Timeline) -> list[Track]:
    """The engines whose stalls matter. One with little to do is idle for want of work."""
    busy = {
        track: timeline.busy(spans)
        for track, spans in timeline.spans_of.items()
        if track.unit is Unit.DATAPATH
    }
    return [track for track, time in busy.items() if 2 * time >= max(busy.values())]
