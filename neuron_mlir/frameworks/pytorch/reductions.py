"""ATen's reductions and normalisations."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from operator import add, and_, mul, or_
from typing import Any

from neuron_mlir.frameworks.pytorch.results import Result, Table, axes_of, axis_of
from neuron_mlir.passes.linalg.building import folds, indexing, shapes
from neuron_mlir.passes.linalg.building.functions import (
    equal,
    extremes,
    greatest,
    least,
    power,
    rsqrt,
    sqrt,
    unequal,
    where,
    widened,
)
from neuron_mlir.passes.linalg.building.values import Value

Dims = int | Sequence[int] | None


def _folding(
    fold: Callable[[Value, Sequence[int]], Value],
    out: Result,
    x: Value,
    dim: Dims = None,
    *_: Any,
    **options: Any,
) -> Value:
    return shapes.reshape(fold(x.to(out.working), axes_of(x, dim)), out.shape)


def _logical(
    combine: folds.Combine, out: Result, x: Value, dim: Dims = None, keepdim: bool = False
) -> Value:
    axes = [] if dim == [] else axes_of(x, dim)
    return shapes.reshape(folds.fold(x.to("bool"), axes, combine, combine is and_), out.shape)


def _along(x: Value, dim: int | None) -> tuple[Value, int]:
    """Without an axis it is all of the elements."""
    return (shapes.reshape(x, [x.size]), 0) if dim is None or not x.rank else (x, axis_of(x, dim))


def _search(
    is_largest: bool, out: Result, x: Value, dim: int | None = None, keepdim: bool = False
) -> list[Value]:
    x = x.to("uint8") if x.dtype == "bool" else x
    return [
        shapes.reshape(each, out.shape)
        for each in folds.search(*_along(x, dim), is_largest=is_largest)
    ]


def _extreme(
    is_largest: bool, out: Result, x: Value, dim: int | None = None, keepdim: bool = False
) -> Any:
    if dim is None:
        return _folding(folds.largest if is_largest else folds.smallest, out, x)
    return _search(is_largest, out, x, dim)


def _cumulative(
    combine: folds.Combine, initial: int, out: Result, x: Value, dim: int, dtype: Any = None
) -> Value:
    return shapes.reshape(folds.scan(*_along(x.to(out.working), dim), combine, initial), out.shape)


def _running_extreme(is_largest: bool, out: Result, x: Value, dim: int) -> list[Any]:
    """The place is that of the last of equals."""
    x, axis = _along(x, dim)
    best = folds.scan(x, axis, greatest if is_largest else least, extremes(x.dtype)[not is_largest])
    places = where(equal(x, best) | unequal(x, x), shapes.iota(x.shape, axis), 0)
    return [
        shapes.reshape(each, out.shape) for each in (best, folds.scan(places, axis, greatest, 0))
    ]


def _centred(x: Value, axes: Sequence[int]) -> tuple[Value, Value, Value]:
    """The mean, what is left without it, and the variance."""
    rest = x - (mean := folds.mean(x, axes))
    return mean, rest, folds.mean(rest * rest, axes)


def _variance(
    out: Result,
    x: Value,
    dim: Dims = None,
    *,
    correction: float | None = None,
    keepdim: bool = False,
) -> list[Value]:
    mean, _, variance = _centred(widened(x), axes := axes_of(x, dim))
    count = prod(x.shape[axis] for axis in axes)
    freedom = count - (1 if correction is None else correction)
    return [
        shapes.reshape(each, out.shape)
        for each in (variance * (count / freedom if freedom > 0 else math.inf), mean)
    ]


def _norm(x: Value, axes: Sequence[int], order: float) -> Value:
    if math.isinf(order):
        return (folds.largest if order > 0 else folds.smallest)(abs(x), axes)
    if order in (0, 1):
        return folds.total(abs(x) if order else unequal(x, 0).to(x.dtype), axes)
    return (
        sqrt(folds.total(x * x, axes))
        if order == 2
        else power(folds.total(power(abs(x), order), axes), 1 / order)
    )


def _vector_norm(
    out: Result, x: Value, ord: float = 2, dim: Dims = None, *_: Any, **options: Any
) -> Value:
    return _folding(partial(_norm, order=ord), out, x, dim)


def _distances(out: Result, x: Value, y: Value, p: float, mode: Any = None) -> Value:
    apart = shapes.reshape(widened(x), [*x.shape[:-1], 1, x.shape[-1]]) - shapes.reshape(
        widened(y), [*y.shape[:-2], 1, *y.shape[-2:]]
    )
    return shapes.reshape(_norm(apart, [apart.rank - 1], p), out.shape)


def _pair_distances(out: Result, x: Value, p: float = 2) -> Value:
    count = x.shape[0]
    square = _distances(out._replace(shape=(count * count,)), x, x, p)
    rows = (range(row * count + row + 1, row * count + count) for row in range(count - 1))
    return shapes.concatenate([shapes.narrow(square, 0, span) for span in rows], 0)


def _affine(x: Value, weight: Value | None, bias: Value | None, shape: Sequence[int]) -> Value:
    x = x * shapes.reshape(widened(weight), shape) if weight else x
    return x + shapes.reshape(widened(bias), shape) if bias else x


def layer_norm(
    out: Result,
    x: Value,
    shape: Sequence[int],
    weight: Value | None,
    bias: Value | None,
    eps: float,
) -> list[Value]:
    mean, rest, variance = _centred(widened(x), range(x.rank - len(shape), x.rank))
    return [_affine(rest * (scale := rsqrt(variance + eps)), weight, bias, shape), mean, scale]


def _group_norm(
    out: Result,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    batch: int,
    channels: int,
    _: int,
    groups: int,
    eps: float,
) -> list[Value]:
    split = shapes.reshape(widened(x), [batch, groups, channels // groups, *x.shape[2:]])
    mean, rest, variance = _centred(split, range(2, split.rank))
    normal = shapes.reshape(rest * (scale := rsqrt(variance + eps)), x.shape)
    return [
        _affine(normal, weight, bias, _channels(x)),
        *(shapes.reshape(each, [batch, groups]) for each in (mean, scale)),
    ]


def _channels(x: Value) -> list[int]:
    return [x.shape[1], *[1] * (x.rank - 2)]


def _batch_norm(
    out: Result,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    mean: Value,
    variance: Value,
    momentum: float,
    eps: float,
) -> list[Value]:
    scale = _affine(rsqrt(widened(variance) + eps), weight, None, variance.shape)
    shift = _affine(-widened(mean), scale, bias, mean.shape)
    return [_affine(widened(x), scale, shift, _channels(x))]


def _batch_norm_of_batch(
    out: Result, x: Value, weight: Value | None, bias: Value | None, *rest: Any
) -> list[Value]:
    *running, is_training, momentum, eps = rest
    if not is_training:
        return [
            *_batch_norm(out, x, weight, bias, running[0], running[1], momentum, eps) * 3,
            *running,
        ]
    mean, centred, variance = _centred(widened(x), [0, *range(2, x.rank)])
    normal = _affine(centred * (scale := rsqrt(variance + eps)), weight, bias, _channels(x))
    count = x.size // x.shape[1]
    mean, scale, variance = (
        shapes.reshape(v, x.shape[1:2])
        for v in (mean, scale, variance * (count / max(count - 1, 1)))
    )
    updated = (
        widened(old) * (1 - momentum) + new * momentum
        for old, new in zip(running, (mean, variance), strict=False)
    )
    return [normal, mean, scale, *updated]


def _softmax(
    kind: Callable[[Value, int], Value], out: Result, x: Value, dim: int, _: Any = None
) -> Value:
    return shapes.reshape(kind(*_along(widened(x), dim)), out.shape)


def _sort(
    out: Result, x: Value, dim: int = -1, descending: bool = False, *, stable: Any = None
) -> list[Any]:
    return _top(out, x, x.shape[dim] if x.rank else 1, dim, descending)


def _median(out: Result, x: Value, dim: int | None = None, keepdim: bool = False) -> Any:
    """The lower of two, or the first NaN."""
    x, axis = _along(x, dim)
    middle = (x.shape[axis] - 1) // 2
    place = shapes.narrow(
        indexing.order_of([x], axis, indexing.ascends), axis, range(middle, middle + 1)
    )
    peak, first = folds.search(x, axis, is_largest=True)
    place = where(unequal(peak, peak), first, place)
    found = [
        shapes.reshape(each, out.shape) for each in (indexing.take_along(x, place, axis), place)
    ]
    return found[0] if dim is None else found


def _top(
    out: Result, x: Value, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> list[Any]:
    x, axis = _along(x, dim)
    places = indexing.top(x, k, axis, is_largest=largest)
    return [
        lambda: shapes.reshape(indexing.take_along(x, places, axis), out.shape),
        shapes.reshape(places, out.shape),
    ]


OPS: Table = {
    "_cdist_forward": _distances,
    "_log_softmax": partial(_softmax, folds.log_softmax),
    "_native_batch_norm_legit": _batch_norm_of_batch,
    "_native_batch_norm_legit_functional": _batch_norm_of_batch,
    "_native_batch_norm_legit_no_training": _batch_norm,
    "_pdist_forward": _pair_distances,
    "_safe_softmax": partial(_softmax, partial(folds.softmax, is_safe=True)),
    "_softmax": partial(_softmax, folds.softmax),
    "all": partial(_logical, and_),
    "amax": partial(_folding, folds.largest),
    "amin": partial(_folding, folds.smallest),
    "any": partial(_logical, or_),
    "median": _median,
    "argmax": lambda *args, **options: _search(True, *args, **options)[1],
    "argmin": lambda *args, **options: _search(False, *args, **options)[1],
    "cummax": partial(_running_extreme, True),
    "cummin": partial(_running_extreme, False),
    "cumprod": partial(_cumulative, mul, 1),
    "cumsum": partial(_cumulative, add, 0),
    "linalg_vector_norm": _vector_norm,
    "max": partial(_extreme, True),
    "mean": partial(_folding, folds.mean),
    "min": partial(_extreme, False),
    "native_group_norm": _group_norm,
    "native_layer_norm": layer_norm,
    "prod": partial(_folding, lambda x, axes: folds.fold(x, axes, mul, 1)),
    "sort": _sort,
    "sum": partial(_folding, folds.total),
    "topk": _top,
    "var": lambda *args, **options: _variance(*args, **options)[0],
    "var_mean": _variance,
}
