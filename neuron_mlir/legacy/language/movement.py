"""Loads, stores, copies and broadcasts."""

from typing import Any

from neuron_mlir.diagnostics import Error
from neuron_mlir.legacy import assignment, boxes, moves
from neuron_mlir.legacy.dtypes import dtype_or
from neuron_mlir.legacy.results import (
    aligned,
    box_of,
    operand,
    operation,
    operator_of,
    produce,
    tensor,
    tile,
    with_ones,
)
from neuron_mlir.legacy.tensors import Tensor, sizes_of
from neuron_mlir.nki import isa
from neuron_mlir.nki import language as current
from neuron_mlir.nki.language import integers
from neuron_mlir.numerics.views import Shape
from neuron_mlir.tracing.tensor import NkiTensor

__all__ = [
    "atomic_rmw",
    "broadcast_to",
    "copy",
    "device_print",
    "expand_dims",
    "gather_flattened",
    "load",
    "load_transpose2d",
    "store",
]


def _in_hbm(value: Any, role: str, instead: str) -> Tensor:
    if (found := tensor(value, role)).on_chip:
        message = f"{role} must be in HBM, not {found.buffer.name.upper()}"
        raise Error(f"{message}; {instead}", "wrong-memory")
    return found


def _as_tile(x: Tensor) -> Tensor:
    """A lone axis counts as the partition axis."""
    return with_ones(x, x.shape + (1,) * (2 - x.ndim))


def _copy_of(src: Tensor, box: boxes.Box, dtype: Any) -> Tensor:
    element = dtype_or(dtype, src.element)

    def compute() -> NkiTensor:
        origin = src.cut(box).read()
        if {origin.dtype, element} == set(integers.WORDS):
            return current.copy(moves.copied(origin), element)
        moves.move(made := NkiTensor(origin.shape, element), origin)
        return made

    is_exact = element is src.element and element not in integers.WORDS
    return produce(src.shape, box, element, compute, casts=is_exact)


@operation
def load(src: Any, *, mask: Any = None, dtype: Any = None) -> Tensor:
    """A tile in SBUF with the elements of a view of HBM."""
    found = _in_hbm(src, "src", "use nl.copy for a tile")
    src = _as_tile(found)
    return _copy_of(src, box_of(src.shape, mask, found), dtype)


@operation
def load_transpose2d(src: Any, *, mask: Any = None, dtype: Any = None) -> Tensor:
    """A tile with the transpose of a 2-D view of HBM. The mask is over the axes of that view."""
    found = _in_hbm(src, "src", "use nl.transpose for a tile")
    if (src := _as_tile(found)).ndim != 2:
        raise Error(f"src must have two dimensions, not the shape {src.shape}", "shape-mismatch")
    box = box_of(src.shape, mask, found)
    return _copy_of(src.rearranged((1, 0), src.shape[::-1]), box[::-1], dtype)


@operation
def store(dst: Any, value: Any, *, mask: Any = None) -> None:
    """Write a tile, which may be in PSUM, or a number to a view of HBM."""
    assignment.write(_in_hbm(dst, "dst", "assign to a tile"), operand(value, "value"), mask)


@operation
def atomic_rmw(dst: Any, value: Any, op: Any, *, mask: Any = None) -> None:
    """dst += value, in HBM. `op` is `np.add`."""
    dst = _in_hbm(dst, "dst", "use += on a tile")
    if pair := assignment.paired(dst, tile(value, "value"), mask):
        origin, target = moves.for_dma(pair[1].read()), pair[0].written()
        isa.dma_compute(target, [target, origin], operator_of(op))


@operation
def copy(src: Any, *, mask: Any = None, dtype: Any = None) -> Tensor:
    """A tile with the same elements, cast if `dtype` differs."""
    src = tile(src, "src")
    return _copy_of(src, box_of(src.shape, mask, src), dtype)


@operation
def broadcast_to(src: Any, shape: Any) -> Tensor:
    """`src` with its axes of size 1 repeated: a view, unless that takes more partitions."""
    return _broadcast(tensor(src, "src"), sizes_of(shape))


def _broadcast(src: Tensor, sizes: Shape) -> Tensor:
    if src.shape == sizes:
        return src
    if not src.on_chip and src.ndim < len(sizes):  # HBM has no partition axis to keep in front
        src = with_ones(src, (1,) * (len(sizes) - src.ndim) + src.shape)
    src = aligned(src, sizes)
    if src.on_chip and len(src) != sizes[0]:
        rows = (sizes[0], *src.shape[1:])
        src = _copy_of(src.rearranged(range(src.ndim), rows), boxes.whole(rows), None)
    spread = src.rearranged(range(src.ndim), sizes)
    spread.is_broadcast = spread.size > src.size
    return spread


@operation
def expand_dims(data: Any, axis: Any) -> Tensor:
    """A view with a new axis of size 1 at each of these places."""
    return tensor(data, "data").expand_dims(axis)


@operation
def gather_flattened(data: Any, indices: Any, *, mask: Any = None, dtype: Any = None) -> Tensor:
    """result[p, i] = data[p, indices[p, i]], with the free axes of data flattened."""
    data, indices = tile(data, "data"), tile(indices, "indices")
    box, element = box_of(indices.shape, mask, indices), dtype_or(dtype, data.element)

    def compute() -> NkiTensor:
        rows = data.cut((box[0], *boxes.whole(data.shape[1:])))
        parts = (moves.source(each.read()) for each in (rows, indices.cut(box)))
        x, places = moves.side_by_side(*parts)
        return current.gather_flattened(x, places, dtype=element)

    return produce(indices.shape, box, element, compute)


@operation
def device_print(prefix: str, x: Any, *, mask: Any = None) -> None:
    """Print the tensor's present values after the run."""
    x = tensor(x, "x")
    if all(box := box_of(x.shape, mask, x)):
        current.device_print(prefix, moves.for_dma(x.cut(box).read()))
