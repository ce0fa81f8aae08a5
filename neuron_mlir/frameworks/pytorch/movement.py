"""ATen's ops that make tensors, and that move elements to places known when compiling."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import Any

from neuron_mlir.frameworks.pytorch.results import Result, Table, axes_of, axis_of, unsupported
from neuron_mlir.passes.linalg.building import shapes
from neuron_mlir.passes.linalg.building.functions import bitcast, equal, where
from neuron_mlir.passes.linalg.building.values import Operand, Value


def _same(out: Result, x: Value, *_: Any, **options: Any) -> Value:
    return x


def _reshape(out: Result, x: Value, *_: Any) -> Value:
    return shapes.reshape(x, out.shape)


def _view(out: Result, x: Value, how: Any) -> Value:
    if not isinstance(how, str):
        return shapes.reshape(x, out.shape)
    if x.shape != out.shape:
        raise unsupported("a view as a dtype of another size")
    return bitcast(x, how)


def _zeros(out: Result, *_: Any, **options: Any) -> Value:
    return shapes.full(out.shape, 0, out.dtype)


def _full(out: Result, _: Any, value: Operand, **options: Any) -> Value:
    return shapes.full(out.shape, value, out.dtype)


def _arange(out: Result, start: float, end: float, step: float = 1, **options: Any) -> Value:
    places = shapes.iota(out.shape, 0).to(out.working)
    return places if (start, step) == (0, 1) else places * step + start


def _span(
    x: Value, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> tuple[int, range]:
    return axis_of(x, dim), range(x.shape[dim])[start:end:step]


def _slice_scatter(out: Result, x: Value, piece: Value, *how: Any, **options: Any) -> Value:
    axis, span = _span(x, *how, **options)
    starts, steps = (
        shapes.replaced([0] * x.rank, axis, span.start),
        shapes.replaced([1] * x.rank, axis, span.step),
    )
    return shapes.insert(x, piece.to(x.dtype), starts, steps) if span else x


def _select(out: Result, x: Value, dim: int, index: int) -> Value:
    return shapes.reshape(shapes.narrow(x, *_span(x, dim, index, index + 1 or None)), out.shape)


def _select_scatter(out: Result, x: Value, piece: Value, dim: int, index: int) -> Value:
    piece = shapes.reshape(piece, shapes.replaced(x.shape, axis_of(x, dim), 1))
    return _slice_scatter(out, x, piece, dim, index, index + 1 or None)


def _split(out: Result, x: Value, sizes: Sequence[int], dim: int = 0) -> list[Any]:
    spans = (range(end - n, end) for n, end in zip(sizes, accumulate(sizes), strict=True))
    return [partial(shapes.narrow, x, axis_of(x, dim), span) for span in spans]


def _cat(out: Result, parts: Sequence[Value], dim: int = 0) -> Value:
    return shapes.concatenate(
        [part.to(out.dtype) for part in parts if part.size], dim % len(out.shape)
    )


def _repeat(out: Result, x: Value, counts: Sequence[int]) -> Value:
    sizes = [*[1] * (len(counts) - x.rank), *x.shape]
    shape = [n for pair in zip(counts, sizes, strict=True) for n in pair]
    return shapes.reshape(
        shapes.broadcast(x, shape, range(1, len(shape), 2)[len(counts) - x.rank :]), out.shape
    )


def _diagonal(out: Result, x: Value, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Value:
    front = shapes.to_front(x, [axis_of(x, dim1), axis_of(x, dim2)])
    return shapes.generate(
        out.shape, lambda *at: front[at[-1] + max(-offset, 0), at[-1] + max(offset, 0), *at[:-1]]
    )


def _diagonal_scatter(
    out: Result, x: Value, line: Value, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Value:
    first, second = axis_of(x, dim1), axis_of(x, dim2)

    def element(*at: Value) -> Value:
        others = [place for axis, place in enumerate(at) if axis not in (first, second)]
        return where(
            equal(at[second] - at[first], offset),
            line[*others, at[first if offset >= 0 else second]].to(x.dtype),
            x[at],
        )

    return shapes.generate(x.shape, element) if line.size else x


def _as_strided(
    out: Result, x: Value, size: Any, strides: Sequence[int], storage_offset: int | None = None
) -> Value:
    """The importer has made sure that `x` is all of its storage, in order."""
    flat, first = shapes.reshape(x, [x.size]), storage_offset or 0
    return shapes.generate(out.shape, lambda *at: flat[sum(map(Value.__mul__, at, strides), first)])


def _unfold(out: Result, x: Value, dim: int, size: int, step: int) -> Value:
    if not x.rank:
        return shapes.reshape(x, out.shape)
    axis = axis_of(x, dim)
    return shapes.generate(
        out.shape, lambda *at: x[shapes.replaced(at[:-1], axis, at[axis] * step + at[-1])]
    )


def _margins(listed: Sequence[int]) -> list[Sequence[int]]:
    return [listed[start : start + 2] for start in range(0, len(listed), 2)][::-1]


def _extended(is_mirror: bool, out: Result, x: Value, listed: Sequence[int]) -> Value:
    for axis, (low, high) in enumerate(_margins(listed), x.rank - len(listed) // 2):
        size, edges = x.shape[axis], []
        for count, edge, mirrored in (
            (low, 0, range(low, 0, -1)),
            (high, size - 1, range(size - 2, size - 2 - high, -1)),
        ):
            part = (
                shapes.narrow(x, axis, mirrored if is_mirror else range(edge, edge + 1))
                if count > 0
                else None
            )
            edges.append(
                [shapes.broadcast(part, shapes.replaced(x.shape, axis, count))] if part else []
            )
        x = shapes.concatenate([*edges[0], x, *edges[1]], axis)
        x = shapes.narrow(x, axis, range(max(-low, 0), x.shape[axis] + min(high, 0)))
    return x


def _where(out: Result, condition: Value, x: Value, y: Value) -> Value:
    return where(condition.to("bool"), x.to(out.dtype), y.to(out.dtype))


def _dropout(out: Result, x: Value, p: float, train: bool | None) -> list[Value]:
    if p and train is not False:
        raise unsupported("dropout in training, which is random; call eval() on the model")
    return [x, shapes.full(x.shape, True, "bool")]


OPS: Table = {
    **dict.fromkeys(("alias", "clone", "_to_copy"), _same),
    **dict.fromkeys(("squeeze", "unsqueeze", "resize_"), _reshape),
    **dict.fromkeys(("empty", "empty_strided", "empty_permuted"), _zeros),
    **dict.fromkeys(("full", "full_like"), _full),
    **{f"reflection_pad{n}d": partial(_extended, True) for n in (1, 2, 3)},
    **{f"replication_pad{n}d": partial(_extended, False) for n in (1, 2, 3)},
    "arange": _arange,
    "as_strided": _as_strided,
    "cat": _cat,
    "constant_pad_nd": lambda out, x, listed, value=0: shapes.pad(x, _margins(listed), value),
    "copy": lambda out, _, x, non_blocking=False: shapes.broadcast(x, out.shape),
    "diagonal": _diagonal,
    "expand": lambda out, x, _, implicit=False: shapes.broadcast(x, out.shape),
    "flip": lambda out, x, dims: shapes.flip(x, axes_of(x, dims) if dims else ()),
    "native_dropout": _dropout,
    "permute": lambda out, x, dims: shapes.transpose(x, [axis_of(x, dim) for dim in dims]),
    "repeat": _repeat,
    "scalar_tensor": lambda out, value, **options: shapes.full((), value, out.dtype),
    "select": _select,
    "select_scatter": _select_scatter,
    "slice": lambda out, x, *how, **options: shapes.narrow(x, *_span(x, *how, **options)),
    "slice_scatter": _slice_scatter,
    "split_with_sizes": _split,
    "diagonal_scatter": _diagonal_scatter,
    "unfold": _unfold,
    "view": _view,
    "where": _where,
}
