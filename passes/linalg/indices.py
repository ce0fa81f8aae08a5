"""Affine maps between coordinates, and boxes of coordinates."""

from collections.abc import Iterable
from functools import lru_cache
from math import gcd, lcm, prod
from operator import mul

from neuron_mlir.numerics.views import Shape

Affine = tuple[int, ...]
"""A constant, and then a coefficient for each axis."""
Index = tuple[Affine, ...]
Box = tuple[range, ...]
"""The entries taken along each axis, in rising order."""


def moved_by(index: Iterable[Affine]) -> frozenset[int]:
    return frozenset(axis for row in index for axis, step in enumerate(row[1:]) if step)


def along(axis: int | None, rank: int, start: int = 0, step: int = 1) -> Affine:
    return (start, *(step * (other == axis) for other in range(rank)))


@lru_cache(4096)
def identity(shape: Shape) -> Index:
    return tuple(along(axis if n > 1 else None, len(shape)) for axis, n in enumerate(shape))


@lru_cache(65536)
def compose(outer: Index, inner: Index, shape: Shape) -> Index:
    """`outer(inner(i))` for i in `shape`. An axis with one entry gets no coefficient."""
    starts, *columns = zip(*inner, strict=True) if inner else [()] * (len(shape) + 1)
    return tuple(
        (
            start + sum(map(mul, steps, starts)),
            *(sum(map(mul, steps, c)) if n > 1 else 0 for c, n in zip(columns, shape, strict=True)),
        )
        for start, *steps in outer
    )


def span_of(row: Affine, shape: Shape) -> range:
    """The fewest evenly spaced values that include all that it takes."""
    reaches = [step * (n - 1) for step, n in zip(row[1:], shape, strict=True)]
    low, high = (row[0] + sum(pick(reach, 0) for reach in reaches) for pick in (min, max))
    return range(low, high + 1, gcd(*row[1:]) or 1)


def box_around(index: Index, shape: Shape) -> Box:
    return tuple(span_of(row, shape) for row in index)


def shape_of(box: Box) -> Shape:
    return tuple(map(len, box))


def volume(box: Box) -> int:
    return prod(map(len, box))


def index_of(box: Box) -> Index:
    """From places in the box to its entries."""
    return tuple(along(axis, len(box), span.start, span.step) for axis, span in enumerate(box))


def places_in(box: Box, index: Index) -> Index:
    """`index`, which stays within the box, as places in it."""
    return tuple(
        ((start - span.start) // span.step, *(step // span.step for step in steps))
        for span, (start, *steps) in zip(box, index, strict=True)
    )


def contains(box: Box, inner: Box) -> bool:
    return all(
        b[0] in a and b[-1] in a and (len(b) == 1 or b.step % a.step == 0)
        for a, b in zip(box, inner, strict=True)
    )


def intersection(one: Box, other: Box) -> Box | None:
    spans = tuple(map(_common, one, other))
    return spans if all(spans) else None


def _common(a: range, b: range) -> range:
    later = a[max(-(-(b.start - a.start) // a.step), 0) :]
    first = next((entry for entry in later[: b.step] if entry in b), None)
    if first is None:
        return range(0)
    return range(first, min(a[-1], b[-1]) + 1, lcm(a.step, b.step))
