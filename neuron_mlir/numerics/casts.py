"""Conversions between stored bits and float32, in which the engines compute."""

from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.numerics.dtypes import DType, Kind

Bits = NDArray[Any]
"""Elements as memory holds them, in the unsigned integer type of their width."""
Floats = NDArray[np.float32]

_TFLOAT32_DROPPED_BITS = 13


@cache
def numpy_dtype(dtype: DType) -> np.dtype[Any]:
    """The type of the NumPy arrays that carry `dtype` to and from a kernel."""
    if dtype.kind is Kind.PACKED:
        return np.dtype(dtype.bits.value)
    if dtype is DType.tfloat32:
        return np.dtype(np.float32)
    carrier: np.dtype[Any] = np.dtype(
        getattr(np, dtype.value, None) or getattr(_ml_dtypes(), dtype.value)
    )
    return carrier


@cache
def float_limits(dtype: DType) -> "np.finfo[Any]":
    limits: np.finfo[Any] = _ml_dtypes().finfo(numpy_dtype(dtype))
    return limits


def _ml_dtypes() -> ModuleType:
    """Imported on first use: that takes longer than most commands do."""
    return import_module("ml_dtypes")


@cache
def bits_dtype(dtype: DType) -> np.dtype[Any]:
    return np.dtype(dtype.bits.value)


@cache
def integer_dtype(dtype: DType) -> np.dtype[Any]:
    """The NumPy integer type with the width and sign of `dtype`."""
    return np.dtype(f"{'i' if dtype.kind is Kind.SIGNED else 'u'}{dtype.size}")


def to_float(bits: Bits, dtype: DType) -> Floats:
    """Widen into a new C-contiguous array. Integers above 2**24 round."""
    if dtype is DType.bfloat16:
        wide = bits.astype(np.uint32, order="C")
        wide <<= 16
        return wide.view(np.float32)
    if dtype.is_float and dtype.size == 1:
        return _float8_values(dtype).take(bits)
    stored = numpy_dtype(dtype) if dtype.is_float else integer_dtype(dtype)
    return bits.view(stored).astype(np.float32, order="C")


def from_float(values: Floats, dtype: DType) -> Bits:
    """Round to nearest even. Integers and FP8 saturate; wider floats overflow to infinity."""
    if dtype is DType.float32:
        return values.view(np.uint32)
    if dtype is DType.tfloat32:
        return _round_to_tfloat32(values)
    if not dtype.is_float:
        return _saturate_to_integer(values, integer_dtype(dtype)).view(bits_dtype(dtype))
    if dtype.size == 1:
        largest = np.float32(float_limits(dtype).max)
        values = np.clip(values, -largest, largest)
    return values.astype(numpy_dtype(dtype)).view(bits_dtype(dtype))


def scalar_bits(value: float, dtype: DType) -> int:
    """The bit pattern of a constant. A Python int keeps its low bits in an integer type."""
    if isinstance(value, int) and not dtype.is_float:
        return value % (1 << 8 * dtype.size)
    with np.errstate(all="ignore"):
        return int(from_float(np.array([value], np.float32), dtype)[0])


def float_of(word: int) -> float:
    """The float32 with these bits."""
    return float(np.uint32(word).view(np.float32))


def truncate_to_tfloat32(values: Floats) -> Floats:
    """Keep the top ten mantissa bits; a NaN stays one."""
    kept = values.view(np.uint32) >> _TFLOAT32_DROPPED_BITS << _TFLOAT32_DROPPED_BITS
    return np.where(np.isnan(values), values, kept.view(np.float32))


@cache
def _float8_values(dtype: DType) -> Floats:
    return np.arange(256, dtype=np.uint8).view(numpy_dtype(dtype)).astype(np.float32)


def _round_to_tfloat32(values: Floats) -> Bits:
    bits = values.view(np.uint32)
    just_under_half = (1 << _TFLOAT32_DROPPED_BITS - 1) - 1
    nudged = bits + just_under_half + (bits >> _TFLOAT32_DROPPED_BITS & 1)
    rounded = nudged >> _TFLOAT32_DROPPED_BITS << _TFLOAT32_DROPPED_BITS
    return np.where(np.isnan(values), bits, rounded)


def _saturate_to_integer(values: Floats, stored: np.dtype[Any]) -> NDArray[Any]:
    # NaN goes to the end of the range that its sign points at. float64 holds both ends exactly.
    ordered = np.where(np.isnan(values), np.copysign(np.float32(np.inf), values), values)
    limits = np.iinfo(stored)
    clamped: NDArray[np.float64] = np.rint(ordered, dtype=np.float64).clip(limits.min, limits.max)
    return clamped.astype(stored)
