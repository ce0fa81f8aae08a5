"""What all operations do alike: take their arguments, apply a mask, and return a new tile."""

import functools
import inspect
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from itertools import chain
from math import prod
from typing import Any, ParamSpec, TypeVar

import numpy as np

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron import Buffer
from neuron_mlir.legacy import boxes, moves
from neuron_mlir.legacy.boxes import Box
from neuron_mlir.legacy.context import instance
from neuron_mlir.legacy.dtypes import dtype_of_number
from neuron_mlir.legacy.indices import Index, mask_of
from neuron_mlir.legacy.retargeting import retarget
from neuron_mlir.legacy.storage import Content, Result, Storage
from neuron_mlir.legacy.subscripts import Shifted
from neuron_mlir.legacy.tensors import Tensor
from neuron_mlir.nki import isa
from neuron_mlir.nki import language as current
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import Shape, View, reshaped
from neuron_mlir.tracing import operands
from neuron_mlir.tracing.memory import MemoryRegion
from neuron_mlir.tracing.operands import Operator
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import active_trace

_P = ParamSpec("_P")
_R = TypeVar("_R")

_HINTS = ("name", "buffer", "directives", "precise_schedule", "lazy_initialization", "schedule")
"""Keywords that change no result."""
_NUMPY_NAMES = {
    "absolute": "abs",
    "amax": "max",
    "amin": "min",
    "expit": "sigmoid",
    "remainder": "mod",
    "true_divide": "divide",
}


def operation(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """The vendor's functions take any keyword, and ignore those that they do not know."""
    signature = inspect.signature(function)
    known = signature.parameters.keys()

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        instance()
        for name in kwargs.keys() - known:
            del kwargs[name]
            if name not in _HINTS:
                hint = "".join(f"; did you mean {n}?" for n in get_close_matches(name, known, 1))
                message = f"{function.__name__} has no argument {name!r}, so it has no effect"
                active_trace().warn(message + hint, "ignored-argument")
        try:
            return function(*args, **kwargs)
        except TypeError:
            try:
                signature.bind(*args, **kwargs)
            except TypeError as reason:
                error = Error(f"cannot call {function.__name__}: {reason}", "bad-argument")
                raise error.noting(f"it takes {', '.join(known)}") from None
            raise

    return call


def named(name: str, function: Callable[_P, _R], summary: str) -> Callable[_P, _R]:
    """One of a family of operations."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = summary
    return operation(function)


def operator_of(op: Any) -> Any:
    """The current API's operator for one of `nl`, or for the NumPy function of the same name."""
    if op is None:
        return None
    name = str(getattr(op, "__name__", ""))
    if isinstance(found := vars(current).get(_NUMPY_NAMES.get(name, name)), Operator):
        return found
    raise Error(f"an operator is one such as nl.add or np.add, not {name or op!r}", "bad-operator")


def tensor(value: Any, role: str) -> Tensor:
    """An index stands for the tile of its values."""
    if isinstance(value, Tensor):
        return value.tile()
    if isinstance(value, Index):
        return ramp(value, DType.int32, None)
    if isinstance(value, Shifted) and isinstance(value.rest, Index):
        total: Tensor = value.summed()
        return total
    if isinstance(value, NkiTensor):
        message = f"{role} is a tensor of the current API; a kernel takes its operations from one"
        raise Error(message, "legacy-api")
    return Tensor.over(operands.tensor(value, role))


def operand(value: Any, role: str) -> Any:
    """A tensor, or a number as it was given."""
    if isinstance(value, np.ndarray) and not value.ndim:
        return value[()]
    return value if isinstance(value, int | float | np.generic) else tensor(value, role)


def dtype_of_operand(value: Any) -> DType:
    return value.element if isinstance(value, Tensor) else dtype_of_number(value)


def box_of(shape: Shape, mask: Any, *masked: Any) -> Box:
    """What is left by `mask=`, and by the masks that operands have as subscripts."""
    own = (each.mask for each in masked if isinstance(each, Tensor))
    return boxes.box_of(shape, chain(mask_of(mask), *own))


def produce(
    shape: Shape,
    box: Box,
    dtype: DType,
    compute: Callable[[], NkiTensor],
    *,
    casts: bool = False,
    content: Content = Content.DATA,
) -> Tensor:
    """The result, which keeps its full shape. `compute` gives a new tile that holds the box."""
    if not all(box):
        result = _blank(shape, dtype, dtype, MemoryRegion.sbuf)
    else:
        made = compute()
        casts = casts or made.dtype is DType.float32
        result = Tensor.over(moves.in_shape(made, boxes.shape_of(box)), dtype, content)
        if result.shape != shape:
            part, result = result, _blank(shape, made.dtype, dtype, made.buffer)
            if not retarget(result.cut(box), part, casts=False):
                moves.move(result.cut(box).written(), part.read())
    result.locate()[0].result = Result(result.layout, box, casts)
    return result


def _blank(shape: Shape, held: DType, dtype: DType, region: MemoryRegion) -> Tensor:
    return Tensor(
        Storage(Buffer(region.memory, held, shape), region), View.dense(held, shape), dtype
    )


def issued(instruction: Callable[..., Any], shape: Shape, dtype: DType, *args: Any) -> NkiTensor:
    """The new tile that an instruction of the current API writes."""
    instruction(dst := NkiTensor(shape, dtype), *args)
    return dst


def may_cast(given: Any, dtype: DType) -> bool:
    """A float that nobody asked for need not be rounded to on the way to a destination."""
    return given is None and dtype.is_float


def common_shape(tensors: Sequence[Tensor]) -> Shape:
    """Shapes are aligned from axis 0. Those with equally many elements a partition agree too."""
    shape = max((each.shape for each in tensors), key=len)
    for each in tensors:
        padded = _aligned_shape(each.shape, shape)
        if _broadcasts(padded, shape):
            shape = tuple(map(max, padded, shape))
        elif (each.shape[0], each.size) != (shape[0], prod(shape)):
            shapes = " and ".join(str(each.shape) for each in tensors)
            raise Error(f"the shapes {shapes} do not broadcast", "shape-mismatch")
    return shape


def _broadcasts(first: Shape, second: Shape) -> bool:
    return all(a == b or 1 in (a, b) for a, b in zip(first, second, strict=True))


def _aligned_shape(own: Shape, shape: Shape) -> Shape:
    ones = (1,) * (len(shape) - len(own))
    trailing, leading = own + ones, own[:1] + ones + own[1:]
    return trailing if _broadcasts(trailing, shape) else leading


def aligned(x: Tensor, shape: Shape) -> Tensor:
    """`x` with the rank of `shape`, and on each axis its size or 1."""
    if x.shape == shape:
        return x
    while x.ndim > len(shape) and 1 in x.shape[1:]:
        spare = x.shape.index(1, 1)
        kept = [axis for axis in range(x.ndim) if axis != spare]
        x = x.rearranged(kept, tuple(x.shape[axis] for axis in kept))
    if x.ndim <= len(shape):
        own = _aligned_shape(x.shape, shape)
        if all(size in (1, wanted) for size, wanted in zip(own, shape, strict=True)):
            return with_ones(x, own)
    if (x.shape[0], x.size) != (shape[0], prod(shape)):
        message = f"a tensor of shape {x.shape} does not broadcast to {shape}"
        raise Error(message, "shape-mismatch")
    if x.on_chip and not reshaped(x.layout, shape):
        x = Tensor.over(moves.copied(x.read()), x.element)
    return x.reshape(shape)


def with_ones(x: Tensor, shape: Shape) -> Tensor:
    """`x` in a shape that differs from its own only by axes of size 1."""
    longer = (axis for axis, size in enumerate(x.shape) if size != 1)
    axes = [None if size == 1 else next(longer) for size in shape]
    return x if x.shape == shape else x.rearranged(axes, shape)


def part(x: Any, shape: Shape, box: Box) -> Any:
    """The operand of an instruction that works on a box of `shape`. Axes of size 1 stay so."""
    if not isinstance(x, Tensor):
        return x if x is None else operands.number(x, "an operand")
    x = aligned(x, shape)
    own = tuple(span if size > 1 else range(1) for span, size in zip(box, x.shape, strict=True))
    return moves.source(x.cut(own).read())


def elementwise(
    compute: Callable[..., NkiTensor], sides: Sequence[Any], mask: Any, dtype: DType, *, casts: bool
) -> Tensor:
    """`compute` takes the part of each side, which are numbers or tensors that broadcast."""
    if not (tensors := [side for side in sides if isinstance(side, Tensor)]):
        raise Error("this operation needs a tile on at least one side", "bad-argument")
    for each in tensors:
        require_on_chip(each)
    box = box_of(shape := common_shape(tensors), mask, *tensors)
    return produce(
        shape, box, dtype, lambda: compute(*(part(x, shape, box) for x in sides)), casts=casts
    )


def require_on_chip(x: Tensor) -> Tensor:
    if not x.on_chip:
        what = repr(x.storage.name) if x.storage.name else "an operand"
        message = f"{what} is in HBM, but the engines work on tiles; use nl.load first"
        raise Error(message, "wrong-memory")
    return x


def tile(value: Any, role: str) -> Tensor:
    return require_on_chip(tensor(value, role))


def pattern_of(index: Index, shape: Shape, box: Box) -> dict[str, Any]:
    """The ramp of `iota` and `affine_select` that has the values of an index within a box."""
    steps = (*index.steps, *[0] * len(shape))[: len(shape)]
    free = zip(steps[1:], map(len, box[1:]), strict=True)
    return {
        "pattern": [[step, count] for step, count in free if count > 1] or [[0, 1]],
        "offset": index.constant + sum(s * span.start for s, span in zip(steps, box, strict=True)),
        "channel_multiplier": steps[0],
    }


def ramp(index: Index, dtype: DType, mask: Any) -> Tensor:
    box = box_of(shape := index.shape + (1,) * (2 - index.ndim), mask)

    def compute() -> NkiTensor:
        isa.iota(dst := NkiTensor(boxes.shape_of(box), dtype), **pattern_of(index, shape, box))
        return dst

    return produce(shape, box, dtype, compute)
