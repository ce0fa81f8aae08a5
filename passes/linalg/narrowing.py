"""Integers of 64 bits, held in 32. Where a result might not fit, the run checks that it does."""

from collections.abc import Callable, Sequence

from neuron_mlir.diagnostics import Error
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.passes.linalg import integers, lookups
from neuron_mlir.passes.linalg.operators import (
    I32,
    absolute,
    alu,
    greater,
    less,
    power_of_two,
    select,
    subtract,
)
from neuron_mlir.passes.linalg.terms import COSTLY, Apply, Check, Special, Term, own
from neuron_mlir.wire.guards import INTEGER_RANGE

LIMIT = 1 << 31

_GROWING = {"addi": AluOp.add, "subi": AluOp.subtract, "muli": AluOp.multiply}
_UNSIGNED = ("divui", "remui", "ceildivui", "shrui", "uitofp", "extui", "index_castui")
"""A negative operand stands for a number that needs all 64 bits."""


def evaluate(kind: str, operands: Sequence[Term], narrow: Callable[..., Term]) -> Term:
    """An op of `arith` on such integers, given what it would be on 32 bits."""
    x, y = operands[0], operands[-1]
    if kind in _UNSIGNED and x.dtype is I32:
        operands = [_natural(each) for each in operands]
        if kind in ("extui", "index_castui"):
            return operands[0]
    if kind in ("shrui", "shrsi"):
        return integers.OPS["arith.shrsi"](operands[0], _at_most(y, 31))
    if kind == "shli":
        result = narrow(x, _at_most(y, 31))
        rough = alu(AluOp.multiply, integers.to_float(x), power_of_two(_at_most(y, 63)))
        return near(result, rough)
    if kind in ("fptosi", "fptoui"):  # beyond 64 bits it is undefined, and often then discarded
        fits, is_defined = (less(absolute(x), float(1 << bits)) for bits in (31, 63))
        return _checked(narrow(select(fits, x, 0.0)), greater(is_defined, fits))
    result = narrow(*operands)
    if kind in _GROWING and (result.node.magnitude >= LIMIT or result.constant is not None):
        return near(result, alu(_GROWING[kind], integers.to_float(x), integers.to_float(y)))
    return result


def near(result: Term, rough: Term) -> Term:
    """A result that has wrapped around is far from what float32 makes of the same op."""
    return _checked(
        result, greater(absolute(subtract(rough, integers.to_float(result))), LIMIT / 2)
    )


def _at_most(count: Term, most: int) -> Term:
    return integers.OPS["arith.minui"](count, count.filled(most, I32))


def _natural(x: Term) -> Term:
    if (row := lookups.as_affine(x)) and min(row) >= 0:
        return x
    return _checked(x, integers.compare("slt", x, x.filled(0, I32)))


def _checked(x: Term, fails: Term) -> Term:
    if fails.constant:
        raise Error("this gives an integer that needs more than 32 bits", "unsupported")
    if fails.constant is not None:
        return x
    check = Check(fails, INTEGER_RANGE)
    return own(
        Apply((x,), Special.bitcast, dtype=I32, bound=x.node.bound, cost=COSTLY, check=check)
    )
