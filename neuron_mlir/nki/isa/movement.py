"""Instructions that move data."""

from typing import Any

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import DgeMode, DgeModeAttr
from neuron_mlir.dialects.neuron.attributes import integer, integers
from neuron_mlir.dialects.neuron.instruction import Part
from neuron_mlir.nki.isa import constants
from neuron_mlir.nki.isa.constants import engine_attr, member
from neuron_mlir.nki.operands import element, ref, tensor
from neuron_mlir.nki.tensor import NkiTensor
from neuron_mlir.nki.tracing import NkiInstruction, emit
from neuron_mlir.nki.unbuilt import not_built
from neuron_mlir.nki.views import whole_number, whole_numbers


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
    only = nki.DmaTransposeOp.permutation(rank)
    if (
        axes is not None
        and rank in nki.DmaTransposeOp.RANKS
        and whole_numbers(axes, "axes") != only
    ):
        raise Error(f"a {rank}-D transpose takes only the axes {only}, not {axes}", "bad-axis")
    return emit(nki.DmaTransposeOp, **_transfer(dst, src, priority, oob_mode, dge_mode))


def _transfer(
    dst: Any, src: Any, priority: Any, oob_mode: Any, dge_mode: Any
) -> dict[str, Part | None]:
    target, source = ref(dst, "dst"), ref(src, "src")
    skips = member(constants.oob_mode, oob_mode, "oob_mode") is constants.oob_mode.skip
    if skips and (target.alias or source.alias):
        raise not_built("oob_mode.skip")
    mode = member(constants.dge_mode, dge_mode, "dge_mode")
    return {
        "dst": target,
        "src": source,
        "dge_mode": DgeModeAttr.of(DgeMode[mode.name]) if mode else None,
        "priority": None if priority is None else integer(whole_number(priority, "priority")),
    }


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
