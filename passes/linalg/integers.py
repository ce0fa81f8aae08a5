"""The integer ops of `arith`, exactly, on engines that mostly compute in float32.

Operands are widened to 32 bits, and results wrap to their own width.
"""

from collections.abc import Callable
from functools import partial

from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.linalg.operators import (
    BOOL,
    F32,
    I32,
    add,
    alu,
    bit_xor,
    bitcast,
    both,
    cast,
    multiply,
    reciprocal,
    select,
    shift_right,
    subtract,
)
from neuron_mlir.passes.linalg.rounding import odd_sum
from neuron_mlir.passes.linalg.terms import EXACT_IN_FLOAT, Term

_TESTS = {
    "eq": AluOp.equal,
    "ne": AluOp.not_equal,
    "lt": AluOp.less,
    "le": AluOp.less_equal,
    "gt": AluOp.greater,
    "ge": AluOp.greater_equal,
}
_LOW_HALF = 0xFFFF
_NEARLY_ONE = 1 - 2.0**-18  # further below than a few float32 roundings can add


def signed(x: Term) -> Term:
    """Sign-extended to 32 bits."""
    return alu(AluOp.multiply, cast(x, I32), -1, I32, bound=1) if x.dtype is BOOL else cast(x, I32)


def unsigned(x: Term) -> Term:
    """Zero-extended to 32 bits."""
    return x if x.dtype is I32 else cast(as_unsigned(x), I32)


def as_unsigned(x: Term) -> Term:
    return x if x.dtype is BOOL else bitcast(x, x.dtype.bits)


def wrapped(x: Term, dtype: DType) -> Term:
    """The low bits."""
    if dtype is BOOL and x.dtype is not BOOL:
        return cast(alu(AluOp.bitwise_and, cast(x, I32), 1, I32), BOOL)
    return bitcast(x, dtype)


def halves(x: Term) -> tuple[Term, Term]:
    """Two parts that add up to a 32-bit value, and that float32 holds exactly."""
    high = alu(AluOp.bitwise_and, x, ~_LOW_HALF, x.dtype)
    return high, alu(AluOp.bitwise_and, x, _LOW_HALF, x.dtype, bound=_LOW_HALF)


def to_float(x: Term, dtype: DType = F32) -> Term:
    """The nearest float, rounded once. Only floats are rounded, as the run-time checks ask."""
    if x.node.magnitude <= EXACT_IN_FLOAT or (x.constant is not None and dtype is F32):
        return cast(x, dtype)
    high, low = (cast(half, F32) for half in halves(x))
    return cast(add(high, low) if dtype is F32 else odd_sum(high, low), dtype)


def compare(predicate: str, x: Term, y: Term) -> Term:
    """`arith.cmpi`. A rounded difference still has the right sign."""
    if predicate.startswith("u"):
        x, y = as_unsigned(x), as_unsigned(y)
    elif predicate.startswith("s") and x.dtype is BOOL:
        x, y = y, x
    test = _TESTS[predicate[-2:]]
    if max(x.node.magnitude, y.node.magnitude) <= EXACT_IN_FLOAT:
        return alu(test, x, y, BOOL)
    if min(x.node.magnitude, y.node.magnitude) < EXACT_IN_FLOAT:  # rounding keeps the order
        return alu(test, to_float(x), to_float(y), BOOL)
    high, low = (subtract(*pair) for pair in zip(halves(x), halves(y), strict=True))
    return alu(test, add(high, low), 0.0, BOOL)


def _arithmetic(op: AluOp, x: Term, y: Term) -> Term:
    x, y = signed(x), signed(y)
    left, right = x.node.magnitude, y.node.magnitude
    return alu(op, x, y, I32, bound=left * right if op is AluOp.multiply else left + right)


def _bitwise(op: AluOp, logical: AluOp, x: Term, y: Term) -> Term:
    if x.dtype is BOOL:
        return alu(logical, x, y, BOOL)
    return alu(op, x, y, x.dtype, bound=2 * max(x.node.magnitude, y.node.magnitude))


def _shift(op: AluOp, x: Term, count: Term) -> Term:
    """A count beyond the width gives poison, so any result will do."""
    if count.constant is not None:
        return alu(op, unsigned(x), count.constant % 32, I32)
    return alu(op, unsigned(x), unsigned(count), I32)


def _is_negative(x: Term) -> Term:
    return cast(shift_right(x, 31), BOOL)


def _shift_signed(x: Term, count: Term) -> Term:
    """NKI has no name for the arithmetic shift, so a negative value is shifted inverted."""
    sign = signed(_is_negative(x := signed(x)))
    shifted = _shift(AluOp.right_shift, alu(AluOp.bitwise_xor, x, sign, I32), count)
    return alu(AluOp.bitwise_xor, shifted, sign, I32)


def _choose(predicate: str, x: Term, y: Term) -> Term:
    bound = max(x.node.magnitude, y.node.magnitude)
    if predicate[0] == "s" and x.dtype is not BOOL and bound <= EXACT_IN_FLOAT:
        return alu(AluOp.maximum if predicate == "sgt" else AluOp.minimum, x, y, x.dtype, bound)
    return select(compare(predicate, x, y), x, y)


_plus, _minus, _times = (
    partial(_arithmetic, op) for op in (AluOp.add, AluOp.subtract, AluOp.multiply)
)


def _negated(x: Term) -> Term:
    return _minus(x.filled(0, I32), x)


def _absolute(x: Term) -> Term:
    return select(_is_negative(x := signed(x)), _negated(x), x)


def _divide_unsigned(x: Term, y: Term) -> tuple[Term, Term]:
    """The quotient and the remainder. No engine divides, so it is estimated in float32.

    Each estimate is too low, and right to 17 bits. After two, the quotient lacks 1 at most.
    """
    rest, divisor, parts = unsigned(x), unsigned(y), []
    inverse = multiply(reciprocal(to_float(as_unsigned(divisor))), _NEARLY_ONE)
    for _ in range(2):
        estimate = multiply(to_float(as_unsigned(rest)), inverse)
        parts.append(bitcast(cast(subtract(estimate, 0.5), DType.uint32), I32))
        rest = _minus(rest, _times(parts[-1], divisor))
    last = unsigned(compare("uge", rest, divisor))
    return _plus(_plus(*parts), last), _minus(rest, _times(last, divisor))


def _ceiling_unsigned(x: Term, y: Term) -> Term:
    quotient, rest = _divide_unsigned(x, y)
    return _plus(quotient, _is_not_zero(rest))


def _divide_signed(x: Term, y: Term, toward: int = 0) -> Term:
    """The quotient, rounded toward zero or else toward the infinity of that sign."""
    quotient, rest = _divide_unsigned(_absolute(x), _absolute(y))
    is_negative = _is_negative(bit_xor(signed(x), signed(y)))
    outward = _plus(quotient, _is_not_zero(rest))
    negative = _negated(outward if toward < 0 else quotient)
    return select(is_negative, negative, outward if toward > 0 else quotient)


def _zero_extended(x: Term) -> Term:
    """From 32 bits it loses its bound, since a small negative value becomes a large one."""
    return bitcast(as_unsigned(x), I32) if x.dtype is I32 else unsigned(x)


def _power(x: Term, count: Term) -> Term:
    """By squaring. Only 1 and -1 have a reciprocal that is not 0."""
    result, square, count = x.filled(1, I32), signed(x), signed(count)
    most = 31 if count.constant is None else abs(int(count.constant)).bit_length()
    for bit in range(min(most, count.node.magnitude.bit_length())):
        is_set = cast(alu(AluOp.bitwise_and, shift_right(count, bit), 1, I32), BOOL)
        result, square = select(is_set, _times(result, square), result), _times(square, square)
    is_fraction = both(_is_negative(count), compare("ne", _absolute(x), result.filled(1, I32)))
    return select(is_fraction, result.filled(0, I32), result)


def _is_not_zero(x: Term) -> Term:
    return unsigned(compare("ne", x, x.filled(0, x.dtype)))


OPS: dict[str, Callable[..., Term]] = {
    "arith.addi": _plus,
    "arith.subi": _minus,
    "arith.muli": _times,
    "arith.divui": lambda x, y: _divide_unsigned(x, y)[0],
    "arith.remui": lambda x, y: _divide_unsigned(x, y)[1],
    "arith.ceildivui": _ceiling_unsigned,
    "arith.divsi": _divide_signed,
    "arith.remsi": lambda x, y: _minus(x, _times(_divide_signed(x, y), y)),
    "arith.floordivsi": partial(_divide_signed, toward=-1),
    "arith.ceildivsi": partial(_divide_signed, toward=1),
    "arith.andi": partial(_bitwise, AluOp.bitwise_and, AluOp.logical_and),
    "arith.ori": partial(_bitwise, AluOp.bitwise_or, AluOp.logical_or),
    "arith.xori": partial(_bitwise, AluOp.bitwise_xor, AluOp.logical_xor),
    "arith.shli": partial(_shift, AluOp.left_shift),
    "arith.shrui": partial(_shift, AluOp.right_shift),
    "arith.shrsi": _shift_signed,
    "arith.maxsi": partial(_choose, "sgt"),
    "arith.minsi": partial(_choose, "slt"),
    "arith.maxui": partial(_choose, "ugt"),
    "arith.minui": partial(_choose, "ult"),
    "arith.extsi": signed,
    "arith.index_cast": signed,
    "arith.index_castui": _zero_extended,
    "arith.extui": _zero_extended,
    "arith.trunci": lambda x: x,
    "math.absi": _absolute,
    "math.ipowi": _power,
}
