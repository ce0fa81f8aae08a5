"""PSUM's written marks, which decide whether a matmul adds to a cell or overwrites it.

Nearly every group starts, and then adds to the same cells. So the marks of a start are only noted,
and are written out if some other destination in its banks comes to need them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.arch.model import Psumbuf
from neuron_mlir.machine.pages import Partitions
from neuron_mlir.numerics import matmul
from neuron_mlir.numerics.operand import Operand


class Destination(NamedTuple):
    marks: Operand
    key: object
    """Equal for destinations of the same cells. None if those depend on an index."""
    partitions: range
    banks: range
    """Those that it may reach."""
    zero_region: range
    """The banks that a start clears."""


class Marks:
    def __init__(self, psum: Psumbuf, cores: int) -> None:
        self.memory = Partitions(psum, 0, cores)
        """Laid out like PSUM: nonzero where a matmul has written since the last start."""
        self._banks = self.memory.bytes.reshape(psum.num_partitions, -1, psum.bank_size)
        self._noted: dict[int, Destination] = {}
        """For each bank, the start that has not been written out."""

    def write(self, dst: Destination, *, starts: bool) -> NDArray[np.bool_] | bool:
        """Mark the cells of `dst`, and say which of them were marked already."""
        noted = self._noted.get(dst.banks.start)
        if noted and not starts and dst.key is not None and noted.key == dst.key:
            return True
        for bank in (*dst.banks, *(dst.zero_region if starts else ())):
            if noted := self._noted.get(bank):
                self._settle(noted, is_wiped=starts and _clears_alike(noted, dst))
        if starts and dst.key is not None and {*dst.banks} <= {*dst.zero_region}:
            self._noted.update(dict.fromkeys(dst.zero_region, dst))
            return False
        if starts:
            self._clear(dst)
        marked = matmul.marked(dst.marks)
        matmul.mark(dst.marks)
        return marked

    def _settle(self, start: Destination, *, is_wiped: bool) -> None:
        for bank in start.zero_region:
            del self._noted[bank]
        if not is_wiped:
            self._clear(start)
            matmul.mark(start.marks)

    def _clear(self, dst: Destination) -> None:
        rows, banks = dst.partitions, dst.zero_region
        self._banks[rows.start : rows.stop, banks.start : banks.stop] = 0


def _clears_alike(one: Destination, other: Destination) -> bool:
    return one.partitions == other.partitions and one.zero_region == other.zero_region
