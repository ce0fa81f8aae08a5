"""Folds, by the op that a reduction's body combines with."""

import math
from collections.abc import Sequence

from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.linalg import floats, integers
from neuron_mlir.passes.linalg.floats import BOOL, F32, I32, cast, select
from neuron_mlir.passes.linalg.terms import EXACT_IN_FLOAT, Apply, Special, Term, reduce

COMBINERS: dict[str, tuple[AluOp, float | None]] = {
    "arith.addf": (AluOp.add, 0),
    "arith.subf": (AluOp.add, None),
    "arith.mulf": (AluOp.multiply, 1),
    "arith.maximumf": (AluOp.maximum, -math.inf),
    "arith.minimumf": (AluOp.minimum, math.inf),
    "arith.maxnumf": (AluOp.maximum, None),
    "arith.minnumf": (AluOp.minimum, None),
    "arith.addi": (AluOp.add, 0),
    "arith.subi": (AluOp.add, None),
    "arith.muli": (AluOp.multiply, 1),
    "arith.maxsi": (AluOp.maximum, None),
    "arith.minsi": (AluOp.minimum, None),
    "arith.maxui": (AluOp.maximum, 0),
    "arith.minui": (AluOp.minimum, None),
    "arith.andi": (AluOp.bitwise_and, None),
    "arith.ori": (AluOp.bitwise_or, 0),
    "arith.xori": (AluOp.bitwise_xor, 0),
}
"""How the elements fold among themselves, and the initial value that then changes nothing."""

_LOGICAL = {
    AluOp.bitwise_and: AluOp.logical_and,
    AluOp.bitwise_or: AluOp.logical_or,
    AluOp.bitwise_xor: AluOp.logical_xor,
}
_SHORTEST_GROUP = 128  # products that must add up exactly for the Tensor engine to be of use


def fold(combiner: str, x: Term, axes: Sequence[int], initial: Term) -> Term:
    """The elements along `axes`, combined with each other but not yet with `initial`."""
    op = COMBINERS[combiner][0]
    if combiner.endswith("numf"):
        is_number = floats.is_number(x)
        folded = reduce(op, x.dtype, select(is_number, x, _LOSERS[op]), axes)
        if initial.constant is not None and not math.isnan(initial.constant):
            return folded
        return select(reduce(AluOp.maximum, BOOL, is_number, axes), folded, math.nan)
    if x.dtype.is_float:
        return cast(reduce(op, F32, x, axes, _factors(x) if op is AluOp.add else ()), x.dtype)
    if op.is_bitvec:
        return reduce(_LOGICAL[op] if x.dtype is BOOL else op, x.dtype, x, axes)
    wide = integers.as_unsigned(x) if combiner.endswith("ui") else integers.signed(x)
    if op in _LOSERS:
        return integers.wrapped(_extreme(op, wide, axes), x.dtype)
    factors = _factors(wide) if op is AluOp.add else ()
    return integers.wrapped(reduce(op, I32, wide, axes, factors), x.dtype)


_LOSERS = {AluOp.maximum: -math.inf, AluOp.minimum: math.inf}


def _extreme(op: AluOp, x: Term, axes: Sequence[int]) -> Term:
    """Beyond what float32 holds: the best high half, and the best low half that goes with it."""
    if x.node.magnitude <= EXACT_IN_FLOAT:
        return reduce(op, x.dtype, x, axes)
    high, low = integers.halves(x)
    best = reduce(op, F32, high, axes)
    rest = reduce(op, F32, select(floats.equal(high, best), cast(low, F32), _LOSERS[op]), axes)
    return floats.alu(AluOp.bitwise_or, cast(best, x.dtype), cast(rest, x.dtype), x.dtype)


def _factors(x: Term) -> list[Term]:
    """If it is a product that the Tensor engine can add up, its two sides, before any widening."""
    if not (isinstance(x.node, Apply) and x.node.function is AluOp.multiply):
        return []
    if x.dtype.is_integer and x.node.magnitude * _SHORTEST_GROUP > EXACT_IN_FLOAT:
        return []
    factors = [_unwidened(side.through(x.index, x.shape)) for side in x.node.operands]
    is_narrow = all(side.dtype in (DType.bfloat16, DType.float16) for side in factors)
    return factors if is_narrow else [cast(side, _carrier(factors)) for side in factors]


def _carrier(factors: Sequence[Term]) -> DType:
    """bfloat16 holds every value of one byte, and multiplies four times as fast as float32."""
    fits = all(side.dtype.size == 1 or side.dtype is DType.bfloat16 for side in factors)
    return DType.bfloat16 if fits else F32


def _unwidened(x: Term) -> Term:
    if isinstance(x.node, Apply) and x.node.function is Special.cast and x.dtype in (F32, I32):
        (source,) = x.node.operands
        if source.dtype.size < x.dtype.size and (x.dtype is F32 or source.dtype.is_integer):
            return source.through(x.index, x.shape)
    return x


def softmax(x: Term, axis: int) -> Term:
    weights = floats.exp(floats.subtract(x, reduce(AluOp.maximum, F32, x, [axis])))
    scale = floats.reciprocal(reduce(AluOp.add, F32, weights, [axis]))
    return floats.alu(AluOp.multiply, weights, scale, x.dtype)
