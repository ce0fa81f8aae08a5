"""The figures that a timeline comes down to."""

from collections import defaultdict
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np

from neuron_mlir.arch import EngineType
from neuron_mlir.sources import SourceLine
from neuron_mlir.timing.cost import Unit
from neuron_mlir.timing.speeds import SPEEDS
from neuron_mlir.timing.stalls import Stall, find_stalls
from neuron_mlir.timing.timeline import ENGINE_NAMES, Numbers, Timeline, Track

_MOST_STALLS = 6


class Limiter(Enum):
    """What a stretch of the critical path is spent on, and what shortens it."""

    tensor = "the Tensor engine", "Use whole 128 x 128 stationary tiles, and narrower types."
    vector = "the Vector engine", "Fuse instructions, or move some to the Scalar engine."
    scalar = "the Scalar engine", "Fuse instructions, or move some to the Vector engine."
    gpsimd = "the GpSimd engine", "Move what you can to the Vector or the Scalar engine."
    tables = "activation table loads", "Keep activations of one function together."
    bandwidth = "DMA bandwidth", "Reuse what is loaded, and spread it over all partitions."
    transfers = "the number of DMA transfers", "Move more with each one: 2 KiB a partition or more."
    scattering = "scattered DMA", "Move long contiguous runs of bytes, and rearrange them on chip."
    buffers = "buffer reuse", "Allocate tiles inside the loop, and leave SBUF room for several."
    dma_latency = "DMA latency", "Load earlier, into more buffers, so that transfers overlap."
    collectives = "collectives", "Give the engines other work meanwhile, or send less."
    latency = "dependent instructions", "Use larger tiles, or interleave chains."
    control = "registers, loops and barriers", "Do more work in each iteration of a dynamic loop."

    def __init__(self, label: str, advice: str) -> None:
        self.label, self.advice = label, advice


_ENGINE_LIMITERS = {
    EngineType.PE: Limiter.tensor,
    EngineType.DVE: Limiter.vector,
    EngineType.ACTIVATION: Limiter.scalar,
    EngineType.POOL: Limiter.gpsimd,
}


class Throughput(NamedTuple):
    work: float
    """Bytes, or floating-point operations."""
    instructions: int
    share_of_peak: float


class CoreSummary(NamedTuple):
    busy: dict[str, float]
    """For each engine, for DMA and for any collectives, the time in which it works."""
    tensor: Throughput
    dma: Throughput


class Line(NamedTuple):
    where: SourceLine | None
    time: float
    name: str
    """Of the kind of span that takes the most of it."""


@dataclass(frozen=True)
class Summary:
    """Times are in nanoseconds."""

    duration: float
    launch: float
    cores: list[CoreSummary]
    limiters: list[tuple[Limiter, float]]
    """The critical path by what it is spent on, most first."""
    lines: list[Line]
    """The critical path by source line, most first."""
    stalls: list[Stall]
    guesses: dict[str, float]
    """Its time in instructions whose speed is not published."""


def summarise(timeline: Timeline) -> Summary:
    image = timeline.image
    limiters: defaultdict[Limiter, float] = defaultdict(float)
    guesses: defaultdict[str, float] = defaultdict(float)
    for span, time in timeline.critical_path:
        for limiter, part in _split(timeline, span, time):
            limiters[limiter] += part
        if timeline.cost[span].is_guess:
            guesses[timeline.name(span)] += time
    cores = [_core(timeline, core) for core in range(len(image.cores))]
    stalls = find_stalls(timeline, _busiest(timeline), _MOST_STALLS)
    _blame_buffers(limiters, _lost_to_buffers(timeline, stalls, cores))
    return Summary(
        timeline.duration,
        SPEEDS[image.arch].launch_ns,
        cores,
        sorted(((k, time) for k, time in limiters.items() if time > 0), key=lambda e: -e[1]),
        _lines(timeline),
        stalls,
        dict(guesses),
    )


def _lost_to_buffers(timeline: Timeline, stalls: list[Stall], cores: list[CoreSummary]) -> float:
    """What more buffers could save: no more than the busiest engine, or DMA, has to spare."""
    idle: defaultdict[Track, float] = defaultdict(float)
    for stall in stalls:
        idle[stall.track] += stall.total * stall.awaits_a_buffer(timeline)
    spare = timeline.duration - max(time for core in cores for time in core.busy.values())
    return min(max(idle.values(), default=0), spare)


def _blame_buffers(limiters: defaultdict[Limiter, float], lost: float) -> None:
    """That much of the transfers is on the path only because nothing can overlap them."""
    for limiter in (Limiter.dma_latency, Limiter.transfers, Limiter.bandwidth, Limiter.scattering):
        part = min(limiters[limiter], lost - limiters[Limiter.buffers])
        limiters[limiter] -= part
        limiters[Limiter.buffers] += part


def _split(timeline: Timeline, span: int, time: float) -> list[tuple[Limiter, float]]:
    """A span's time on the path: its own work, and then the delay before what it causes."""
    cost, (_, engine, unit) = timeline.cost[span], timeline.track_of(span)
    held = min(time, timeline.end[span] - timeline.start[span])
    if cost.unit is Unit.COLLECTIVES:
        return [(Limiter.collectives, time)]
    if cost.is_scattered:
        return [(Limiter.scattering, held), (Limiter.dma_latency, time - held)]
    if unit.is_dma:
        moving = min(time, cost.busy)
        is_queueing = time <= cost.pitch + 1e-3
        rest = Limiter.transfers if is_queueing else Limiter.dma_latency
        return [(Limiter.bandwidth, moving), (rest, time - moving)]
    if cost.unit.is_dma:
        return [(Limiter.transfers, held), (Limiter.dma_latency, time - held)]
    if unit is Unit.SEQUENCER:
        return [(Limiter.control, time)]
    own = Limiter.tables if cost.is_table_load else _ENGINE_LIMITERS[engine]
    return [(own, held), (Limiter.latency, time - held)]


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
    return CoreSummary(busy, throughput(matmuls), throughput(owned["DMA"]))


def _lines(timeline: Timeline) -> list[Line]:
    times: defaultdict[SourceLine | None, dict[str, float]] = defaultdict(
        lambda: defaultdict(float)
    )
    for span, time in timeline.critical_path:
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
