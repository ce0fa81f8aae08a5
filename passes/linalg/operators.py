"""What single instructions do to terms, and the steps on a float's bits that many ops share."""

from functools import partial

import numpy as np

from neuron_mlir.numerics.activation import Activation
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.casts import float_limits, from_float, numpy_dtype, to_float
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.linalg.terms import Special, Term, apply

F32, I32, BOOL = DType.float32, DType.int32, DType.bool_
Operand = Term | float

FRACTION_BITS, BIAS = 23, 127
FRACTION = (1 << FRACTION_BITS) - 1
_SIGNED = {dtype.size: dtype for dtype in (DType.int8, DType.int16, I32)}


def alu(op: AluOp, left: Operand, right: Operand, dtype: DType = F32, bound: int = 0) -> Term:
    like = left if isinstance(left, Term) else right
    assert isinstance(like, Term)
    kind = like.dtype if dtype.is_integer and like.dtype.is_integer else F32
    sides = (side if isinstance(side, Term) else like.filled(side, kind) for side in (left, right))
    return apply(op, dtype, *sides, bound=bound)


def _on_bits(op: AluOp, x: Term, other: Operand) -> Term:
    return alu(op, x, other, x.dtype)


add, subtract, multiply, maximum, minimum = (
    partial(alu, op)
    for op in (AluOp.add, AluOp.subtract, AluOp.multiply, AluOp.maximum, AluOp.minimum)
)
equal, unequal, less, greater = (
    partial(alu, op, dtype=BOOL) for op in (AluOp.equal, AluOp.not_equal, AluOp.less, AluOp.greater)
)
both, either = (partial(alu, op, dtype=BOOL) for op in (AluOp.logical_and, AluOp.logical_or))
bit_and, bit_or, bit_xor = (
    partial(_on_bits, op) for op in (AluOp.bitwise_and, AluOp.bitwise_or, AluOp.bitwise_xor)
)
shift_left, shift_right = (partial(_on_bits, op) for op in (AluOp.left_shift, AluOp.right_shift))


def activation(function: Activation, x: Term) -> Term:
    return apply(function, F32, x)


exp, tanh, absolute = (
    partial(activation, f) for f in (Activation.exp, Activation.tanh, Activation.abs)
)


def reciprocal(x: Term) -> Term:
    """The Vector engine's, which has no limit on its range."""
    if x.constant is None:
        return apply(Special.reciprocal, F32, x)
    with np.errstate(all="ignore"):
        return x.filled(float(1 / np.float32(x.constant)), F32)


def clamp(x: Term, low: float, high: float) -> Term:
    return minimum(maximum(x, low), high)


def select(condition: Term, chosen: Term, otherwise: Operand) -> Term:
    other = otherwise if isinstance(otherwise, Term) else chosen.filled(otherwise, chosen.dtype)
    if chosen.dtype is not other.dtype:
        chosen, other = cast(chosen, F32), cast(other, F32)
    bound = max(chosen.node.magnitude, other.node.magnitude)
    return apply(Special.select, chosen.dtype, condition, chosen, other, bound=bound)


def saturates(dtype: DType) -> bool:
    """Whether the engines write its largest value where MLIR overflows."""
    return dtype.is_float and dtype.size == 1


def cast(x: Term, dtype: DType) -> Term:
    """The nearest value of `dtype`."""
    if x.dtype is dtype:
        return x
    if x.constant is not None and dtype.is_float:
        return x.filled(_nearest(x.constant, dtype), dtype)
    if x.constant is not None and x.dtype.is_integer:
        return x.filled(x.constant, dtype)
    result = apply(Special.cast, dtype, x, bound=x.node.magnitude if x.dtype.is_integer else 0)
    return _overflowed(x, result) if saturates(dtype) else result


def _nearest(value: float, dtype: DType) -> float:
    with np.errstate(over="ignore"):
        values = np.array([value], np.float32)
        if saturates(dtype):
            return float(values.astype(numpy_dtype(dtype))[0])
        return float(to_float(from_float(values, dtype), dtype)[0])


def _overflowed(x: Term, saturated: Term) -> Term:
    """The bits after those of the largest value are infinity, or NaN in a format without one."""
    limits = float_limits(dtype := saturated.dtype)
    halfway = float(limits.max) + 2.0 ** (limits.maxexp - limits.nmant - 2)
    test = AluOp.greater if np.isfinite(_nearest(halfway, dtype)) else AluOp.greater_equal
    step = alu(test, absolute(x), halfway)
    return bitcast(add(bitcast(saturated, dtype.bits), step, dtype.bits), dtype)


def bitcast(x: Term, dtype: DType) -> Term:
    return x if x.dtype is dtype else apply(Special.bitcast, dtype, x)


def bits_of(x: Term) -> Term:
    return bitcast(x, _SIGNED[x.dtype.size])


def sign_mask(dtype: DType) -> int:
    return -(1 << 8 * dtype.size - 1)


def sign_bit(x: Term) -> Term:
    return bit_and(bits_of(x), sign_mask(x.dtype))


def negate(x: Term) -> Term:
    return bitcast(bit_xor(bits_of(x), sign_mask(x.dtype)), x.dtype)


def signed_as(size: Term, x: Term) -> Term:
    """A float32 that is not negative, with the sign of `x`."""
    return bitcast(bit_or(bits_of(size), sign_bit(cast(x, F32))), F32)


def copysign(x: Term, sign: Term) -> Term:
    return signed_as(absolute(x), sign)


def is_number(x: Term) -> Term:
    return equal(x, x)


def is_finite(x: Term) -> Term:
    return less(absolute(x), np.inf)


def is_ordinary(x: Term) -> Term:
    """Not zero, infinite or NaN."""
    return greater(add(size := absolute(x), size), size)


def power_of_two(exponent: Term) -> Term:
    """For a whole number from -126 to 127."""
    field = add(exponent, float(BIAS), I32, bound=2 * BIAS)
    return bitcast(shift_left(field, FRACTION_BITS), F32)


def toward_range(x: Term, low: float, high: float, binades: int) -> Term:
    """The exponent of a factor that moves magnitudes outside the range toward it."""
    size = absolute(x)
    return multiply(subtract(less(size, low, dtype=F32), greater(size, high, dtype=F32)), binades)


def unpack(x: Term) -> tuple[Term, Term]:
    """The significand, in [1, 2), and the exponent of an ordinary number, even a subnormal one."""
    lift = FRACTION_BITS + 1.0
    is_tiny = less(size := absolute(x), 2.0 ** (1 - BIAS), dtype=F32)
    bits = bits_of(multiply(maximum(multiply(is_tiny, 2**lift), 1.0), size))
    significand = bitcast(bit_or(bit_and(bits, FRACTION), BIAS << FRACTION_BITS), F32)
    field = shift_right(bit_and(bits, ~sign_mask(F32)), FRACTION_BITS)
    return significand, subtract(field, add(multiply(is_tiny, lift), BIAS))


def to_multiple(x: Term, unit: float) -> Term:
    """The nearest multiple of a power of two, for up to 2**22 of them."""
    shifter = 1.5 * 2**FRACTION_BITS * unit
    return subtract(add(x, shifter), shifter)
