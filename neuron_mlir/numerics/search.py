"""Finding the largest elements, equal elements and nonzero elements."""

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.numerics.casts import Bits, Floats, bits_dtype, from_float
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Masked, Operand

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
