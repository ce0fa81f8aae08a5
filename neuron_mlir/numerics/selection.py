"""Ramps, and instructions that choose between two values for each element."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.numerics.alu import AluOp, Array
from neuron_mlir.numerics.casts import Bits, Floats, from_float, numpy_dtype
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Masked, Operand
from neuron_mlir.numerics.operations import Fold, Stage

RANGE_FILL = float(np.finfo(np.float32).min)
"""What `range_select` writes outside the range."""

RANGE_LIMIT = 1 << 24
"""Its indices are float32, which is exact up to here."""

_FP8_WITH_INFINITY = (DType.float8_e3m4, DType.float8_e4m3, DType.float8_e5m2)


class Ramp(NamedTuple):
    """`offset + partition * channel_multiplier + sum(index * step)`, in wrapping int32."""

    offset: int
    channel_multiplier: int
    dims: Sequence[tuple[int, int]]
    """The (count, step) of each dimension, outermost first."""

    def values(self, partitions: int) -> NDArray[np.int32]:
        values = self.offset + self.channel_multiplier * np.arange(partitions)
        for count, step in self.dims:
            values = np.add.outer(values, step * np.arange(count))
        return values.reshape(partitions, -1).astype(np.int32)

    def negated(self) -> "Ramp":
        dims = [(count, -step) for count, step in self.dims]
        return Ramp(-self.offset, -self.channel_multiplier, dims)


def iota(ramp: Ramp, partitions: int, out: DType) -> Bits:
    """32-bit integers take the ramp exactly, and other types through float32."""
    values = ramp.values(partitions)
    if out in (DType.int32, DType.uint32):
        return values.view(np.uint32)
    return from_float(values.astype(np.float32), out)


def affine_select(src: Operand, ramp: Ramp, test: AluOp, fill: Operand, out: DType) -> Bits:
    """src where `ramp test 0` holds. Integers that keep their type keep all their bits."""
    holds = test.apply(ramp.values(src.partitions), np.zeros(1, np.int32))
    kept = src.bits() if src.dtype is out and out.is_integer else from_float(src.floats(), out)
    return np.where(holds, kept, _fill_bits(fill.floats(), out))


def range_select(
    src: Operand, start: Operand, bounds: Sequence[Stage], fold: Fold, out: DType
) -> Bits:
    """src where `start` plus an element's index passes both comparisons."""
    values = src.floats()
    index = start.floats() + np.arange(values.shape[1], dtype=np.float32)
    first, second = (bound.op.apply(index, bound.operand.floats()) for bound in bounds)
    return _folded_choice(first * second, values, np.array([RANGE_FILL], np.float32), fold, out)


def select(
    predicate: Operand,
    on_true: Operand,
    on_false: Operand,
    fold: Fold,
    out: DType,
    *,
    reverse: bool,
) -> Bits:
    holds = _holds(predicate, reverse)
    return _folded_choice(holds, on_true.floats(), on_false.floats(), fold, out)


def _folded_choice(holds: Array, values: Floats, fill: Floats, fold: Fold, out: DType) -> Bits:
    bits = fold.through(np.where(holds, values, fill), out)
    return np.where(holds, bits, _fill_bits(fill, out)) if out in _FP8_WITH_INFINITY else bits


def _fill_bits(fill: Floats, out: DType) -> Bits:
    """A fill that is out of range becomes infinite in FP8 too, so that it still masks."""
    if out in _FP8_WITH_INFINITY:
        return fill.astype(numpy_dtype(out)).view(np.uint8)
    return from_float(fill, out)


def copy_predicated(predicate: Operand, src: Operand, *, reverse: bool = False) -> Masked:
    """The bits of a tile, a column or a constant, where the predicate holds."""
    return Masked(src.bits(), _holds(predicate, reverse))


def _holds(predicate: Operand, reverse: bool) -> NDArray[np.bool_]:
    holds: NDArray[np.bool_] = predicate.bits() != 0
    return ~holds if reverse else holds
