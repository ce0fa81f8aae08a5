"""Element-wise functions. Each takes tensors, or the scalars of a body."""

import math
from functools import partial

from xdsl.dialects.builtin import StringAttr
from xdsl.dialects.utils import FastMathFlag

from neuron_mlir.passes.linalg.building.values import (
    Operand,
    Value,
    apply,
    binary,
    bits_in,
    compare,
    dtype_among,
    emit,
    pointwise,
    scalar,
)

equal, unequal = partial(compare, "eq"), partial(compare, "ne")
maximum, minimum = partial(binary, "max"), partial(binary, "min")
greatest, least = (
    partial(binary, kind, fast=FastMathFlag.NO_SIGNED_ZEROS) for kind in ("max", "min")
)
"""These may give either of two zeros, and so take one instruction."""


def function(name: str, *operands: Operand) -> Value:
    """One of the dialect `math`."""
    return apply(f"math.{name}", *operands)


exp, log, log1p, sqrt, rsqrt, tanh, erf, floor = (
    partial(function, name)
    for name in ("exp", "log", "log1p", "sqrt", "rsqrt", "tanh", "erf", "floor")
)


def where(condition: Value, chosen: Operand, otherwise: Operand) -> Value:
    return apply("arith.select", condition, chosen, otherwise)


def bitcast(x: Value, dtype: str) -> Value:
    return (
        x.to(dtype)
        if not x.is_float and "float" not in dtype
        else apply("arith.bitcast", x, dtype=dtype)
    )


def is_nan(x: Value) -> Value:
    return unequal(x, x)


def clamp(x: Value, low: Operand | None, high: Operand | None) -> Value:
    x = x if low is None else greatest(x, low)
    return x if high is None else least(x, high)


def sign(x: Value) -> Value:
    """0 for a NaN."""
    return (x > 0).to(x.dtype) - (x < 0).to(x.dtype)


def sigmoid(x: Value) -> Value:
    return 1 / (exp(-x) + 1)


def power(x: Operand, y: Operand) -> Value:
    if isinstance(x, Value) and not isinstance(y, Value) and y in range(2, 5):
        return x * x if y == 2 else power(x, 2) * x if y == 3 else power(x * x, 2)
    return function("powf" if "float" in dtype_among(x, y) else "ipowi", x, y)


def modulo(x: Value, y: Operand) -> Value:
    """With the sign of the divisor."""
    rest = x % y
    return where(_crosses_zero(rest, y), rest + y, rest)


def floor_divide(x: Value, y: Operand) -> Value:
    rest = x % y
    whole = function("roundeven", (x - rest) / y) if x.is_float else x / y
    found = whole - _crosses_zero(rest, y).to(x.dtype)
    if not x.is_float:
        return found
    return where(equal(y if isinstance(y, Value) else scalar(y, x.dtype), 0), x / y, found)


def _crosses_zero(rest: Value, divisor: Operand) -> Value:
    return unequal(rest, 0) & ((rest < 0) ^ (divisor < 0))


def widened(x: Value) -> Value:
    """Short floats as float32, in which the frameworks compute them."""
    return x.to("float32") if x.is_float and x.dtype != "float64" else x


def extremes(dtype: str) -> tuple[float, float]:
    """The least and the greatest value that the chip can hold of it."""
    if "float" in dtype:
        return -math.inf, math.inf
    bits = min(bits_in(dtype), 32)
    return (
        (-(1 << bits - 1), (1 << bits - 1) - 1)
        if dtype.startswith("int")
        else (0, (1 << min(bits, 31 if dtype == "uint64" else 32)) - 1)
    )


def require(holds: Value, message: str) -> None:
    """The run stops unless every element is true."""

    def check(element: Value) -> Value:
        emit("cf.assert", [element.ssa], msg=StringAttr(message))
        return element

    pointwise(check, holds)
