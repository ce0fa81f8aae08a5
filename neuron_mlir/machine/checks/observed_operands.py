"""Operands that tell a listener of every read and write."""

from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.machine.checks.spaces import Footprint, Space
from neuron_mlir.numerics.casts import Bits, Floats, to_float
from neuron_mlir.numerics.operand import Bytes, Locate, Masked, Operand

Chosen = NDArray[np.bool_]
Rows = NDArray[np.intp]


class AccessListener(Protocol):
    def read(self, operand: "ObservedOperand", rows: Rows | None) -> Bits:
        """The cells as the instruction is to see them. It looks only at `rows`, if given."""

    def before_write(self, operand: "ObservedOperand") -> None:
        """The cells still hold what the next `write` replaces."""

    def write(self, operand: "ObservedOperand", rows: Rows | None, chosen: Chosen | None) -> None:
        """Only `rows` are written, if given, or the elements that the data has `chosen`."""

    def widened(self, operand: "ObservedOperand", bits: Bits, values: Floats) -> Floats:
        """Integers have become float32. Returns the values to compute with."""


class ObservedOperand(Operand):
    def __init__(self, listener: AccessListener, space: Space, locate: Locate) -> None:
        self.listener, self.space, self.locate = listener, space, locate
        self.inner = locate(space.memory)
        self.dtype = self.inner.dtype
        self.shadow: Operand | None = None
        """The same cells in the plane of owners, once that has been asked."""

    @cached_property
    def footprint(self) -> Footprint:
        return Footprint(self.space, self.inner)

    def footprint_of(self, rows: Rows | None) -> Footprint:
        is_whole = rows is None or len(set(rows.tolist())) == self.partitions
        return self.footprint if is_whole else Footprint(self.space, self.inner, rows)

    @property
    def cells(self) -> Bits:
        return self.listener.read(self, None)

    @property
    def partitions(self) -> int:
        return self.inner.partitions

    @property
    def inside(self) -> Chosen | None:
        return self.inner.inside

    def bits_for(self, partitions: Rows) -> Bits:
        return self.listener.read(self, partitions).copy().reshape(self.partitions, -1)

    def floats(self) -> Floats:
        bits = np.atleast_1d(self.cells)
        values = to_float(bits, self.dtype)
        if self.dtype.is_integer:
            values = self.listener.widened(self, bits, values)
        return values.reshape(self.partitions, -1)

    def addresses(self, memory: Bytes) -> NDArray[np.int64]:
        return self.inner.addresses(memory)

    def store(self, bits: Bits, where: NDArray[Any] | None = None) -> None:
        self.listener.before_write(self)
        self.inner.store(bits, where)
        self.listener.write(self, where, None)

    def store_where(self, bits: Bits, chosen: Chosen) -> None:
        self.listener.before_write(self)
        self.inner.store_where(bits, chosen)
        self.listener.write(self, None, chosen)

    def update(self, masked: Masked) -> None:
        self.listener.before_write(self)
        self.inner.update(masked)
        self.listener.write(self, None, masked.mask.reshape(-1))

    def fill(self, bits: int) -> None:
        self.listener.before_write(self)
        self.inner.fill(bits)
        self.listener.write(self, None, None)

    def indexed(self, offsets: NDArray[Any]) -> Operand:
        return ObservedOperand(self.listener, self.space, lambda m: self.locate(m).indexed(offsets))
