"""Operands: typed windows on the bytes of a memory."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.numerics.casts import Bits, Floats, bits_dtype, to_float
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import View

Bytes = NDArray[np.uint8]


def fresh_memory(size: int) -> Bytes:
    """Memory that nothing has written: all ones, which is NaN in every float format."""
    return np.full(size, 0xFF, np.uint8)


class Operand(NamedTuple):
    """Live storage, partitions first. Reads flatten the free dimensions and return copies."""

    cells: Bits
    dtype: DType

    @staticmethod
    def over(memory: Bytes, view: View) -> "Operand":
        size = view.dtype.size
        strides = tuple(stride * size for stride in view.strides)
        cells = np.ndarray(view.shape, bits_dtype(view.dtype), memory, view.offset * size, strides)
        return Operand(cells, view.dtype)

    @staticmethod
    def constant(bits: int, dtype: DType) -> "Operand":
        """One value that broadcasts over partitions and elements."""
        return Operand(np.full((1, 1), bits, bits_dtype(dtype)), dtype)

    @property
    def partitions(self) -> int:
        return len(self.cells) if self.cells.ndim else 1

    def bits(self) -> Bits:
        return self.cells.copy().reshape(self.partitions, -1)

    def floats(self) -> Floats:
        return to_float(np.atleast_1d(self.cells), self.dtype).reshape(self.partitions, -1)

    def store(self, bits: Bits, where: NDArray[np.bool_] | None = None) -> None:
        """Write `bits` in order; if given, only in the partitions that `where` selects."""
        if where is None:
            self.cells[...] = bits.reshape(self.cells.shape)
        else:
            self.cells[where] = bits.reshape(self.cells.shape)[where]
