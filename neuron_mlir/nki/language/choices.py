"""Choosing elements: by a condition, by index, or by chance."""

from typing import Any

from neuron_mlir.diagnostics import Error
from neuron_mlir.nki import isa
from neuron_mlir.nki.isa.compute import as_two_sources
from neuron_mlir.nki.language import arithmetic, restrictions, tiles
from neuron_mlir.numerics.arrays import dtype_of
from neuron_mlir.numerics.casts import float_limits
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.tracing.memory import MemoryRegion, is_hbm
from neuron_mlir.tracing.operands import number, restricted, tensor
from neuron_mlir.tracing.pieces import by_tile
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import active_trace
from neuron_mlir.tracing.views import whole_number

__all__ = ["dropout", "gather_flattened", "rand", "random_seed", "where"]


@restricted(restrictions.where)
def where(condition: NkiTensor, x: Any, y: Any, dtype: Any = None) -> NkiTensor:
    """x where the condition is not zero, else y. Either may be a constant, and all broadcast."""
    sources = [side for side in (x, y) if isinstance(side, NkiTensor)]
    shape = arithmetic.common_shape("nl.where", tensor(condition, "condition"), *sources)
    if dtype is None:
        dtype = arithmetic.promote(sources[0].dtype, sources[-1].dtype) if sources else "float32"
    result = NkiTensor(shape, dtype)
    if isinstance(y, NkiTensor):
        isa.tensor_copy(result, arithmetic.spread(tiles.converted(y, dtype), shape))
    else:
        fill = number(y, "y")
        isa.memset(result, int(fill) if result.dtype.is_integer and fill % 1 == 0 else fill)
    if isinstance(x, NkiTensor):
        x = arithmetic.spread(tiles.converted(x, dtype), shape)
    predicate = arithmetic.spread(arithmetic.not_equal(condition, 0, DType.uint8), shape)
    if isinstance(x, NkiTensor):
        predicate, x = as_two_sources(predicate, x)
    isa.tensor_copy_predicated(result, x, predicate)
    return result


def gather_flattened(
    data: NkiTensor, indices: NkiTensor, axis: int = 0, dtype: Any = None
) -> NkiTensor:
    """result[p, i] = data[p, indices[p, i]], with the free dimensions of data flattened."""
    if whole_number(axis, "axis") not in (0, 1):
        message = "nl.gather_flattened indexes all free dimensions as one, so axis is 0 or 1"
        raise Error(f"{message}, not {axis}", "bad-axis")
    result = tiles.tile_like(tensor(indices, "indices"), tensor(data, "data").dtype)
    places = tiles.converted(indices, DType.uint32) if indices.dtype.is_integer else indices
    isa.nc_n_gather(result, tiles.in_sbuf(data), tiles.in_sbuf(places))
    return tiles.converted(result, dtype)


def dropout(x: NkiTensor, rate: Any, dtype: Any = None) -> NkiTensor:
    """x with each element zeroed with the probability rate, a constant or a column."""
    isa.dropout(result := tiles.tile_like(x), x, rate)
    return tiles.converted(result, dtype)


def rand(shape: Any, dtype: Any, buffer: Any = MemoryRegion.sbuf, name: str = "") -> NkiTensor:
    """Uniform in [0, 1), from the Vector engine's generator."""
    if not (element := dtype_of(dtype)).is_float:
        raise Error(f"nl.rand makes fractions, which {element} cannot hold", "bad-dtype")
    result = NkiTensor(shape, element, buffer, name)
    if is_hbm(result.buffer):
        active_trace().warn_of(restrictions.FILLED_HBM)
    # No more bits than the dtype holds, or the largest would round up to 1.
    bits = 1 + float_limits(DType.float16 if element is DType.tfloat32 else element).nmant
    for part in by_tile(result) if is_hbm(result.buffer) else [result]:
        isa.rng(words := NkiTensor(part.shape, DType.uint32))
        counts = arithmetic.right_shift(words, 32 - bits)
        if is_hbm(result.buffer):
            tiles.store(part, arithmetic.multiply(counts, 2.0**-bits, element))
        else:
            isa.tensor_scalar(part, counts, arithmetic.multiply, 2.0**-bits)
    return result


@restricted(restrictions.random_seed)
def random_seed(seed: NkiTensor | int) -> None:
    """Restart the numbers of `rand` and `dropout` from an integer, or a tile that holds one."""
    isa.set_rng_seed(seed if isinstance(seed, NkiTensor) else tiles.full((1, 1), seed, "uint32"))
