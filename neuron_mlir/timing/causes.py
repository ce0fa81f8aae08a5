"""What the critical path is spent on, and what would shorten it.

An engine that is idle for most of the time limits nothing, however much of the path runs through
it: that time is on the path only because nothing overlaps it. So it counts against the dependences
or, where those are false, against the buffers that cause them.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import Enum

from neuron_mlir.arch import EngineType
from neuron_mlir.timing.cost import Unit
from neuron_mlir.timing.stalls import Stall
from neuron_mlir.timing.timeline import Timeline, Track

_BUSY, _FULL = 0.5, 0.8
"""The shares of the time from which a unit can be a limit, and from which it can take no more."""

Busy = Sequence[Mapping[str, float]]
"""For each core, how long each engine and DMA work."""


class Limiter(Enum):
    """Each has a label, and advice that a test follows."""

    tensor = (
        "the Tensor engine",
        "Use narrower types, and fill the array with stationary tiles of 128 x 128.",
    )
    throttle = (
        "the Tensor engine's throttle",
        "Keep the matmuls together, since it runs at half its rate after a pause.",
    )
    vector = "the Vector engine", "Fuse instructions, or use 16-bit types."
    scalar = "the Scalar engine", "Fuse instructions, with the scale and the bias of an activation."
    gpsimd = "the GpSimd engine", "Move what you can to the Vector or the Scalar engine."
    strides = "wide strides", "Write contiguous elements, and let the reader take the stride."
    tables = "activation table loads", "Apply each function to more data before the next one."
    bandwidth = "DMA bandwidth", "Reuse what is loaded, and spread it over all partitions."
    transfers = "the number of DMA transfers", "Move more with each one: 2 KiB a partition or more."
    scattering = "scattered DMA", "Move long contiguous runs of bytes, and rearrange them on chip."
    buffers = "buffer reuse", "Allocate tiles inside the loop, and leave room for several."
    dma_latency = (
        "DMA latency",
        "Transfers wait for one another, as do all stores to one tensor at a dynamic offset. "
        "Keep results on chip, and store more at once.",
    )
    collectives = "collectives", "Give the engines other work meanwhile, or send less."
    latency = (
        "dependent instructions",
        "Each waits for the one before it. Shorten that chain, or split it into independent ones.",
    )
    control = "registers, loops and barriers", "Do more work in each iteration of a dynamic loop."

    def __init__(self, label: str, advice: str) -> None:
        self.label, self.advice = label, advice


_ENGINE_LIMITERS = {
    EngineType.PE: Limiter.tensor,
    EngineType.DVE: Limiter.vector,
    EngineType.ACTIVATION: Limiter.scalar,
    EngineType.POOL: Limiter.gpsimd,
}
_STAND_INS = {Limiter.vector: "Scalar", Limiter.scalar: "Vector"}
_HIDDEN_BY_BUFFERS = (
    Limiter.dma_latency,
    Limiter.latency,
    Limiter.transfers,
    Limiter.bandwidth,
    Limiter.scattering,
)


def causes_of(
    timeline: Timeline, busy: Busy, stalls: Sequence[Stall]
) -> list[tuple[Limiter, float]]:
    """Most first."""
    times: defaultdict[Limiter, float] = defaultdict(float)
    for span, time in timeline.critical_path:
        for limiter, part in _split(timeline, span, time, busy):
            times[limiter] += part
    lost = _lost_to_buffers(timeline, stalls, busy)
    for limiter in _HIDDEN_BY_BUFFERS:
        part = min(times[limiter], lost - times[Limiter.buffers])
        times[limiter] -= part
        times[Limiter.buffers] += part
    return sorted(((k, time) for k, time in times.items() if time > 0), key=lambda e: -e[1])


def advice_for(limiter: Limiter, busy: Busy, duration: float) -> str:
    other = _STAND_INS.get(limiter)
    if other and max(core[other] for core in busy) < _FULL * duration:
        return f"{limiter.advice} The {other} engine has time to take over some."
    return limiter.advice


def _lost_to_buffers(timeline: Timeline, stalls: Sequence[Stall], busy: Busy) -> float:
    """What more buffers could save: no more than the busiest engine, or DMA, has to spare."""
    idle: defaultdict[Track, float] = defaultdict(float)
    for stall in stalls:
        idle[stall.track] += stall.total * stall.links[-1].is_false
    spare = timeline.duration - max(time for core in busy for time in core.values())
    return min(max(idle.values(), default=0), spare)


def _split(timeline: Timeline, span: int, time: float, busy: Busy) -> list[tuple[Limiter, float]]:
    """A span's time on the path: its own work, and then the delay before what it causes."""
    cost, track = timeline.cost[span], timeline.track_of(span)
    held = min(time, timeline.end[span] - timeline.start[span])
    if cost.unit is Unit.COLLECTIVES:
        return [(Limiter.collectives, time)]
    if cost.is_scattered:
        return [(Limiter.scattering, time)]
    is_busy = busy[track.core][track.group] >= _BUSY * timeline.duration
    if track.unit.is_dma:
        if time <= cost.pitch + 1e-3 and cost.pitch > 1.5 * held:
            return [(Limiter.transfers, time)]
        return [(Limiter.bandwidth, held * is_busy), (Limiter.dma_latency, time - held * is_busy)]
    if cost.unit.is_dma:
        return [(Limiter.transfers, held * is_busy), (Limiter.dma_latency, time - held * is_busy)]
    if track.unit is Unit.SEQUENCER:
        return [(Limiter.control, time)]
    if cost.is_table_load:
        return [(Limiter.tables, held), (Limiter.latency, time - held)]
    needless = Limiter.throttle if cost.throttled else Limiter.strides
    waste = max(held - cost.busy + cost.strided, 0)
    own = (held - waste) * is_busy
    return [
        (needless, waste),
        (_ENGINE_LIMITERS[track.engine], own),
        (Limiter.latency, time - waste - own),
    ]
