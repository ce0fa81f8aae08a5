"""What the engines would make of constants. Loops and slices need it to know their places."""

import math
from typing import Any

import numpy as np

from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.casts import Bits, bits_dtype, from_float, integer_dtype, to_float
from neuron_mlir.numerics.dtypes import DType

Typed = tuple[float, DType]

_EXACT = {AluOp.add: int.__add__, AluOp.subtract: int.__sub__, AluOp.multiply: int.__mul__}


def value_of(bits: Any, dtype: DType) -> float:
    one = np.reshape(bits, 1)
    return (to_float(one, dtype) if dtype.is_float else one.view(integer_dtype(dtype))).item()


def _wrapped(value: float, dtype: DType) -> Bits:
    return np.array([int(value) % (1 << 8 * dtype.size)], bits_dtype(dtype))


def _rounded(values: Any, dtype: DType) -> float | None:
    """FP8 is left to the engines, since the ops around it count on how they saturate."""
    if dtype.is_float and dtype.size == 1:
        return None
    return value_of(from_float(np.asarray(values, np.float32), dtype), dtype)


def combined(op: AluOp, *sides: Typed, dtype: DType) -> float | None:
    (left, _), (right, _) = sides
    if op.is_bitvec:
        return value_of(op.apply(_wrapped(left, dtype), _wrapped(right, dtype)), dtype)
    if op in _EXACT and {dtype, *(kind for _, kind in sides)} == {DType.int32}:
        return value_of(_wrapped(_EXACT[op](int(left), int(right)), dtype), dtype)
    with np.errstate(all="ignore"):
        return _rounded(op.apply(*np.array([[left], [right]], np.float32)), dtype)


def converted(x: Typed, dtype: DType) -> float | None:
    with np.errstate(all="ignore"):
        return _rounded([x[0]], dtype)


def reinterpreted(x: Typed, dtype: DType) -> float | None:
    """A Python float would not keep the bits of a NaN, nor does FP8 have every value."""
    value, source = x
    if any(kind.is_float and kind.size == 1 for kind in (source, dtype)) or math.isnan(value):
        return None
    if source.is_float:
        value = from_float(np.array([value], np.float32), source).item()
    result = value_of(_wrapped(value, dtype), dtype)
    return None if math.isnan(result) else result


def narrowed(value: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(value))
