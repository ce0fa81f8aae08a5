"""Folds, by the op that a reduction's body combines with."""

import math
from collections.abc import Callable, Collection, Sequence

from xdsl.dialects.utils import FastMathFlag

from neuron_mlir.numerics.activation import Activation
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.linalg import arrangements, floats, indices, integers, terms
from neuron_mlir.passes.linalg.floats import LOSERS
from neuron_mlir.passes.linalg.operators import (
    BOOL,
    F32,
    I32,
    bit_or,
    bitcast,
    bits_of,
    cast,
    equal,
    exp,
    is_number,
    select,
    sign_bit,
    subtract,
)
from neuron_mlir.passes.linalg.rounding import times_reciprocal
from neuron_mlir.passes.linalg.terms import COSTLY, Apply, Reduce, Scan, Special, Term, operands_if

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


def is_neutral(combiner: str, initial: Term) -> bool:
    half = 1 << 8 * initial.dtype.size - 1
    limits = {"arith.maxsi": -half, "arith.minsi": half - 1}
    return initial.constant is not None and initial.constant == limits.get(
        combiner, COMBINERS[combiner][1]
    )


def fold(
    combiner: str, x: Term, axes: Sequence[int], initial: Term, flags: Collection[FastMathFlag]
) -> Term:
    """The elements along `axes`, combined with each other but not yet with `initial`."""
    op = COMBINERS[combiner][0]
    if x.dtype.is_float:
        return cast(_fold_floats(combiner, x, axes, initial, flags), x.dtype)
    if op.is_bitvec:
        return terms.reduce(_LOGICAL[op] if x.dtype is BOOL else op, x.dtype, x, axes)
    wide = integers.as_unsigned(x) if combiner.endswith("ui") else integers.signed(x)
    if op in LOSERS:
        return integers.wrapped(extreme(op, wide, axes), x.dtype)
    factors = _factors(wide) if op is AluOp.add else ()
    return integers.wrapped(terms.reduce(op, I32, wide, axes, factors), x.dtype)


def _fold_floats(
    combiner: str, x: Term, axes: Sequence[int], initial: Term, flags: Collection[FastMathFlag]
) -> Term:
    op, start = COMBINERS[combiner][0], initial.constant
    if combiner.endswith("numf") and FastMathFlag.NO_NANS not in flags:
        folded = terms.reduce(
            op, F32, select(counts := is_number(x), cast(x, F32), LOSERS[op]), axes
        )
        if start is not None and not math.isnan(start):
            return folded
        return select(terms.reduce(AluOp.maximum, BOOL, counts, axes), folded, math.nan)
    factors = _factors(x) if op is AluOp.add else []
    folded = terms.reduce(op, F32, x, axes, factors)
    if FastMathFlag.NO_SIGNED_ZEROS in flags or combiner.endswith(("numf", "mulf")):
        return folded
    bits = bits_of(cast(x, F32))
    if op in LOSERS:
        return floats.with_ordered_zeros(
            op, folded, terms.reduce(floats.SIGN_OF[op], I32, bits, axes)
        )
    if factors or not (start is None or (start == 0 and math.copysign(1, start) < 0)):
        return folded
    # The engine's sum starts from 0, and so is never -0.
    sign = sign_bit(terms.reduce(AluOp.bitwise_and, I32, bits, axes))
    return bitcast(bit_or(bits_of(folded), sign), F32)


def extreme(op: AluOp, x: Term, axes: Sequence[int]) -> Term:
    """Beyond what float32 holds: the best high half, and the best low half that goes with it."""
    if x.node.magnitude <= terms.EXACT_IN_FLOAT:
        return terms.reduce(op, x.dtype, x, axes)
    high, low = integers.halves(x)
    best = terms.reduce(op, F32, high, axes)
    rest = terms.reduce(op, F32, select(equal(high, best), cast(low, F32), LOSERS[op]), axes)
    return bit_or(cast(best, x.dtype), cast(rest, x.dtype))


def _factors(x: Term) -> list[Term]:
    """If it is a product that the Tensor engine can add up, its two sides, before any widening."""
    if not (isinstance(x.node, Apply) and x.node.function is AluOp.multiply):
        return []
    if x.dtype.is_integer and x.node.magnitude * _SHORTEST_GROUP > terms.EXACT_IN_FLOAT:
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


def scan(combiner: str, x: Term, axis: int, combine: Callable[[Term, Term], Term]) -> Term:
    """The fold up to each place. What float32 cannot do goes by doubling (Hillis and Steele)."""
    size, bound = x.shape[axis], x.node.magnitude * x.shape[axis]
    is_small_sum = combiner == "arith.addi" and bound <= terms.EXACT_IN_FLOAT
    if is_small_sum or combiner in ("arith.addf", "arith.mulf"):
        found = terms.own(Scan((x,), COMBINERS[combiner][0], axis, dtype=F32, cost=COSTLY))
        if x.dtype.is_float:
            return cast(found, x.dtype)
        return integers.wrapped(terms.apply(Special.cast, I32, found, bound=bound), x.dtype)
    for distance in (1 << n for n in range((size - 1).bit_length())):
        earlier, later = (
            tuple(span if a == axis else range(n) for a, n in enumerate(x.shape))
            for span in (range(size - distance), range(distance, size))
        )
        sides = (x.through(indices.index_of(b), indices.shape_of(b)) for b in (earlier, later))
        x = arrangements.joined(x, [(later, combine(*sides))])
    return x


def softmax(x: Term, axis: int) -> Term:
    weights = exp(subtract(x, terms.reduce(AluOp.maximum, F32, x, [axis])))
    return cast(times_reciprocal(weights, terms.reduce(AluOp.add, F32, weights, [axis])), x.dtype)


def is_softmax(weight: Term, total: Term) -> bool:
    """Whether their quotient is exp(x - max(x)) over the sum of those, as front ends spell it.

    The sum then lies between 1 and the count, so its reciprocal is safe. What the product loses is
    no more than the last bit of the exponential, which MLIR leaves open.
    """
    if not isinstance(summed := _unrounded(total).node, Reduce) or summed.function is not AluOp.add:
        return False
    if (weights := summed.operands[0]).node is not weight.node:
        return False
    shifted = operands_if(Activation.exp, weights)
    if not (sides := shifted and operands_if(AluOp.subtract, shifted[0])):
        return False
    x, peak = sides[0], _unrounded(sides[1])
    if not isinstance(found := peak.node, Reduce) or found.function is not AluOp.maximum:
        return False
    if [found.sizes[axis] for axis in found.axes] != [x.shape[axis] for axis in summed.axes]:
        return False
    walks = {
        a: indices.along(b, len(x.shape)) for a, b in zip(found.axes, summed.axes, strict=True)
    }
    index = tuple(walks.get(axis, row) for axis, row in enumerate(peak.index))
    searched = found.operands[0].through(index, x.shape)
    return searched.at(x.location) == x and peak.axes.isdisjoint(summed.axes)


def _unrounded(x: Term) -> Term:
    """The fold that `x` is, before it got its dtype and the sign of its zero."""
    (x,) = operands_if(Special.cast, x) or [x]
    if isinstance(x.node, Apply) and x.node.equals:
        return x.node.equals.through(x.index, x.shape)
    return x
