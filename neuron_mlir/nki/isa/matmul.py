"""Matmuls and transposes."""

from typing import Any

from neuron_mlir.arch import EngineType, Feature
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import PerfMode, PerfModeAttr, Ref
from neuron_mlir.dialects.neuron.attributes import boolean, flag, integer, integers
from neuron_mlir.dialects.neuron.instruction import Part
from neuron_mlir.nki.isa.constants import engine_attr, matmul_perf_mode, member
from neuron_mlir.nki.isa.movement import tensor_copy
from neuron_mlir.numerics.dtypes import DType, Kind
from neuron_mlir.numerics.mx import scale_span
from neuron_mlir.portability import Restriction
from neuron_mlir.tracing.memory import is_psum
from neuron_mlir.tracing.operands import ref, tensor
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import NkiInstruction, active_trace, current_target, emit
from neuron_mlir.tracing.views import whole_number, whole_numbers
from neuron_mlir.wire.pe_tiles import TILE_EDGES

__all__ = ["nc_matmul", "nc_matmul_mx", "nc_matmul_sparse", "nc_transpose", "quantize_mx"]


def nc_matmul(
    dst: NkiTensor,
    stationary: NkiTensor,
    moving: NkiTensor,
    is_stationary_onezero: bool = False,
    is_moving_onezero: bool = False,
    is_transpose: bool = False,
    accumulate: bool | None = None,
    tile_position: Any = (),
    tile_size: Any = (),
    perf_mode: Any = None,
    name: str | None = None,
) -> NkiInstruction:
    """dst = stationary.T @ moving. By default a tile's first write overwrites and later ones add.

    With a double-row `perf_mode`, both operands are [K, 2, ...] and the sum covers the pair too.
    The two `onezero` arguments are speed hints, and change no result.
    """
    mode = member(matmul_perf_mode, perf_mode, "perf_mode")
    return emit(
        nki.MatmulOp,
        **_multiply(dst, stationary, moving, accumulate, tile_position, tile_size),
        is_transpose=flag(is_transpose),
        perf_mode=None if mode is matmul_perf_mode.none else PerfModeAttr.of(PerfMode(mode)),
    )


def nc_matmul_mx(
    dst: NkiTensor,
    stationary: NkiTensor,
    moving: NkiTensor,
    stationary_scale: NkiTensor,
    moving_scale: NkiTensor,
    tile_position: Any = None,
    tile_size: Any = None,
    accumulate: bool | None = None,
    name: str | None = None,
) -> NkiInstruction:
    """`nc_matmul` of x4 containers times their scales, summed over each container's four too."""
    factors = [stationary, moving, stationary_scale, moving_scale]
    if _fills_three_quadrants(factors) and _is_whole_array(tile_position, tile_size):
        half = TILE_EDGES[1]  # a bundle takes one, two or four quadrants
        _matmul_mx(dst, [each[:half] for each in factors], accumulate)
        return _matmul_mx(dst, [each[half:] for each in factors], accumulate=True)
    return _matmul_mx(dst, factors, accumulate, tile_position, tile_size)


def _is_whole_array(position: Any, size: Any) -> bool:
    tiling = whole_numbers(position or (), "tile_position"), whole_numbers(size or (), "tile_size")
    return tiling in (((), ()), ((0, 0), (TILE_EDGES[-1],) * 2))


def _fills_three_quadrants(factors: list[Any]) -> bool:
    if not all(isinstance(each, NkiTensor) and not each.has_index for each in factors):
        return False
    rows, moving_rows, *scale_rows = map(len, factors)
    return rows == moving_rows == sum(TILE_EDGES[:2]) and min(scale_rows) >= scale_span(rows)


def _matmul_mx(
    dst: Any, factors: list[Any], accumulate: Any, position: Any = None, size: Any = None
) -> NkiInstruction:
    stationary, moving, stationary_scale, moving_scale = factors
    return emit(
        nki.MatmulMxOp,
        **_multiply(dst, stationary, moving, accumulate, position, size),
        stationary_scale=_ref(stationary_scale, "stationary_scale"),
        moving_scale=_ref(moving_scale, "moving_scale"),
    )


def nc_matmul_sparse(
    dst: NkiTensor,
    moving: NkiTensor,
    stationary: NkiTensor,
    tags: NkiTensor,
    compress_ratio: int,
    tile_position: Any = None,
    tile_size: Any = None,
    accumulate: bool | None = None,
    name: str | None = None,
) -> NkiInstruction:
    """`nc_matmul` of [K, compress_ratio, N] by the weights and tags of `compress_sparse`."""
    return emit(
        nki.MatmulSparseOp,
        **_multiply(dst, stationary, moving, accumulate, tile_position, tile_size),
        tags=ref(tags, "tags"),
        compress_ratio=integer(whole_number(compress_ratio, "compress_ratio")),
    )


def _ref(value: Any, role: str) -> Ref:
    return tensor(value, role).for_engine(EngineType.PE).as_ref()


def _multiply(
    dst: Any, stationary: Any, moving: Any, accumulate: Any, tile_position: Any, tile_size: Any
) -> dict[str, Part | None]:
    def pair(value: Any, role: str) -> Part | None:
        numbers = () if value is None else whole_numbers(value, role)
        if role == "tile_size":  # kernels that ask for half the smallest tile run on hardware
            numbers = tuple(TILE_EDGES[0] if 2 * n == TILE_EDGES[0] else n for n in numbers)
        return integers(numbers) if numbers else None

    return {
        "dst": _ref(dst, "dst"),
        "stationary": _ref(stationary, "stationary"),
        "moving": _ref(moving, "moving"),
        "accumulate": None if accumulate is None else boolean(bool(accumulate)),
        "tile_position": pair(tile_position, "tile_position"),
        "tile_size": pair(tile_size, "tile_size"),
    }


def quantize_mx(
    dst: NkiTensor, src: NkiTensor, dst_scale: NkiTensor, name: str | None = None
) -> NkiInstruction:
    """Pack [P, 4 F] values into [P, F] FP8 containers, with one scale per 8 x 4 values."""
    parts = {"dst": ref(dst, "dst"), "src": ref(src, "src")}
    return emit(nki.QuantizeMxOp, **parts, dst_scale=ref(dst_scale, "dst_scale"))


def nc_transpose(
    dst: NkiTensor, data: NkiTensor, engine: Any = None, name: str | None = None
) -> NkiInstruction:
    """Swap the partition axis with the flattened free axes, on the Tensor or Vector engine."""
    if _needs_packing(tensor(dst, "dst"), tensor(data, "data")):
        return _transpose_and_pack(dst, data, engine)
    parts = {"dst": ref(dst, "dst"), "data": ref(data, "data")}
    return emit(nki.TransposeOp, **parts, engine=engine_attr(engine))


def _needs_packing(dst: NkiTensor, data: NkiTensor) -> bool:
    """Whether it asks for narrow elements in whole words of PSUM, on a chip that writes none."""
    if current_target().has(Feature.TRANSPOSE_MODE) or not is_psum(dst.buffer):
        return False
    size, word = dst.dtype.size, DType.float32.size
    is_narrow = dst.dtype is data.dtype and size < word and dst.dtype.kind is not Kind.PACKED
    in_words = all(
        count * size % word == 0 for count in (dst.offset, dst.shape[-1], dst.strides[0])
    )
    return is_narrow and in_words and dst.is_contiguous() and not dst.is_indirect()


def _transpose_and_pack(dst: NkiTensor, data: NkiTensor, engine: Any) -> NkiInstruction:
    problem = f"on {current_target()} a transpose writes float32 to PSUM, not {dst.dtype}"
    source = "nki-library and vendor-compiled programs"
    active_trace().warn_of(Restriction(problem, source, "make dst float32 on this chip"))
    tensor_copy(wide := NkiTensor(data.shape, DType.float32), data)
    nc_transpose(turned := NkiTensor(dst.shape, DType.float32, dst.buffer), wide, engine)
    tensor_copy(narrow := NkiTensor(dst.shape, dst.dtype), turned)
    return tensor_copy(dst.view(DType.uint32), narrow.view(DType.uint32))
