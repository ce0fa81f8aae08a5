"""Gathers within SBUF, on GpSimd."""

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron.attributes import integer
from neuron_mlir.tracing.operands import refs
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import NkiInstruction, current_target, emit
from neuron_mlir.tracing.views import whole_number

__all__ = ["local_gather", "nc_n_gather"]


def nc_n_gather(
    dst: NkiTensor, data: NkiTensor, indices: NkiTensor, name: str | None = None
) -> NkiInstruction:
    """dst[p, i] = data[p, indices[p, i]], with the free dimensions flattened."""
    return emit(nki.GatherOp, **refs(dst=dst, data=data, indices=indices))


def local_gather(
    dst: NkiTensor,
    src_buffer: NkiTensor,
    index: NkiTensor,
    num_elem_per_idx: int = 1,
    num_valid_indices: int | None = None,
    name: str | None = None,
) -> NkiInstruction:
    """Gather runs of src_buffer. Every 16 partitions share the offsets in their rows of index."""
    tiles = refs(dst=dst, src_buffer=src_buffer, index=index)
    run = whole_number(num_elem_per_idx, "num_elem_per_idx")
    if num_valid_indices is None:
        group = current_target().core.pool.partitions_per_core
        num_valid_indices = group * tiles["index"].pattern.elements
    count, elements = (
        whole_number(num_valid_indices, "num_valid_indices"),
        tiles["dst"].pattern.elements,
    )
    if count * run != elements:
        message = f"{count} runs of {run} do not fill the {elements} elements per partition of dst"
        raise Error(f"{message}; pass num_valid_indices and num_elem_per_idx", "shape-mismatch")
    return emit(nki.LocalGatherOp, **tiles, num_elem_per_idx=integer(run))
