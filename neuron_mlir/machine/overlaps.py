"""Which of the host's arrays share memory, in time that is near-linear in their number and size."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from neuron_mlir.numerics.arrays import Array


def shared_pair(arrays: Sequence[Array], written: Collection[int]) -> tuple[int, int] | None:
    """The positions of a written array and of another that has a byte in common with it."""
    for group in _neighbours(arrays) if written else ():
        if len(group) < 2 or not any(position in written for position in group):
            continue
        runs = [_runs(arrays[position]) for position in group]
        counts = [run.shape[1] for run in runs]
        starts, ends = np.concatenate(runs, axis=1)
        order = np.argsort(starts, kind="stable")
        starts, ends, owners = starts[order], ends[order], np.repeat(group, counts)[order]
        is_written = np.repeat([position in written for position in group], counts)[order]
        # A run clashes if it starts before the end of an earlier one, and either is written.
        reach, written_reach = (np.maximum.accumulate(e)[:-1] for e in (ends, ends * is_written))
        (clashes,) = np.nonzero(starts[1:] < np.where(is_written[1:], reach, written_reach))
        if len(clashes):
            late = clashes[0] + 1
            early = np.argmax((ends > starts[late]) & (is_written | is_written[late]))
            first, second = sorted((int(owners[early]), int(owners[late])))
            return (first, second) if first in written else (second, first)
    return None


def overlaps_itself(array: Array) -> bool:
    """Whether two of its elements have a byte in common, as after a broadcast."""
    starts, ends = _runs(array)
    return bool((ends - starts).sum() < array.nbytes)


def _neighbours(arrays: Sequence[Array]) -> Iterator[list[int]]:
    """The positions, in groups whose ranges of addresses are apart from all other groups'."""
    group: list[int] = []
    reach = 0
    for (low, high), position in sorted((byte_bounds(a), i) for i, a in enumerate(arrays)):
        if low >= reach:
            yield group
            group = []
        group.append(position)
        reach = max(reach, high)
    yield group


def _runs(array: Array) -> NDArray[np.int64]:
    """The starts and the ends of its stretches of bytes, in order and apart."""
    starts, length = np.array([byte_bounds(array)[0]], np.int64), array.itemsize
    for step, count in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if step <= length:
            length += step * (count - 1)
        else:
            starts = np.add.outer(step * np.arange(count), starts).ravel()
    starts.sort(kind="stable")
    ends = starts + length
    np.minimum(ends[:-1], starts[1:], out=ends[:-1])
    return np.stack([starts, ends])[:, starts < ends]
