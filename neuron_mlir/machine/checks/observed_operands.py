"""Operands that tell a listener of every read and write."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.machine.checks.spaces import Footprint, Rows, Space, box_of
from neuron_mlir.numerics.casts import Bits, Floats, to_float
from neuron_mlir.numerics.operand import Bytes, Locate, Masked, Operand, located
from neuron_mlir.numerics.views import View

Chosen = NDArray[np.bool_]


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
    __slots__ = ("_footprint", "box", "inner", "listener", "locate", "space")

    def __init__(self, listener: AccessListener, space: Space, locate: Locate) -> None:
        self.listener, self.space, self.locate = listener, space, locate
        self.inner = located(locate, space.memory)
        self.dtype = self.inner.dtype
        self.box = box_of(locate, space) if isinstance(locate, View) else None
        self._footprint: Footprint | None = None

    @property
    def footprint(self) -> Footprint:
        if self._footprint is None:
            self._footprint = Footprint(self.space, self.inner, self.box)
        return self._footprint

    def footprint_of(self, rows: Rows | None) -> Footprint:
        is_whole = rows is None or len(set(rows.tolist())) == self.partitions
        return self.footprint if is_whole else Footprint(self.space, self.inner, None, rows)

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

    def bits(self) -> Bits:
        return self.listener.read(self, None).copy().reshape(self.inner.partitions, -1)

    def floats(self) -> Floats:
        bits = bits if (bits := self.listener.read(self, None)).ndim else bits[np.newaxis]
        values = to_float(bits, self.dtype)
        if self.dtype.is_integer:
            values = self.listener.widened(self, bits, values)
        return values.reshape(self.inner.partitions, -1)

    def live_floats(self) -> Floats | None:
        """For reading only, since the listener may have put other data in their place."""
        if (live := self.inner.live_floats()) is None:
            return None
        cells = self.listener.read(self, None)
        return live if cells is self.inner.cells else cells.reshape(live.shape).view(np.float32)

    def add(self, values: Floats) -> None:
        if (sums := self.inner.live_floats()) is None:
            self.store_sums(np.add(values, self.floats(), out=values))
            return
        terms = self.listener.read(self, None)
        self.listener.before_write(self)
        is_live = terms is self.inner.cells
        np.add(values, sums if is_live else terms.reshape(sums.shape).view(np.float32), out=sums)
        self.listener.write(self, None, None)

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
        def locate(memory: Bytes) -> Operand:
            return located(self.locate, memory).indexed(offsets)

        return ObservedOperand(self.listener, self.space, locate)
