"""A reduction that finds an extreme and its place, however a front end spells it.

If a body only compares and selects, what it does depends on nothing but the order of its inputs.
So trying it on a few numbers tells for certain which search it is.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import Enum, auto
from itertools import pairwise, permutations, product
from typing import NamedTuple

from xdsl.dialects.builtin import IntegerAttr, i1
from xdsl.ir import Operation, SSAValue

from neuron_mlir.dialects.neuron.kernels import name_of
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.passes.linalg import integers, lookups, reductions, scalars, terms
from neuron_mlir.passes.linalg.bodies import Body
from neuron_mlir.passes.linalg.floats import LOSERS
from neuron_mlir.passes.linalg.operators import (
    BOOL,
    F32,
    I32,
    both,
    cast,
    either,
    equal,
    is_number,
    less,
    select,
    unequal,
)
from neuron_mlir.passes.linalg.terms import Term

_ORDERING = ("cmp", "select", "max", "min")
_LOGIC = ("andi", "ori", "xori")
_NUMBERS = (-2, -1, 1, 2)


class _Nan(Enum):
    first = auto()
    last = auto()
    """The first or the last NaN beats every number."""
    ignored = auto()
    stops = auto()
    """It becomes the value, but keeps the place of the best number before it."""


class _Search(NamedTuple):
    op: AluOp
    takes_ties: bool
    nan: _Nan
    is_unsigned: bool

    def step(self, new: float, old: float) -> tuple[float, bool]:
        """The value after one step, and whether the place is the new one."""
        if math.isnan(new) or math.isnan(old):
            wins = {_Nan.first: not math.isnan(old), _Nan.last: math.isnan(new)}.get(
                self.nan, False
            )
            return math.nan if wins or self.nan is _Nan.stops else old, wins
        a, b = (each % 256 if self.is_unsigned else each for each in (new, old))
        wins = self.takes_ties if a == b else (a > b) == (self.op is AluOp.maximum)
        return new if wins else old, wins


class _Roles(NamedTuple):
    element: SSAValue
    place: SSAValue
    best: SSAValue
    best_place: SSAValue


def searched(
    body: Body,
    held: Sequence[SSAValue],
    yielded: Sequence[SSAValue],
    running: Collection[SSAValue],
    axes: Sequence[int],
) -> dict[SSAValue, Term]:
    """What the outputs `held` end up as, if the body is a search. It may leave one out."""
    for order in permutations(range(2)) if len(held) == 2 else ():
        (best, where), results = ([each[n] for n in order] for each in (held, yielded))
        for element, place in product(_rivals(best, running), _rivals(where, running)):
            roles = _Roles(element, place, best, where)
            x, places = body.term(element), body.term(place)
            if (
                element is not place
                and _rises(places, axes)
                and (search := _identify(roles, results, x, places))
            ):
                found = _best(search, x, places, axes)
                known = dict(zip(roles, (*found, body.term(best), body.term(where)), strict=True))
                ends = {
                    out: _evaluated(result, known)
                    for out, result in zip((best, where), results, strict=True)
                }
                return {where: ends[where]} if search.nan is _Nan.stops else ends
    return {}


def _rivals(held: SSAValue, running: Collection[SSAValue]) -> Iterator[SSAValue]:
    beside = (value for use in held.uses for value in use.operation.operands)
    yield from dict.fromkeys(v for v in beside if v not in running and v.type == held.type)


def _rises(places: Term, axes: Sequence[int]) -> bool:
    """Whether each iteration has a later place than the one before, and none is negative."""
    if not places.dtype.is_integer or not (row := lookups.as_affine(places)) or min(row) < 0:
        return False
    steps = [*((row[1 + axis], places.shape[axis]) for axis in axes), (1, 1)]
    is_small = places.node.magnitude < terms.EXACT_IN_FLOAT
    return is_small and all(a >= b * n for (a, _), (b, n) in pairwise(steps))


def _evaluated(value: SSAValue, known: Mapping[SSAValue, Term]) -> Term:
    """Raises LookupError if it depends on anything else, or does more than compare and select."""
    if value in known:
        return known[value]
    if not isinstance(op := value.owner, Operation):
        raise LookupError
    kind, operands = name_of(op).removeprefix("arith."), [_evaluated(v, known) for v in op.operands]
    if isinstance(flag := op.properties.get("value"), IntegerAttr) and flag.type == i1:
        return scalars.scalar_constant(op, flag).spread(next(iter(known.values())).shape)
    if not (kind.startswith(_ORDERING) or (kind in _LOGIC and operands[0].dtype is BOOL)):
        raise LookupError
    return scalars.evaluate(op, operands)


def _identify(roles: _Roles, results: Sequence[SSAValue], x: Term, places: Term) -> _Search | None:
    numbers = (0, 1) if x.dtype is BOOL else (*_NUMBERS, *[math.nan] * x.dtype.is_float)
    pairs = list(product(numbers, repeat=2))
    seen = []
    for new, old in pairs:
        givens = (
            x.filled(new, x.dtype),
            places.filled(2, I32),
            x.filled(old, x.dtype),
            places.filled(1, I32),
        )
        try:
            value, place = (
                _evaluated(each, dict(zip(roles, givens, strict=True))) for each in results
            )
        except LookupError:
            return None
        if value.constant is None or place.constant is None:
            return None
        seen.append((str(float(value.constant)), place.constant == 2))
    for search in map(_Search._make, product(LOSERS, (False, True), _Nan, (x.dtype is BOOL, True))):
        if seen == [(str(float(value)), wins) for value, wins in (search.step(*p) for p in pairs)]:
            return search
    return None


def _best(search: _Search, x: Term, places: Term, axes: Sequence[int]) -> tuple[Term, Term]:
    """The element that would win among all, and its place."""
    spots, beyond = cast(places, F32), float(places.node.magnitude + 1)

    def place_of(hits: Term, is_last: bool) -> Term:
        op, loser = (AluOp.maximum, -1.0) if is_last else (AluOp.minimum, beyond)
        return terms.reduce(op, F32, select(hits, spots, loser), axes)

    if x.dtype.is_integer:
        wide = integers.as_unsigned(x) if search.is_unsigned else integers.signed(x)
        best = reductions.extreme(search.op, wide, axes)
        place = place_of(integers.compare("eq", wide, best), search.takes_ties)
        best = integers.wrapped(best, x.dtype)
    elif search.nan in (_Nan.first, _Nan.last):
        best, is_last = terms.reduce(search.op, F32, x, axes), search.nan is _Nan.last
        place = place_of(either(equal(x, best), unequal(x, x)), is_last)
        if is_last != search.takes_ties:
            place = select(is_number(best), place_of(equal(x, best), search.takes_ties), place)
    else:
        is_stopped = search.nan is _Nan.stops
        counts = less(spots, place_of(unequal(x, x), False)) if is_stopped else is_number(x)
        best = terms.reduce(search.op, F32, select(counts, cast(x, F32), LOSERS[search.op]), axes)
        place = place_of(both(counts, equal(x, best)), search.takes_ties)
        best = select(terms.reduce(AluOp.maximum, BOOL, counts, axes), best, math.nan)
    return cast(best, x.dtype), terms.apply(terms.Special.cast, I32, place, bound=int(beyond))
