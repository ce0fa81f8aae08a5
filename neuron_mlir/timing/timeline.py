"""What the simulation records: a span for each piece of work, and what let it start."""

from array import array
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.arch import EngineType
from neuron_mlir.sources import SourceLine, Stack
from neuron_mlir.timing.cost import Cost, Unit
from neuron_mlir.wire.image import Image

NO_SPAN = -1

Times = NDArray[np.float64]
Numbers = NDArray[np.int64]

ENGINE_NAMES = {
    EngineType.PE: "Tensor",
    EngineType.DVE: "Vector",
    EngineType.ACTIVATION: "Scalar",
    EngineType.POOL: "GpSimd",
    EngineType.SP: "Sync",
}
"""As NKI's documentation writes them, in the order in which reports list them."""


class Track(NamedTuple):
    core: int
    engine: EngineType
    unit: Unit

    @property
    def name(self) -> str:
        engine = ENGINE_NAMES[self.engine]
        return {
            Unit.SEQUENCER: engine if self.engine is EngineType.SP else f"{engine} sequencer",
            Unit.DATAPATH: engine,
            Unit.DIRECT_DMA: f"DMA from {engine}",
            Unit.QUEUED_DMA: "DMA queue" + f" of {engine}" * (self.engine is not EngineType.SP),
            Unit.COLLECTIVES: "Collectives",
        }[self.unit]

    @property
    def group(self) -> str:
        """The row of the summary in which it counts."""
        if self.unit.is_engine:
            return ENGINE_NAMES[self.engine]
        return "DMA" if self.unit.is_dma else self.name

    @property
    def order(self) -> tuple[int, ...]:
        group = int(self.unit is Unit.SEQUENCER) if self.unit.is_engine else 3 - self.unit.is_dma
        return self.core, group, list(ENGINE_NAMES).index(self.engine), self.unit


@dataclass
class Timeline:
    """Spans are numbers, which index the columns. Times are in nanoseconds."""

    image: Image
    tracks: list[Track] = field(default_factory=list)
    track: "array[int]" = field(default_factory=lambda: array("B"))
    bundle: "array[int]" = field(default_factory=lambda: array("i"))
    """Its place in the stream of the track's engine."""
    cost: list[Cost] = field(default_factory=list)
    start: "array[float]" = field(default_factory=lambda: array("d"))
    end: "array[float]" = field(default_factory=lambda: array("d"))
    """When it stops holding its track. Its results come a little later."""
    cause: "array[int]" = field(default_factory=lambda: array("i"))
    """The span without which it would have started earlier."""
    duration: float = 0
    last: int = NO_SPAN
    """The span with which the program ends."""

    def add(self, track: int, bundle: int, cost: Cost, start: float, end: float, cause: int) -> int:
        self.track.append(track)
        self.bundle.append(bundle)
        self.cost.append(cost)
        self.start.append(start)
        self.end.append(end)
        self.cause.append(cause)
        return len(self.cost) - 1

    def track_of(self, span: int) -> Track:
        return self.tracks[self.track[span]]

    def source(self, span: int) -> Stack:
        core, engine, _ = self.track_of(span)
        return self.image.cores[core].source(engine, self.bundle[span])

    def line(self, span: int) -> SourceLine | None:
        return next(iter(self.source(span)), None)

    def name(self, span: int) -> str:
        cost = self.cost[span]
        is_issue = cost.unit is not self.track_of(span).unit
        return f"issue {cost.name}" if is_issue else cost.name

    @cached_property
    def starts(self) -> Times:
        return np.asarray(self.start)

    @cached_property
    def ends(self) -> Times:
        return np.asarray(self.end)

    @cached_property
    def spans_of(self) -> dict[Track, Numbers]:
        """Those of each track that has any, by their start; the tracks in the order of reports."""
        numbers = np.asarray(self.track)
        found = {track: np.flatnonzero(numbers == n) for n, track in enumerate(self.tracks)}
        return {t: found[t] for t in sorted(found, key=lambda t: t.order) if len(found[t])}

    def idle_before(self, spans: Numbers) -> Times:
        """For spans in the order of their starts, how long none had been running before each."""
        reached = np.maximum.accumulate(self.ends[spans])
        return np.maximum(self.starts[spans] - np.concatenate(([0], reached[:-1])), 0)

    def busy(self, spans: Numbers) -> float:
        """The time in which at least one of these spans runs."""
        if not len(spans):
            return 0
        spans = spans[np.argsort(self.starts[spans], kind="stable")]
        return float(self.ends[spans].max() - self.idle_before(spans).sum())

    @cached_property
    def critical_path(self) -> list[tuple[int, float]]:
        """The chain of causes that ends the program, and how long each span holds up the next."""
        path, span, until = [], self.last, self.duration
        while span != NO_SPAN:
            since = self.start[span] if self.cause[span] != NO_SPAN else 0
            path.append((span, until - since))
            span, until = self.cause[span], since
        return path[::-1]
