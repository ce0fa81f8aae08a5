"""Instructions at which two cores meet."""

from typing import Any

from neuron_mlir.arch import Feature
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron.attributes import integer
from neuron_mlir.nki.isa import constants
from neuron_mlir.nki.isa.constants import member
from neuron_mlir.nki.isa.movement import dma_copy
from neuron_mlir.portability import API_REFERENCE, MIGRATION_GUIDE, Restriction
from neuron_mlir.tracing.memory import MemoryRegion
from neuron_mlir.tracing.operands import ref, tensor
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import NkiInstruction, active_trace, emit
from neuron_mlir.tracing.views import whole_number, whole_numbers

__all__ = ["core_barrier", "sendrecv"]

_GPSIMD_DMA_ELEMENTS = 256  # in each partition
_ONLY_ON_TWO = "call it only if nl.num_programs() > 1"


def core_barrier(
    data: NkiTensor, cores: Any = (0, 1), engine: Any = None, name: str | None = None
) -> NkiInstruction:
    """Wait for the other core, and for what it has written to shared HBM, `data` included."""
    trace, region = active_trace(), tensor(data, "data").buffer
    member(constants.engine, engine, "engine")
    numbers = sorted(whole_numbers(cores, "cores"))
    if numbers not in ([0], [1], [0, 1]):
        raise Error(f"cores is (0, 1), not {cores}", "bad-argument")
    if not trace.arch.has(Feature.CORE_PAIRS):
        problem = f"{trace.arch} has no core_barrier"
        trace.warn_of(Restriction(problem, API_REFERENCE, _ONLY_ON_TWO))
    if len(numbers) == 1 or trace.cores == 1:
        return NkiInstruction()
    is_counter = data.size == 1 and region is MemoryRegion.sbuf  # as in nki-library's loops
    if region is not MemoryRegion.shared_hbm and not is_counter:
        problem = f"data of core_barrier is in {region}, which the cores do not share"
        trace.warn_of(Restriction(problem, API_REFERENCE, "pass a tensor in nl.shared_hbm"))
    return emit(nki.CoreBarrierOp)


def sendrecv(
    src: NkiTensor,
    dst: NkiTensor,
    send_to_rank: int,
    recv_from_rank: int,
    pipe_id: int,
    dma_engine: Any = None,
    name: str | None = None,
    use_gpsimd_dma: bool = False,
) -> NkiInstruction:
    """Send src to a core, and receive that core's src into dst. Both are tiles in SBUF."""
    trace, ranks = active_trace(), whole_numbers((send_to_rank, recv_from_rank), "the ranks")
    if ranks[0] != ranks[1] or ranks[0] not in range(trace.cores):
        launch = f"a launch on {trace.cores} core{'s' * (trace.cores > 1)}"
        message = f"in {launch}, a core cannot send to {ranks[0]} and receive from {ranks[1]}"
        raise Error(f"{message}; on two, launched as kernel[2](...), they swap", "unmatched-cores")
    mode = member(constants.dma_engine, dma_engine, "dma_engine")
    count = tensor(src, "src").size // len(src)
    if (use_gpsimd_dma or mode is constants.dma_engine.gpsimd_dma) and count > _GPSIMD_DMA_ELEMENTS:
        message = f"GpSimd's own DMA moves at most {_GPSIMD_DMA_ELEMENTS} elements per partition"
        raise Error(f"{message}, not {count}; use nisa.dma_engine.dma", "tile-too-large")
    if trace.cores == 1:
        problem = "sendrecv needs a launch on two cores, of trn2 or later"
        trace.warn_of(Restriction(problem, API_REFERENCE, _ONLY_ON_TWO))
    if use_gpsimd_dma:
        instead = "pass dma_engine=nisa.dma_engine.gpsimd_dma"
        trace.warn_of(Restriction("NKI 0.3 removed use_gpsimd_dma", MIGRATION_GUIDE, instead))
    if ranks[0] == trace.core:
        return dma_copy(dst, src)
    pipe = integer(whole_number(pipe_id, "pipe_id"))
    return emit(nki.SendRecvOp, dst=ref(dst, "dst"), src=ref(src, "src"), pipe=pipe)
