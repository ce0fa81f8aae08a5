"""Products and transposes of 2-D tiles."""

from typing import Any

from neuron_mlir.arch import Feature
from neuron_mlir.diagnostics import Error
from neuron_mlir.nki import isa
from neuron_mlir.nki.isa.compute import as_two_sources
from neuron_mlir.nki.language import integers, restrictions, tiles
from neuron_mlir.numerics.arrays import dtype_of
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.tracing.memory import MemoryRegion, is_hbm
from neuron_mlir.tracing.operands import restricted, tensor
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import current_target

__all__ = ["load_transpose2d", "matmul", "transpose"]


def _matrix(value: Any, role: str) -> NkiTensor:
    if (matrix := tensor(value, role)).ndim != 2:
        message = f"{role} must have two dimensions, not the shape {matrix.shape}"
        raise Error(message, "shape-mismatch")
    return matrix


def transpose(x: NkiTensor, dtype: Any = None) -> NkiTensor:
    """`x.T`, of at most 128 x 128. It is in PSUM if the chip can transpose that dtype into it."""
    wanted = dtype_of(tiles.dtype_or(dtype, _matrix(x, "x")))
    is_direct = wanted.size > 1 and current_target().has(Feature.TRANSPOSE_MODE)
    if {x.dtype, wanted} <= set(integers.WORDS) and not is_direct:
        return _transposed_in_halves(tiles.copy(x, wanted))
    carrier = wanted if is_direct else DType.float32
    source = tiles.in_sbuf(x) if x.dtype is carrier else tiles.copy(x, carrier)
    result = NkiTensor(x.shape[::-1], carrier, MemoryRegion.psum)
    isa.nc_transpose(result, source, isa.tensor_engine)
    return result if carrier is wanted else tiles.copy(result, wanted)


def _transposed_in_halves(words: NkiTensor) -> NkiTensor:
    """Each half of an integer survives float32."""
    result = NkiTensor(words.shape[::-1], words.dtype)
    for half in (slice(0, None, 2), slice(1, None, 2)):
        turned = transpose(words.view(DType.uint16)[:, half], DType.float32)
        isa.tensor_copy(result.view(DType.uint16)[:, half], turned)
    return result


@restricted(restrictions.matmul)
def matmul(x: NkiTensor, y: NkiTensor, transpose_x: bool = False) -> NkiTensor:
    """`x @ y`, or `x.T @ y` with `transpose_x`, as a float32 tile in PSUM."""
    depth, rows = _matrix(x, "x").shape[:: 1 if transpose_x else -1]
    if _matrix(y, "y").shape[0] != depth:
        product = "x.T @ y" if transpose_x else "x @ y"
        message = f"{product} is not defined for x of shape {x.shape} and y of shape {y.shape}"
        raise Error(message, "shape-mismatch")
    factors = as_two_sources(tiles.in_sbuf(x if transpose_x else transpose(x)), tiles.in_sbuf(y))
    result = NkiTensor((rows, y.shape[1]), DType.float32, MemoryRegion.psum)
    isa.nc_matmul(result, *factors)
    return result


def load_transpose2d(src: NkiTensor, dtype: Any = None) -> NkiTensor:
    """A new SBUF tile that holds `src.T`."""
    if not is_hbm(_matrix(src, "src").buffer):
        message = f"src must be in HBM, not {src.buffer.name.upper()}; use nl.transpose for a tile"
        raise Error(message, "wrong-memory")
    return tiles.load(src.permute((1, 0)), dtype)
