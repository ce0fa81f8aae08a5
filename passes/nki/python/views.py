"""Views as Python: a subscript where one gives the same elements, and else `.ap`."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from neuron_mlir.arch import Memory
from neuron_mlir.dialects.neuron import Buffer
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import View
from neuron_mlir.passes.nki.python.text import Code, call


class Step(NamedTuple):
    """A view moves `stride` bytes for each count of `by`, which is that argument of `.ap`."""

    argument: str
    by: Code
    stride: int


@lru_cache(65536)
def static_view(view: View, buffer: Buffer) -> str:
    """What follows a tensor's name to give `view`."""
    if view.dtype is buffer.dtype and (subscript := _subscript(view, buffer)) is not None:
        return subscript
    return _pattern(view, buffer, buffer.dtype)


def dynamic_view(view: View, buffer: Buffer, steps: Sequence[Step]) -> str:
    """`.ap` takes a step from a dimension of the view before it, which may have to be made up."""
    [*earlier, last], strides = steps, [s * buffer.dtype.size for s in buffer.whole.strides]
    first_free = int(buffer.memory is not Memory.HBM)
    if not earlier and last.stride in strides[first_free:]:
        return _pattern(view, buffer, buffer.dtype, last, strides.index(last.stride, first_free))
    dtype = DType.uint8 if any(step.stride % view.dtype.size for step in steps) else view.dtype
    dims = [(1, 0)] * first_free + [(1, step.stride // dtype.size) for step in steps]
    ruler = View(dtype, 0, (), ()).with_dims(dims)
    text = _pattern(ruler, buffer, buffer.dtype)
    for axis, step in enumerate(steps, first_free):
        text += _pattern(view if step is last else ruler, buffer, dtype, step, axis)
    return text


def _pattern(
    view: View, buffer: Buffer, dtype: DType, step: Step | None = None, axis: int = 0
) -> str:
    pairs = [[stride, count] for count, stride in view.dims] or [[1, 1]]
    if buffer.memory is not Memory.HBM and view.shape[0] == 1:
        pairs[0][0] = buffer.partition_bytes // view.dtype.size
    named: dict[str, object] = {"offset": view.offset} if view.offset else {}
    if step is not None:
        named |= {step.argument: step.by, "indirect_dim": axis}
        if step.argument == "vector_offset":  # ignored, but by custom the stride of a row
            pairs[0][0] = step.stride // view.dtype.size
    if view.dtype is not dtype:
        named["dtype"] = view.dtype
    return call(".ap", pairs, **named)


def _subscript(view: View, buffer: Buffer) -> str | None:
    """Each dimension of the view must walk one of the buffer's, in order."""
    rank, whole = len(view.shape), buffer.whole
    if view == whole:
        return ""
    is_on_chip = buffer.memory is not Memory.HBM
    if rank <= is_on_chip:  # a subscript never leaves fewer dimensions
        return None
    starts = [view.offset // stride % size for size, stride in whole.dims]
    for axes in combinations(range(len(starts)), rank):
        entries: list[str | None] = list(map(str, starts))
        for axis, dim in zip(axes, view.dims, strict=True):
            entries[axis] = _slice(starts[axis], dim, whole.dims[axis])
        if None not in entries and not (is_on_chip and axes[0]):
            return "" if set(entries) == {":"} else f"[{', '.join(map(str, entries))}]"
    return None


def _slice(start: int, dim: tuple[int, int], along: tuple[int, int]) -> str | None:
    (count, stride), (size, unit) = dim, along
    step, rest = divmod(stride, unit) if count > 1 else (1, 0)
    stop = start + (count - 1) * step + 1
    if rest or step < 1 or stop > size:
        return None
    return ":" if count == size else f"{start}:{stop}" + f":{step}" * (step > 1)
