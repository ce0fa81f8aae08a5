"""The float ops of `arith` and `math`, from what the engines have. They work in float32."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import permutations

import numpy as np
from xdsl.dialects.utils import FastMathFlag

from neuron_mlir.numerics.activation import ERFC_LIMIT, Activation, scaled_erfc
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.casts import float_limits
from neuron_mlir.passes.linalg import angles, integers
from neuron_mlir.passes.linalg.operators import (
    BOOL,
    F32,
    FRACTION_BITS,
    absolute,
    activation,
    add,
    alu,
    bit_and,
    bit_or,
    bitcast,
    bits_of,
    both,
    cast,
    copysign,
    either,
    equal,
    exp,
    greater,
    is_finite,
    is_number,
    is_ordinary,
    less,
    maximum,
    minimum,
    multiply,
    negate,
    power_of_two,
    reciprocal,
    select,
    shift_left,
    sign_mask,
    signed_as,
    subtract,
    tanh,
    to_multiple,
    toward_range,
)
from neuron_mlir.passes.linalg.rounding import divide, multiply_add, remainder, times_reciprocal
from neuron_mlir.passes.linalg.terms import Apply, Term, operands_if

_WHOLE = 2.0**FRACTION_BITS  # every float32 of this magnitude or more is a whole number
_ERFC_DEGREE = 11
_RESCALE = 88  # binades that bring any float32 within the Scalar engine's ranges

LOSERS = {AluOp.maximum: -math.inf, AluOp.minimum: math.inf}
SIGN_OF = {AluOp.maximum: AluOp.bitwise_and, AluOp.minimum: AluOp.bitwise_or}
"""How the sign of an extreme follows from those of the values, if -0 is less than 0."""


def with_ordered_zeros(op: AluOp, extreme: Term, signs: Term) -> Term:
    """The engines may pick either of two zeros. `signs` is the values' bits under `SIGN_OF`."""
    bits, mask = bits_of(extreme), sign_mask(extreme.dtype)
    if op is AluOp.maximum:
        bits = bit_and(bits, bit_or(signs, ~mask))
    else:
        bits = bit_or(bits, bit_and(signs, mask))
    result = bitcast(bits, extreme.dtype)
    assert isinstance(result.node, Apply)
    return replace(result, node=replace(result.node, equals=extreme))


def _extreme(op: AluOp, x: Term, y: Term) -> Term:
    for known, other in ((x, y), (y, x)):
        if known.constant == LOSERS[op]:
            return other
        if known.constant:
            return alu(op, x, y)
        if known.constant == 0 and op is AluOp.maximum and math.copysign(1, known.constant) > 0:
            return add(maximum(x, y), 0.0)
    x, y = cast(x, F32), cast(y, F32)
    signs = alu(SIGN_OF[op], left := bits_of(x), bits_of(y), left.dtype)
    return with_ordered_zeros(op, alu(op, x, y), signs)


def _ignoring_nan(op: AluOp, x: Term, y: Term) -> Term:
    for known, other in ((x, y), (y, x)):
        if known.constant is not None:
            is_nan = math.isnan(known.constant)
            return other if is_nan else select(is_number(other), alu(op, x, y), known)
    return alu(op, select(is_number(x), x, y), select(is_number(y), y, x))


def _nearest_size(size: Term) -> Term:
    """Ties go to even."""
    clamped = minimum(size, _WHOLE)
    return subtract(size, subtract(clamped, subtract(add(clamped, _WHOLE), _WHOLE)))


def _nearest(x: Term) -> Term:
    return signed_as(_nearest_size(absolute(x)), x)


def _whole_part(size: Term) -> Term:
    return subtract(near := _nearest_size(size), greater(near, size))


def trunc(x: Term) -> Term:
    return signed_as(_whole_part(absolute(x)), x)


def _round(x: Term) -> Term:
    """Ties go away from zero."""
    below = _whole_part(size := absolute(x))
    return signed_as(add(below, alu(AluOp.greater_equal, subtract(size, below), 0.5)), x)


def _in_range(function: Activation, x: Term) -> tuple[Term, Term | None]:
    """The function of `x` times a power of two that suits its tables, and that exponent if any."""
    assert function.accurate_range
    (low, high), limits = function.accurate_range, float_limits(x.dtype)
    if low <= float(limits.smallest_subnormal) and float(limits.max) <= high:
        return activation(function, x), None
    exponent = toward_range(x, low, high, _RESCALE)
    return activation(function, multiply(x, power_of_two(exponent))), exponent


def _root(function: Activation, power: float, x: Term) -> Term:
    root, exponent = _in_range(function, x)
    return root if exponent is None else multiply(root, power_of_two(multiply(exponent, -power)))


_sqrt = partial(_root, Activation.sqrt, 0.5)


def _log(x: Term) -> Term:
    log, exponent = _in_range(Activation.log, x)
    return log if exponent is None else subtract(log, multiply(exponent, math.log(2)))


def _exact_at_powers(base: float, x: Term) -> Term:
    """The logarithm. One that should be whole has to be, since `floor` often follows."""
    whole = to_multiple(rough := multiply(_log(x), 1 / math.log(base)), 1.0)
    is_close = less(absolute(subtract(rough, whole)), 2.0**-10)  # subnormal powers are inexact
    return select(both(is_close, equal(_power(x.filled(base, F32), whole), x)), whole, rough)


def _cube_root(x: Term) -> Term:
    """float32 lacks 1 / 3, so a step of Newton's method follows."""
    root = _power(size := absolute(x), x.filled(1 / 3, F32))
    excess = subtract(root, times_reciprocal(size, multiply(root, root)))
    return signed_as(select(is_ordinary(x), subtract(root, multiply(excess, 1 / 3)), size), x)


def _other_leg(x: Term) -> Term:
    return _sqrt(multiply(subtract(1.0, x), add(1.0, x)))


def _arcsinh(x: Term) -> Term:
    square = multiply(size := absolute(x), size)
    excess = add(size, times_reciprocal(square, add(_sqrt(add(square, 1.0)), 1.0)))
    return copysign(_area(size, excess), x)


def _arccosh(x: Term) -> Term:
    above = subtract(x, 1.0)
    return _area(x, add(above, multiply(_sqrt(above), _sqrt(add(x, 1.0)))))


def _area(x: Term, excess: Term) -> Term:
    """log(1 + excess), which for a large x is log(2 * x), and might overflow on the way."""
    return select(greater(x, _WHOLE), add(_log(x), math.log(2)), _log1p(excess))


def _log1p(x: Term) -> Term:
    """Near 0, the logarithm of the rounded sum, scaled by what the rounding did to x."""
    kept = subtract(total := add(x, 1.0), 1.0)
    scaled = multiply(plain := _log(total), times_reciprocal(x, kept))
    return select(less(absolute(x), 1.0), select(equal(kept, 0.0), x, scaled), plain)


def _expm1(x: Term) -> Term:
    half, size = tanh(multiply(x, 0.5)), absolute(x)
    near_zero = times_reciprocal(multiply(half, 2.0), subtract(1.0, half))
    near_zero = select(less(size, 0.5 / _WHOLE), x, near_zero)
    return select(less(size, 1.0), near_zero, subtract(exp(x), 1.0))


def _hyperbolic(combine: Callable[[Term, Term], Term], rise: Term, fall: Term, x: Term) -> Term:
    """Half of two exponentials of |x| combined. The larger may overflow before its half does."""
    root, plain = exp(multiply(absolute(x), 0.5)), multiply(combine(rise, fall), 0.5)
    return select(is_finite(rise), plain, multiply(multiply(root, 0.5), root))


def _sinh(x: Term) -> Term:
    size = absolute(x)
    return copysign(_hyperbolic(subtract, _expm1(size), _expm1(negate(size)), x), x)


def _cosh(x: Term) -> Term:
    return _hyperbolic(add, exp(size := absolute(x)), exp(negate(size)), x)


def _power(x: Term, y: Term) -> Term:
    return multiply(x, x) if y.constant == 2 else alu(AluOp.power, cast(x, F32), cast(y, F32))


def _whole_power(x: Term, count: Term) -> Term:
    """float32 would make a large odd count even."""
    if count.node.magnitude <= 2 * _WHOLE:
        return _power(x, count)
    sign = bit_and(bits_of(cast(x, F32)), shift_left(count, 31))
    return bitcast(bit_or(bits_of(_power(absolute(x), integers.to_float(count))), sign), F32)


def logistic(one: Term, total: Term) -> Term | None:
    """Their quotient as one activation, if it is 1 / (1 + exp(x))."""
    sides = operands_if(AluOp.add, total) if one.constant == 1 and total.dtype is F32 else []
    for unit, other in permutations(sides, 2):
        if unit.constant == 1 and (exponents := operands_if(Activation.exp, other)):
            return activation(Activation.sigmoid, multiply(exponents[0], -1.0))
    return None


def _erfc(x: Term) -> Term:
    """`1 - erf(x)` would lose the tail, so it is exp(-x * x) times a slowly changing function."""
    size = minimum(absolute(x), ERFC_LIMIT)
    series = scaled_erfc(_ERFC_DEGREE)
    shift, scale = series.mapparms()
    variable = add(multiply(reciprocal(add(size, 2.0)), 2 * scale), shift)
    total = x.filled(0.0, F32)
    for coefficient in np.polynomial.chebyshev.cheb2poly(series.coef)[::-1]:
        total = add(multiply(total, variable), float(coefficient))
    tail = multiply(exp(multiply(multiply(size, size), -1.0)), total)
    return select(less(x, 0.0), subtract(2.0, tail), tail)


def compare(predicate: str, x: Term, y: Term) -> Term:
    """`arith.cmpf`. An unordered test is the denial of an ordered one."""
    if predicate in _ORDERED:
        return alu(_ORDERED[predicate], x, y, BOOL)
    if predicate in _DENIALS:
        return equal(compare(_DENIALS[predicate], x, y), 0)
    if predicate == "one":
        return either(less(x, y), greater(x, y))
    return both(is_number(x), is_number(y)) if predicate == "ord" else x.filled(0, BOOL)


_ORDERED = {
    "oeq": AluOp.equal,
    "ogt": AluOp.greater,
    "oge": AluOp.greater_equal,
    "olt": AluOp.less,
    "ole": AluOp.less_equal,
    "une": AluOp.not_equal,
}
_DENIALS = {
    "ueq": "one",
    "ugt": "ole",
    "uge": "olt",
    "ult": "oge",
    "ule": "ogt",
    "uno": "ord",
    "true": "false",
}

OPS: dict[str, Callable[..., Term]] = {
    "arith.addf": add,
    "arith.subf": subtract,
    "arith.mulf": multiply,
    "arith.divf": divide,
    "arith.remf": remainder,
    "arith.negf": negate,
    "arith.maximumf": partial(_extreme, AluOp.maximum),
    "arith.minimumf": partial(_extreme, AluOp.minimum),
    "arith.maxnumf": partial(_ignoring_nan, AluOp.maximum),
    "arith.minnumf": partial(_ignoring_nan, AluOp.minimum),
    "math.absf": absolute,
    "math.isnan": lambda x: compare("une", x, x),
    "math.isinf": lambda x: equal(absolute(x), math.inf),
    "math.isfinite": is_finite,
    "math.copysign": copysign,
    "math.fma": multiply_add,
    "math.floor": lambda x: subtract(near := _nearest(x), greater(near, x)),
    "math.ceil": lambda x: copysign(add(near := _nearest(x), less(near, x)), x),
    "math.trunc": trunc,
    "math.round": _round,
    "math.roundeven": _nearest,
    "math.sqrt": _sqrt,
    "math.cbrt": _cube_root,
    "math.rsqrt": partial(_root, Activation.rsqrt, -0.5),
    "math.powf": _power,
    "math.fpowi": _whole_power,
    "math.exp": exp,
    "math.exp2": lambda x: _power(x.filled(2.0, F32), x),
    "math.expm1": _expm1,
    "math.log": _log,
    "math.log2": partial(_exact_at_powers, 2.0),
    "math.log10": partial(_exact_at_powers, 10.0),
    "math.log1p": _log1p,
    "math.erf": partial(activation, Activation.erf),
    "math.erfc": _erfc,
    "math.sin": lambda x: angles.sine_and_cosine(x)[0],
    "math.cos": lambda x: angles.sine_and_cosine(x)[1],
    "math.tan": lambda x: times_reciprocal(*angles.sine_and_cosine(x)),
    "math.asin": lambda x: angles.arctan2(x, _other_leg(x)),
    "math.acos": lambda x: angles.arctan2(_other_leg(x), x),
    "math.atan": angles.arctan,
    "math.atan2": angles.arctan2,
    "math.asinh": _arcsinh,
    "math.acosh": _arccosh,
    "math.atanh": lambda x: multiply(subtract(_log1p(x), _log1p(negate(x))), 0.5),
    "math.tanh": tanh,
    "math.sinh": _sinh,
    "math.cosh": _cosh,
}

SHORT_FORMS: dict[str, tuple[FastMathFlag, Callable[..., Term]]] = {
    "arith.divf": (FastMathFlag.ALLOW_RECIP, times_reciprocal),
    "arith.maximumf": (FastMathFlag.NO_SIGNED_ZEROS, maximum),
    "arith.minimumf": (FastMathFlag.NO_SIGNED_ZEROS, minimum),
    "arith.maxnumf": (FastMathFlag.NO_NANS, maximum),
    "arith.minnumf": (FastMathFlag.NO_NANS, minimum),
    "math.fma": (FastMathFlag.APPROX_FUNC, lambda x, y, z: add(multiply(x, y), z)),
    "math.sin": (FastMathFlag.APPROX_FUNC, angles.rough_sine),
    "math.cos": (FastMathFlag.APPROX_FUNC, partial(angles.rough_sine, phase=0.5)),
    "math.tan": (FastMathFlag.APPROX_FUNC, angles.rough_tangent),
}
"""What an op becomes if it has this `fastmath` flag."""
