"""Matmuls and transposes."""

from typing import Any

from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron.attributes import boolean, flag
from neuron_mlir.nki.isa.constants import engine_attr, matmul_perf_mode, member
from neuron_mlir.nki.operands import ref
from neuron_mlir.nki.tensor import NkiTensor
from neuron_mlir.nki.tracing import NkiInstruction, emit
from neuron_mlir.nki.unbuilt import not_built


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

    The two `onezero` arguments are speed hints, and change no result.
    """
    if tile_position or tile_size:
        raise not_built("nki.isa.nc_matmul with a tile_position or a tile_size")
    if member(matmul_perf_mode, perf_mode, "perf_mode") is not matmul_perf_mode.none:
        raise not_built(f"nki.isa.nc_matmul with perf_mode={perf_mode}")
    return emit(
        nki.MatmulOp,
        dst=ref(dst, "dst"),
        stationary=ref(stationary, "stationary"),
        moving=ref(moving, "moving"),
        accumulate=None if accumulate is None else boolean(bool(accumulate)),
        is_transpose=flag(is_transpose),
    )


def nc_transpose(
    dst: NkiTensor, data: NkiTensor, engine: Any = None, name: str | None = None
) -> NkiInstruction:
    """Swap the partition axis with the flattened free axes, on the Tensor or Vector engine."""
    parts = {"dst": ref(dst, "dst"), "data": ref(data, "data")}
    return emit(nki.TransposeOp, **parts, engine=engine_attr(engine))
