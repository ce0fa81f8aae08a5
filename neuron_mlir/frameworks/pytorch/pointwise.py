"""ATen's element-wise ops. Each takes scalars that have been promoted already."""

import math
import operator
from collections.abc import Callable, Mapping
from functools import partial

from neuron_mlir.passes.linalg.building.functions import (
    clamp,
    equal,
    erf,
    extremes,
    floor_divide,
    function,
    greatest,
    is_nan,
    maximum,
    minimum,
    modulo,
    power,
    require,
    sigmoid,
    sign,
    sqrt,
    tanh,
    unequal,
    where,
)
from neuron_mlir.passes.linalg.building.values import Operand, Value, binary


def _scaled(y: Operand, alpha: float) -> Operand:
    return y if alpha == 1 else y * alpha


def _divisor(y: Operand) -> Operand:
    if isinstance(y, Value) and not y.is_float:
        require(unequal(y, 0), "an integer is divided by zero")
    return y


def _divide(x: Value, y: Operand, rounding_mode: str | None = None) -> Value:
    y = _divisor(y)
    if rounding_mode == "floor":
        return floor_divide(x, y)
    return function("trunc", x / y) if rounding_mode and x.is_float else x / y


def _power(x: Operand, y: Operand) -> Value:
    if isinstance(x, Value) and x.is_float and y in (0.5, -0.5, -1):
        return sqrt(x) if y == 0.5 else function("rsqrt", x) if y == -0.5 else 1 / x
    return power(x, y)


def _clamp(x: Value, min: Operand | None = None, max: Operand | None = None) -> Value:
    """A bound that no value can pass may not even fit the chip."""
    low, high = extremes(x.dtype)
    is_low, is_high = isinstance(min, int) and min <= low, isinstance(max, int) and max >= high
    return clamp(x, None if is_low else min, None if is_high else max)


def _gelu(x: Value, approximate: str = "none") -> Value:
    if approximate == "tanh":
        gate = tanh((x * x * 0.044715 + 1) * x * math.sqrt(2 / math.pi))
    else:
        gate = erf(x * math.sqrt(0.5))
    return (gate * 0.5 + 0.5) * x


def _elu(x: Value, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Value:
    return where(x > 0, x * scale, function("expm1", x * input_scale) * (alpha * scale))


def _rounding(name: str, x: Value) -> Value:
    return function(name, x) if x.is_float else x


def _round(x: Value, decimals: int = 0) -> Value:
    return (
        _rounding("roundeven", x * 10.0**decimals) / 10.0**decimals
        if decimals
        else _rounding("roundeven", x)
    )


_IN_MATH = (
    *(
        f"{arc}{name}{hyperbolic}"
        for arc in ("", "a")
        for name in ("cos", "sin", "tan")
        for hyperbolic in ("", "h")
    ),
    *("atan2", "copysign", "erf", "erfc", "exp", "exp2", "expm1"),
    *("log", "log10", "log1p", "log2", "rsqrt", "sqrt"),
)

ARITHMETIC: Mapping[str, Callable[..., Value]] = {
    **{name: partial(function, name) for name in _IN_MATH},
    **{name: partial(_rounding, name) for name in ("ceil", "floor", "trunc")},
    "abs": abs,
    "add": lambda x, y, alpha=1: x + _scaled(y, alpha),
    "bitwise_and": partial(binary, "and"),
    "bitwise_left_shift": partial(binary, "shl"),
    "bitwise_not": operator.invert,
    "bitwise_or": partial(binary, "or"),
    "bitwise_right_shift": partial(binary, "shr"),
    "bitwise_xor": partial(binary, "xor"),
    "__lshift__": partial(binary, "shl"),
    "__rshift__": partial(binary, "shr"),
    "clamp": _clamp,
    "div": _divide,
    "elu": _elu,
    "fmax": lambda x, y: where(is_nan(x), y, where(is_nan(y), x, maximum(x, y))),
    "fmin": lambda x, y: where(is_nan(x), y, where(is_nan(y), x, minimum(x, y))),
    "fmod": lambda x, y: x % _divisor(y),
    "gelu": _gelu,
    "hardtanh": lambda x, min_val=-1, max_val=1: clamp(x, min_val, max_val),
    "leaky_relu": lambda x, negative_slope=0.01: where(x > 0, x, x * negative_slope),
    "maximum": maximum,
    "minimum": minimum,
    "mul": operator.mul,
    "neg": operator.neg,
    "pow": _power,
    "reciprocal": lambda x: 1 / x,
    "relu": lambda x: greatest(x, 0),
    "remainder": lambda x, y: modulo(x, _divisor(y)),
    "round": _round,
    "sigmoid": sigmoid,
    "sign": sign,
    "sub": lambda x, y, alpha=1: x - _scaled(y, alpha),
}
"""Their operands have the dtype that the result is computed in."""

TESTS: Mapping[str, Callable[..., Value]] = {
    **{name: getattr(operator, name) for name in ("lt", "le", "gt", "ge")},
    "eq": equal,
    "ne": unequal,
    "isinf": lambda x: equal(abs(x), math.inf) if x.is_float else unequal(x, x),
    "isnan": is_nan,
    "signbit": lambda x: (function("copysign", 1, x) if x.is_float else x) < 0,
    "logical_and": lambda x, y: x.to("bool") & y.to("bool"),
    "logical_not": lambda x: ~x.to("bool"),
    "logical_or": lambda x, y: x.to("bool") | y.to("bool"),
    "logical_xor": lambda x, y: x.to("bool") ^ y.to("bool"),
}
"""Their operands have the dtype that they have in common."""
