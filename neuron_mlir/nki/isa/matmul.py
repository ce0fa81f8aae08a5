"""Matmuls and transposes."""

from typing import Any

from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import PerfMode, PerfModeAttr
from neuron_mlir.dialects.neuron.attributes import boolean, flag, integer, integers
from neuron_mlir.dialects.neuron.instruction import Part
from neuron_mlir.nki.isa.constants import engine_attr, matmul_perf_mode, member
from neuron_mlir.nki.operands import ref
from neuron_mlir.nki.tensor import NkiTensor
from neuron_mlir.nki.tracing import NkiInstruction, emit
from neuron_mlir.nki.views import whole_number, whole_numbers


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
    return emit(
        nki.MatmulMxOp,
        **_multiply(dst, stationary, moving, accumulate, tile_position, tile_size),
        stationary_scale=ref(stationary_scale, "stationary_scale"),
        moving_scale=ref(moving_scale, "moving_scale"),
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


def _multiply(
    dst: Any, stationary: Any, moving: Any, accumulate: Any, tile_position: Any, tile_size: Any
) -> dict[str, Part | None]:
    def pair(value: Any, role: str) -> Part | None:
        numbers = () if value is None else whole_numbers(value, role)
        return integers(numbers) if numbers else None

    return {
        "dst": ref(dst, "dst"),
        "stationary": ref(stationary, "stationary"),
        "moving": ref(moving, "moving"),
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
    parts = {"dst": ref(dst, "dst"), "data": ref(data, "data")}
    return emit(nki.TransposeOp, **parts, engine=engine_attr(engine))
