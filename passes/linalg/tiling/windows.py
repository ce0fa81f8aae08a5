"""Which elements of a node make up a tile, and cutting a tensor into tiles."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from neuron_mlir.arch import COMMON
from neuron_mlir.limits import Limit
from neuron_mlir.numerics.views import Shape
from neuron_mlir.passes.linalg.indices import Box, Index, along, box_around, compose, moved_by

PARTITIONS = COMMON.statebuf.num_partitions
WIDTH = COMMON.psumbuf.buf_len32
"""The most elements that one matmul gives in a partition."""
MAX_FREE, MOST_WALKED = 3, 4
"""The free dimensions that every instruction takes, and that a copy does."""


class Window(NamedTuple):
    """Element i of a tile is the node's at `index(i)`. Dimension 0 runs across the partitions."""

    shape: Shape
    index: Index  # type: ignore[assignment]

    @property
    def box(self) -> Box:
        return box_around(self.index, self.shape)

    @property
    def is_repeated(self) -> bool:
        """Whether several partitions all have the same."""
        return self.shape[0] > 1 and not any(row[1] for row in self.index)

    def of(self, index: Index) -> "Window":
        """The same elements, in the coordinates that `index` maps to."""
        return Window(self.shape, compose(index, self.index, self.shape))

    def keeping(self, dims: Sequence[int | None]) -> "Window":
        """These dimensions, in this order. None is a new one with one entry."""
        shape = tuple(1 if dim is None else self.shape[dim] for dim in dims)
        steps = ((row[0], *(0 if d is None else row[1 + d] for d in dims)) for row in self.index)
        return Window(shape, tuple(steps))

    def without_repeats(self) -> tuple["Window", list[int]]:
        """With only the free dimensions that move, and which dimensions those were."""
        dims = [0, *sorted(moved_by(self.index) - {0})]
        return self.keeping(dims if dims[1:] else [0, None]), dims

    def without_gaps(self) -> tuple["Window", int]:
        """With a step of 1 along its last dimension, and the step that it had."""
        step = max(row[-1] for row in self.index)
        index = tuple((*row[:-1], row[-1] // step) for row in self.index)
        return Window((*self.shape[:-1], (self.shape[-1] - 1) * step + 1), index), step

    def part(self, dim: int, start: int, count: int) -> "Window":
        count = min(count, self.shape[dim] - start)
        shape = (*self.shape[:dim], count, *self.shape[dim + 1 :])
        moved = (along(d, len(shape), start * (d == dim)) for d in range(len(shape)))
        return Window(shape, compose(self.index, tuple(moved), shape))

    def beside(self, other: "Window") -> "Window":
        """The dimensions of both, whose movements add up."""
        rows = zip(self.index, other.index, strict=True)
        return Window(
            self.shape + other.shape, tuple((a[0] + b[0], *a[1:], *b[1:]) for a, b in rows)
        )

    def dims_moving(self, axes: frozenset[int]) -> frozenset[int]:
        return moved_by(self.index[axis] for axis in axes)

    def block(self, usual: int | None) -> "Block | None":
        """The box around it, if its partitions step along one coordinate that nothing else moves.

        A single partition counts as a row along `usual`, if it can.
        """
        axes = [axis for axis, row in enumerate(self.index) if row[1]]
        if self.shape[0] == 1:
            is_usual = usual is not None and not any(self.index[usual][2:])
            return Block(usual if is_usual else None, self.box)
        if len(axes) != 1 or self.index[axes[0]][1] != 1 or any(self.index[axes[0]][2:]):
            return None
        return Block(axes[0], self.box)


class Block(NamedTuple):
    """A box as a tile, with one of its axes across the partitions and the others in order."""

    rows: int | None
    box: Box

    @property
    def free(self) -> list[int]:
        return [a for a, span in enumerate(self.box) if a != self.rows and len(span) > 1]

    @property
    def window(self) -> Window:
        return window_of(self.box, [self.rows, *self.free])

    def with_span(self, axis: int, span: range) -> "Block":
        return Block(self.rows, (*self.box[:axis], span, *self.box[axis + 1 :]))


def window_of(box: Box, axes: Sequence[int | None]) -> Window:
    """A dimension for each of `axes`, and two at least. Other axes give their first entry."""
    axes = axes if len(axes) > 1 else [*axes, None]
    index = tuple(
        (span.start, *(span.step if axis == own and len(span) > 1 else 0 for axis in axes))
        for own, span in enumerate(box)
    )
    return Window(tuple(1 if axis is None else len(box[axis]) for axis in axes), index)


class Grid(NamedTuple):
    """Tiles that take in every element, with `rows` across the partitions."""

    sizes: Shape
    rows: int | None
    free: tuple[tuple[int, int], ...] = ()
    """The other axes of which a tile takes several entries, outermost first, and how many."""
    is_folded: bool = False
    """Whether the one free axis also goes on across the partitions, as the rows of a matrix."""

    @property
    def counts(self) -> Shape:
        given = {self.rows: PARTITIONS} | {
            a: n * (PARTITIONS if self.is_folded else 1) for a, n in self.free
        }
        return tuple(min(given.get(axis, 1), size) for axis, size in enumerate(self.sizes))

    @property
    def total(self) -> int:
        return prod(-(-size // count) for size, count in zip(self.sizes, self.counts, strict=True))

    @property
    def first(self) -> Window:
        return next(self._windows(tuple(map(range, self.counts))))

    def windows(self, band: int = 1) -> Iterator[Window]:
        """Those of `band` blocks of rows follow each other, since they have much in common."""
        Limit.instructions.require(
            self.total, "the instructions of this function would number at least"
        )
        counts, free = list(self.counts), [axis for axis, _ in self.free]
        rows = [] if self.rows is None else [self.rows]
        order = [*(a for a in range(len(counts)) if a not in free + rows), *rows, *free]
        for axis in rows:
            counts[axis] *= band
        for spans in product(*(_cut(range(self.sizes[a]), counts[a]) for a in order)):
            for box in self.boxes_meeting(tuple(spans[order.index(a)] for a in range(len(order)))):
                yield from self._windows(box)

    def boxes_meeting(self, box: Box) -> Iterator[Box]:
        return product(*map(self._spans_meeting, box, self.counts, self.sizes))

    def count_meeting(self, box: Box) -> int:
        return prod(map(len, map(self._spans_meeting, box, self.counts, self.sizes)))

    @staticmethod
    def _spans_meeting(span: range, count: int, size: int) -> list[range]:
        is_sparse = span.step > count
        numbers = (
            (n // count for n in span)
            if is_sparse
            else range(span[0] // count, span[-1] // count + 1)
        )
        return [range(n * count, min(n * count + count, size)) for n in numbers]

    def _windows(self, box: Box) -> Iterator[Window]:
        if not self.is_folded:
            yield window_of(box, [self.rows, *(axis for axis, _ in self.free)])
            return
        ((axis, width),) = self.free
        whole = len(box[axis]) // width * width
        for starts, row in ((box[axis][:whole:width], range(width)), (range(1), box[axis][whole:])):
            if starts and row:
                down = window_of((*box[:axis], starts, *box[axis + 1 :]), [axis]).keeping([0])
                across = tuple(row if a == axis else range(1) for a in range(len(box)))
                yield down.beside(window_of(across, [axis]).keeping([0]))


def _cut(span: range, count: int) -> list[range]:
    return [span[start : start + count] for start in range(0, len(span), count)]


def filling(
    sizes: Shape, axes: Sequence[int], room: int, most: int = MAX_FREE
) -> tuple[tuple[int, int], ...]:
    """How much to take of the last of `axes`, `most` at most, to come close to `room` elements."""
    counts: list[tuple[int, int]] = []
    for axis in reversed([axis for axis in axes if sizes[axis] > 1]):
        if room > 1 and len(counts) < most:
            count = sizes[axis] if sizes[axis] <= room else 1 << room.bit_length() - 1
            counts.insert(0, (axis, count))
            room = room // count if count == sizes[axis] else 1
    return tuple(counts)


def grids(sizes: Shape, axes: Sequence[int], width: int) -> Iterator[Grid]:
    """One for each choice of rows among `axes`, and one that folds the last of them."""
    axes = [axis for axis in axes if sizes[axis] > 1]
    for rows in (*axes, None):
        yield Grid(sizes, rows, filling(sizes, [a for a in axes if a != rows], width))
    if axes and sizes[axes[-1]] >= 2 * width:
        yield Grid(sizes, None, ((axes[-1], width),), is_folded=True)
