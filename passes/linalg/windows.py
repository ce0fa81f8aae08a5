"""Windows: which elements of a node make up a tile, and cutting a tensor into them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

from neuron_mlir.arch import COMMON
from neuron_mlir.limits import Limit
from neuron_mlir.numerics.views import Shape
from neuron_mlir.passes.linalg.terms import Index, Rows, along, compose, moved_by

PARTITIONS = COMMON.statebuf.num_partitions
WIDTH = COMMON.psumbuf.buf_len32
"""The usual elements in a partition: what one matmul gives."""
MAX_FREE = 3

Box = dict[int, range]
"""The entries taken along some axes, the outermost first."""


@dataclass(frozen=True)
class Window:
    """Element i of a tile is the node's at `index(i)`. Dimension 0 runs across the partitions."""

    shape: Shape
    index: Index

    def of(self, index: Index) -> "Window":
        """The same elements, in the coordinates that `index` maps to."""
        return Window(self.shape, compose(index, self.index, self.shape))

    def keeping(self, dims: Sequence[int | None]) -> "Window":
        """These dimensions, in this order. None is a new one with one entry."""
        shape = tuple(1 if dim is None else self.shape[dim] for dim in dims)
        steps = ((row[0], *(0 if d is None else row[1 + d] for d in dims)) for row in self.index)
        return Window(shape, tuple(steps))

    def part(self, dim: int, start: int, count: int) -> "Window":
        count = min(count, self.shape[dim] - start)
        shape = (*self.shape[:dim], count, *self.shape[dim + 1 :])
        moved = (along(d, len(shape), start * (d == dim)) for d in range(len(shape)))
        return Window(shape, compose(self.index, tuple(moved), shape))

    def within(self, box: Box, new_dims: Sequence[int]) -> "Window":
        """With the axes of `box` set, and a further innermost dimension for each of `new_dims`."""
        shape = (*self.shape, *(len(box[axis]) for axis in new_dims))
        index = [(*row, *[0] * len(new_dims)) for row in self.index]
        for axis, span in box.items():
            dim = len(self.shape) + new_dims.index(axis) if axis in new_dims else None
            index[axis] = along(dim if len(span) > 1 else None, len(shape), span.start)
        return Window(shape, tuple(index))

    def dims_moving(self, axes: frozenset[int]) -> frozenset[int]:
        return moved_by(self.index[axis] for axis in axes)


def boxes(sizes: Shape, counts: dict[int, int]) -> Iterator[Box]:
    """Cut each axis of `counts` into spans of that length. The last axis changes fastest."""
    total = prod(-(-sizes[axis] // count) for axis, count in counts.items())
    Limit.instructions.require(total, "the instructions of this function would number at least")
    spans = (
        [range(start, min(start + count, sizes[axis])) for start in range(0, sizes[axis], count)]
        for axis, count in counts.items()
    )
    return (dict(zip(counts, box, strict=True)) for box in product(*spans))


def filling(sizes: Shape, axes: Sequence[int], room: int, most: int) -> dict[int, int]:
    """How much to take of the last of `axes`, `most` at most, to come close to `room` elements."""
    counts: dict[int, int] = {}
    for axis in reversed(axes):
        if room > 1 and len(counts) < most:
            counts = {axis: min(sizes[axis], room)} | counts
            room //= counts[axis]
    return counts


def cover(sizes: Shape, axes: Sequence[int], rows: Rows) -> Iterator[Window]:
    """Tiles that take in every element along `axes`, of which the last is contiguous in HBM.

    Those of one block of rows follow each other, so that what they share is soon done with.
    """
    axes = [axis for axis in axes if sizes[axis] > 1]
    origin = Window((), ((0,),) * len(sizes))
    if len(axes) == 1 and not rows.axes:
        yield from _folded(sizes, axes[0])
        return
    choices = axes[:-1] or axes
    across = max(choices, key=lambda axis: (axis in rows.axes, sizes[axis]), default=None)
    if across is None:
        yield origin.keeping([None])
        return
    others = [axis for axis in axes if axis != across]
    free = filling(sizes, others, WIDTH, rows.weight or MAX_FREE)
    tiled = {across: PARTITIONS} | free
    order = sorted(tiled, key=lambda axis: axis not in rows.axes)
    counts = {axis: 1 for axis in others if axis not in free} | {a: tiled[a] for a in order}
    for box in boxes(sizes, counts):
        yield origin.within(box, list(tiled))


def _folded(sizes: Shape, axis: int) -> Iterator[Window]:
    """A vector, as rows of a matrix and then a last short row."""
    start = 0
    while rest := sizes[axis] - start:
        width = min(WIDTH, rest)
        count = min(PARTITIONS, rest // width)
        row = (start, width * (count > 1), int(width > 1))
        yield Window(
            (count, width), tuple(row if a == axis else (0, 0, 0) for a in range(len(sizes)))
        )
        start += count * width
