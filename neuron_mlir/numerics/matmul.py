"""What the Tensor engine computes. Both executors call these."""

from enum import IntEnum
from functools import cache

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.numerics import chip_rounding
from neuron_mlir.numerics.casts import Bits, Floats, from_float, to_float, truncate_to_tfloat32
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Operand


class Fp32Mode(IntEnum):
    """Which part of a float32 operand one pass multiplies, by its wire value.

    The high part is the value truncated to tfloat32 and the low part is the rest.
    """

    none = 0
    low = 1
    high = 2
    low_high = 3


def stationary_passes(dtype: DType) -> tuple[Fp32Mode, ...]:
    """The array holds one part of its stationary operand at a time, so float32 takes two passes."""
    if dtype is DType.float32:
        return Fp32Mode.low, Fp32Mode.high
    return (moving_mode(dtype),)


def moving_mode(dtype: DType) -> Fp32Mode:
    modes = {DType.float32: Fp32Mode.low_high, DType.tfloat32: Fp32Mode.high}
    return modes.get(dtype, Fp32Mode.none)


def part(values: Floats, mode: Fp32Mode) -> Floats:
    if mode is Fp32Mode.high:
        return truncate_to_tfloat32(values)
    if mode is Fp32Mode.low:
        return values - truncate_to_tfloat32(values)
    return values


def product(
    stationary: Floats, moving: Floats, stationary_mode: Fp32Mode, depth: int = 1
) -> Floats:
    """One pass of `stationary.T @ moving`. A partition of moving holds `depth` rows."""
    result = summed(part(stationary, stationary_mode), moving.reshape(len(stationary), -1), depth)
    if stationary_mode is Fp32Mode.low and not (is_finite := np.isfinite(result)).all():
        # The high pass carries infinities; here they would meet zeros and turn into NaN.
        result[~is_finite] = 0
    return result


def summed(stationary: Floats, moving: Floats, depth: int) -> Floats:
    if len(stationary) == 1:  # nothing is added, so even the sign of a zero stays
        return stationary.T * moving
    if chip_rounding.is_requested():
        return chip_rounding.product(stationary, moving, depth)
    return stationary.T @ moving


def marked(marks: Operand) -> NDArray[np.bool_] | bool:
    """Which cells a matmul has written, as a plain bool if they all agree."""
    cells = marks.cells
    return bool(cells.all()) or (bool(cells.any()) and cells != 0)


def mark(marks: Operand) -> None:
    marks.fill((1 << 8 * marks.dtype.size) - 1)  # every byte, since a later cell may be narrower


def accumulate(dst: Operand, values: Floats, onto: NDArray[np.bool_] | bool) -> None:
    """Add `values` to the cells of `dst` that `onto` selects, and overwrite the others."""
    if onto is True:
        dst.add(values)
        return
    if onto is not False:
        np.add(values, dst.floats(), out=values, where=onto.reshape(values.shape))
    dst.store_sums(values)


def transpose(stationary: Operand, moving: Operand, cell: DType) -> Bits:
    """Transpose mode: result column i is the stationary row where `moving[:, i]` is nonzero.

    Bits move untouched, zero-extended to the cell, unless narrow data goes to a float32 cell.
    """
    chosen = (moving.cells != 0).reshape(moving.partitions, -1)
    rows: Bits = stationary.cells.reshape(stationary.partitions, -1).T
    if chosen.tobytes() != _identity(rows.shape[1]):
        rows = np.where(chosen.any(axis=0), rows[:, chosen.argmax(axis=0)], 0)
    if cell is DType.float32 and stationary.dtype.size < cell.size:
        return from_float(to_float(rows, stationary.dtype), cell)
    return rows


@cache
def _identity(size: int) -> bytes:
    return np.eye(size, dtype=np.bool_).tobytes()
