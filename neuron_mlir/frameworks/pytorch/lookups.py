"""ATen's ops that gather and scatter. An index outside its tensor stops the run, as in PyTorch."""

from collections.abc import Sequence
from functools import partial, reduce
from math import prod
from operator import add, mul

import numpy as np

from neuron_mlir.frameworks.pytorch.results import Result, Table, axis_of, unsupported
from neuron_mlir.passes.linalg.building import folds, indexing, shapes
from neuron_mlir.passes.linalg.building.functions import (
    equal,
    extremes,
    floor_divide,
    greatest,
    least,
    require,
    where,
    widened,
)
from neuron_mlir.passes.linalg.building.indexing import element
from neuron_mlir.passes.linalg.building.values import Operand, Value


def _checked(picks: Value, size: int, *, wraps: bool = False) -> Value:
    picks = picks.to("int32")
    picks = where(picks < 0, picks + size, picks) if wraps else picks
    require(picks.to("uint32") < size, f"an index must lie within a dimension of size {size}")
    return picks


def _index_select(out: Result, x: Value, dim: int, picks: Value) -> Value:
    x, picks = (shapes.reshape(each, each.shape or [1]) for each in (x, picks))
    return shapes.reshape(_picked(x, [*[None] * axis_of(x, dim), picks], wraps=False), out.shape)


def _picked(x: Value, listed: Sequence[Value | None], *, wraps: bool = True) -> Value:
    picks = _picks(x, listed, wraps=wraps)
    batch, first = np.broadcast_shapes(*(each.shape for each in picks.values())), _first_of(picks)
    others = [axis for axis in range(x.rank) if axis not in picks]
    sizes = [x.shape[axis] for axis in others]

    def found(*at: Value) -> Value:
        places = dict(zip(others, (*at[:first], *at[first + len(batch) :]), strict=True))
        places |= {
            axis: element(each, at[first : first + len(batch)]) for axis, each in picks.items()
        }
        return x[[places[axis] for axis in range(x.rank)]]

    return shapes.generate([*sizes[:first], *batch, *sizes[first:]], found)


def _picks(x: Value, listed: Sequence[Value | None], *, wraps: bool = True) -> dict[int, Value]:
    if any(each.dtype in ("bool", "uint8") for each in listed if each):
        raise unsupported("indexing by a mask, whose size depends on data; use torch.where")
    return {
        axis: _checked(each, x.shape[axis], wraps=wraps) for axis, each in enumerate(listed) if each
    }


def _first_of(picks: dict[int, Value]) -> int:
    """Where the axes of the indices go: in their own place if they are neighbours, else first."""
    return min(picks) if max(picks) - min(picks) < len(picks) else 0


def _index_put(
    out: Result, x: Value, listed: Sequence[Value | None], values: Value, accumulate: bool = False
) -> Value:
    values, mask = values.to(x.dtype), listed[-1]
    if mask and mask.dtype == "bool" and not any(listed[:-1]) and values.size == 1:
        mask = shapes.reshape(mask, [*mask.shape, *[1] * (x.rank - mask.rank - len(listed) + 1)])
        return where(
            mask, x + shapes.reshape(values, ()) if accumulate else shapes.reshape(values, ()), x
        )
    picks = _picks(x, listed)
    front, first = shapes.to_front(x, [*picks]), _first_of(picks)
    sizes, rest = front.shape[: len(picks)], front.shape[len(picks) :]
    flat = reduce(add, (each * prod(sizes[n + 1 :]) for n, each in enumerate(picks.values())))
    shape = [*rest[:first], *flat.shape, *rest[first:]]
    values = shapes.broadcast(
        shapes.reshape(values, values.shape[max(values.rank - len(shape), 0) :]), shape
    )
    updates = shapes.reshape(
        shapes.to_front(values, range(first, first + flat.rank)), [flat.size, *rest]
    )
    base, flat = (
        shapes.reshape(front, [prod(sizes), *rest]),
        shapes.reshape(flat, [flat.size, *[1] * len(rest)]),
    )
    found = indexing.scatter(base, flat, updates, 0, add if accumulate else None)
    return shapes.from_front(shapes.reshape(found, front.shape), [*picks])


def _gather(out: Result, x: Value, dim: int, picks: Value, sparse_grad: bool = False) -> Value:
    x, picks = (shapes.reshape(each, each.shape or [1]) for each in (x, picks))
    axis = axis_of(x, dim)
    part = shapes.sliced(x, shapes.replaced([*map(range, picks.shape)], axis, range(x.shape[axis])))
    return shapes.reshape(
        indexing.take_along(part, _checked(picks, x.shape[axis]), axis), out.shape
    )


def _scatter(
    out: Result,
    x: Value,
    dim: int,
    picks: Value,
    source: Operand,
    reduce: str | None = None,
    *,
    include_self: bool = True,
) -> Value:
    if not picks.size:
        return x
    x, picks = (shapes.reshape(each, each.shape or [1]) for each in (x.to(out.working), picks))
    axis, box = axis_of(x, dim), [*map(range, picks.shape)]
    picks, part = (
        _checked(picks, x.shape[axis]),
        shapes.sliced(x, shapes.replaced(box, axis, range(x.shape[axis]))),
    )
    is_tensor = isinstance(source, Value) and source.rank
    updates = (
        shapes.sliced(source, box).to(x.dtype)
        if isinstance(source, Value) and is_tensor
        else shapes.full(picks.shape, source, x.dtype)
    )
    found = _reduced(part, picks, updates, axis, reduce, include_self)
    return shapes.reshape(shapes.insert(x, found, [0] * x.rank, [1] * x.rank), out.shape)


def _reduced(
    base: Value, picks: Value, updates: Value, axis: int, kind: str | None, includes_base: bool
) -> Value:
    if kind is None:
        return indexing.scatter(base, picks, updates, axis)
    low, high = extremes(base.dtype)
    combine, neutral = {
        "prod": (mul, 1),
        "multiply": (mul, 1),
        "amax": (greatest, low),
        "amin": (least, high),
    }.get(kind, (add, 0))
    shape = shapes.replaced(picks.shape, axis, base.shape[axis])
    counts = indexing.scatter(
        shapes.full(shape, 0, "float32"), picks, shapes.full(picks.shape, 1, "float32"), axis, add
    )
    found = indexing.scatter(
        base if includes_base else where(counts > 0, neutral, base),
        picks,
        updates,
        axis,
        combine,
        neutral,
    )
    if kind != "mean":
        return found
    divisor = greatest(counts + includes_base, 1).to(base.dtype)
    return found / divisor if base.is_float else floor_divide(found, divisor)


def _masked_scatter(out: Result, x: Value, mask: Value, source: Value) -> Value:
    flags = shapes.reshape(shapes.broadcast(mask, out.shape), [prod(out.shape)])
    counts = folds.scan(flags.to("int32"), 0, add, 0)
    require(counts <= source.size, "masked_scatter needs an element for each place of the mask")
    taken = indexing.take_along(shapes.reshape(source, [source.size]), counts - 1, 0)
    return where(mask, shapes.reshape(taken, out.shape), x)


def _search_sorted(
    out: Result,
    line: Value,
    x: Operand,
    *,
    right: bool = False,
    side: str | None = None,
    sorter: Value | None = None,
    out_int32: bool = False,
) -> Value:
    """How many entries come before each value."""
    x = x if isinstance(x, Value) else shapes.full((), x, "float32")
    dtype = "float32" if x.is_float or line.is_float else "int32"
    entries = shapes.reshape(
        line.to(dtype), [*line.shape[:-1], 1, line.shape[-1]][line.rank == 1 :]
    )
    values = shapes.reshape(x.to(dtype), [*x.shape, 1])
    is_before = ~(values < entries) if right or side == "right" else ~(values <= entries)
    return shapes.reshape(folds.total(is_before.to("int32"), [is_before.rank - 1]), out.shape)


def _embedding_bag(
    out: Result,
    table: Value,
    picks: Value,
    starts: Value,
    scale_grad_by_freq: bool = False,
    mode: int = 0,
    sparse: bool = False,
    per_sample_weights: Value | None = None,
    include_last_offset: bool = False,
    padding_idx: int = -1,
) -> list[Value]:
    rows, count = widened(_picked(table, [picks], wraps=False)), picks.size
    rows = (
        rows * shapes.reshape(widened(per_sample_weights), [count, 1])
        if per_sample_weights
        else rows
    )
    begun = shapes.reshape(starts.to("int32"), [1, starts.size]) <= shapes.iota([count, 1], 0)
    bags = where(
        equal(shapes.reshape(picks, [count, 1]), padding_idx),
        -1,
        folds.total(begun.to("int32"), [1]) - 1,
    )
    return [
        _reduced(
            shapes.full(out.shape, 0, rows.dtype),
            bags,
            rows,
            0,
            ("sum", "mean", "amax")[mode],
            False,
        )
    ]


OPS: Table = {
    **dict.fromkeys(("_embedding_bag", "_embedding_bag_forward_only"), _embedding_bag),
    "bucketize": lambda out, x, line, **options: _search_sorted(out, line, x, **options),
    "searchsorted": _search_sorted,
    "embedding": lambda out, table, picks, *_, **options: _picked(table, [picks], wraps=False),
    "gather": _gather,
    "index": lambda out, x, listed: _picked(x, listed),
    "index_put": _index_put,
    "index_select": _index_select,
    "masked_scatter": _masked_scatter,
    "scatter": _scatter,
    "scatter_add": partial(_scatter, reduce="sum"),
    "scatter_reduce": _scatter,
}
