"""Making tiles, and moving them to and from HBM."""

from typing import Any

from neuron_mlir.nki import isa
from neuron_mlir.nki.language import integers, restrictions
from neuron_mlir.numerics.arrays import dtype_of
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import Shape
from neuron_mlir.tracing import views
from neuron_mlir.tracing.memory import MemoryRegion, is_hbm, is_psum, is_sbuf
from neuron_mlir.tracing.operands import restricted, tensor
from neuron_mlir.tracing.pieces import row_length
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import active_trace
from neuron_mlir.tracing.views import bad_view, whole_numbers

__all__ = [
    "broadcast_to",
    "empty_like",
    "expand_dims",
    "full",
    "load",
    "ones",
    "store",
    "zeros",
    "zeros_like",
]


def full(
    shape: Any, fill_value: float, dtype: Any, buffer: Any = MemoryRegion.sbuf, name: str = ""
) -> NkiTensor:
    result = NkiTensor(shape, dtype, buffer, name)
    if is_hbm(result.buffer):
        active_trace().warn_of(restrictions.FILLED_HBM)
        fill_by_dma(result, fill_value)
    else:
        isa.memset(result, fill_value)
    return result


def fill_by_dma(dst: NkiTensor, value: float) -> None:
    row = full((1, row_length(dst)), value, dst.dtype)
    isa.dma_copy(dst, _broadcast_view(row, (dst.size // row.size, row.size)))


def zeros(shape: Any, dtype: Any, buffer: Any = MemoryRegion.sbuf, name: str = "") -> NkiTensor:
    return full(shape, 0, dtype, buffer, name)


def ones(shape: Any, dtype: Any, buffer: Any = MemoryRegion.sbuf, name: str = "") -> NkiTensor:
    return full(shape, 1, dtype, buffer, name)


def empty_like(x: NkiTensor, dtype: Any = None, buffer: Any = None, name: str = "") -> NkiTensor:
    return NkiTensor(tensor(x, "x").shape, dtype_or(dtype, x), buffer or x.buffer, name)


def zeros_like(x: NkiTensor, dtype: Any = None, buffer: Any = None, name: str = "") -> NkiTensor:
    """In SBUF by default, unlike `empty_like`, which follows `x`."""
    return zeros(tensor(x, "x").shape, dtype_or(dtype, x), buffer, name)


def dtype_or(dtype: Any, x: NkiTensor) -> Any:
    return x.dtype if dtype is None else dtype


def tile_like(x: NkiTensor, dtype: Any = None) -> NkiTensor:
    """A new SBUF tile for the result of an operation on `x`."""
    return NkiTensor(_shape_to_read(x, "x"), dtype_or(dtype, x))


def _shape_to_read(x: NkiTensor, role: str) -> Shape:
    """An empty slice is refused as such, and not for the empty tile that it would need."""
    if 0 in (shape := tensor(x, role).shape):
        x.as_static_ref()
    return shape


@restricted(restrictions.load)
def load(src: NkiTensor, dtype: Any = None) -> NkiTensor:
    """A new SBUF tile that holds `src`."""
    shape = _shape_to_read(src, "src")
    if _changes_sign(src, dtype):
        return copy(load(src), dtype)
    isa.dma_copy(result := NkiTensor(shape + (1,) * (2 - len(shape)), dtype_or(dtype, src)), src)
    return result


@restricted(restrictions.store)
def store(dst: NkiTensor, value: NkiTensor) -> None:
    transfer(tensor(dst, "dst"), tensor(value, "value"))


def transfer(dst: NkiTensor, src: NkiTensor) -> None:
    isa.dma_copy(dst, exactly_as(dst.dtype, src) if is_sbuf(src.buffer) else src)


def exactly_as(dtype: Any, x: NkiTensor) -> NkiTensor:
    """`x`, cast now if the instruction that takes it would round it."""
    return copy(x, dtype) if _changes_sign(x, dtype) else x


def copy(x: NkiTensor, dtype: Any = None) -> NkiTensor:
    if _changes_sign(tensor(x, "x"), dtype):
        return integers.of_other_sign(copy(x))
    isa.tensor_copy(result := tile_like(x, dtype), x)
    return result


def as_words(x: NkiTensor) -> NkiTensor:
    """A copy of a tile of integers, with 32 bits to each."""
    return copy(x, None if x.dtype in integers.WORDS else DType.int32)


def _changes_sign(x: NkiTensor, dtype: Any) -> bool:
    """Whether it is the one cast between integers that float32 would spoil."""
    return dtype is not None and {x.dtype, dtype_of(dtype)} == set(integers.WORDS)


def converted(x: NkiTensor, dtype: Any) -> NkiTensor:
    """`x` itself, unless another dtype is asked for."""
    return x if dtype is None or dtype_of(dtype) is x.dtype else copy(x, dtype)


def in_sbuf(x: NkiTensor) -> NkiTensor:
    return copy(x) if is_psum(x.buffer) else x


def expand_dims(x: NkiTensor, axis: int) -> NkiTensor:
    return tensor(x, "x").expand_dim(axis)


@restricted(restrictions.broadcast_to)
def broadcast_to(x: NkiTensor, shape: Any, dtype: Any = None) -> NkiTensor:
    """`x` with its dimensions of size 1 repeated, in a new tile unless nothing changes."""
    sizes = whole_numbers(shape, "shape")
    if tensor(x, "x").shape == sizes and dtype_of(dtype_or(dtype, x)) is x.dtype:
        return x
    if _changes_sign(x, dtype):
        return copy(broadcast_to(x, sizes), dtype)
    result = NkiTensor(sizes, dtype_or(dtype, x))
    if x.shape[:1] == sizes[:1] and not is_hbm(x.buffer):
        isa.tensor_copy(result, _broadcast_view(x, sizes))
    else:  # no engine can repeat a partition, but a DMA can take a step of 0
        isa.dma_copy(result, _broadcast_view(in_sbuf(x), sizes))
    return result


def stretched(x: NkiTensor, shape: Shape) -> NkiTensor:
    """`x` broadcast to `shape` for reading: a view where an engine can take one."""
    return _broadcast_view(x, shape) if x.shape[0] == shape[0] else broadcast_to(x, shape)


def _broadcast_view(x: NkiTensor, shape: Shape) -> NkiTensor:
    if x.ndim != len(shape) or any(n not in (1, m) for n, m in zip(x.shape, shape, strict=True)):
        raise bad_view(f"a tensor of shape {x.shape} does not broadcast to {shape}")
    if x.shape == shape:
        return x
    view = x.as_static_ref().pattern.data
    for axis, size in enumerate(shape):
        view = view if x.shape[axis] == size else views.broadcast(view, axis, size)
    return x.with_view(view)
