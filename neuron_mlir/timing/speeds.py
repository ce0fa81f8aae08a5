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
    queued_start_ns: float
    """From a trigger to the first byte."""
    two_input_cycles: int
    """For an element of a Vector instruction that reads two tensors from one memory."""
    vector_packing: int = 1
    """How many contiguous 16-bit floats a Vector copy or tensor_scalar takes in a cycle."""
    scalar_packing: int = 1
    widest_fast_stride: int | None = None
    """In bytes. A wider innermost step halves the rate."""

    weights_ns: float = 79
    shortest_matmul_cycles: int = 64
    table_load_ns: float = 1283
    scalar_pointer_cycles: int = 264
    scalar_accumulator_cycles: int = 154
    vector_accumulator_cycles: int = 64
    dynamic_copy_cycles: int = 600
    gpsimd_two_input_cycles: float = 2.3

    trigger_ns: float = 105
    hardware_dge_ns: float = 560
    software_dge_ns: float = 650
    software_dge_wake_ns: float = 530
    descriptor_ns: float = 0.74
    direct_start_ns: float = 270
    """From the end of descriptor generation to the first byte."""
    landing_ns: float = 470
    """From the last byte to the semaphore."""
    saturating_bytes: int = 2430
    """A queued transfer takes its queue at least as long as one of this much per partition."""
    partial_word_ns: float = 142
    """For each write to HBM of less than a word."""
    hbm_transpose_share: float = 0.9
    sbuf_transpose_share: float = 0.5

    hop_ns: float = 1_500
    network_hop_ns: float = 15_000

    launch_ns: float = 12_000 + 1_700
    """The runtime's prologue and epilogue."""


def _engines(tensor: float, vector: float, others: float) -> dict[EngineType, Pipeline]:
    return {
        EngineType.PE: Pipeline(tensor, opening=0, drain=400, step_ns=53),
        EngineType.DVE: Pipeline(vector, opening=71, drain=80, step_ns=24),
        EngineType.ACTIVATION: Pipeline(others, opening=81, drain=113, step_ns=40),
        EngineType.POOL: Pipeline(others, opening=150, drain=210, step_ns=19),
        EngineType.SP: Pipeline(others, opening=0, drain=0, step_ns=27),
    }


_TRN1 = Speeds(
    _engines(tensor=2.8, vector=1.12, others=1.4),
    Links(in_node=384, in_pod=None, network=100),
    dma_bytes_per_ns=17,
    queued_start_ns=830,
    two_input_cycles=2,
    widest_fast_stride=16,
    scalar_accumulator_cycles=64,
)
_TRN2 = Speeds(
    _engines(tensor=2.4, vector=0.96, others=1.2),
    Links(in_node=1024, in_pod=256, network=400),
    dma_bytes_per_ns=23,
    queued_start_ns=730,
    two_input_cycles=1,
    vector_packing=4,
)
_TRN3 = replace(
    _TRN2,
    engines=_engines(tensor=2.4, vector=1.2, others=1.2),
    links=Links(in_node=256, in_pod=320, network=400),
    dma_bytes_per_ns=33,
    scalar_packing=2,
)

SPEEDS = {GEN2: _TRN1, GEN3: _TRN2, GEN4: _TRN3}
