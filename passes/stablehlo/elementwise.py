"""StableHLO's element-wise ops. Each takes tensors, or the scalars of a reduction's body."""

import math
import operator
from collections.abc import Callable, Mapping
from functools import partial

from neuron_mlir.passes.linalg.building.functions import (
    bitcast,
    equal,
    function,
    is_nan,
    log1p,
    maximum,
    minimum,
    power,
    sigmoid,
    sign,
    sqrt,
    where,
    widened,
)
from neuron_mlir.passes.linalg.building.values import Value, binary, bits_in, compare


def ordered(x: Value) -> Value:
    """Integers that compare as floats do in IEEE's total order."""
    bits = bitcast(x.to("float32"), "int32")
    return where(bits < 0, bits ^ 0x7FFFFFFF, bits)


def compared(x: Value, y: Value, comparison_direction: str, compare_type: str = "") -> Value:
    x, y = map(ordered, (x, y)) if compare_type == "TOTALORDER" else (x, y)
    return compare(comparison_direction.lower(), x, y)


def _shift(kind: str, prefix: str, x: Value, count: Value) -> Value:
    """Unlike in `arith`, any count is defined."""
    bits = bits_in(x.dtype)
    seen, count = x.to(f"{prefix}int{bits}"), count.to(f"uint{bits}")
    shifted = binary(kind, seen, minimum(count, bits - 1).to(seen.dtype))
    return (shifted if seen.is_signed else where(count < bits, shifted, 0)).to(x.dtype)


def _divide(x: Value, y: Value) -> Value:
    return x / y if x.is_float else where(equal(y, 0), -1, x / where(equal(y, 0), 1, y))


def _remainder(x: Value, y: Value) -> Value:
    return x % y if x.is_float else where(equal(y, 0), x, x % where(equal(y, 0), 1, y))


def _count_ones(x: Value) -> Value:
    bits = x.to(f"uint{bits_in(x.dtype)}").to("uint32")
    for width, mask in (
        (1, 0x55555555),
        (2, 0x33333333),
        (4, 0x0F0F0F0F),
        (8, 0x00FF00FF),
        (16, 0xFFFF),
    ):
        bits = (bits & mask) + (binary("shr", bits, width) & mask)
    return bits.to(x.dtype)


def _leading_zeros(x: Value) -> Value:
    bits = x.to(f"uint{bits_in(x.dtype)}")
    for width in (1 << n for n in range(bits_in(x.dtype).bit_length() - 1)):
        bits = bits | binary("shr", bits, width)
    return _count_ones(~bits).to(x.dtype)


def _inverse_erf(x: Value) -> Value:
    """Winitzki's estimate, and then steps of Halley's method on erf or, in the tails, on erfc."""
    size = abs(widened(x))
    gap = log1p(-size) + log1p(size)
    middle = gap * 0.5 + 2 / (math.pi * 0.147)
    root = where(
        size < 0.1,
        size * (math.sqrt(math.pi) / 2),
        sqrt(abs(sqrt(middle * middle - gap * (1 / 0.147)) - middle)),
    )
    for _ in range(2):
        excess = where(
            size < 0.5, function("erf", root) - size, (1 - size) - function("erfc", root)
        )
        step = excess * function("exp", root * root) * (math.sqrt(math.pi) / 2)
        root = root - step * (1 / (root * step + 1))
    return function("copysign", where(equal(size, 1), math.inf, root), widened(x)).to(x.dtype)


def _next_after(x: Value, toward: Value) -> Value:
    bits = bitcast(x, f"int{bits_in(x.dtype)}")
    stepped = bitcast(where((x < toward) ^ (bits < 0), bits + 1, bits - 1), x.dtype)
    least = function("copysign", bitcast(bits * 0 + 1, x.dtype), toward)
    moved = where(equal(x, toward), toward, where(equal(x, 0), least, stepped))
    return where(is_nan(x) | is_nan(toward), math.nan, moved)


_SAME_IN_MATH = ("atan2", "cbrt", "ceil", "floor", "log", "rsqrt", "sqrt", "tan", "tanh")
_RENAMED = {
    "cosine": "cos",
    "sine": "sin",
    "exponential": "exp",
    "exponential_minus_one": "expm1",
    "log_plus_one": "log1p",
    "round_nearest_afz": "round",
    "round_nearest_even": "roundeven",
}
_IN_CHLO = ("acos", "acosh", "asin", "asinh", "atan", "atanh", "cosh", "sinh", "tan", "erf", "erfc")

OPS: Mapping[str, Callable[..., Value]] = {
    **{f"stablehlo.{name}": partial(function, name) for name in _SAME_IN_MATH},
    **{f"stablehlo.{name}": partial(function, other) for name, other in _RENAMED.items()},
    **{f"chlo.{name}": partial(function, name) for name in _IN_CHLO},
    "stablehlo.abs": abs,
    "stablehlo.add": operator.add,
    "stablehlo.and": operator.and_,
    "stablehlo.clamp": lambda low, x, high: minimum(maximum(x, low), high),
    "stablehlo.count_leading_zeros": _leading_zeros,
    "stablehlo.divide": _divide,
    "stablehlo.is_finite": lambda x: abs(x) < math.inf,
    "stablehlo.logistic": lambda x: sigmoid(widened(x)).to(x.dtype),
    "stablehlo.maximum": maximum,
    "stablehlo.minimum": minimum,
    "stablehlo.multiply": operator.mul,
    "stablehlo.negate": operator.neg,
    "stablehlo.not": operator.invert,
    "stablehlo.or": operator.or_,
    "stablehlo.popcnt": _count_ones,
    "stablehlo.power": power,
    "stablehlo.remainder": _remainder,
    "stablehlo.select": where,
    "stablehlo.shift_left": partial(_shift, "shl", "u"),
    "stablehlo.shift_right_arithmetic": partial(_shift, "shr", ""),
    "stablehlo.shift_right_logical": partial(_shift, "shr", "u"),
    "stablehlo.sign": lambda x: where(abs(x) > 0, sign(x), x) if x.is_float else sign(x),
    "stablehlo.subtract": operator.sub,
    "stablehlo.xor": operator.xor,
    "chlo.erf_inv": _inverse_erf,
    "chlo.is_inf": lambda x: equal(abs(x), math.inf),
    "chlo.next_after": _next_after,
    "chlo.square": lambda x: x * x,
}
