"""`t[...] = value` and `t += value`. A masked operation's result writes only what it has."""

from collections.abc import Iterator
from math import prod
from typing import Any, NamedTuple

from neuron_mlir.arch import Memory
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki
from neuron_mlir.legacy import boxes, moves
from neuron_mlir.legacy.boxes import Box
from neuron_mlir.legacy.context import instance
from neuron_mlir.legacy.results import aligned, box_of, operand, with_ones
from neuron_mlir.legacy.retargeting import retarget, writer_of
from neuron_mlir.legacy.storage import Content
from neuron_mlir.legacy.tensors import Tensor
from neuron_mlir.numerics.views import Shape

_FRESH = {Content.NOTHING, Content.ZERO}


class LoopReduction(NamedTuple):
    """What `nl.loop_reduce` gives to the assignment that names its destination."""

    operator: str
    value: Tensor
    mask: Any


def assign(dst: Tensor, value: Any) -> None:
    if isinstance(value, LoopReduction):
        reduce_into(dst, value)
    elif isinstance(value, Tensor) and value.is_same_view(dst):  # as Python does after `t[k] += v`
        return
    elif prod(dst.shape[: dst.blocks]) > 1:
        pairs = list(_by_block(dst, value))
        if isinstance(value, Tensor) and value.storage is dst.storage:  # read all before writing
            pairs = [(block, instance().launch.syntax.language.copy(x)) for block, x in pairs]
        for block, x in pairs:
            assign(block, x)
    elif dst.blocks:
        assign(dst[0], value)
    else:
        write(dst, operand(value, "the value"), None)


def _by_block(dst: Tensor, value: Any) -> Iterator[tuple[Tensor, Any]]:
    if not dst.blocks:
        yield dst, value
        return
    is_blocked = isinstance(value, Tensor) and value.shape == dst.shape
    for position, block in enumerate(dst):
        yield from _by_block(block, value[position] if is_blocked else value)


def write(dst: Tensor, value: Any, mask: Any) -> None:
    if isinstance(value, Tensor) and _is_constant(value, dst):
        paired(dst, value, mask)
        value, mask = value.storage.fill, value.mask & mask
    if not isinstance(value, Tensor):
        if all(box := box_of(dst.shape, mask, dst)):
            dst = dst.cut(box).collapsed()
            moves.fill(dst.written(), value)
            dst.note(Content.DATA if value or dst.reach().is_indirect() else Content.ZERO)
    elif pair := paired(dst, value, mask, _defined(value)):
        _place(*pair, value)


def _is_constant(value: Tensor, dst: Tensor) -> bool:
    """Whether it comes straight from `nl.zeros` or the like, with nothing to round."""
    storage = value.storage
    is_exact = storage.fill == 0 or value.element is dst.element is storage.buffer.dtype
    return storage.fill is not None and not storage.blocks and is_exact


def _place(dst: Tensor, part: Tensor, value: Tensor) -> None:
    if not ((result := value.result) and retarget(dst, part, casts=result.casts)):
        origin = part.read()
        moves.move(dst.written(), origin)


def _defined(value: Tensor) -> Box | None:
    result = value.result
    return result.box if result and result.layout.shape == value.shape else None


def _without_ones(shape: Shape) -> list[int]:
    return [size for size in shape if size != 1]


def paired(
    dst: Tensor, src: Tensor, mask: Any, defined: Box | None = None
) -> tuple[Tensor, Tensor] | None:
    """The two sides of a copy, without what the mask drops or what `src` does not define."""
    if _without_ones(dst.shape) != _without_ones(src.shape):
        narrow = dst.collapsed(1)  # an index from `mgrid` spans axes that it does not follow
        dst = narrow if _without_ones(narrow.shape) == _without_ones(src.shape) else dst
    is_alike = _without_ones(dst.shape) == _without_ones(src.shape)
    if is_alike and not (dst.on_chip and src.on_chip and len(dst) != len(src)):
        shape = max(dst.shape, src.shape, key=len) or (1,)
        box = box_of(shape, mask, dst, src)
        if defined:
            box = tuple(map(boxes.common, box, boxes.carried(defined, src.shape, shape)))
        if not all(box):
            return None
        target, origin = (x.cut(boxes.carried(box, shape, x.shape)) for x in (dst, src))
        return target, origin
    if not dst.on_chip and dst.ndim < 2:
        dst = with_ones(dst, (dst.size, 1) if len(src) > 1 else (1, dst.size))
    box, spread = box_of(dst.shape, mask, dst, src), aligned(src, dst.shape)
    if defined and _without_ones(spread.shape) == _without_ones(src.shape):
        own = boxes.carried(defined, src.shape, spread.shape)
        box = tuple(
            boxes.common(a, b) if size > 1 or not b else a
            for a, b, size in zip(box, own, spread.shape, strict=True)
        )
    spread = spread.rearranged(range(dst.ndim), dst.shape)
    return (dst.cut(box), spread.cut(box)) if all(box) else None


def update(operator: str, dst: Tensor, value: Any, mask: Any = None) -> None:
    """In place, so the target keeps its dtype."""
    dst, value = dst.tile(), operand(value, "the value")
    if not dst.on_chip:
        message = "an operator cannot update HBM in place; load, compute and store"
        raise Error(f"{message}, or add with nl.atomic_rmw", "wrong-memory")
    if isinstance(value, Tensor):
        defined = _defined(value)
        is_whole = mask is None and defined in (None, boxes.whole(value.shape))
        if (pair := paired(dst, value, mask, defined)) is None:
            return
        if operator == "add" and _accumulate(*pair, value):
            return
        if not (is_whole and value.size < pair[0].size):  # the operator broadcasts more cheaply
            dst, value = pair[0], aligned(pair[1], pair[0].shape)
    combine = getattr(instance().launch.syntax.language, operator)
    write(dst, combine(dst, value, dtype=dst.dtype), None)


def _accumulate(dst: Tensor, part: Tensor, value: Tensor) -> bool:
    """Whether the Tensor engine can add by itself, or there is nothing to add to."""
    if dst.buffer.memory is not Memory.PSUM:
        return False
    held = dst.contents()
    if held <= _FRESH and (Content.NOTHING not in held or value.buffer == dst.buffer):
        _place(dst, part, value)
        return True
    if Content.DATA in held or not (value.result and isinstance(writer_of(part), nki.MatmulOp)):
        return False
    return retarget(dst, part, casts=True, adds=True if held == {Content.SUM} else None)


def reduce_into(dst: Tensor, reduction: LoopReduction) -> None:
    """The first iteration copies, unless the destination holds something already."""
    operator, value, mask = reduction
    if (pair := paired(dst.tile(), value, mask, _defined(value))) is None:
        return
    if pair[0].contents() == {Content.NOTHING}:
        _place(*pair, value)
    else:
        update(operator, dst, value, mask)
