"""Finding the largest elements, equal elements, nonzero elements and runs."""

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.numerics.casts import Bits, Floats, bits_dtype, from_float, to_float
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Masked, Operand, index_offsets

KEYS = 8
"""How many values the Vector engine finds or matches at once."""

SEARCH_SIZES = range(KEYS, 16384 + 1)
"""Among how many elements."""

Positions = NDArray[np.intp]
"""For each lane and key, the index of the element that matched, or -1."""


def max8(src: Operand, out: DType) -> Bits:
    """The largest values, smallest first. NaN counts as the largest."""
    top = np.partition(src.floats(), -KEYS, axis=1)[:, -KEYS:]
    return from_float(np.sort(top, axis=1), out)


def match(src: Operand, keys: Floats) -> Positions:
    """Each element in turn claims the first unclaimed key that equals it."""
    values, lanes = src.floats(), np.arange(src.partitions)
    positions = np.empty(keys.shape, np.intp)
    for slot in range(KEYS):
        equal = values == keys[:, slot, np.newaxis]
        first = equal.argmax(axis=1)
        found = equal[lanes, first]
        positions[:, slot] = np.where(found, first, -1)
        values[found, first[found]] = np.nan  # which equals no later key
    return positions


def indices(positions: Positions, out: DType) -> Bits:
    """A key that nothing matched gives all ones."""
    return positions.astype(bits_dtype(out))


def replace(src: Operand, positions: Positions, value: Operand, out: DType) -> Bits:
    values, (lanes, slots) = src.floats(), np.nonzero(positions >= 0)
    values[lanes, positions[lanes, slots]] = value.floats().item()
    return from_float(values, out)


def nonzero_with_count(src: Operand, offset: Operand, padding: Operand, group: int) -> Masked:
    """In the first partition of each `group`: the indices of nonzeros, padding, and their count."""
    is_zero = src.floats() == 0
    count = np.count_nonzero(~is_zero, axis=1, keepdims=True)
    order = np.argsort(is_zero, axis=1, kind="stable")
    listed = np.where(np.arange(order.shape[1]) < count, order + offset.bits(), padding.bits())
    bits = np.hstack([listed, count]).astype(np.uint32)
    mask = np.zeros(bits.shape, np.bool_)
    mask[::group] = True
    return Masked(bits, mask)


def sequence_bounds(segments: Operand, out: DType) -> Bits:
    """The start of each element's run of equal ids, then each one's end. Id 0 gets n and -1."""
    (ids,) = segments.bits() if segments.dtype.is_integer else segments.floats()
    edges = np.flatnonzero(np.r_[True, ids[1:] != ids[:-1], True])
    bounds = np.repeat([edges[:-1], edges[1:]], np.diff(edges), axis=1)
    bounds[:, ids == 0] = [[len(ids)], [-1]]
    return from_float(bounds.astype(np.float32), out)


def topk(src: Operand, size: int, k: int, group: int, *, descending: bool) -> tuple[Masked, Masked]:
    """The `k` largest of the first `size` elements of each snake, smallest first; their indices.

    A snake runs down `group` partitions, column by column. So do the results, in [P, k] tiles.
    """
    snakes = index_offsets(src, size, group)[::group]
    ranked = np.argsort(to_float(snakes, src.dtype)[:, ::-1], axis=1, kind="stable")
    order = size - 1 - ranked[:, -k:]  # of equal elements, the earlier ranks higher
    order = order[:, ::-1] if descending else order
    rank = np.arange(src.partitions)[:, np.newaxis] % group + group * np.arange(k)
    snake = np.arange(src.partitions)[:, np.newaxis] // group
    found = order[snake, np.minimum(rank, k - 1)]
    return Masked(snakes[snake, found], rank < k), Masked(found.astype(np.uint32), rank < k)
