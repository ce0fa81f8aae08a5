"""What one bundle asks of a core."""

from enum import IntEnum
from typing import NamedTuple

from neuron_mlir.arch import COMMON


class Unit(IntEnum):
    """What works through an engine's bundles, in order. Each has its own track of the timeline."""

    SEQUENCER = 0
    DATAPATH = 1
    DIRECT_DMA = 2
    QUEUED_DMA = 3
    COLLECTIVES = 4

    @property
    def is_dma(self) -> bool:
        return self in _DMA_UNITS

    @property
    def is_engine(self) -> bool:
        """The others work in the background."""
        return self <= Unit.DATAPATH


_DMA_UNITS = Unit.DIRECT_DMA, Unit.QUEUED_DMA

WORD_BYTES = 4
"""Memory is written in words, so a narrower write has to read first."""

# A lane is hardware that serves one instruction at a time; a set of them is a bit mask.
ARRAY_EDGE = COMMON.pe.dimensions.num_rows // COMMON.partitions_per_quadrant
FIRST_ARRAY_LANE = COMMON.num_dma_engines
FIRST_STREAM_LANE = FIRST_ARRAY_LANE + ARRAY_EDGE**2
WHOLE_ARRAY = (1 << FIRST_STREAM_LANE) - (1 << FIRST_ARRAY_LANE)


class Cost(NamedTuple):
    """Times are in nanoseconds. After `issue`, all but the sequencer's own work goes to `unit`."""

    name: str
    unit: Unit
    issue: float = 0
    """How long it holds the sequencer."""
    lead: float = 0
    """From the end of that to the earliest start."""
    busy: float = 0
    """How long it holds its `lanes`."""
    pitch: float = 0
    """From its start until its unit may start the next one."""
    tail: float = 0
    """From the end of `busy` until its semaphore changes."""
    lanes: int = 0
    work: float = 0
    """A transfer's bytes, or a matmul's floating-point operations."""
    ideal: float = 0
    """How long that work would take at the peak rate."""
    is_scattered: bool = False
    """A transfer whose time goes to its many short runs of bytes."""
    is_guess: bool = False
    """Nothing is published about this instruction's speed."""
    is_table_load: bool = False
    throttled: float = 0
    """For a matmul, `busy` while the Tensor engine runs at half its rate."""
    strided: float = 0
    """The part of `busy` that wide strides add."""
    hbm: float = 0
    """How long a transfer holds the HBM that both cores share."""
