"""Element-wise operations. They broadcast on both sides, and promote by the legacy rules."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from neuron_mlir.legacy import moves
from neuron_mlir.legacy.dtypes import dtype_or, promote
from neuron_mlir.legacy.indices import Mask
from neuron_mlir.legacy.results import (
    common_shape,
    dtype_of_operand,
    elementwise,
    issued,
    may_cast,
    named,
    operand,
    operation,
    tensor,
)
from neuron_mlir.legacy.tensors import Tensor
from neuron_mlir.nki import isa
from neuron_mlir.nki import language as current
from neuron_mlir.nki.isa.booleans import TESTS
from neuron_mlir.nki.language import tiles
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.tracing.tensor import NkiTensor

_F32 = DType.float32
_BITWISE = ("bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift")
_ARITHMETIC = ("add", "subtract", "multiply", "divide", "maximum", "minimum")
_BINARY = (*_ARITHMETIC, *_BITWISE, *TESTS, "power", "mod", "fmod")
_EXACT_ON_INTEGERS = (
    "abs",
    "ceil",
    "floor",
    "invert",
    "negative",
    "relu",
    "sign",
    "square",
    "trunc",
)
_UNARY = (
    *("arctan", "cos", "erf", "erf_dx", "exp", "gelu", "gelu_apprx_sigmoid", "gelu_apprx_tanh"),
    *("gelu_dx", "log", "logical_not", "mish", "reciprocal", "rsqrt", "sigmoid", "silu"),
    *("silu_dx", "sin", "softplus", "sqrt", "tan", "tanh", *_EXACT_ON_INTEGERS),
)
_ROUNDER = 1.5 * 2.0**23  # a sum with it has no fraction

__all__ = ["dropout", "where"]
__all__ += [*_BINARY, *_UNARY]


def _result_dtype(name: str, x: Any, y: Any) -> DType:
    if name in TESTS:
        return DType.bool_
    if name in _BITWISE and not (isinstance(x, Tensor) and isinstance(y, Tensor)):
        return dtype_of_operand(x if isinstance(x, Tensor) else y)  # these cannot widen
    common = promote(dtype_of_operand(x), dtype_of_operand(y))
    if common is DType.bool_ and name in _ARITHMETIC:
        common = DType.uint8
    return _F32 if name == "divide" and common.is_integer else common


def _is_column(x: Any, beside: Any) -> bool:
    """Whether `tensor_scalar` can take it, which is faster than reading it over and over."""
    are_tiles = isinstance(x, NkiTensor) and isinstance(beside, NkiTensor)
    return are_tiles and x.dtype is _F32 and x.size == len(x) == len(beside) < beside.size


def combined(name: str, x: Any, y: Any, dtype: DType) -> NkiTensor:
    operator = getattr(current, name)
    if name == "divide" and all(_is_whole(side) for side in (x, y)):
        return _quotient(x, y, dtype)
    if name in (*_ARITHMETIC, *TESTS) and (_is_column(x, y) or _is_column(y, x)):
        is_reversed = _is_column(x, y)
        data, column = (y, x) if is_reversed else (x, y)
        return issued(isa.tensor_scalar, data.shape, dtype, data, operator, column, is_reversed)
    if name in _BITWISE and dtype.is_integer:  # widening afterwards would lose the high bits
        x, y = (tiles.converted(s, dtype) if _is_narrower(s, dtype) else s for s in (x, y))
    if name in _BITWISE and isinstance(x, NkiTensor) and isinstance(y, NkiTensor):
        common = promote(x.dtype, y.dtype)
        if common.is_integer:
            x, y = tiles.converted(x, common), tiles.converted(y, common)
    result: NkiTensor = operator(x, y, None if name in _BITWISE else dtype)
    return tiles.converted(result, dtype)


def _is_narrower(side: Any, dtype: DType) -> bool:
    return isinstance(side, NkiTensor) and side.dtype.is_integer and side.dtype.size < dtype.size


def _is_whole(side: Any) -> bool:
    return side.dtype.is_integer if isinstance(side, NkiTensor) else isinstance(side, int)


def _quotient(x: Any, y: Any, dtype: DType) -> NkiTensor:
    """Kernels take its floor, so a whole quotient must be exact, which `x * (1 / y)` is not."""
    rough = current.divide(x, y, _F32)
    stages = current.add, _ROUNDER, False, current.subtract, _ROUNDER
    nearest = issued(isa.tensor_scalar, rough.shape, _F32, rough, *stages)
    rest = current.subtract(x, current.multiply(nearest, y, _F32), _F32)
    return current.add(nearest, current.divide(rest, y, _F32), dtype)


def _binary(name: str) -> Callable[..., Tensor]:
    def apply(x: Any, y: Any, dtype: Any = None, mask: Any = None) -> Tensor:
        x, y = operand(x, "x"), operand(y, "y")
        element = dtype_or(dtype, _result_dtype(name, x, y))
        casts = name in TESTS or may_cast(dtype, element)
        return elementwise(
            lambda a, b: combined(name, a, b, element), (x, y), mask, element, casts=casts
        )

    return named(name, apply, "Either side may be a number, and axes of size 1 broadcast.")


def _unary(name: str) -> Callable[..., Tensor]:
    def apply(x: Any, *, dtype: Any = None, mask: Any = None) -> Tensor:
        x = tensor(x, "x")
        is_kept = x.element.is_float or name in _EXACT_ON_INTEGERS
        natural = DType.bool_ if name == "logical_not" else x.element if is_kept else _F32
        element, function = dtype_or(dtype, natural), getattr(current, name)

        def compute(part: NkiTensor) -> NkiTensor:
            if name == "rsqrt":  # on the Scalar engine, unlike the current function
                return issued(isa.activation, part.shape, element, function, part)
            result: NkiTensor = function(part, element)
            return result

        return elementwise(compute, [x], mask, element, casts=may_cast(dtype, element))

    return named(name, apply, "Element by element.")


globals().update({name: _binary(name) for name in _BINARY})
globals().update({name: _unary(name) for name in _UNARY})


def _truth_of(mask: Mask, *sides: Any) -> Tensor:
    tensors = [side for side in sides if isinstance(side, Tensor)]
    terms = (term.over(common_shape(tensors)) if tensors else term for term in mask)
    tests = [_binary(AluOp(term.test))(term.index, 0) for term in terms]
    return functools.reduce(_binary("logical_and"), tests)


@operation
def where(condition: Any, x: Any, y: Any, *, dtype: Any = None, mask: Any = None) -> Tensor:
    """x where the condition is not zero, else y. Either may be a number, and all broadcast."""
    x, y = operand(x, "x"), operand(y, "y")
    if isinstance(condition, Mask):
        condition = _truth_of(condition, x, y)
    elif isinstance(condition, bool | np.bool_):
        condition = Tensor.over(current.full((1, 1), int(condition), DType.uint8))
    sides = tensor(condition, "condition"), x, y
    element = dtype_or(dtype, promote(*map(dtype_of_operand, sides[1:])))

    def compute(test: NkiTensor, first: Any, second: Any) -> NkiTensor:
        return current.where(test, first, second, element)

    return elementwise(compute, sides, mask, element, casts=False)


@operation
def dropout(x: Any, rate: Any, *, dtype: Any = None, mask: Any = None) -> Tensor:
    """x with each element zeroed with the probability `rate`, a number or a column."""
    x = tensor(x, "x")
    element = dtype_or(dtype, x.element)

    def compute(part: NkiTensor, probability: Any) -> NkiTensor:
        return current.dropout(part, moves.column(probability, len(part)), element)

    return elementwise(compute, (x, operand(rate, "rate")), mask, element, casts=False)
