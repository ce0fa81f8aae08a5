"""The operators of the Vector, Scalar and GpSimd ALUs."""

from collections.abc import Callable
from enum import StrEnum, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class AluOp(StrEnum):
    """An operator, under its `nki.language` name."""

    bypass = auto()
    add = auto()
    subtract = auto()
    multiply = auto()
    maximum = auto()
    minimum = auto()
    power = auto()
    abs_diff = auto()
    abs_max = auto()
    abs_min = auto()
    equal = auto()
    not_equal = auto()
    greater = auto()
    greater_equal = auto()
    less = auto()
    less_equal = auto()
    logical_and = auto()
    logical_or = auto()
    logical_xor = auto()
    abs = auto()
    relu = auto()
    square = auto()
    rsqrt = auto()
    invert = auto()
    bitwise_and = auto()
    bitwise_or = auto()
    bitwise_xor = auto()
    left_shift = auto()
    right_shift = auto()
    arithmetic_right_shift = auto()

    @property
    def is_bitvec(self) -> bool:
        """Whether it works on raw bits, not on float32 values."""
        return self in _BITVEC

    @property
    def is_unary(self) -> bool:
        """Whether it ignores its right operand."""
        return self in _UNARY

    @property
    def ufunc(self) -> np.ufunc | None:
        """The NumPy function that is all of it, if that takes floats to floats."""
        return _FLOAT_UFUNCS.get(self)

    def apply(self, left: Array, right: Array, *, reverse: bool = False) -> Array:
        """`left op right` in the type of `left`. Comparisons and logical operators give 0 or 1."""
        if self in _UNARY:
            return _UNARY[self](right if reverse else left)
        result = _BINARY[self](right, left) if reverse else _BINARY[self](left, right)
        return result.astype(left.dtype, copy=False)

    def reduce(self, values: Array) -> Array:
        """Fold the last axis as `accumulated op element`, starting from the first element."""
        function = _BINARY[self]
        if isinstance(function, np.ufunc) and self in REDUCTIONS:
            return np.asarray(function.reduce(values, axis=-1), values.dtype)
        if find := _BY_MAGNITUDE.get(self):
            backwards = values[..., ::-1]  # of equal magnitudes, the last wins
            places = find(np.abs(backwards), axis=-1, keepdims=True)
            return np.take_along_axis(backwards, places, axis=-1)[..., 0]
        result = values[..., 0]
        for index in range(1, values.shape[-1]):
            result = self.apply(result, values[..., index])
        return result


def _arithmetic_right_shift(left: Array, right: Array) -> Array:
    signed = left.view(f"i{left.itemsize}")
    count = np.minimum(right, 8 * left.itemsize - 1).astype(signed.dtype)
    shifted: Array = signed >> count
    return shifted.view(left.dtype)


_UNARY: dict[AluOp, Callable[[Array], Array]] = {
    AluOp.bypass: lambda x: x,
    AluOp.abs: np.abs,
    AluOp.relu: lambda x: np.maximum(x, 0),
    AluOp.square: np.square,
    AluOp.rsqrt: lambda x: 1 / np.sqrt(x),
    AluOp.invert: np.invert,
}

_FLOAT_UFUNCS: dict[AluOp, np.ufunc] = {
    AluOp.add: np.add,
    AluOp.subtract: np.subtract,
    AluOp.multiply: np.multiply,
    AluOp.maximum: np.maximum,
    AluOp.minimum: np.minimum,
    AluOp.power: np.power,
}

_BINARY: dict[AluOp, Callable[[Array, Array], Array]] = {
    **_FLOAT_UFUNCS,
    AluOp.abs_diff: lambda x, y: np.maximum(x, y) - np.minimum(x, y),
    AluOp.abs_max: lambda x, y: np.where((np.abs(x) > np.abs(y)) | np.isnan(x), x, y),
    AluOp.abs_min: lambda x, y: np.where((np.abs(x) < np.abs(y)) | np.isnan(x), x, y),
    AluOp.equal: np.equal,
    AluOp.not_equal: np.not_equal,
    AluOp.greater: np.greater,
    AluOp.greater_equal: np.greater_equal,
    AluOp.less: np.less,
    AluOp.less_equal: np.less_equal,
    AluOp.logical_and: np.logical_and,
    AluOp.logical_or: np.logical_or,
    AluOp.logical_xor: np.logical_xor,
    AluOp.bitwise_and: np.bitwise_and,
    AluOp.bitwise_or: np.bitwise_or,
    AluOp.bitwise_xor: np.bitwise_xor,
    AluOp.left_shift: np.left_shift,
    AluOp.right_shift: np.right_shift,
    AluOp.arithmetic_right_shift: _arithmetic_right_shift,
}

_BY_MAGNITUDE: dict[AluOp, Callable[..., Array]] = {
    AluOp.abs_max: np.argmax,
    AluOp.abs_min: np.argmin,
}

_BITVEC = frozenset(
    {
        AluOp.invert,
        AluOp.bitwise_and,
        AluOp.bitwise_or,
        AluOp.bitwise_xor,
        AluOp.left_shift,
        AluOp.right_shift,
        AluOp.arithmetic_right_shift,
    }
)

REDUCTIONS = (
    AluOp.add,
    AluOp.subtract,
    AluOp.multiply,
    AluOp.maximum,
    AluOp.minimum,
    AluOp.logical_and,
    AluOp.logical_or,
    AluOp.logical_xor,
    AluOp.bitwise_and,
    AluOp.bitwise_or,
    AluOp.bitwise_xor,
)
"""The operators that `tensor_reduce` takes."""
