"""How fast each generation is. docs/timing.md gives the source of every figure.

All are published formulas or measurements of single instructions. None is fitted to a kernel.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

from neuron_mlir.arch import GEN2, GEN3, GEN4, EngineType


class Pipeline(NamedTuple):
    """An engine. An instruction holds it for `opening` cycles plus those of its elements."""

    ghz: float
    opening: int
    drain: int
    """The further cycles until its results are visible, which the next instruction overlaps."""
    step_ns: float
    """What its sequencer takes to run a wait, or to resume after one."""
    pointer: int = 0
    """The further cycles for each operand that has one value for each partition."""
    sbuf_read: int = 0
    """The further cycles if it reads SBUF rather than PSUM."""
    narrow_scatter: int = 2
    """How many times slower it writes elements of under 4 bytes over a wide stride."""


@dataclass(frozen=True)
class Generator:
    """What makes the descriptors of a direct transfer."""

    setup_ns: float
    run_ns: float
    """For each contiguous run of bytes."""
    wake_ns: float = 0
    """After a rest of at least that long."""


class Throttle(NamedTuple):
    """The Tensor engine halves its rate when it has had little to do, to limit its current."""

    window_ns: float
    lifts_above: float
    """The share of a window in which matmuls must be in flight."""
    returns_below: float


class Links(NamedTuple):
    """In bytes per nanosecond: out of a chip, or for the network out of a node."""

    in_node: float
    in_pod: float | None
    network: float


@dataclass(frozen=True)
class Speeds:
    engines: dict[EngineType, Pipeline]
    links: Links
    dma_bytes_per_ns: float
    """Of each of a core's DMA engines."""
    hbm_bytes_per_ns: float
    """What two cores get together."""
    trigger_ns: float
    queued_start_ns: float
    """From a trigger to the first byte."""
    queued_pitch_ns: float
    """The least that a transfer holds its queue."""
    landing_ns: float
    """From the last byte to the semaphore."""
    queued_load_landing_ns: float
    launch_ns: float
    """The runtime's prologue and epilogue."""
    two_input_cycles: int
    """For an element of a Vector instruction that reads two tensors from one memory."""
    throttle: Throttle | None = None
    vector_ports: int = 1
    """How many words a Vector instruction with one input takes from SBUF in a cycle."""
    vector_packing: int = 1
    """How many contiguous 16-bit floats such an instruction finds in a word."""
    scalar_packing: int = 1

    widest_fast_stride: int = 16
    """In bytes. A wider innermost step halves the rate."""
    weights_ns: float = 97
    shortest_matmul_cycles: int = 64
    matmul_gap_cycles: int = 6
    table_load_ns: float = 1283
    scalar_accumulator_cycles: int = 154
    vector_accumulator_cycles: int = 64
    dynamic_copy_cycles: int = 600
    gpsimd_two_input_cycles: float = 2.3

    hardware_dge: Generator = Generator(620, 0.16)
    software_dge: Generator = Generator(560, 0.75, wake_ns=530)
    direct_start_ns: float = 270
    """From the end of descriptor generation to the first byte."""
    run_ns: float = 7
    """What a DMA engine spends on each contiguous run, beside its bytes."""
    burst_bytes: int = 32
    short_write_ns: float = 100
    """What it spends instead on a run that fills less than a burst of HBM."""
    shared_word_ns: float = 125
    """How much later a store lands for each partition that writes part of a word."""
    hbm_transpose_share: float = 0.9
    sbuf_transpose_share: float = 0.5

    hop_ns: float = 1_500
    network_hop_ns: float = 15_000

    def generator(self, engine: EngineType) -> Generator:
        return self.software_dge if engine is EngineType.POOL else self.hardware_dge


def _engines(tensor: float, vector: float, others: float) -> dict[EngineType, Pipeline]:
    return {
        EngineType.PE: Pipeline(tensor, opening=0, drain=400, step_ns=53),
        EngineType.DVE: Pipeline(vector, 60, 90, step_ns=24, pointer=56, narrow_scatter=4),
        EngineType.ACTIVATION: Pipeline(
            others, 72, 120, step_ns=40, pointer=118, sbuf_read=40, narrow_scatter=5
        ),
        EngineType.POOL: Pipeline(others, opening=150, drain=210, step_ns=19),
        EngineType.SP: Pipeline(others, opening=0, drain=0, step_ns=27),
    }


def _trn1_engines() -> dict[EngineType, Pipeline]:
    engines = _engines(tensor=2.8, vector=1.12, others=1.4)
    return engines | {
        EngineType.DVE: engines[EngineType.DVE]._replace(drain=176),
        EngineType.ACTIVATION: engines[EngineType.ACTIVATION]._replace(pointer=0, sbuf_read=0),
    }


_TRN1 = Speeds(
    _trn1_engines(),
    Links(in_node=384, in_pod=None, network=100),
    dma_bytes_per_ns=17.9,
    hbm_bytes_per_ns=820,
    trigger_ns=80,
    queued_start_ns=375,
    queued_pitch_ns=1143,
    landing_ns=530,
    queued_load_landing_ns=1370,
    launch_ns=11_400 + 4_600,
    two_input_cycles=2,
    scalar_accumulator_cycles=64,
)
_TRN2 = Speeds(
    _engines(tensor=2.4, vector=0.96, others=1.2),
    Links(in_node=1024, in_pod=256, network=400),
    dma_bytes_per_ns=27,
    hbm_bytes_per_ns=716,
    trigger_ns=92,
    queued_start_ns=800,
    queued_pitch_ns=195,
    landing_ns=550,
    queued_load_landing_ns=1300,
    launch_ns=13_200 + 1_750,
    two_input_cycles=1,
    throttle=Throttle(3413, lifts_above=0.85, returns_below=0.4),
    vector_ports=2,
    vector_packing=2,
)
_TRN3 = replace(
    _TRN2,
    engines=_engines(tensor=2.4, vector=1.2, others=1.2),
    links=Links(in_node=256, in_pod=320, network=400),
    dma_bytes_per_ns=33,
    hbm_bytes_per_ns=1175,
    scalar_packing=2,
)

SPEEDS = {GEN2: _TRN1, GEN3: _TRN2, GEN4: _TRN3}
