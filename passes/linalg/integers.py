"""The integer ops of `arith`, exactly, on engines that mostly compute in float32.

Operands are widened to 32 bits, and results wrap to their own width.
"""

from collections.abc import Callable
from functools import partial

from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.linalg.floats import BOOL, I32, add, alu, bitcast, cast, select, subtract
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


def compare(predicate: str, x: Term, y: Term) -> Term:
    """`arith.cmpi`. A rounded difference still has the right sign."""
    if predicate.startswith("u"):
        x, y = as_unsigned(x), as_unsigned(y)
    elif predicate.startswith("s") and x.dtype is BOOL:
        x, y = y, x
    test = _TESTS[predicate[-2:]]
    if min(x.node.magnitude, y.node.magnitude) < EXACT_IN_FLOAT:
        return alu(test, x, y, BOOL)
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


def _shift_signed(x: Term, count: Term) -> Term:
    """NKI has no name for the arithmetic shift, so a negative value is shifted inverted."""
    sign = signed(alu(AluOp.less, x := signed(x), 0, BOOL))
    shifted = _shift(AluOp.right_shift, alu(AluOp.bitwise_xor, x, sign, I32), count)
    return alu(AluOp.bitwise_xor, shifted, sign, I32)


def _choose(predicate: str, x: Term, y: Term) -> Term:
    return select(compare(predicate, x, y), x, y)


OPS: dict[str, Callable[..., Term]] = {
    "arith.addi": partial(_arithmetic, AluOp.add),
    "arith.subi": partial(_arithmetic, AluOp.subtract),
    "arith.muli": partial(_arithmetic, AluOp.multiply),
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
    "arith.extui": unsigned,
    "arith.trunci": lambda x: x,
    "math.absi": lambda x: _choose(
        "sgt", signed(x), _arithmetic(AluOp.subtract, x.filled(0, I32), x)
    ),
}
