"""The OCP microscaling formats, in the hardware's layout.

A container holds four values along the contraction, the first in its lowest bits. One E8M0 byte
scales a block of 8 partitions by 1 container. A quadrant's four rows of scales lie in that same
quadrant, in four consecutive partitions.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.numerics.casts import Bits, Floats, bits_dtype, float_limits, from_float, to_float
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.matmul import summed

LANES = 4
BLOCK_PARTITIONS = 8
SCALE_ROWS = 4
"""Per quadrant."""
SCALE_OFFSETS = (0, 4, 8, 12)
"""Where in the quadrant they may start, so that four scale tensors can share a tile."""
SCALE_DTYPES = (DType.float8_e8m0fnu, DType.uint8)

FP8_ELEMENTS = {
    DType.float8_e4m3fn_x4: DType.float8_e4m3fn,
    DType.float8_e5m2_x4: DType.float8_e5m2,
}

_QUADRANT = BLOCK_PARTITIONS * SCALE_ROWS
_BIAS, _NAN = 127, 255
_E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6], np.float32)


def scale_partitions(data_partitions: int) -> NDArray[np.intp]:
    """The partition of each row of scales, counted from the first."""
    quadrant, row = np.divmod(np.arange(data_partitions // BLOCK_PARTITIONS), SCALE_ROWS)
    partitions: NDArray[np.intp] = quadrant * _QUADRANT + row
    return partitions


def scale_span(data_partitions: int) -> int:
    """How many partitions lie from the first row of scales to the last."""
    return data_partitions - _QUADRANT + SCALE_ROWS


def scale_indices(offsets: NDArray[Any]) -> NDArray[Any]:
    """For data indexed by [P, n] `offsets`, those of its scale tile: each row takes its block's."""
    tile = np.zeros((scale_span(len(offsets)), offsets.shape[1]), offsets.dtype)
    tile[scale_partitions(len(offsets))] = offsets[::BLOCK_PARTITIONS]
    return tile


def dequantize(containers: Bits, dtype: DType, scale_tile: Bits) -> Floats:
    """The values of [P, F] containers, as [4 P, F] with the contraction first."""
    if dtype in FP8_ELEMENTS:
        values = to_float(containers[..., np.newaxis].view(np.uint8), FP8_ELEMENTS[dtype])
    else:
        values = _E2M1[containers[..., np.newaxis] >> 4 * np.arange(LANES, dtype=np.uint16) & 15]
    scales = scale_tile[scale_partitions(len(containers))].repeat(BLOCK_PARTITIONS, axis=0)
    factors = np.where(scales == _NAN, np.nan, np.ldexp(np.float32(1), scales.astype(int) - _BIAS))
    scaled: Floats = values * factors[..., np.newaxis]
    return scaled.swapaxes(1, 2).reshape(-1, containers.shape[1])


def product(stationary: Floats, moving: Floats) -> Floats:
    """`stationary.T @ moving`, without the rows in which either is all zeros.

    Kernels pad a short contraction with zeros on one side, and leave anything on the other.
    """
    result = summed(stationary, moving, LANES)
    if np.isnan(result).any():
        counts = stationary.any(axis=1, keepdims=True) & moving.any(axis=1, keepdims=True)
        result = summed(np.where(counts, stationary, 0), np.where(counts, moving, 0), LANES)
    return result


def quantize(values: Floats, dtype: DType) -> tuple[Bits, Bits]:
    """[P, 4 F] values as [P, F] FP8 containers, and their [P / 8, F] scales.

    The scale is twice that of the OCP sample algorithm, so no block's largest value saturates.
    """
    element = FP8_ELEMENTS[dtype]
    blocks = values.reshape(len(values) // BLOCK_PARTITIONS, BLOCK_PARTITIONS, -1, LANES)
    peak = np.abs(blocks).max(axis=(1, 3), keepdims=True)
    top_exponent = float_limits(element).maxexp - 1
    exponent = np.frexp(peak)[1] - 1 - (top_exponent - 1)
    exponent = np.where(peak > 0, exponent, -_BIAS).clip(-_BIAS, _BIAS)
    elements = from_float(np.ldexp(blocks, -exponent).reshape(values.shape), element)
    scales = np.where(np.isfinite(peak), exponent + _BIAS, _NAN).astype(np.uint8)
    return elements.view(bits_dtype(dtype)), scales[:, 0, :, 0]
