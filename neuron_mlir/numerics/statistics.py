"""Means and variances, and reductions across partitions."""

import numpy as np

from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.casts import Bits, Floats, from_float
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Operand

MOMENTS = 3
"""A count, a mean, and the sum of squared deviations from it."""

STATISTICS, AGGREGATES = 2 * MOMENTS, 2


def half_counts(elements: int) -> tuple[int, int]:
    """How many elements have even indices, and how many odd."""
    return (elements + 1) // 2, elements // 2


def bn_stats(src: Operand, counts: tuple[float, float], out: DType) -> Bits:
    """The moments of the even elements, then of the odd. `counts` are passed on as given."""
    values, columns = src.floats(), list[Floats]()
    for parity, count in enumerate(counts):
        half = values[:, parity::2]
        mean = half.sum(axis=1, keepdims=True) / np.float32(max(half.shape[1], 1))
        squares = np.square(half - mean).sum(axis=1, keepdims=True)
        columns += [np.full_like(mean, count), mean, squares]
    return from_float(np.hstack(columns), out)


def bn_aggr(src: Operand, out: DType) -> Bits:
    """The mean and the population variance of all the sets whose moments `src` lists."""
    counts, means, squares = src.floats().reshape(src.partitions, -1, MOMENTS).transpose(2, 0, 1)
    total = counts.sum(axis=1, keepdims=True)
    mean = (counts * means).sum(axis=1, keepdims=True) / total
    variance = (squares + counts * np.square(means - mean)).sum(axis=1, keepdims=True) / total
    return from_float(np.hstack([mean, variance]), out)


def across_partitions(src: Operand, op: AluOp, size: int, out: DType, scale: float = 1) -> Bits:
    """Fold `src * scale` into one partition of `size` elements: as many as src has, or one."""
    if op.is_bitvec:
        return op.reduce(src.bits().reshape(-1, size).T)
    return from_float(op.reduce(src.floats().reshape(-1, size).T * np.float32(scale)), out)
