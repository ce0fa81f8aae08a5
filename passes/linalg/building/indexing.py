"""Gathering, scattering and sorting. Linalg has no op for the last two, so they are reductions."""

from collections.abc import Callable, Sequence

from neuron_mlir.passes.linalg.building.folds import Combine, fold, largest, smallest, total
from neuron_mlir.passes.linalg.building.functions import equal, extremes, is_nan, where
from neuron_mlir.passes.linalg.building.shapes import (
    concatenate,
    full,
    generate,
    iota,
    narrow,
    replaced,
    reshape,
)
from neuron_mlir.passes.linalg.building.values import Operand, Value, pointwise

_ROUNDS_PER_PLACE = 8  # a round of a top-k costs about as much as ranking against so many


def element(x: Value, places: Sequence[Value]) -> Value:
    """That of a tensor that broadcasts. It takes the last of the places."""
    last = places[len(places) - x.rank :]
    return x[[0 if size == 1 else place for size, place in zip(x.shape, last, strict=True)]]


def take_along(x: Value, picks: Value, axis: int) -> Value:
    """The other axes of `picks` broadcast against those of `x`."""
    shape = replaced(list(map(max, x.shape, picks.shape)), axis, picks.shape[axis])
    return generate(shape, lambda *at: element(x, replaced(at, axis, element(picks, at))))


def _paired(x: Value, axis: int) -> tuple[Value, Value]:
    """Two views that broadcast to each pair of its entries, with a new axis after `axis`."""
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    return reshape(x, [*before, size, 1, *after]), reshape(x, [*before, 1, size, *after])


def _places(size: int, axis: int, rank: int) -> Value:
    return iota(replaced([1] * rank, axis, size), axis)


def _dropped(x: Value, axis: int) -> Value:
    return reshape(x, [*x.shape[:axis], *x.shape[axis + 1 :]])


def scatter(
    base: Value,
    picks: Value,
    updates: Value,
    axis: int,
    combine: Combine | None = None,
    neutral: Operand = 0,
) -> Value:
    """`base`, with each update put or combined at its pick along an axis. `picks` may broadcast.

    A pick outside the tensor is dropped. Without `combine`, the last of equal picks wins.
    """
    picks, count, size = picks.to("int32"), picks.shape[axis], base.shape[axis]
    named = equal(_places(size, axis, base.rank + 1), _paired(picks, axis)[1])
    if combine is not None:
        among = named if size <= count else equal(*_paired(picks, axis))
        updates = _dropped(
            fold(where(among, _paired(updates, axis)[1], neutral), [axis + 1], combine, neutral),
            axis + 1,
        )
        if size <= count:
            return combine(base, updates)
    last = _dropped(
        largest(where(named, _places(count, axis + 1, base.rank + 1), -1), [axis + 1]), axis + 1
    )
    found = take_along(updates, last, axis)
    return where(last >= 0, found if combine is None else combine(base, found), base)


def order_of(keys: Sequence[Value], axis: int, precedes: Callable[..., Value]) -> Value:
    """The places of the elements in a stable order. `precedes` takes two elements of each key.

    It counts how many come before each element, so its work grows as the square of the length.
    """
    size, rank = keys[0].shape[axis], keys[0].rank + 1
    mine, others = _places(size, axis, rank), _places(size, axis + 1, rank)

    def is_before(is_earlier: Value, *pairs: Value) -> Value:
        swapped = (pairs[number ^ 1] for number in range(len(pairs)))
        return where(is_earlier, ~precedes(*pairs), precedes(*swapped)).to("float32")

    counts = total(
        pointwise(is_before, others < mine, *(each for key in keys for each in _paired(key, axis))),
        [axis + 1],
    )
    ranks = _paired(_dropped(counts, axis + 1), axis)[1]
    return _dropped(
        largest(where(equal(ranks, mine.to("float32")), others, 0), [axis + 1]), axis + 1
    )


def ascends(x: Value, y: Value) -> Value:
    """NaN comes last."""
    return (x < y) | (is_nan(y) & ~is_nan(x)) if x.is_float else x < y


def top(x: Value, count: int, axis: int, *, is_largest: bool) -> Value:
    """The places of so many extremes, in order. NaN is the largest."""
    if count * _ROUNDS_PER_PLACE > max(x.shape[axis], 16 * _ROUNDS_PER_PLACE):
        order = order_of([x], axis, (lambda a, b: ascends(b, a)) if is_largest else ascends)
        return narrow(order, axis, range(count))
    places, is_free, found = iota(x.shape, axis), full(x.shape, True, "bool"), []
    for _ in range(count):
        counts = is_free & ~is_nan(x) if x.is_float and not is_largest else is_free
        best = (largest if is_largest else smallest)(
            where(counts, x, extremes(x.dtype)[not is_largest]), [axis]
        )
        wins = equal(x, best) | is_nan(x) if x.is_float and is_largest else equal(x, best)
        size = x.shape[axis]
        first = smallest(where(is_free, where(wins, places, places + size), 2 * size), [axis])
        found.append(where(first >= size, first - size, first))
        is_free = is_free & ~equal(places, found[-1])
    return concatenate(found, axis)
