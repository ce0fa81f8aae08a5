"""The float ops of `arith` and `math`, from what the engines have. They work in float32."""

import math
from collections.abc import Callable
from functools import partial, reduce
from itertools import product

import numpy as np

from neuron_mlir.numerics.activation import Activation
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.casts import from_float, to_float
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.linalg.terms import Apply, Special, Term, apply

F32, I32, BOOL = DType.float32, DType.int32, DType.bool_
Operand = Term | float

_WHOLE = 2.0**23  # every float32 of this magnitude or more is a whole number
_PI_PARTS = (3.140625, 9.675025939941406e-4, 1.509957990978376e-7)  # after Cody and Waite


def alu(op: AluOp, left: Operand, right: Operand, dtype: DType = F32, bound: int = 0) -> Term:
    like = left if isinstance(left, Term) else right
    assert isinstance(like, Term)
    kind = like.dtype if dtype.is_integer and like.dtype.is_integer else F32
    sides = (side if isinstance(side, Term) else like.filled(side, kind) for side in (left, right))
    return apply(op, dtype, *sides, bound=bound)


add, subtract, multiply, maximum, minimum = (
    partial(alu, op)
    for op in (AluOp.add, AluOp.subtract, AluOp.multiply, AluOp.maximum, AluOp.minimum)
)
equal, less, greater, both, either = (
    partial(alu, op, dtype=BOOL)
    for op in (AluOp.equal, AluOp.less, AluOp.greater, AluOp.logical_and, AluOp.logical_or)
)


def cast(x: Term, dtype: DType) -> Term:
    """The nearest value of `dtype`."""
    if x.dtype is dtype:
        return x
    if x.constant is not None and dtype.is_float:
        return x.filled(rounded(x.constant, dtype), dtype)
    if x.constant is not None and x.dtype.is_integer:
        return x.filled(x.constant, dtype)
    return apply(Special.cast, dtype, x, bound=x.node.magnitude if x.dtype.is_integer else 0)


def rounded(value: float, dtype: DType) -> float:
    with np.errstate(over="ignore"):
        return float(to_float(from_float(np.array([value], np.float32), dtype), dtype)[0])


def bitcast(x: Term, dtype: DType) -> Term:
    return x if x.dtype is dtype else apply(Special.bitcast, dtype, x)


def select(condition: Term, chosen: Term, otherwise: Operand) -> Term:
    other = otherwise if isinstance(otherwise, Term) else chosen.filled(otherwise, chosen.dtype)
    if chosen.dtype is not other.dtype:
        chosen, other = cast(chosen, F32), cast(other, F32)
    bound = max(chosen.node.magnitude, other.node.magnitude)
    return apply(Special.select, chosen.dtype, condition, chosen, other, bound=bound)


def activation(function: Activation, x: Term) -> Term:
    return apply(function, F32, x)


exp, log, sqrt, tanh, absolute = (
    partial(activation, f)
    for f in (Activation.exp, Activation.log, Activation.sqrt, Activation.tanh, Activation.abs)
)


def reciprocal(x: Term) -> Term:
    if x.constant is None:
        return apply(Special.reciprocal, F32, x)
    with np.errstate(all="ignore"):
        return x.filled(float(1 / np.float32(x.constant)), F32)


def divide(x: Term, y: Term) -> Term:
    if x.constant == 1:
        return reciprocal(y)
    return apply(AluOp.multiply, F32, x, reciprocal(y), divisor=y)


def corrected(x: Term) -> Term:
    """If it is a quotient, with its last bit put right: 41 * (1 / 41) would round down to 0.

    The remainder is found as in Dekker's product, from halves that multiply exactly.
    """
    if not isinstance(x.node, Apply) or x.node.divisor is None or x.dtype is not F32:
        return x
    rest, inverse, divisor = (
        t.through(x.index, x.shape) for t in (*x.node.operands, x.node.divisor)
    )
    for left, right in product(_halves(x), _halves(divisor)):
        rest = subtract(rest, multiply(left, right))
    error = multiply(rest, inverse)
    return select(greater(absolute(error), 0.0), add(x, error), x)  # an infinity makes it NaN


def _halves(x: Term) -> tuple[Term, Term]:
    high = bitcast(alu(AluOp.bitwise_and, bitcast(x, I32), -(1 << 12), I32), F32)
    return high, subtract(x, high)


def is_number(x: Term) -> Term:
    return equal(x, x)


def _ignoring_nan(op: AluOp, x: Term, y: Term) -> Term:
    for known, other in ((x, y), (y, x)):
        if known.constant is not None:
            is_nan = math.isnan(known.constant)
            return other if is_nan else select(is_number(other), alu(op, x, y), known)
    return alu(op, select(is_number(x), x, y), select(is_number(y), y, x))


def copysign(x: Term, sign: Term) -> Term:
    size = alu(AluOp.bitwise_and, bitcast(cast(x, F32), I32), 0x7FFFFFFF, I32)
    top = alu(AluOp.bitwise_and, bitcast(cast(sign, F32), I32), -(1 << 31), I32)
    return bitcast(alu(AluOp.bitwise_or, size, top, I32), F32)


def _nearest(x: Term) -> Term:
    """Ties go to even."""
    clamped = minimum(maximum(x, -_WHOLE), _WHOLE)
    return subtract(x, subtract(clamped, cast(clamped, I32)))


def floor(x: Term) -> Term:
    return subtract(near := _nearest(x), greater(near, x))


def trunc(x: Term) -> Term:
    return copysign(floor(absolute(x)), x)


def _round(x: Term) -> Term:
    """Ties go away from zero."""
    below = floor(size := absolute(x))
    return copysign(add(below, alu(AluOp.greater_equal, subtract(size, below), 0.5)), x)


def _sine(x: Term, phase: float = 0.0) -> Term:
    """sin(x + phase * pi). The Scalar engine's holds near 0 only, so half turns come off first."""
    half_turns = cast(add(multiply(x, 1 / math.pi), phase), I32)
    multiple = subtract(half_turns, phase)
    angle = reduce(lambda rest, part: subtract(rest, multiply(multiple, part)), _PI_PARTS, x)
    flip = add(multiply(alu(AluOp.bitwise_and, half_turns, 1, I32), -2.0), 1.0)
    return activation(Activation.sin, multiply(angle, flip))


def _arctan(x: Term) -> Term:
    """Beyond 1, where the Scalar engine's gives out, it is a right angle less that of 1 / x."""
    is_large = greater(size := absolute(x), 1.0)
    angle = activation(Activation.arctan, select(is_large, reciprocal(size), size))
    return copysign(select(is_large, subtract(math.pi / 2, angle), angle), x)


def _arctan2(y: Term, x: Term) -> Term:
    """The angle within the first octant, mirrored into its own."""
    rise, run = absolute(y), absolute(x)
    slope = divide(minimum(rise, run), maximum(rise, run))
    slope = select(equal(rise, run), cast(greater(run, 0.0), F32), slope)  # 0 / 0 and inf / inf
    angle = activation(Activation.arctan, slope)
    angle = select(greater(rise, run), subtract(math.pi / 2, angle), angle)
    is_left = less(bitcast(cast(x, F32), I32), 0)
    return copysign(select(is_left, subtract(math.pi, angle), angle), y)


def _other_leg(x: Term) -> Term:
    return sqrt(multiply(subtract(1.0, x), add(1.0, x)))


def _arcsinh(x: Term) -> Term:
    square = multiply(size := absolute(x), size)
    excess = add(size, divide(square, add(sqrt(add(square, 1.0)), 1.0)))
    return copysign(_area(size, excess), x)


def _arccosh(x: Term) -> Term:
    above = subtract(x, 1.0)
    return _area(x, add(above, multiply(sqrt(above), sqrt(add(x, 1.0)))))


def _area(x: Term, excess: Term) -> Term:
    """log(1 + excess), which for a large x is log(2 * x), and might overflow on the way."""
    return select(greater(x, _WHOLE), add(log(x), math.log(2)), _log1p(excess))


def _log1p(x: Term) -> Term:
    """Near 0, the logarithm of the rounded sum, scaled by what the rounding did to x."""
    kept = subtract(total := add(x, 1.0), 1.0)
    scaled = select(equal(kept, 0.0), x, multiply(plain := log(total), divide(x, kept)))
    return select(less(absolute(x), 1.0), scaled, plain)


def _expm1(x: Term) -> Term:
    half = tanh(multiply(x, 0.5))
    near_zero = divide(multiply(half, 2.0), subtract(1.0, half))
    return select(less(absolute(x), 1.0), near_zero, subtract(exp(x), 1.0))


def _power(x: Term, y: Term) -> Term:
    return multiply(x, x) if y.constant == 2 else alu(AluOp.power, cast(x, F32), cast(y, F32))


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
    "arith.negf": lambda x: multiply(x, -1.0),
    "arith.maximumf": maximum,
    "arith.minimumf": minimum,
    "arith.maxnumf": partial(_ignoring_nan, AluOp.maximum),
    "arith.minnumf": partial(_ignoring_nan, AluOp.minimum),
    "math.absf": absolute,
    "math.isnan": lambda x: compare("une", x, x),
    "math.isinf": lambda x: equal(absolute(x), math.inf),
    "math.isfinite": lambda x: less(absolute(x), math.inf),
    "math.copysign": copysign,
    "math.fma": lambda x, y, z: add(multiply(x, y), z),
    "math.floor": floor,
    "math.ceil": lambda x: add(near := _nearest(x), less(near, x)),
    "math.trunc": trunc,
    "math.round": _round,
    "math.roundeven": _nearest,
    "math.sqrt": sqrt,
    "math.cbrt": lambda x: copysign(_power(absolute(x), x.filled(1 / 3, F32)), x),
    "math.rsqrt": partial(activation, Activation.rsqrt),
    "math.powf": _power,
    "math.fpowi": _power,
    "math.exp": exp,
    "math.exp2": lambda x: _power(x.filled(2.0, F32), x),
    "math.expm1": _expm1,
    "math.log": log,
    "math.log2": lambda x: multiply(log(x), 1 / math.log(2)),
    "math.log10": lambda x: multiply(log(x), 1 / math.log(10)),
    "math.log1p": _log1p,
    "math.erf": partial(activation, Activation.erf),
    "math.sin": _sine,
    "math.cos": partial(_sine, phase=0.5),
    "math.tan": lambda x: divide(_sine(x), _sine(x, 0.5)),
    "math.asin": lambda x: _arctan2(x, _other_leg(x)),
    "math.acos": lambda x: _arctan2(_other_leg(x), x),
    "math.atan": _arctan,
    "math.atan2": _arctan2,
    "math.asinh": _arcsinh,
    "math.acosh": _arccosh,
    "math.atanh": lambda x: multiply(subtract(_log1p(x), _log1p(multiply(x, -1.0))), 0.5),
    "math.tanh": tanh,
    "math.sinh": lambda x: multiply(subtract(_expm1(x), _expm1(multiply(x, -1.0))), 0.5),
    "math.cosh": lambda x: multiply(add(exp(x), exp(multiply(x, -1.0))), 0.5),
}
