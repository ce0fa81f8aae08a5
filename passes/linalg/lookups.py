"""Terms that move elements to or from places which are computed.

MLIR leaves a place outside the tensor undefined. Here it never reaches other memory, since both
branches of a condition are evaluated.
"""

from collections.abc import Sequence
from functools import reduce
from math import gcd
from operator import add, sub

from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.views import Shape, View
from neuron_mlir.passes.linalg import arrangements, indices, integers, terms
from neuron_mlir.passes.linalg.indices import Affine, along
from neuron_mlir.passes.linalg.operators import F32, I32, alu, both, select
from neuron_mlir.passes.linalg.terms import COSTLY, Apply, Gather, Ramp, Source, Term

_DEEPEST = 16  # operations in an index that is still recognised as affine
_MOST_PADDING = 8  # times the tensor's size, to make an affine index stay inside


def as_affine(term: Term, depth: int = _DEEPEST) -> Affine | None:
    """An integer as a sum of multiples of its axes, if it is one."""
    if (value := term.constant) is not None:
        return along(None, len(term.shape), int(value))
    if isinstance(node := term.node, Ramp):
        return term.index[0]
    if not depth or not isinstance(node, Apply) or node.dtype is not I32:
        return None
    if node.function not in (AluOp.add, AluOp.subtract, AluOp.multiply) or node.magnitude >> 31:
        return None
    left, right = (side.through(term.index, term.shape) for side in node.operands)
    if not (left.dtype is right.dtype is I32 and (a := as_affine(left, depth - 1))):
        return None
    if not (b := as_affine(right, depth - 1)):
        return None
    if node.function is not AluOp.multiply:
        return tuple(map(add if node.function is AluOp.add else sub, a, b))
    (factor, *rest), other = sorted((a, b), key=lambda row: any(row[1:]))
    return None if any(rest) else tuple(factor * each for each in other)


def extracted(source: Term, places: Sequence[Term], shape: Shape) -> Term:
    """The elements of `source` at these places, each of which has this shape."""
    source, rows = _surrounded(source, [as_affine(place) for place in places], shape)
    index = tuple(row or along(None, len(shape)) for row in rows)
    dynamic = [axis for axis, row in enumerate(rows) if row is None and axis in source.axes]
    if not dynamic:
        return arrangements.sliced(source, index, shape)
    if not isinstance(source.node, Source):
        source = _stored_by(source, dynamic)
    strides = terms.place_of(source).strides
    unit = gcd(*(strides[axis] for axis in dynamic)) or 1
    counts, first = [], list(index)
    for axis in dynamic:
        last = source.shape[axis] - 1
        place = _clamped(places[axis], last)
        if strides[axis] < 0:  # a count only goes forwards
            place, first[axis] = _arithmetic("subi", last, place), along(None, len(shape), last)
        steps = abs(strides[axis]) // unit
        counts.append(place if steps == 1 else _arithmetic("muli", steps, place))
    operands = reduce(integers.OPS["arith.addi"], counts), source.through(tuple(first), shape)
    node = Gather(operands, unit, dtype=source.dtype, bound=source.node.bound, cost=COSTLY)
    return terms.own(node)


def _arithmetic(kind: str, number: int, term: Term) -> Term:
    return integers.OPS[f"arith.{kind}"](term.filled(number, I32), term)


def _clamped(place: Term, last: int) -> Term:
    if place.node.magnitude <= terms.EXACT_IN_FLOAT or last < terms.EXACT_IN_FLOAT:
        above = alu(AluOp.maximum, integers.to_float(place), 0.0, F32)
        return alu(AluOp.minimum, above, float(last), I32, bound=last)
    above = integers.OPS["arith.maxsi"](place, place.filled(0, I32))
    return integers.OPS["arith.minsi"](above, place.filled(last, I32))


def _surrounded(
    source: Term, rows: Sequence[Affine | None], shape: Shape
) -> tuple[Term, list[Affine | None]]:
    """The tensor, padded so that each affine index stays inside, and those indices into that."""
    margins, shifted = [], list[Affine | None]()
    for row, size in zip(rows, source.shape, strict=True):
        span = indices.span_of(row, shape) if row else range(1)
        low, high = max(-span[0], 0), max(span[-1] + 1 - size, 0)
        is_near = low + high <= _MOST_PADDING * max(size, len(span))
        margins.append((low, high) if is_near else (0, 0))
        shifted.append((row[0] + low, *row[1:]) if row and is_near else None)
    if any(map(any, margins)):
        lows, highs = zip(*margins, strict=True)
        source = arrangements.padded(source, lows, highs, source.filled(0, source.dtype))
    return source, shifted


def _stored_by(source: Term, outer: Sequence[int]) -> Term:
    """With those axes outermost in HBM, so that what one count picks is contiguous."""
    rank = len(source.shape)
    order = [*outer, *(axis for axis in range(rank) if axis not in outer)]
    shape = tuple(n if axis in source.axes else 1 for axis, n in enumerate(source.shape))
    distinct = source.through(indices.identity(shape), shape)
    copy = arrangements.stored(arrangements.permuted(distinct, order))
    back = arrangements.permuted(copy, [order.index(axis) for axis in range(rank)])
    return back.through(indices.identity(shape), source.shape)


def window(source: Term, starts: Sequence[Term], shape: Shape, steps: Sequence[int]) -> Term:
    """A slice at starts that are each one number."""
    places = []
    for axis, (start, step) in enumerate(zip(starts, steps, strict=True)):
        offsets = _arithmetic("muli", step, terms.ramp(axis, start := start.spread(shape)))
        places.append(integers.OPS["arith.addi"](start, offsets))
    return extracted(source, places, shape)


def inserted(base: Term, piece: Term, starts: Sequence[Term], steps: Sequence[int]) -> Term:
    """`base`, with `piece` over a slice whose starts are each one number."""
    spans = [
        range(first := int(start.constant or 0), first + count * step, step)
        for start, count, step in zip(starts, piece.shape, steps, strict=True)
    ]
    is_known = all(start.constant is not None for start in starts)
    if is_known and indices.contains(tuple(map(range, base.shape)), tuple(spans)):
        return arrangements.joined(base, [(tuple(spans), piece)])
    places, tests = [], []
    for axis, (start, count, step) in enumerate(zip(starts, piece.shape, steps, strict=True)):
        place = integers.OPS["arith.subi"](terms.ramp(axis, base), start.spread(base.shape))
        if (start.constant, count) != (0, base.shape[axis]):
            tests.append(integers.compare("ult", place, place.filled(count * step - step + 1, I32)))
        if step > 1:
            rest = integers.OPS["arith.remui"](place, divisor := place.filled(step, I32))
            tests.append(integers.compare("eq", rest, rest.filled(0, I32)))
            place = integers.OPS["arith.divui"](place, divisor)
        places.append(place if count > 1 else place.filled(0, I32))
    return select(reduce(both, tests), extracted(piece, places, base.shape), base)


def gathered(source: Term, picks: Term, dims: Sequence[int]) -> Term:
    """`tensor.gather`, with a size of 1 for each of `dims`. The last axis of `picks` lists them."""
    batch = picks.shape[:-1]
    shape = (*batch, *(1 if axis in dims else n for axis, n in enumerate(source.shape)))
    like = source.spread(shape)
    places = [terms.ramp(len(batch) + axis, like) for axis in range(len(source.shape))]
    for number, axis in enumerate(dims):
        index = (*indices.identity(shape)[: len(batch)], along(None, len(shape), number))
        places[axis] = integers.signed(picks.through(index, shape))
    return extracted(source, places, shape)


def scattered(base: Term, pieces: Term, picks: Term, dims: Sequence[int]) -> Term:
    """`tensor.scatter`. Each place looks for the last pick that names it, and reads that piece."""
    rank = len(base.shape)
    count = pieces.shape[0]
    picks = arrangements.viewed(picks, View.dense(picks.dtype, (count, len(dims))))
    loops = base.spread((*base.shape, count))
    matches = (
        integers.compare(
            "eq",
            integers.signed(
                picks.through((along(rank, rank + 1), along(None, rank + 1, n)), loops.shape)
            ),
            terms.ramp(axis, loops),
        )
        for n, axis in enumerate(dims)
    )
    last = terms.reduce(
        AluOp.maximum, I32, select(reduce(both, matches), terms.ramp(rank, loops), -1), [rank]
    )
    last = last.through((*indices.identity(base.shape), along(None, rank)), base.shape)
    places = [last.filled(0, I32) if a in dims else terms.ramp(a, base) for a in range(rank)]
    is_named = integers.compare("sge", last, last.filled(0, I32))
    return select(is_named, extracted(pieces, [last, *places], base.shape), base)
