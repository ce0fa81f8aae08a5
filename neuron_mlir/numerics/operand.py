"""Operands: typed windows on the bytes of a memory."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.diagnostics import Error
from neuron_mlir.numerics.casts import Bits, Floats, bits_dtype, from_float, to_float
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import View

Bytes = NDArray[np.uint8]

_FLOAT32 = DType.float32

FRESH = 0xFF
"""Each byte that nothing has written: all ones, which is NaN in every float format."""


def fresh_memory(size: int) -> Bytes:
    return np.full(size, FRESH, np.uint8)


def start_of(array: NDArray[Any]) -> int:
    address: int = array.__array_interface__["data"][0]
    return address


class Masked(NamedTuple):
    """A result that leaves its destination alone wherever `mask` is false."""

    bits: Bits
    mask: NDArray[np.bool_]

    @property
    def picked(self) -> Bits:
        picked: Bits = np.broadcast_to(self.bits, self.mask.shape)[self.mask]
        return picked


class Operand:
    """Live storage, partitions first. Reads flatten the free dimensions and return copies."""

    __slots__ = ("_cells", "dtype")

    def __init__(self, cells: Bits, dtype: DType) -> None:
        self._cells, self.dtype = cells, dtype

    @staticmethod
    def over(memory: Bytes, view: View) -> "Operand":
        dtype, offset, shape, strides = view
        size = dtype.size
        steps = [stride * size for stride in strides]
        return Operand(np.ndarray(shape, bits_dtype(dtype), memory, offset * size, steps), dtype)

    @staticmethod
    def constant(bits: int, dtype: DType) -> "Operand":
        """One value that broadcasts over partitions and elements."""
        return Operand(np.full((1, 1), bits, bits_dtype(dtype)), dtype)

    @property
    def cells(self) -> Bits:
        """The elements in the operand's own shape, for reading."""
        return self._cells

    @property
    def partitions(self) -> int:
        return len(self._cells) if self._cells.ndim else 1

    def bits(self) -> Bits:
        return self.cells.copy().reshape(self.partitions, -1)

    def bits_for(self, partitions: NDArray[np.intp]) -> Bits:
        """`bits`, for an instruction that looks only at these partitions."""
        return self.bits()

    def addresses(self, memory: Bytes) -> NDArray[np.int64]:
        """The byte of `memory` at which each of its `cells` starts."""
        dims = zip(self._cells.shape, self._cells.strides, strict=True)
        steps = np.ix_(*(np.arange(count) * stride for count, stride in dims))
        return np.asarray(sum(steps, np.int64(start_of(self._cells) - start_of(memory))))

    def floats(self) -> Floats:
        cells = cells if (cells := self.cells).ndim else cells[np.newaxis]
        return to_float(cells, self.dtype).reshape(len(cells), -1)

    def live_floats(self) -> Floats | None:
        """The storage itself as [partitions, elements], if it is rows of plain float32."""
        cells = self._cells
        if self.dtype is not _FLOAT32 or type(self) is not Operand or cells.ndim < 2:
            return None
        if not cells[0].flags.c_contiguous:
            return None
        return cells.reshape(len(cells), -1).view(np.float32)

    def floats_to_read(self) -> Floats:
        """`floats`, but they may be the storage itself."""
        return self.floats() if (live := self.live_floats()) is None else live

    def add(self, values: Floats) -> None:
        """Add to the elements in float32, and round the sums. It uses `values` up."""
        if (sums := self.live_floats()) is not None:
            np.add(values, sums, out=sums)
        else:
            self.store_sums(np.add(values, self.floats(), out=values))

    def store_sums(self, sums: Floats) -> None:
        self.store(from_float(sums, _FLOAT32 if self.dtype is DType.tfloat32 else self.dtype))

    def store(self, bits: Bits, where: NDArray[Any] | None = None) -> None:
        """Write `bits` in order: to every partition, or a row to each that `where` lists."""
        if where is None:
            self._cells[...] = bits.reshape(self._cells.shape)
        else:
            self._cells[where] = bits.reshape(len(where), *self._cells.shape[1:])

    @property
    def inside(self) -> NDArray[np.bool_] | None:
        """Which elements lie in the memory, if some may not."""
        return None

    def store_where(self, bits: Bits, chosen: NDArray[np.bool_]) -> None:
        """Write only some elements. Both arrays are flat."""
        self.store(np.where(chosen, bits, self.cells.reshape(-1)))

    def update(self, masked: Masked) -> None:
        """Write only the elements that the mask picks."""
        self._cells[masked.mask.reshape(self._cells.shape)] = masked.picked

    def fill(self, bits: int) -> None:
        self._cells.fill(bits)

    def indexed(self, offsets: NDArray[Any]) -> "Operand":
        """Of this [P, F] operand, the elements at [P, n] `offsets` within each partition."""
        if (outside := offsets >= self._cells.shape[1]).any():
            partition, position = np.argwhere(outside)[0]
            raise Error(
                f"index {position} of partition {partition} is "
                f"{offsets[partition, position].astype(np.int32)}, "
                f"outside the {self._cells.shape[1]} elements that it can reach",
                "out-of-bounds",
            )
        return _Indexed(self._cells, self.dtype, offsets.astype(np.intp))


Locate = View | Callable[[Bytes], Operand]
"""Finds an operand in a memory, or the same cells in anything laid out like it."""


def located(where: Locate, memory: Bytes) -> Operand:
    return Operand.over(memory, where) if isinstance(where, View) else where(memory)


class _Indexed(Operand):
    """Reads gather and writes scatter. Of two writes to one element, the later stays."""

    __slots__ = ("_offsets",)

    def __init__(self, cells: Bits, dtype: DType, offsets: NDArray[np.intp]) -> None:
        super().__init__(cells, dtype)
        self._offsets = offsets

    @property
    def cells(self) -> Bits:
        return np.take_along_axis(self._cells, self._offsets, axis=1)

    def addresses(self, memory: Bytes) -> NDArray[np.int64]:
        rows = Operand(self._cells[:, :1], self.dtype).addresses(memory)
        return rows + self._offsets * self.dtype.size

    def store(self, bits: Bits, where: NDArray[Any] | None = None) -> None:
        rows = np.arange(self.partitions) if where is None else where
        self._cells[rows[:, np.newaxis], self._offsets[rows]] = bits.reshape(len(rows), -1)

    def update(self, masked: Masked) -> None:
        rows, _ = np.nonzero(masked.mask)
        self._cells[rows, self._offsets[masked.mask]] = masked.picked

    def fill(self, bits: int) -> None:
        np.put_along_axis(self._cells, self._offsets, bits, axis=1)


def index_columns(count: int, group: int) -> int:
    """How many elements per partition hold `count` indices."""
    return -(-count // group)


def index_offsets(index: Operand, count: int, group: int) -> NDArray[Any]:
    """For each partition, its `count` offsets.

    Every `group` partitions share one list, which runs down their rows, column by column.
    """
    lists = index.bits().reshape(index.partitions // group, group, -1).swapaxes(1, 2)
    return lists.reshape(len(lists), -1)[:, :count].repeat(group, axis=0)
