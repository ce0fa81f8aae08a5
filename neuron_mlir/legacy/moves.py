"""Copies between any two views, and operands that an engine can take.

The old compiler added such instructions by itself, and kernels rely on that.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from typing import Any

from neuron_mlir.arch import Memory
from neuron_mlir.dialects.neuron import Ref
from neuron_mlir.dialects.neuron.aliases import storage_of
from neuron_mlir.nki import isa
from neuron_mlir.nki.language import assignment, tiles
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import Shape, View, fold, reshaped
from neuron_mlir.passes.nki.verify_target import MAX_FREE_DIMENSIONS
from neuron_mlir.tracing.memory import is_hbm, is_psum, is_sbuf
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import current_target


def layout_of(x: NkiTensor) -> View:
    return View(x.dtype, x.offset, x.shape, x.strides)


def _is_reachable(x: NkiTensor) -> bool:
    """Whether an engine can work on its partitions."""
    if is_hbm(x.buffer):
        return False
    ref = x.as_static_ref()
    starts = current_target().core.start_partitions(len(x))
    return (len(x) == 1 or ref.tile.step == 1) and ref.first_partition in starts


def _is_too_deep(x: NkiTensor) -> bool:
    return x.ndim - 1 > MAX_FREE_DIMENSIONS < len(fold(layout_of(x).dims[1:]))


def overlap(first: Ref, second: Ref) -> bool:
    """Whether they may share an element."""
    if storage_of(first.buffer) is not storage_of(second.buffer):
        return False
    if first.alias or second.alias:
        return True
    extents = [(ref.tile.partition_extent, ref.tile.free.byte_extent()) for ref in (first, second)]
    return all(a < d and c < b for (a, b), (c, d) in zip(*extents, strict=True))


def copied(x: NkiTensor) -> NkiTensor:
    move(copy := NkiTensor(x.shape, x.dtype), x)
    return copy


def source(x: NkiTensor) -> NkiTensor:
    """A tensor in HBM stays there, for the instruction to refuse."""
    is_fit = is_hbm(x.buffer) or (_is_reachable(x) and not _is_too_deep(x))
    return x if is_fit else copied(x)


def in_sbuf(x: NkiTensor) -> NkiTensor:
    return copied(x) if is_psum(x.buffer) else x


def in_shape(x: NkiTensor, shape: Shape) -> NkiTensor:
    return (x if reshaped(layout_of(x), shape) else copied(x)).reshape(shape)


def column(x: Any, rows: int, dtype: DType = DType.float32) -> Any:
    """A number, or a tile with one value for each of `rows` partitions."""
    if not isinstance(x, NkiTensor):
        return x
    return tiles.stretched(tiles.converted(x, dtype), (rows, *x.shape[1:]))


def side_by_side(*operands: Any) -> list[Any]:
    """Operands for one instruction: one at most in PSUM, and those in SBUF from one partition."""
    found = list(operands)
    placed = [(i, x) for i, x in enumerate(found) if isinstance(x, NkiTensor)]
    in_psum = [i for i, x in placed if is_psum(x.buffer)]
    starts = {i: x.as_static_ref().first_partition for i, x in placed if is_sbuf(x.buffer)}
    starts |= dict.fromkeys(in_psum[1:], 0)
    apart = [i for i, start in starts.items() if start] if len(set(starts.values())) > 1 else []
    for i in (*in_psum[1:], *apart):
        found[i] = copied(found[i])
    return found


@contextmanager
def destination(x: NkiTensor, *, is_partial: bool = False) -> Iterator[NkiTensor]:
    """For an instruction to write. With `is_partial`, it leaves some elements as they were."""
    if is_hbm(x.buffer) or (_is_reachable(x) and not _is_too_deep(x)):
        yield x
        return
    yield (staged := copied(x) if is_partial else NkiTensor(x.shape, x.dtype))
    move(x, staged)


def fill(dst: NkiTensor, value: Any) -> None:
    with destination(dst) as target:
        assignment.assign(target, value)


def move(dst: NkiTensor, src: NkiTensor) -> None:
    """They have equally many elements and, on chip, partitions."""
    target, origin = dst.as_static_ref(), src.as_static_ref()
    is_moving = dst.is_indirect() or src.is_indirect()
    if origin.memory is not Memory.HBM and (
        overlap(target, origin) or (is_moving and target.buffer is origin.buffer)
    ):
        src = copied(src)
    if not (_is_reachable(dst) and _is_reachable(src)):
        with reached_by_dma(dst) as reached:
            tiles.transfer(reached, for_dma(src))
    elif _is_too_deep(dst) or _is_too_deep(src):
        if dst.shape != src.shape:
            src = in_shape(copied(src) if _is_too_deep(src) else src, dst.shape)
        axis = min((a for a in range(1, dst.ndim) if dst.shape[a] > 1), key=dst.shape.__getitem__)
        for position in range(dst.shape[axis]):
            move(dst.select(axis, position), src.select(axis, position))
    else:
        isa.tensor_copy(dst, tiles.exactly_as(dst.dtype, src))


def for_dma(x: NkiTensor) -> NkiTensor:
    """No DMA reaches PSUM."""
    if not is_psum(x.buffer):
        return x
    return copied(x) if _is_reachable(x) else _rows_of(copied(_from_first_partition(x)), x)


@contextmanager
def reached_by_dma(x: NkiTensor) -> Iterator[NkiTensor]:
    if not is_psum(x.buffer):
        yield x
    elif _is_reachable(x):
        yield (staged := NkiTensor(x.shape, x.dtype))
        move(x, staged)
    else:
        staged = copied(around := _from_first_partition(x))
        yield _rows_of(staged, x)
        move(around, staged)


def _from_first_partition(x: NkiTensor) -> NkiTensor:
    ref = x.as_static_ref()
    pitch, tile = ref.whole.pattern.elements, ref.tile
    return x.with_view(tile.free.with_dims([(tile.partition_extent[1], pitch), *tile.free.dims]))


def _rows_of(staged: NkiTensor, x: NkiTensor) -> NkiTensor:
    """What stands for `x` in a copy of `_from_first_partition(x)`."""
    tile, pitch, layout = x.as_static_ref().tile, prod(x.shape[1:]), layout_of(staged)
    rows = (len(x), tile.step * pitch)
    return staged.with_view(layout.with_dims([rows, *layout.dims[1:]], tile.start * pitch))
