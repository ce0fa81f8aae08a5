"""Making tensors, and moving their elements to places that are known when compiling."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    BytesAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    IndexType,
    IntegerAttr,
    i32,
    i64,
)

from neuron_mlir.passes.linalg.building.values import (
    Operand,
    Value,
    broadcasting,
    emit,
    loops,
    mapped,
    scalar,
    tensor_type,
)

_T = TypeVar("_T")


def constant(contents: bytes, shape: Sequence[int], dtype: str) -> Value:
    type: Any = tensor_type(shape, dtype)
    return Value(
        emit(
            "arith.constant", (), [type], value=DenseIntOrFPElementsAttr(type, BytesAttr(contents))
        ).results[0],
        dtype,
    )


def generate(shape: Sequence[int], body: Callable[..., Value]) -> Value:
    """`body` makes each element from its indices, which are int32."""

    def place(axis: int) -> Value:
        index = emit("linalg.index", (), [IndexType()], dim=IntegerAttr(axis, i64))
        return Value(emit("arith.index_cast", index.results, [i32]).results[0], "int32")

    return mapped(shape, [], lambda: body(*map(place, range(len(shape)))))


def full(shape: Sequence[int], value: Operand, dtype: str) -> Value:
    if isinstance(value, Value):
        return broadcast(value.to(dtype), shape)
    return mapped(shape, [], lambda: scalar(value, dtype))


def iota(shape: Sequence[int], axis: int) -> Value:
    return generate(shape, lambda *places: places[axis])


def broadcast(x: Value, shape: Sequence[int], axes: Sequence[int] | None = None) -> Value:
    """`axes` has the place of each of its own. By default they are the last."""
    every = loops(len(shape))
    walk = every if axes is None else [every[axis] for axis in axes]
    if x.is_tensor and x.shape == tuple(shape) and walk == every:
        return x
    return mapped(shape, [broadcasting(x, walk)], lambda element: element)


def transpose(x: Value, order: Sequence[int]) -> Value:
    return broadcast(
        x, [x.shape[axis] for axis in order], [list(order).index(axis) for axis in range(x.rank)]
    )


def to_front(x: Value, axes: Sequence[int]) -> Value:
    return transpose(x, [*axes, *(axis for axis in range(x.rank) if axis not in axes)])


def from_front(x: Value, axes: Sequence[int]) -> Value:
    """The inverse of `to_front`."""
    order = [*axes, *(axis for axis in range(x.rank) if axis not in axes)]
    return transpose(x, [order.index(axis) for axis in range(x.rank)])


def reshape(x: Value, shape: Sequence[int]) -> Value:
    if x.shape == tuple(shape):
        return x
    if x.size == 1:
        return mapped(shape, [(x, [0] * x.rank)], lambda element: element)
    sizes = constant(b"".join(n.to_bytes(4, "little") for n in shape), [len(shape)], "int32")
    return Value(
        emit("tensor.reshape", [x.ssa, sizes.ssa], [tensor_type(shape, x.dtype)]).results[0],
        x.dtype,
    )


def replaced(entries: Sequence[_T], axis: int, entry: _T) -> list[_T]:
    return [*entries[:axis], entry, *entries[axis + 1 :]]


def sliced(x: Value, spans: Sequence[range]) -> Value:
    """A span may run backwards."""
    if list(spans) == list(map(range, x.shape)):
        return x
    shape = list(map(len, spans))
    if any(span.step < 0 for span in spans):
        return generate(
            shape, lambda *at: x[[i * s.step + s.start for i, s in zip(at, spans, strict=True)]]
        )
    op = emit(
        "tensor.extract_slice",
        [x.ssa],
        [tensor_type(shape, x.dtype)],
        static_offsets=_integers([span.start for span in spans]),
        static_sizes=_integers(shape),
        static_strides=_integers([span.step for span in spans]),
        operandSegmentSizes=DenseArrayBase.from_list(i32, [1, 0, 0, 0]),
    )
    return Value(op.results[0], x.dtype)


def narrow(x: Value, axis: int, span: range) -> Value:
    return sliced(x, replaced(list(map(range, x.shape)), axis, span))


def flip(x: Value, axes: Sequence[int]) -> Value:
    return sliced(x, [range(n)[:: -1 if axis in axes else 1] for axis, n in enumerate(x.shape)])


def insert(base: Value, piece: Value, starts: Sequence[Value | int], steps: Sequence[int]) -> Value:
    """`base`, with `piece` over a slice of it."""
    dynamic = [
        emit("arith.index_cast", [s.ssa], [IndexType()]).results[0]
        for s in starts
        if isinstance(s, Value)
    ]
    offsets = [DYNAMIC_INDEX if isinstance(start, Value) else start for start in starts]
    op = emit(
        "tensor.insert_slice",
        [piece.ssa, base.ssa, *dynamic],
        [base.ssa.type],
        static_offsets=_integers(offsets),
        static_sizes=_integers(piece.shape),
        static_strides=_integers(steps),
        operandSegmentSizes=DenseArrayBase.from_list(i32, [1, 1, len(dynamic), 0, 0]),
    )
    return Value(op.results[0], base.dtype)


def _integers(values: Sequence[int]) -> DenseArrayBase[Any]:
    return DenseArrayBase.from_list(i64, list(values))


def concatenate(parts: Sequence[Value], axis: int) -> Value:
    first, *others = parts = [part for part in parts if part.size]
    if not others:
        return first
    type = tensor_type(
        replaced(first.shape, axis, sum(part.shape[axis] for part in parts)), first.dtype
    )
    return Value(
        emit("tensor.concat", [p.ssa for p in parts], [type], dim=IntegerAttr(axis, i64)).results[
            0
        ],
        first.dtype,
    )


def pad(
    x: Value, margins: Sequence[Sequence[int]], value: Operand, steps: Sequence[int] = ()
) -> Value:
    """Margins and steps are those of the last axes. A negative margin cuts, and steps spread."""
    margins, steps = (
        [*[(0, 0)] * (x.rank - len(margins)), *margins],
        [*[1] * (x.rank - len(steps)), *steps],
    )
    shape, spans, starts = [], [], []
    for size, (low, high), step in zip(x.shape, margins, steps, strict=True):
        shape.append(low + max((size - 1) * step + 1, 0) + high)
        spans.append(
            span := range(size)[max(-(low // step), 0) : max(size + min(high // step, 0), 0)]
        )
        starts.append(low + span.start * step)
    if not all(spans):
        return full(shape, value, x.dtype)
    kept = sliced(x, spans)
    return (
        kept
        if kept.shape == tuple(shape)
        else insert(full(shape, value, x.dtype), kept, starts, steps)
    )
