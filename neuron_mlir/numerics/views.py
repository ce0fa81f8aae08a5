"""Strided views of flat storage."""

import operator
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate
from math import prod
from typing import NamedTuple

from neuron_mlir.numerics.dtypes import DType

Shape = tuple[int, ...]


class View(NamedTuple):
    """Element `(i, j, ...)` lies at `offset + i * strides[0] + j * strides[1] + ...`.

    All three count elements of `dtype`. The last dimension is the innermost.
    """

    dtype: DType
    offset: int
    shape: Shape
    strides: Shape

    @staticmethod
    def dense(dtype: DType, shape: Sequence[int], offset: int = 0) -> "View":
        """The row-major view of `shape`."""
        strides = tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))
        return View(dtype, offset, tuple(shape), strides)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def dims(self) -> list[tuple[int, int]]:
        """The (count, stride) of each dimension."""
        return list(zip(self.shape, self.strides, strict=True))

    @property
    def is_dense(self) -> bool:
        """Whether its elements follow each other in memory, in order."""
        return self.folded().strides in ((), (1,))

    def with_dims(self, dims: Iterable[tuple[int, int]], shift: int = 0) -> "View":
        """The view with other (count, stride) pairs, starting `shift` elements later."""
        shape, strides = tuple(zip(*dims, strict=True)) or ((), ())
        return View(self.dtype, self.offset + shift, shape, strides)

    def extent(self) -> tuple[int, int]:
        """The lowest element touched, and one past the highest."""
        low = high = self.offset
        for count, stride in zip(self.shape, self.strides, strict=True):
            if stride < 0:
                low += (count - 1) * stride
            else:
                high += (count - 1) * stride
        return low, high + 1

    def byte_extent(self) -> tuple[int, int]:
        return _byte_extent(self)

    def folded(self) -> "View":
        """The same elements in the same order, in as few dimensions as can hold them."""
        return self.with_dims(fold(self.dims))

    def reversed(self) -> "View":
        """The same elements, last first."""
        last = sum((count - 1) * stride for count, stride in self.dims)
        return self.with_dims([(count, -stride) for count, stride in self.dims], last)


@lru_cache(16384)
def _byte_extent(view: View) -> tuple[int, int]:
    low, high = view.extent()
    return low * view.dtype.size, high * view.dtype.size


def fold(dims: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Drop unit dimensions and merge neighbours that one stride can walk."""
    folded: list[tuple[int, int]] = []
    for count, stride in dims:
        if count == 1:
            continue
        if folded and folded[-1][1] == count * stride:
            count *= folded.pop()[0]
        folded.append((count, stride))
    return folded


def reshaped(view: View, shape: Shape) -> View | None:
    """The same elements in the same order, in a shape of their number, if strides can do that."""
    runs, dims = fold(view.dims), []
    count = stride = 1
    for size in reversed(shape):
        if count == 1 and size > 1:
            count, stride = runs.pop()
        if count % size:
            return None
        dims.append((size, stride))
        count, stride = count // size, stride * size
    return view.with_dims(reversed(dims))


def composed(view: View, pattern: View) -> View | None:
    """The elements that `pattern` would pick from a dense copy of `view`, where they really lie.

    None if it does not follow the rows of `view`.
    """
    dims = [*view.dims[:1], *fold(view.dims[1:])] or [(1, 1)]
    units = View.dense(view.dtype, [count for count, _ in dims]).strides

    def digits(distance: int) -> list[int]:
        rests = accumulate(units, operator.mod, initial=abs(distance))
        sign = -1 if distance < 0 else 1
        return [sign * (rest // unit) for rest, unit in zip(rests, units, strict=False)]

    def placed(distance: int) -> int:
        return sum(n * stride for n, (_, stride) in zip(digits(distance), dims, strict=True))

    for axis, (size, _) in enumerate(dims):
        steps = tuple(digits(stride)[axis] for stride in pattern.strides)
        low, high = pattern._replace(offset=digits(pattern.offset)[axis], strides=steps).extent()
        if low < 0 or high > size:
            return None
    strides = tuple(map(placed, pattern.strides))
    return View(view.dtype, view.offset + placed(pattern.offset), pattern.shape, strides)


def covered_bits(width: int, dims: Iterable[tuple[int, int]]) -> int:
    """A bit for each unit that elements of this width cover. No step is negative."""
    bits = (1 << width) - 1
    for count, step in dims:
        bits = repeated_bits(bits, count, step)
    return bits


def repeated_bits(bits: int, count: int, distance: int) -> int:
    """The union of `count` copies, each `distance` above the last, by doubling."""
    done = 1
    while done < count:
        more = min(done, count - done)
        bits |= bits << more * distance
        done += more
    return bits
