"""Instructions that move data."""

from collections.abc import Sequence
from typing import Any

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.instructions.dma import DmaTranspose
from neuron_mlir.dialects.neuron import DgeMode, DgeModeAttr
from neuron_mlir.dialects.neuron.attributes import flag, integer, integers
from neuron_mlir.dialects.neuron.instruction import Part
from neuron_mlir.nki.isa import constants
from neuron_mlir.nki.isa.constants import engine_attr, member
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.portability import API_REFERENCE, RELEASE_NOTES, Restriction
from neuron_mlir.tracing.memory import MemoryRegion
from neuron_mlir.tracing.operands import element, number, operator_name, ref, tensor
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import NkiInstruction, active_trace, current_target, emit
from neuron_mlir.tracing.views import whole_number, whole_numbers

__all__ = ["dma_compute", "dma_copy", "dma_transpose", "memset", "nc_stream_shuffle", "tensor_copy"]


def dma_copy(
    dst: NkiTensor,
    src: NkiTensor,
    priority: int | None = None,
    oob_mode: Any = None,
    dge_mode: Any = None,
    engine: Any = None,
    name: str | None = None,
) -> NkiInstruction:
    """Copy between or within HBM and SBUF. Only the element counts must agree."""
    parts = _transfer(dst, src, priority, oob_mode, dge_mode)
    return emit(nki.DmaCopyOp, **parts, engine=engine_attr(engine))


def dma_transpose(
    dst: NkiTensor,
    src: NkiTensor,
    axes: Any = None,
    priority: int | None = None,
    dge_mode: Any = None,
    oob_mode: Any = None,
    name: str | None = None,
) -> NkiInstruction:
    """dst = src with its first and last dimensions swapped, from HBM or SBUF into SBUF."""
    rank = tensor(src, "src").ndim
    only = DmaTranspose.permutation(rank)
    if axes is not None and rank in DmaTranspose.RANKS and whole_numbers(axes, "axes") != only:
        raise Error(f"a {rank}-D transpose takes only the axes {only}, not {axes}", "bad-axis")
    _warn_of_idle_skip(oob_mode, src.is_indirect())
    return emit(nki.DmaTransposeOp, **_transfer(dst, src, priority, oob_mode, dge_mode))


def _warn_of_idle_skip(oob_mode: Any, is_dynamic: bool) -> None:
    if not is_dynamic and member(constants.oob_mode, oob_mode, "oob_mode"):
        problem = "here oob_mode.skip is valid only with an index"
        active_trace().warn_of(Restriction(problem, RELEASE_NOTES, "leave oob_mode out"))


def _transfer(
    dst: Any, src: Any, priority: Any, oob_mode: Any, dge_mode: Any
) -> dict[str, Part | None]:
    skips = member(constants.oob_mode, oob_mode, "oob_mode") is constants.oob_mode.skip
    mode = member(constants.dge_mode, dge_mode, "dge_mode")
    target, source = ref(dst, "dst"), ref(src, "src")
    return {
        "dst": target,
        "src": source,
        "dge_mode": DgeModeAttr.of(DgeMode[mode.name]) if mode else None,
        "priority": None if priority is None else integer(whole_number(priority, "priority")),
        "skips": flag(skips and (target.alias or source.alias)),
    }


def dma_compute(
    dst: NkiTensor,
    srcs: Sequence[NkiTensor],
    reduce_op: Any = None,
    scales: Any = None,
    unique_indices: bool = True,
    oob_mode: Any = None,
    name: str | None = None,
) -> NkiInstruction:
    """dst = the sum of `srcs`, in float32. With an index, dst is one of two sources."""
    if isinstance(reduce_op, list | tuple):  # NKI 0.2 took these the other way round
        reduce_op, scales = scales, reduce_op
    limit = current_target().core.max_cce_dma_sources
    if not isinstance(srcs, list | tuple) or not 0 < len(srcs) <= limit:
        raise Error(f"srcs is a list of 1 to {limit} tensors", "bad-argument")
    if operator_name(reduce_op, "reduce_op") != AluOp.add:
        raise Error(f"DMA reduces with nl.add only, not {reduce_op}", "bad-operator")
    if scales is not None and [number(scale, "a scale") for scale in scales] != [1] * len(srcs):
        raise Error(f"scales has 1.0 for each source, unlike {scales}", "bad-argument")
    tensors = [tensor(dst, "dst"), *(tensor(src, "each of srcs") for src in srcs)]
    is_indexed = any(each.has_index for each in tensors)
    _warn_of_idle_skip(oob_mode, is_indexed)
    if any(each.is_indirect() and not each.has_index for each in tensors):
        problem = "dma_compute takes no scalar_offset"
        instead = "move that tensor with nisa.dma_copy first"
        active_trace().warn_of(Restriction(problem, API_REFERENCE, instead))
    others = [src for src in srcs if not src.is_same_view(dst)]
    if (
        len(srcs) == 2
        and len(others) == 1
        and (is_indexed or not any(t.is_indirect() for t in tensors))
    ):
        if is_indexed and not unique_indices:
            raise Error("a DMA that adds through an index needs unique_indices", "bad-argument")
        return _add_into(dst, others[0], oob_mode)
    if is_indexed:
        raise Error("with a vector_offset, srcs is dst and one other tensor", "bad-argument")
    total = NkiTensor(dst.shape, DType.float32, MemoryRegion.private_hbm)
    dma_copy(total, srcs[0])
    for src in srcs[1:]:
        if src.is_indirect():  # only a queue adds, and a queue has static addresses
            dma_copy(fixed := NkiTensor(src.shape, src.dtype, MemoryRegion.private_hbm), src)
            src = fixed
        _add_into(total, src, None)
    return dma_copy(dst, total)


def _add_into(dst: NkiTensor, src: NkiTensor, oob_mode: Any) -> NkiInstruction:
    return emit(nki.DmaCopyOp, **_transfer(dst, src, None, oob_mode, None), adds=flag(True))


def tensor_copy(
    dst: NkiTensor, src: NkiTensor, engine: Any = None, name: str | None = None
) -> NkiInstruction:
    """Copy between or within SBUF and PSUM, casting if the dtypes differ."""
    parts = {"dst": ref(dst, "dst"), "src": ref(src, "src")}
    return emit(nki.TensorCopyOp, **parts, engine=engine_attr(engine))


def memset(
    dst: NkiTensor, value: float, engine: Any = None, name: str | None = None
) -> NkiInstruction:
    """Fill a tile with a constant."""
    target = ref(dst, "dst")
    constant = element(value, target.dtype, "value")
    return emit(nki.MemsetOp, dst=target, value=constant, engine=engine_attr(engine))


def nc_stream_shuffle(
    dst: NkiTensor, src: NkiTensor, shuffle_mask: Any, name: str | None = None
) -> NkiInstruction:
    """In each quadrant, partition i of dst takes partition `shuffle_mask[i]`; 255 skips it."""
    mask = integers(whole_numbers(shuffle_mask, "shuffle_mask"))
    return emit(nki.StreamShuffleOp, dst=ref(dst, "dst"), src=ref(src, "src"), mask=mask)
