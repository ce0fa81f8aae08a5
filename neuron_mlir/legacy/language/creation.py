"""Declaring tensors."""

from math import prod
from typing import Any

import numpy as np

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron import Buffer
from neuron_mlir.legacy import boxes
from neuron_mlir.legacy.context import instance
from neuron_mlir.legacy.dtypes import dtype_of
from neuron_mlir.legacy.loops import current_pass, has_counter_in
from neuron_mlir.legacy.placements import Placement
from neuron_mlir.legacy.results import box_of, operation, produce, tensor
from neuron_mlir.legacy.storage import Storage
from neuron_mlir.legacy.tensors import ParDim, Tensor, partition_axis_of, sizes_of
from neuron_mlir.nki import isa
from neuron_mlir.nki import language as current
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import Shape, View
from neuron_mlir.tracing.memory import MemoryRegion, is_hbm, is_psum, region_of
from neuron_mlir.tracing.operands import number
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import active_trace, current_target
from neuron_mlir.tracing.views import whole_number

__all__ = [
    "empty_like",
    "full",
    "ndarray",
    "ones",
    "par_dim",
    "rand",
    "random_seed",
    "shared_constant",
    "shared_identity_matrix",
    "zeros",
    "zeros_like",
]


def par_dim(size: int) -> int:
    """Marks the partition dimension of a shape. The dimensions before it count blocks."""
    return ParDim(whole_number(size, "the size of par_dim"))


def _declare(shape: Any, dtype: Any, buffer: Any, fill: Any, name: str) -> Tensor:
    sizes, element = sizes_of(shape), dtype_of(dtype)
    buffer = buffer.auto_alloc() if hasattr(buffer, "auto_alloc") else buffer
    region = buffer.region if isinstance(buffer, Placement) else region_of(buffer)
    if is_hbm(region):
        return _in_hbm(sizes, element, region, fill, name)
    if min(sizes, default=0) < 1:
        raise Error(f"a tensor in {region} cannot have the shape {sizes}", "bad-shape")
    blocks = partition_axis_of(shape) or 0
    sizes += (1,) * (blocks + 2 - len(sizes))
    held = _held_in_psum(element, sizes[blocks:]) if is_psum(region) else element
    tile, address = Buffer(region.memory, held, sizes[blocks:]), None
    if isinstance(buffer, Placement) and instance().launch.places_by_hand:
        placement, size = _as_in_first_pass(buffer), prod(sizes[blocks + 1 :]) * element.size

        def address(block: Shape) -> Shape:
            return placement.address(block, tile.partitions, size)

    storage = Storage(tile, region, sizes[:blocks], fill, address)
    storage.name = str(name or "")
    return Tensor(storage, View.dense(held, sizes), element, blocks)


def _held_in_psum(element: DType, shape: Shape) -> DType:
    """Kernels declare narrow tiles there, which only a transpose could write."""
    free, bank = prod(shape[1:]), current_target().core.psumbuf.bank_size
    if free * element.size > bank:
        message = f"a tile in PSUM has {bank // element.size} elements of {element} in a partition"
        raise Error(f"{message} at most, unlike one of shape {shape}", "tile-too-large")
    return DType.float32 if element.size < DType.float32.size <= bank // free else element


def _as_in_first_pass(placement: Placement) -> Placement:
    """An address counter in the body of a loop was advanced only once."""
    if has_counter_in("buffer"):
        return placement
    each = instance()
    first: Placement = each.launch.placements.setdefault(each.occurrence(current_pass()), placement)
    return first


def _in_hbm(shape: Shape, dtype: DType, region: MemoryRegion, fill: Any, name: str) -> Tensor:
    each = instance()
    key, shared = each.occurrence("hbm"), each.launch.shared
    if key not in shared:
        made = NkiTensor(shape, dtype, region)
        made.name = str(name or "")
        if fill is not None:
            _fill_hbm(made, fill)
        owner = shared if region is MemoryRegion.shared_hbm else each.private
        owner[key] = Tensor.over(made)
    found: Tensor = shared[key] if key in shared else each.private[key]
    if (found.shape, found.element) != (shape, dtype):
        message = f"the instances share this tensor, but declare it as {found.element}{found.shape}"
        raise Error(f"{message} and as {dtype}{shape}", "shape-mismatch")
    return found


def _fill_hbm(made: NkiTensor, fill: Any) -> None:
    """One core fills a shared tensor, before any stores to it."""
    trace = active_trace()
    is_shared = trace.cores > 1 and made.buffer is MemoryRegion.shared_hbm
    if not (is_shared and trace.core):
        made[...] = fill
    if is_shared:
        isa.core_barrier(made, tuple(range(trace.cores)))


@operation
def ndarray(shape: Any, dtype: Any, *, buffer: Any = None, name: str = "") -> Tensor:
    """A tensor that holds nothing yet, in SBUF by default."""
    return _declare(shape, dtype, buffer, None, name)


@operation
def full(shape: Any, fill_value: Any, dtype: Any, *, buffer: Any = None, name: str = "") -> Tensor:
    """A tensor that holds one number throughout."""
    return _declare(shape, dtype, buffer, number(fill_value, "fill_value"), name)


@operation
def zeros(shape: Any, dtype: Any, *, buffer: Any = None, name: str = "") -> Tensor:
    """In PSUM, it takes no instruction if matmuls write it before anything reads it."""
    return _declare(shape, dtype, buffer, 0, name)


@operation
def ones(shape: Any, dtype: Any, *, buffer: Any = None, name: str = "") -> Tensor:
    """A tensor of ones."""
    return _declare(shape, dtype, buffer, 1, name)


def _like(a: Any, dtype: Any, buffer: Any, fill: Any, name: str) -> Tensor:
    model = a if isinstance(a, Tensor) else tensor(a, "a")
    shape = [ParDim(n) if axis == model.blocks else n for axis, n in enumerate(model.shape)]
    return _declare(shape, model.element if dtype is None else dtype, buffer, fill, name)


@operation
def empty_like(a: Any, dtype: Any = None, *, buffer: Any = None, name: str = "") -> Tensor:
    """An `ndarray` with the shape and dtype of `a`, in SBUF by default."""
    return _like(a, dtype, buffer, None, name)


@operation
def zeros_like(a: Any, dtype: Any = None, *, buffer: Any = None, name: str = "") -> Tensor:
    """`zeros` with the shape and dtype of `a`, in SBUF by default."""
    return _like(a, dtype, buffer, 0, name)


@operation
def shared_constant(constant: Any, dtype: Any = None) -> Tensor:
    """A tensor in HBM that the program brings with it."""
    array = np.asarray(constant) if isinstance(constant, list | tuple | np.generic) else constant
    return Tensor.over(current.shared_constant(array, None if dtype is None else dtype_of(dtype)))


@operation
def shared_identity_matrix(n: int, dtype: Any = np.uint8) -> Tensor:
    """The n x n identity, in HBM. Equal ones are one constant."""
    key, shared = (whole_number(n, "n"), dtype_of(dtype)), instance().launch.shared
    if key not in shared:
        shared[key] = shared_constant(np.eye(key[0], dtype=np.uint8), dtype)
    identity: Tensor = shared[key]
    return identity


@operation
def rand(shape: Any, dtype: Any = np.float32) -> Tensor:
    """A tile that is uniform in [0, 1)."""
    sizes, element = sizes_of(shape), dtype_of(dtype)
    sizes += (1,) * (2 - len(sizes))
    return produce(sizes, boxes.whole(sizes), element, lambda: current.rand(sizes, element))


@operation
def random_seed(seed: Any, *, mask: Any = None) -> None:
    """Restart the numbers of `rand` and `dropout` from an integer, or a tile that holds one."""
    if all(box_of((1,), mask)):
        current.random_seed(seed.read() if isinstance(seed, Tensor) else whole_number(seed, "seed"))
