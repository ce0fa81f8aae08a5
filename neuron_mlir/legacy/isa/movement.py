"""Instructions that move data, or make it."""

from typing import Any

from neuron_mlir.arch import Feature
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.instructions.dma import DmaTranspose
from neuron_mlir.legacy import assignment, boxes, moves
from neuron_mlir.legacy.dtypes import dtype_of, dtype_or
from neuron_mlir.legacy.indices import Index
from neuron_mlir.legacy.isa.frames import Frame
from neuron_mlir.legacy.language import matrices, movement
from neuron_mlir.legacy.results import (
    box_of,
    issued,
    operation,
    operator_of,
    produce,
    ramp,
    tensor,
    tile,
)
from neuron_mlir.legacy.tensors import Tensor
from neuron_mlir.nki import isa
from neuron_mlir.nki import language as current
from neuron_mlir.nki.language import tiles
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import current_target
from neuron_mlir.tracing.views import whole_number, whole_numbers

__all__ = [
    "builtin_custom_op",
    "dma_copy",
    "dma_transpose",
    "iota",
    "memset",
    "nc_stream_shuffle",
    "nc_transpose",
    "tensor_copy",
    "tensor_copy_dynamic_dst",
    "tensor_copy_dynamic_src",
]


@operation
def dma_copy(
    dst: Any,
    src: Any,
    *,
    mask: Any = None,
    dst_rmw_op: Any = None,
    oob_mode: Any = isa.oob_mode.error,
    dge_mode: Any = isa.dge_mode.unknown,
) -> None:
    """Copy between or within HBM and SBUF. With `dst_rmw_op=np.add`, add to dst."""
    if (pair := assignment.paired(tensor(dst, "dst"), tensor(src, "src"), mask)) is None:
        return
    origin = moves.for_dma(pair[1].read())
    if dst_rmw_op is not None or oob_mode == isa.oob_mode.skip:
        pair[0].read()
    with moves.reached_by_dma(pair[0].written()) as target:
        if dst_rmw_op is None:
            isa.dma_copy(target, origin, oob_mode=oob_mode, dge_mode=dge_mode)
        else:
            isa.dma_compute(target, [target, origin], operator_of(dst_rmw_op), oob_mode=oob_mode)


@operation
def dma_transpose(
    src: Any, *, axes: Any = None, mask: Any = None, dtype: Any = None, dge_mode: Any = None
) -> Tensor:
    """src with its first and last axes swapped. The mask is over the axes of src."""
    src = tensor(src, "src")
    order, element = DmaTranspose.permutation(src.ndim), dtype_or(dtype, src.element)
    if src.ndim < 2 or (axes is not None and whole_numbers(axes, "axes") != order):
        message = (
            f"dma_transpose swaps the first and last axes of 2 to 4, not {axes} of {src.shape}"
        )
        raise Error(message, "bad-axis")
    box = box_of(src.shape, mask, src)
    turned = tuple(box[axis] for axis in order)

    def compute() -> NkiTensor:
        part, sizes = moves.for_dma(src.cut(box).read()), boxes.shape_of(turned)
        if current_target().has(Feature.DMA_TRANSPOSE) and part.dtype.size > 1:
            made = issued(isa.dma_transpose, sizes, part.dtype, part, None, None, dge_mode)
        else:
            if src.on_chip:
                moves.move(staged := NkiTensor(part.shape, part.dtype, current.private_hbm), part)
                part = staged
            made = moves.copied(part.permute(order))
        return tiles.converted(made, element)

    return produce(tuple(src.shape[axis] for axis in order), turned, element, compute)


@operation
def nc_transpose(data: Any, *, mask: Any = None, dtype: Any = None, engine: Any = None) -> Tensor:
    """Swap the partition axis with the flattened free axes. The mask is over the axes of data."""
    return matrices.transposed(tile(data, "data"), mask, dtype, engine)


@operation
def tensor_copy(src: Any, *, mask: Any = None, dtype: Any = None, engine: Any = None) -> Tensor:
    """A tile with the same elements, cast if `dtype` differs."""
    if not engine:
        return movement.copy(src, mask=mask, dtype=dtype)
    frame = Frame(mask, src=src)

    def write(dst: NkiTensor) -> None:
        (x,) = frame.sources()
        if engine == isa.engine.scalar and not current_target().has(Feature.SCALAR_ENGINE_COPY):
            isa.activation(dst, current.copy, x)
        else:
            isa.tensor_copy(dst, x, engine)

    return frame.result(write, dtype)


@operation
def tensor_copy_dynamic_src(
    src: Any, *, mask: Any = None, dtype: Any = None, engine: Any = None
) -> Tensor:
    """A `tensor_copy` from a view that has a tile of one element in a free subscript."""
    return tensor_copy(src, mask=mask, dtype=dtype, engine=engine)


@operation
def tensor_copy_dynamic_dst(
    *, dst: Any, src: Any, mask: Any = None, dtype: Any = None, engine: Any = None
) -> None:
    """Copy to a view that has a tile of one element in a free subscript."""
    assignment.write(tile(dst, "dst"), tile(src, "src"), mask)


@operation
def memset(shape: Any, value: Any, dtype: Any, *, mask: Any = None, engine: Any = None) -> Tensor:
    """A tile that holds one number. Its first dimension is the partition axis."""
    sizes, element = whole_numbers(shape, "shape"), dtype_of(dtype)
    box = box_of(sizes := sizes + (1,) * (2 - len(sizes)), mask)
    return produce(
        sizes, box, element, lambda: issued(isa.memset, boxes.shape_of(box), element, value, engine)
    )


@operation
def iota(expr: Any, dtype: Any, *, mask: Any = None) -> Tensor:
    """A tile with the values of an index."""
    index = expr if isinstance(expr, Index) else Index(whole_number(expr, "expr, if no index,"))
    return ramp(index, dtype_of(dtype), mask)


@operation
def nc_stream_shuffle(
    src: Any, dst: Any, shuffle_mask: Any, *, dtype: Any = None, mask: Any = None
) -> None:
    """In each quadrant, partition i of dst takes partition `shuffle_mask[i]`; 255 skips it."""
    src, dst = tile(src, "src"), tile(dst, "dst")
    if not all(box := box_of(dst.shape, mask, dst)):
        return
    origin = moves.source(src.read())
    if box == boxes.whole(dst.shape):
        dst.read()
        with moves.destination(dst.written(), is_partial=True) as target:
            isa.nc_stream_shuffle(target, origin, shuffle_mask)
        return
    isa.nc_stream_shuffle(shuffled := moves.copied(dst.read()), origin, shuffle_mask)
    assignment.write(dst, Tensor.over(shuffled), mask)


def builtin_custom_op(function_name: str, *args: Any, **kwargs: Any) -> None:
    """Refused: it calls into a binary library for the GpSimd cores."""
    message = f"{function_name!r} is machine code for the GpSimd cores, which are not simulated"
    raise Error(message, "unsupported-on-target")
