"""The legacy API's dtypes, which are NumPy's, and its rules of promotion."""

import numbers
from typing import Any

import numpy as np

from neuron_mlir.numerics import arrays
from neuron_mlir.numerics.casts import numpy_dtype
from neuron_mlir.numerics.dtypes import DType, Kind

TFLOAT32 = np.dtype("V4")
_INTEGERS = (DType.uint8, DType.int8, DType.uint16, DType.int16, DType.uint32, DType.int32)


def dtype_of(spec: Any) -> DType:
    if spec is int or spec is float:
        return DType.int32 if spec is int else DType.float32
    is_tfloat32 = isinstance(spec, np.dtype) and spec == TFLOAT32
    return DType.tfloat32 if is_tfloat32 else arrays.dtype_of(spec)


def dtype_or(spec: Any, default: DType) -> DType:
    return default if spec is None else dtype_of(spec)


def as_numpy(dtype: DType) -> np.dtype[Any]:
    return TFLOAT32 if dtype is DType.tfloat32 else numpy_dtype(dtype)


def dtype_of_number(value: Any) -> DType:
    """A NumPy scalar keeps its type, if the hardware has it."""
    if isinstance(value, bool | np.bool_):
        return DType.uint8
    if isinstance(value, np.generic) and value.itemsize <= DType.float32.size:
        return dtype_of(value.dtype)
    return DType.int32 if isinstance(value, numbers.Integral) else DType.float32


def promote(left: DType, right: DType) -> DType:
    if left is right or DType.bool_ in (left, right):
        return right if left is DType.bool_ else left
    if left.is_float != right.is_float:
        return left if left.is_float else right
    if not left.is_float:
        holders = (each for each in _INTEGERS if _holds(each, left) and _holds(each, right))
        return next(holders, DType.float32)
    if left.size != right.size:
        return left if left.size > right.size else right
    return DType.bfloat16 if left.size == 1 else DType.float32


def _holds(wide: DType, narrow: DType) -> bool:
    return wide is narrow or (wide.size > narrow.size and narrow.kind in (wide.kind, Kind.UNSIGNED))
