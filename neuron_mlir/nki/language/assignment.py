"""`tensor[...] = value`, which is a memset, a copy or a DMA."""

from typing import Any

from neuron_mlir.diagnostics import Error
from neuron_mlir.nki import isa
from neuron_mlir.nki.language import tiles
from neuron_mlir.numerics.views import Shape
from neuron_mlir.tracing.memory import is_hbm
from neuron_mlir.tracing.operands import number
from neuron_mlir.tracing.tensor import NkiTensor


def assign(dst: NkiTensor, value: Any) -> None:
    if not dst.size:
        dst.as_static_ref()  # an empty view knows best what is wrong with it
    if not isinstance(value, NkiTensor):
        _fill(dst, number(value, "a value that is not a tensor"))
        return
    if _without_ones(value.shape) != _without_ones(dst.shape):
        if value.ndim != dst.ndim:
            message = f"a tensor of shape {value.shape} cannot be assigned to a slice of shape"
            raise Error(f"{message} {dst.shape}", "shape-mismatch")
        value = tiles.stretched(value, dst.shape)
    if is_hbm(dst.buffer) or is_hbm(value.buffer):
        tiles.transfer(dst, value)
    else:
        isa.tensor_copy(dst, tiles.exactly_as(dst.dtype, value))


def _fill(dst: NkiTensor, value: float) -> None:
    if not dst.dtype.is_float and value % 1 == 0:
        value = int(value)
    (tiles.fill_by_dma if is_hbm(dst.buffer) else isa.memset)(dst, value)


def _without_ones(shape: Shape) -> list[int]:
    return [size for size in shape if size != 1]
