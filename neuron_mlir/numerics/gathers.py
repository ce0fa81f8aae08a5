"""GpSimd's gathers. An index that misses the data gives 0, or leaves its element alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.numerics.casts import Bits
from neuron_mlir.numerics.operand import Masked, Operand, index_offsets


def gather(rows: Bits, offsets: NDArray[Any], first: int = 0) -> Masked:
    """For each partition, the elements at `offsets`. `rows` holds those from `first` on."""
    offsets = offsets.astype(np.int64) - first
    hits = (offsets >= 0) & (offsets < rows.shape[1])
    return Masked(np.take_along_axis(rows, np.where(hits, offsets, 0), axis=1), hits)


def or_else(gathered: Masked, missed: int = 0) -> Bits:
    return np.where(gathered.mask, gathered.bits, gathered.bits.dtype.type(missed))


def local_offsets(index: Operand, count: int, run: int, group: int) -> NDArray[Any]:
    """`run` elements from each of `count` offsets, which every `group` partitions share."""
    offsets: NDArray[Any] = np.add.outer(index_offsets(index, count, group), np.arange(run))
    return offsets.reshape(index.partitions, -1)
