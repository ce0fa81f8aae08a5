"""`NKI_PRECISE_FP=0`: a reference run in which narrow floats keep the precision of float32.

Widening the tensors would break every view that reinterprets bytes. So memory keeps its rounded
bits, and beside it lie planes of the same layout that hold each value's float32 bits in pieces.
A float32 counts only while it still rounds to the bits in memory; otherwise some other type has
overwritten them.
"""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import SSAValue

from neuron_mlir.arch import Arch, Memory
from neuron_mlir.dialects.neuron import Ref, buffer_of
from neuron_mlir.machine import Hbm
from neuron_mlir.numerics.arrays import Array, to_host
from neuron_mlir.numerics.casts import Bits, from_float, to_float
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Bytes, Operand, fresh_memory
from neuron_mlir.reference.state import State
from neuron_mlir.wire.image import Interface, Result


def is_requested() -> bool:
    return os.environ.get("NKI_PRECISE_FP") == "0"


def _is_narrow(dtype: DType) -> bool:
    return dtype.is_float and dtype is not DType.float32


class _Unrounded(Operand):
    """A narrow operand and its planes, which pass for one operand of float32."""

    __slots__ = ("_pieces", "_rounded")

    def __init__(self, rounded: Operand, pieces: Sequence[Operand]) -> None:
        super().__init__(rounded.cells, DType.float32)
        self._rounded, self._pieces = rounded, pieces

    def _shifts(self) -> list[tuple[Operand, int]]:
        return [(piece, 8 * piece.dtype.size * i) for i, piece in enumerate(self._pieces)]

    @property
    def cells(self) -> Bits:
        rounded, dtype = self._rounded.bits(), self._rounded.dtype
        pieces = [piece.bits().astype(np.uint32) << shift for piece, shift in self._shifts()]
        kept = np.bitwise_or.reduce(pieces).view(np.float32)
        with np.errstate(all="ignore"):
            values = np.where(from_float(kept, dtype) == rounded, kept, to_float(rounded, dtype))
        return values.view(np.uint32).reshape(self._cells.shape)

    def store(self, bits: Bits, where: NDArray[Any] | None = None) -> None:
        bits = np.ascontiguousarray(bits)
        self._rounded.store(from_float(bits.view(np.float32), self._rounded.dtype), where)
        for piece, shift in self._shifts():
            piece.store((bits >> shift).astype(piece.dtype.bits), where)

    @property
    def inside(self) -> NDArray[np.bool_] | None:
        return self._rounded.inside

    def store_where(self, bits: Bits, chosen: NDArray[np.bool_]) -> None:
        self._rounded.store_where(from_float(bits.view(np.float32), self._rounded.dtype), chosen)
        for piece, shift in self._shifts():
            piece.store_where((bits >> shift).astype(piece.dtype.bits), chosen)

    def fill(self, bits: int) -> None:
        self.store(np.full(self._cells.shape, bits, np.uint32))

    def indexed(self, offsets: NDArray[Any]) -> Operand:
        pieces = [piece.indexed(offsets) for piece in self._pieces]
        return _Unrounded(self._rounded.indexed(offsets), pieces)


class Planes:
    """The planes of each memory, by the width of the elements that they extend."""

    def __init__(self) -> None:
        self._planes: dict[int, dict[int, list[Bytes]]] = {}

    def operand(self, memory: Bytes, locate: Callable[[Bytes], Operand]) -> Operand:
        if not _is_narrow((rounded := locate(memory)).dtype):
            return rounded
        planes, size = self._planes.setdefault(id(memory), {}), rounded.dtype.size
        if size not in planes:
            planes[size] = [fresh_memory(memory.size) for _ in range(DType.float32.size // size)]
        return _Unrounded(rounded, list(map(locate, planes[size])))

    def release(self, memory: Bytes) -> None:
        self._planes.pop(id(memory), None)


class UnroundedState(State):
    def __init__(self, arch: Arch, hbm: dict[SSAValue, Bytes], planes: Planes) -> None:
        super().__init__(arch, hbm)
        self._planes = planes

    def _locate(self, ref: Ref, within: Callable[[Bytes], Operand]) -> Operand:
        return super()._locate(ref, lambda memory: self._planes.operand(memory, within))

    def result_cells(self, result: Ref) -> Ref:
        return result if _is_narrow(result.dtype) else super().result_cells(result)

    def release(self, buffer: SSAValue) -> None:
        if buffer in self._memories and buffer_of(buffer).memory is not Memory.HBM:
            self._planes.release(self._memories[buffer])
        super().release(buffer)


class UnroundedHbm(Hbm):
    """Its narrow results are float32. Arguments keep their dtype, so what they get is rounded."""

    def __init__(self, interface: Interface, arguments: Sequence[Array]) -> None:
        super().__init__(interface, arguments)
        self.planes = Planes()

    def updated_arguments(self) -> dict[int, Array]:
        updated = super().updated_arguments()
        for position, values in updated.items():
            dtype = self.interface.variables[self.interface.arguments[position]].dtype
            if _is_narrow(dtype):
                with np.errstate(over="ignore"):
                    updated[position] = to_host(from_float(values, dtype), dtype)
        return updated

    def _read(self, result: Result) -> Array:
        memory = self.variables[result.variable]
        operand = self.planes.operand(memory, lambda plane: Operand.over(plane, result.view))
        return to_host(operand.cells.copy(), operand.dtype)
