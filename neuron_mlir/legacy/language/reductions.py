"""Reductions: over free axes, over a loop's iterations, and over the instances of a grid."""

import ast
import builtins
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from neuron_mlir.diagnostics import Error
from neuron_mlir.legacy import boxes, moves
from neuron_mlir.legacy.assignment import LoopReduction, reduce_into
from neuron_mlir.legacy.context import instance
from neuron_mlir.legacy.dtypes import dtype_or
from neuron_mlir.legacy.language.arithmetic import combined
from neuron_mlir.legacy.language.creation import ndarray
from neuron_mlir.legacy.loops import counters, names_in
from neuron_mlir.legacy.results import (
    box_of,
    elementwise,
    may_cast,
    named,
    operation,
    operator_of,
    produce,
    tile,
)
from neuron_mlir.legacy.tensors import Tensor
from neuron_mlir.nki import language as current
from neuron_mlir.nki.language import tiles
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.sources import statements_at
from neuron_mlir.tracing.memory import MemoryRegion
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import active_trace
from neuron_mlir.tracing.views import whole_numbers

__all__ = [
    "all",
    "all_reduce",
    "loop_reduce",
    "max",
    "mean",
    "min",
    "prod",
    "rms_norm",
    "softmax",
    "sum",
    "var",
]

Fold = Callable[[NkiTensor, tuple[int, ...], DType], NkiTensor]


def reduced(
    fold: Fold, x: Tensor, axis: Any, dtype: Any, natural: DType, mask: Any, keepdims: bool
) -> Tensor:
    """Any free axes: they are moved to the end. The mask is over the axes of `x`."""
    given = whole_numbers(axis, "axis")
    axes = sorted({each + x.ndim * (each < 0) for each in given})
    if len(axes) != len(given) or not axes or axes[0] < 0 or axes[-1] >= x.ndim:
        raise Error(f"{axis} does not name axes of a tile of shape {x.shape}", "bad-axis")
    if axes[0] == 0:
        message = "axis 0 is the partition axis, which this cannot reduce"
        raise Error(f"{message}; use nisa.tensor_partition_reduce, or transpose first", "bad-axis")
    box, element = box_of(x.shape, mask, x), dtype_or(dtype, natural)
    kept = [each for each in range(x.ndim) if each not in axes]
    left = [(x.shape[a], box[a]) if a in kept else (1, range(1)) for a in range(x.ndim)]
    left = left if keepdims else [left[a] for a in kept] + [(1, range(1))] * (2 - len(kept))
    shape, spans = zip(*left, strict=True)

    def compute() -> NkiTensor:
        part = x.cut(box).read().permute(kept + axes)
        return fold(moves.source(part), tuple(range(len(kept), x.ndim)), element)

    spans = spans if builtins.all(box) else boxes.nothing(shape)
    return produce(shape, spans, element, compute, casts=may_cast(dtype, element))


def _reduction(name: str, summary: str) -> Callable[..., Tensor]:
    def apply(
        x: Any, axis: Any, *, dtype: Any = None, mask: Any = None, keepdims: bool = False
    ) -> Tensor:
        natural = (x := tile(x, "x")).element
        if name == "all":
            natural = DType.bool_
        elif name in ("mean", "var") and natural.is_integer:
            natural = DType.float32
        elif name == "sum" and natural is DType.bool_:
            natural = DType.int32
        return reduced(getattr(current, name), x, axis, dtype, natural, mask, keepdims)

    return named(name, apply, f"{summary} along free axes, without what the mask leaves out.")


sum = _reduction("sum", "The sum")
prod = _reduction("prod", "The product")
max = _reduction("max", "The maximum")
min = _reduction("min", "The minimum")
mean = _reduction("mean", "The mean")
var = _reduction("var", "The population variance")
all = _reduction("all", "Whether all are nonzero")


@operation
def softmax(
    x: Any, axis: Any, *, dtype: Any = None, compute_dtype: Any = None, mask: Any = None
) -> Tensor:
    """Along the last axes, in float32. Either dtype sets that of the result."""
    x = tile(x, "x")
    element = dtype_or(dtype, dtype_or(compute_dtype, x.element))
    return elementwise(
        lambda part: current.softmax(part, axis, element), [x], mask, element, casts=False
    )


@operation
def rms_norm(
    x: Any,
    w: Any,
    axis: Any,
    n: int,
    epsilon: float = 1e-6,
    *,
    dtype: Any = None,
    compute_dtype: Any = None,
    mask: Any = None,
) -> Tensor:
    """`x * w / sqrt(sum(x ** 2) / n + epsilon)`. Either dtype sets that of the result."""
    sides = tile(x, "x"), tile(w, "w")
    element = dtype_or(dtype, dtype_or(compute_dtype, sides[0].element))

    def compute(part: NkiTensor, weights: NkiTensor) -> NkiTensor:
        return current.rms_norm(part, weights, axis, n, epsilon, element)

    return elementwise(compute, sides, mask, element, casts=False)


@operation
def loop_reduce(
    x: Any, op: Any, loop_indices: Any, *, dtype: Any = None, mask: Any = None
) -> Tensor | LoopReduction:
    """`t[...] = loop_reduce(x, op, ...)` is `t = op(t, x)`, or a copy if `t` holds nothing yet."""
    reduction = LoopReduction(operator_of(op).name, tile(x, "x"), mask)
    trace = active_trace()
    statement = next(reversed(statements_at(trace.stack()[0])), None)
    targets = getattr(statement, "targets", [getattr(statement, "target", None)])
    if statement is None or isinstance(targets[0], ast.Subscript):
        return reduction
    total = _accumulator(statement, getattr(targets[0], "id", ""), reduction.value, dtype)
    reduce_into(total, reduction)
    return total


def _accumulator(statement: ast.stmt, target: str, x: Tensor, dtype: Any) -> Tensor:
    """One for this line in each iteration of the loops that it does not reduce over."""
    lists = (node for node in ast.walk(statement) if isinstance(node, ast.List | ast.Tuple))
    own = {name for each in lists if _holds_only_names(each) for name in names_in(each)}
    frame, around = active_trace().frames()[0][0], list(counters())
    others = [(f, name) for f, name in around if f is not frame or name not in own]
    if len(others) == len(around):
        message = "this loop_reduce has no destination, and lists no variable of a loop around it"
        raise Error(f"{message}; write tile[...] = nl.loop_reduce(...)", "bad-argument")
    key = active_trace().stack(), *(repr(f.f_locals.get(name)) for f, name in others)
    if key not in (accumulators := instance().accumulators):
        start, element = frame.f_locals.get(target), dtype_or(dtype, x.element)
        is_fresh = isinstance(start, Tensor) and not start.storage.blocks and start.shape == x.shape
        accumulators[key] = start if is_fresh else ndarray(x.shape, element)
    total: Tensor = accumulators[key]
    return total


def _holds_only_names(node: ast.List | ast.Tuple) -> bool:
    return builtins.all(isinstance(each, ast.Name) for each in node.elts)


@operation
def all_reduce(
    x: Any,
    op: Any,
    program_axes: Any,
    *,
    dtype: Any = None,
    mask: Any = None,
    parallel_reduce: bool = True,
    asynchronous: bool = False,
) -> Tensor:
    """Combine the tile of every instance that differs from this one only along these axes."""
    x, each, name = tile(x, "x"), instance(), operator_of(op).name
    grid, axes = each.launch.grid, whole_numbers(program_axes, "program_axes")
    if not set(axes) <= set(range(len(grid))):
        raise Error(f"{program_axes} does not name axes of the grid {list(grid)}", "bad-axis")
    element = dtype_or(dtype, x.element)

    def compute(part: NkiTensor) -> NkiTensor:
        if (key := each.occurrence("all_reduce")) not in (shared := each.launch.shared):
            shape = math.prod(grid), *part.shape
            shared[key] = NkiTensor(shape, part.dtype, MemoryRegion.shared_hbm)
        slots, numbers = shared[key], np.arange(math.prod(grid)).reshape(grid)
        moves.move(slots[int(numbers[each.ids])], part)
        last = active_trace().block.last_op
        assert last is not None
        each.meetings.append((last, slots))
        group = numbers[tuple(slice(None) if a in axes else i for a, i in enumerate(each.ids))]
        total, *others = (moves.copied(slots[number]) for number in np.ravel(group).tolist())
        for other in others:
            total = combined(name, total, other, DType.float32 if element.is_float else element)
        return tiles.converted(total, element)

    return elementwise(compute, [x], mask, element, casts=False)
