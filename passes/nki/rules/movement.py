"""Rules of the instructions that move data."""

from xdsl.dialects.builtin import IntegerAttr

from neuron_mlir.arch import Arch, EngineType, Feature
from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import DgeMode, forms
from neuron_mlir.dialects.neuron.attributes import immediate_value
from neuron_mlir.numerics.dtypes import Kind
from neuron_mlir.passes.nki.rules.base import (
    Refs,
    require,
    require_common_starts,
    require_engine,
    rule,
)

_DMA_PRIORITIES = range(4)
XBAR_ROWS, XBAR_COLUMNS = 16, 128  # the block that hardware descriptors transpose


@rule(nki.DmaCopyOp, nki.DmaTransposeOp)
def _transfer(op: forms.Transfer, refs: Refs, arch: Arch) -> None:
    if _names_hwdge(op):
        require(arch, Feature.HARDWARE_DGE, "use swdge, or leave the mode to the compiler")
    check_priority(op.priority, arch)


def check_priority(given: IntegerAttr | None, arch: Arch) -> None:
    if given is not None:
        require(arch, Feature.DMA_PRIORITY)
        if (priority := given.value.data) not in _DMA_PRIORITIES:
            raise Error(f"priority is {one_of(_DMA_PRIORITIES)}, not {priority}", "bad-argument")


def _names_hwdge(op: forms.Transfer) -> bool:
    if op.dge_mode:
        return op.dge_mode.data is DgeMode.hwdge
    return op.engine is not None and op.engine.data is EngineType.ACTIVATION


@rule(nki.DmaCopyOp)
def _dma(op: nki.DmaCopyOp, refs: Refs, arch: Arch) -> None:
    dst, src = refs.values()
    casts = dst.dtype is not src.dtype
    if casts and _names_hwdge(op):
        message = f"hardware descriptors cannot cast {src.dtype} to {dst.dtype}"
        raise Error(f"{message}; use swdge, or leave the mode to the compiler", "bad-dtype")
    if dst.rows or src.rows:
        _require_software(op)
    elif op.adds and (dst.alias or src.alias or op.engine or op.dge_mode):
        message = "a transfer that adds is either static, with no mode or engine, or has an index"
        raise Error(message, "bad-argument")
    if dst.alias is None and src.alias is None:
        return
    if op.dge_mode and op.dge_mode.data is DgeMode.none:
        message = "with dge_mode none a transfer is described before the kernel runs"
        raise Error(f"{message}, so it cannot have a dynamic offset", "bad-argument")
    if casts or not arch.has(Feature.HARDWARE_DGE):
        require_engine(op, "this transfer with a dynamic offset", *DgeMode.swdge.engines)


def _require_software(op: forms.Transfer) -> None:
    if op.dge_mode and op.dge_mode.data is not DgeMode.swdge:
        message = f"a transfer with an index needs dge_mode swdge, not {op.dge_mode.data}"
        raise Error(message, "bad-argument")
    require_engine(op, "a transfer with an index", *DgeMode.swdge.engines)


@rule(nki.DmaTransposeOp)
def _dma_transpose(op: nki.DmaTransposeOp, refs: Refs, arch: Arch) -> None:
    require(arch, Feature.DMA_TRANSPOSE, "use nisa.nc_transpose")
    dst, src = refs.values()
    if dst.alias:
        raise Error(f"{dst.describe('dst')} of {op.name} cannot have a dynamic offset", "bad-view")
    if src.rows:
        _require_software(op)
    elif op.dge_mode and op.dge_mode.data is DgeMode.swdge and not src.alias:
        message = "dge_mode swdge is for a transpose that gathers or has a dynamic offset"
        raise Error(f"{message}; use hwdge, or leave the mode to the compiler", "bad-argument")
    if not _names_hwdge(op):
        return
    rows, *middle, columns = src.shape
    fills_block = XBAR_ROWS % rows == 0 and rows * (middle or [1])[-1] % XBAR_ROWS == 0
    if not fills_block or columns > XBAR_COLUMNS or src.dtype.size != 2:
        raise Error(
            f"with dge_mode hwdge, {op.name} takes 2-byte elements in one block of {XBAR_ROWS} "
            f"rows and at most {XBAR_COLUMNS} columns, not {src.dtype} of shape {src.shape}; "
            "leave the mode to the compiler",
            "shape-mismatch",
        )


@rule(nki.TensorCopyOp)
def _copy(op: nki.TensorCopyOp, refs: Refs, arch: Arch) -> None:
    if op.engine and op.engine.data is EngineType.ACTIVATION:
        require(arch, Feature.SCALAR_ENGINE_COPY, "use nisa.activation with op=nl.copy")


@rule(nki.MemsetOp, nki.MemsetPredicatedOp)
def _memset(op: forms.Fill | forms.FillPredicated, refs: Refs, arch: Arch) -> None:
    dtype, value = refs["dst"].dtype, immediate_value(op.value)
    if dtype.kind is Kind.PACKED and value != 0:
        raise Error(f"a tile of {dtype} can be set only to 0, not {value}", "bad-argument")
    width = 8 * dtype.size
    if dtype.is_integer and not (-(1 << width - 1) <= value < 1 << width and value == int(value)):
        raise Error(f"a tile of {dtype} cannot hold {value}", "bad-argument")


@rule(nki.StreamShuffleOp)
def _shuffle(op: nki.StreamShuffleOp, refs: Refs, arch: Arch) -> None:
    require_common_starts(refs, arch, "a shuffle")
