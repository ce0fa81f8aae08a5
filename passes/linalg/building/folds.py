"""Reductions, scans and contractions."""

from collections.abc import Callable, Sequence
from functools import partial
from math import nan, prod
from operator import add

import numpy as np

from neuron_mlir.passes.linalg.building.functions import (
    equal,
    exp,
    extremes,
    greatest,
    is_nan,
    least,
    log,
    where,
)
from neuron_mlir.passes.linalg.building.shapes import full, iota, reshape
from neuron_mlir.passes.linalg.building.values import (
    Operand,
    Value,
    Walk,
    broadcasting,
    compare,
    empty,
    generic,
    loops,
)

Combine = Callable[[Value, Value], Value]

_TINY, _HUGE = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)


def fold_together(
    inputs: Sequence[Value],
    axes: Sequence[int],
    initials: Sequence[Operand],
    body: Callable[..., Value | Sequence[Value]],
) -> list[Value]:
    """`body` takes an element of each input, and then each fold so far. Axes stay, as 1."""
    shape, every = (
        np.broadcast_shapes(*(x.shape for x in inputs)),
        loops(max(x.rank for x in inputs)),
    )
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    outputs = [
        (full([shape[a] for a in kept], initial, x.dtype), [every[a] for a in kept])
        for x, initial in zip(inputs, initials, strict=True)
    ]
    folded = generic(len(shape), [(x, every) for x in inputs], outputs, body)
    return [reshape(each, [1 if a in axes else n for a, n in enumerate(shape)]) for each in folded]


def fold(x: Value, axes: Sequence[int], combine: Combine, initial: Operand) -> Value:
    return fold_together([x], axes, [initial], lambda element, so_far: combine(so_far, element))[0]


def total(x: Value, axes: Sequence[int]) -> Value:
    return fold(x, axes, add, 0)


def mean(x: Value, axes: Sequence[int]) -> Value:
    count = prod(x.shape[axis] for axis in axes)
    return total(x, axes) * (1 / count if count else nan)


def largest(x: Value, axes: Sequence[int]) -> Value:
    return fold(x, axes, greatest, extremes(x.dtype)[0])


def smallest(x: Value, axes: Sequence[int]) -> Value:
    return fold(x, axes, least, extremes(x.dtype)[1])


def better(test: str, x: Value, place: Value, best: Value, best_place: Value) -> list[Value]:
    """A step of a search, in which the first of equals wins, and a NaN beats every number."""
    wins = compare(test, x, best) | (equal(x, best) & (place < best_place))
    if x.is_float:
        wins = wins | (is_nan(x) & ~is_nan(best))
    return [where(wins, x, best), where(wins, place, best_place)]


def search(x: Value, axis: int, *, is_largest: bool) -> list[Value]:
    """The extreme along an axis, and its place."""
    initials = extremes(x.dtype)[not is_largest], x.shape[axis]
    return fold_together(
        [x, iota(x.shape, axis)], [axis], initials, partial(better, "gt" if is_largest else "lt")
    )


def scan(x: Value, axis: int, combine: Combine, initial: Operand) -> Value:
    """The fold up to and including each place."""
    every = loops(x.rank)
    totals = (
        full([*x.shape[:axis], *x.shape[axis + 1 :]], initial, x.dtype),
        [*every[:axis], *every[axis + 1 :]],
    )
    outputs = [totals, (empty(x.shape, x.dtype), every)]
    return generic(
        x.rank, [(x, every)], outputs, lambda element, so_far, _: [combine(so_far, element)] * 2
    )[1]


def softmax(x: Value, axis: int, *, is_safe: bool = False) -> Value:
    """A safe one gives zeros, and not NaN, where all of its inputs are minus infinity."""
    peak = largest(x, [axis])
    weights = exp(x - (greatest(peak, -_HUGE) if is_safe else peak))
    sums = total(weights, [axis])
    return weights * (1 / (greatest(sums, _TINY) if is_safe else sums))


def log_softmax(x: Value, axis: int) -> Value:
    shifted = x - largest(x, [axis])
    return shifted - log(total(exp(shifted), [axis]))


def contract(
    count: int,
    left: tuple[Value, Walk],
    right: tuple[Value, Walk],
    shape: Sequence[int],
    dtype: str,
) -> Value:
    """A sum of products, whose first loops are the result's. Short floats add up in float32."""
    dtype = "float32" if "float" in dtype and dtype != "float64" else dtype
    output = full(shape, 0, dtype), loops(len(shape))
    return generic(
        count, [left, right], [output], lambda a, b, so_far: so_far + a.to(dtype) * b.to(dtype)
    )[0]


def matmul(a: Value, b: Value) -> Value:
    """As NumPy's, for two axes or more."""
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    *outer, m, n, k = loops(len(batch) + 3)
    left, right = (
        (x, [*broadcasting(x, [*outer, 0, 0])[1][:-2], *last])
        for x, last in ((a, (m, k)), (b, (k, n)))
    )
    return contract(len(batch) + 3, left, right, [*batch, a.shape[-2], b.shape[-1]], a.dtype)
