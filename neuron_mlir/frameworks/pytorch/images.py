"""ATen's convolutions, poolings and resamplings, for any number of spatial axes."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import product
from math import prod
from operator import add
from typing import Any

import numpy as np

from neuron_mlir.frameworks.pytorch.results import Result, Table, per_axis, unsupported
from neuron_mlir.passes.linalg.building import folds, indexing, shapes, stencils
from neuron_mlir.passes.linalg.building.functions import (
    clamp,
    equal,
    extremes,
    floor,
    function,
    greatest,
    is_nan,
    where,
    widened,
)
from neuron_mlir.passes.linalg.building.stencils import Stencil
from neuron_mlir.passes.linalg.building.values import Value, loops

Ints = Sequence[int]


def _stencil(sizes: Ints, strides: Ints, padding: Ints, dilations: Ints, rank: int) -> Stencil:
    margins = [(n, n) for n in per_axis(padding, rank)]
    return Stencil(
        per_axis(sizes, rank), per_axis(strides or sizes, rank), per_axis(dilations, rank), margins
    )


def _swapped(weights: Value, groups: int) -> Value:
    """The channels and the features of each group change places."""
    first, second, *taps = weights.shape
    split = shapes.reshape(weights, [groups, first // groups, second, *taps])
    return shapes.reshape(shapes.to_front(split, [0, 2]), [groups * second, first // groups, *taps])


def _transposed(x: Value, weights: Value, stencil: Stencil, groups: int, shape: Ints) -> Value:
    """What spreads `x` back over a tensor of that shape."""
    margins = []
    for size, count, taps, stride, gap, (low, _) in zip(
        shape[2:], x.shape[2:], *stencil[:4], strict=True
    ):
        reach = (taps - 1) * gap
        margins.append((reach - low, size + low - (count - 1) * stride - 1))
    back = stencil._replace(strides=[1] * len(margins), margins=margins, spreads=stencil.strides)
    return stencils.convolve(
        x, shapes.flip(_swapped(weights, groups), range(2, x.rank)), back, groups, x.dtype
    )


def _convolution(
    out: Result,
    x: Value,
    weights: Value,
    bias: Value | None,
    strides: Ints,
    padding: Ints,
    dilations: Ints,
    is_transposed: bool,
    _: Ints,
    groups: int,
) -> Value:
    stencil = _stencil(weights.shape[2:], strides, padding, dilations, x.rank - 2)
    if is_transposed:
        found = _transposed(x, weights, stencil, groups, out.shape)
    else:
        found = stencils.convolve(x, weights, stencil, groups, x.dtype)
    return (
        found + shapes.reshape(bias.to(found.dtype), [bias.size, *[1] * (x.rank - 2)])
        if bias
        else found
    )


def _convolution_backward(
    out: Result,
    change: Value,
    x: Value,
    weights: Value,
    _: Any,
    strides: Ints,
    padding: Ints,
    dilations: Ints,
    is_transposed: bool,
    extra: Ints,
    groups: int,
    mask: Any,
) -> list[Any]:
    rank = x.rank - 2
    stencil = _stencil(weights.shape[2:], strides, padding, dilations, rank)

    def of_input() -> Value:
        if not is_transposed:
            return _transposed(change, weights, stencil, groups, x.shape)
        return shapes.sliced(
            stencils.convolve(change, weights, stencil, groups, x.dtype), [*map(range, x.shape)]
        )

    def of_weights() -> Value:
        small, large = (x, change) if is_transposed else (change, x)
        small, large = (
            shapes.reshape(v, [v.shape[0], groups, v.shape[1] // groups, *v.shape[2:]])
            for v in (small, stencil.padded(large, 0))
        )
        g, f, c, *rest = loops(2 * rank + 4)
        taps, n, places = rest[:rank], rest[rank], rest[rank + 1 :]
        sides = (small, [n, g, f, *places]), (large, [n, g, c, *stencil.walk(places, taps)])
        shape = [groups, weights.shape[0] // groups, *weights.shape[1:]]
        return shapes.reshape(folds.contract(2 * rank + 4, *sides, shape, x.dtype), weights.shape)

    return [
        of_input,
        of_weights,
        lambda: shapes.reshape(
            folds.total(widened(change), [0, *range(2, x.rank)]), change.shape[1:2]
        ),
    ]


def _fitted(stencil: Stencil, sizes: Ints, counts: Ints) -> Stencil:
    """With the far margins that give so many windows."""
    rank = len(stencil.sizes)
    axes = zip(sizes[-rank:], counts[-rank:], *stencil[:4], strict=True)
    margins = [
        (low, max((n - 1) * stride + (taps - 1) * gap + 1 - size - low, 0))
        for size, n, taps, stride, gap, (low, _) in axes
    ]
    return stencil._replace(margins=margins)


def _max_pool(
    rank: int,
    out: Result,
    x: Value,
    sizes: Ints,
    strides: Ints = (),
    padding: Ints = (0,),
    dilations: Ints = (1,),
    ceil_mode: bool = False,
) -> list[Any]:
    stencil, lowest = (
        _fitted(_stencil(sizes, strides, padding, dilations, rank), x.shape, out.shape),
        extremes(x.dtype)[0],
    )
    (best,) = stencils.pool([x], stencil, [lowest], greatest)

    def places() -> Value:
        flat = shapes.reshape(shapes.iota([prod(x.shape[-rank:])], 0), x.shape[-rank:])
        values, spots = (
            stencil.padded(x, lowest),
            stencil.padded(shapes.broadcast(flat, x.shape), -1),
        )
        found = shapes.full(out.shape, -1, "int32")
        for spans in stencil.taps(values):
            value, spot = shapes.sliced(values, spans), shapes.sliced(spots, spans)
            found = where((equal(value, best) & (found < 0)) | is_nan(value), spot, found)
        return found

    return [best, places]


def _max_pool_backward(out: Result, change: Value, x: Value, *rest: Any) -> Value:
    def flat(each: Value) -> Value:
        return shapes.reshape(each, [*each.shape[:-2], prod(each.shape[-2:])])

    base = flat(shapes.full(x.shape, 0, out.working))
    return shapes.reshape(
        indexing.scatter(base, flat(rest[-1]), flat(widened(change)), base.rank - 1, add), x.shape
    )


def _averaging(
    rank: int,
    shape: Ints,
    counts: Ints,
    sizes: Ints,
    strides: Ints = (),
    padding: Ints = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> tuple[Stencil, Value]:
    """The windows, and the reciprocal of what the sum of each is divided by."""
    stencil, divisors = _stencil(sizes, strides, padding, (1,), rank), np.ones(())
    for size, count, taps, stride, _, (margin, _) in zip(
        shape[-rank:], counts[-rank:], *stencil[:4], strict=True
    ):
        starts, slack = np.arange(count) * stride - margin, margin * count_include_pad
        divisors = np.multiply.outer(
            divisors, np.minimum(starts + taps, size + slack) - np.maximum(starts, -slack)
        )
    return _fitted(stencil, shape, counts), _table(
        1 / (divisors if divisor_override is None else np.array(divisor_override))
    )


def _table(array: np.ndarray[Any, Any]) -> Value:
    return shapes.constant(np.asarray(array, np.float32).tobytes(), np.shape(array), "float32")


def _average_pool(rank: int, out: Result, x: Value, *how: Any, **options: Any) -> Value:
    stencil, scales = _averaging(rank, x.shape, out.shape, *how, **options)
    return stencils.pool([x.to("float32")], stencil, [0], add)[0] * scales


def _average_pool_backward(out: Result, change: Value, x: Value, *how: Any) -> Value:
    stencil, scales = _averaging(2, x.shape, change.shape, *how)
    return reduce(
        add,
        stencils.spread_back(
            [change.to("float32") * scales] * prod(stencil.sizes), stencil, x.to("float32")
        ),
    )


def _adaptive_windows(size: int, count: int) -> list[range]:
    return [range(n * size // count, -(-(n + 1) * size // count)) for n in range(count)]


def _adaptive_pool(
    fold: Callable[[Value, Ints], Value], out: Result, x: Value, counts: Ints
) -> Value:
    x = widened(x)
    for axis in range(x.rank - len(counts), x.rank):
        size, count = x.shape[axis], out.shape[axis]
        if size % count:
            parts = [
                fold(shapes.narrow(x, axis, span), [axis])
                for span in _adaptive_windows(size, count)
            ]
            x = shapes.concatenate(parts, axis)
        elif size > count:
            split = shapes.reshape(x, [*x.shape[:axis], count, size // count, *x.shape[axis + 1 :]])
            x = shapes.reshape(fold(split, [axis + 1]), shapes.replaced(x.shape, axis, count))
    return x


def _adaptive_pool_backward(out: Result, change: Value, x: Value) -> Value:
    change = widened(change)
    for axis in (x.rank - 2, x.rank - 1):
        size, parts = x.shape[axis], []
        for number, span in enumerate(_adaptive_windows(size, change.shape[axis])):
            share = shapes.narrow(change, axis, range(number, number + 1)) * (1 / len(span))
            wide = shapes.broadcast(share, shapes.replaced(change.shape, axis, len(span)))
            parts.append(
                shapes.pad(
                    wide,
                    shapes.replaced([(0, 0)] * x.rank, axis, (span.start, size - span.stop)),
                    0,
                )
            )
        change = reduce(add, parts)
    return change


def _taken(x: Value, axis: int, places: np.ndarray[Any, Any]) -> Value:
    """The entries at these places. If each just repeats, that is no gather."""
    size, times = x.shape[axis], len(places) // x.shape[axis]
    if np.array_equal(places, np.arange(size).repeat(times)):
        shape = [*x.shape[: axis + 1], times, *x.shape[axis + 1 :]]
        wide = shapes.broadcast(x, shape, [a + (a > axis) for a in range(x.rank)])
        return shapes.reshape(wide, shapes.replaced(x.shape, axis, len(places)))
    picks = shapes.constant(
        places.astype(np.int32).tobytes(), shapes.replaced([1] * x.rank, axis, len(places)), "int32"
    )
    return indexing.take_along(x, picks, axis)


def _ratios(out: Result, x: Value, factors: Sequence[float] | None) -> list[tuple[int, np.float32]]:
    """For each spatial axis, how far apart the result's places lie in `x`."""
    return [
        (a, np.float32(1 / factors[a - 2] if factors else x.shape[a] / out.shape[a]))
        for a in range(2, x.rank)
    ]


def _nearest(out: Result, x: Value, _: Any, factors: Sequence[float] | None) -> Value:
    for axis, ratio in _ratios(out, x, factors):
        size, count = x.shape[axis], out.shape[axis]
        ratio = np.float32(size / count) if count in (size, 2 * size) else ratio
        x = _taken(
            x, axis, np.minimum(np.arange(count, dtype=np.float32) * ratio, size - 1).astype(int)
        )
    return x


def _linear(
    out: Result, x: Value, _: Any, align_corners: bool, factors: Sequence[float] | None
) -> Value:
    x = x.to("float32")
    for axis, ratio in _ratios(out, x, factors):
        last, count = x.shape[axis] - 1, out.shape[axis]
        if count == last + 1:
            continue
        places = (
            np.linspace(0, last, count)
            if align_corners
            else ((np.arange(count) + 0.5) * ratio - 0.5).clip(0, last)
        )
        low, high = (_taken(x, axis, np.minimum(places.astype(int) + n, last)) for n in (0, 1))
        shares = (places % 1).reshape(shapes.replaced([1] * x.rank, axis, count))
        x = low * _table(1 - shares) + high * _table(shares)
    return x


def _cubic(
    out: Result, x: Value, _: Any, align_corners: bool, factors: Sequence[float] | None
) -> Value:
    """Keys's kernel, with PyTorch's parameter."""
    x, a = x.to("float32"), -0.75
    for axis, ratio in _ratios(out, x, factors):
        last, count = x.shape[axis] - 1, out.shape[axis]
        places = (
            np.linspace(0, last, count) if align_corners else (np.arange(count) + 0.5) * ratio - 0.5
        )
        parts = []
        for taps in (np.floor(places) + n for n in range(-1, 3)):
            d = np.abs(places - taps).reshape(shapes.replaced([1] * x.rank, axis, count))
            shares = np.where(
                d <= 1, ((a + 2) * d - a - 3) * d * d + 1, a * (((d - 5) * d + 8) * d - 4)
            )
            parts.append(_taken(x, axis, taps.clip(0, last).astype(int)) * _table(shares))
        x = reduce(add, parts)
    return x


def _grid_sample(
    out: Result, x: Value, grid: Value, mode: int, padding: int, align_corners: bool
) -> Value:
    """`mode` is linear, nearest or cubic, and `padding` zeros, the border or a reflection."""
    if mode == 2:
        raise unsupported("bicubic grid sampling")
    choices = []
    for number, size in ((1, x.shape[2]), (0, x.shape[3])):
        place = shapes.reshape(
            shapes.narrow(widened(grid), 3, range(number, number + 1)),
            [out.shape[0], 1, *out.shape[2:]],
        )
        span, slack = (size - 1, 0.0) if align_corners else (size, 0.5)
        place = (place + 1) * (span / 2)
        if padding == 2 and span:
            place = span - abs(abs(place) % (2 * span) - span)
        place = clamp(place - slack, 0, size - 1) if padding else clamp(place - slack, -2, size + 1)
        low = function("roundeven", place) if mode else floor(place)
        taps = [(low, low * 0 + 1)] if mode else [(low, 1 - (place - low)), (low + 1, place - low)]
        choices.append([(at.to("int32"), share, (at >= 0) & (at < size)) for at, share in taps])

    def corner(rows: Value, columns: Value) -> Value:
        return widened(
            shapes.generate(
                out.shape, lambda n, c, *at: x[n, c, rows[n, 0, *at], columns[n, 0, *at]]
            )
        )

    return reduce(
        add,
        (where(a[2] & b[2], corner(a[0], b[0]) * (a[1] * b[1]), 0) for a, b in product(*choices)),
    )


OPS: Table = {
    **{f"_adaptive_avg_pool{n}d": partial(_adaptive_pool, folds.mean) for n in (2, 3)},
    **{
        f"adaptive_max_pool{n}d": lambda *args: [_adaptive_pool(folds.largest, *args)]
        for n in (2, 3)
    },
    **{f"avg_pool{n}d": partial(_average_pool, n) for n in (2, 3)},
    **{f"max_pool{n}d_with_indices": partial(_max_pool, n) for n in (2, 3)},
    **{f"upsample_nearest{n}d": _nearest for n in (1, 2, 3)},
    **dict.fromkeys(("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d"), _linear),
    "_adaptive_avg_pool2d_backward": _adaptive_pool_backward,
    "avg_pool2d_backward": _average_pool_backward,
    "upsample_bicubic2d": _cubic,
    "convolution": _convolution,
    "convolution_backward": _convolution_backward,
    "grid_sampler_2d": _grid_sample,
    "max_pool2d_with_indices_backward": _max_pool_backward,
}
