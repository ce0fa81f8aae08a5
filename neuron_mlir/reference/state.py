"""The buffers and engine state of a reference run."""

from collections.abc import Callable

import numpy as np
from xdsl.ir import Attribute, SSAValue

from neuron_mlir.arch import Arch, Memory
from neuron_mlir.collectives.ports import Flight, Port
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.instructions.matmul import result_cells
from neuron_mlir.dialects.neuron import OffsetOp, Ref, RowsOp, buffer_of
from neuron_mlir.dialects.neuron.aliases import storage_of
from neuron_mlir.dialects.neuron.attributes import immediate_value
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.guards import guards_of
from neuron_mlir.dialects.neuron.names import display_name
from neuron_mlir.limits import Limit
from neuron_mlir.numerics.accumulator import ScalarAccumulator, VectorAccumulator
from neuron_mlir.numerics.casts import integer_dtype, scalar_bits
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Bytes, Operand, fresh_memory, index_offsets
from neuron_mlir.numerics.random import generators
from neuron_mlir.numerics.transfers import Scattered, picked_rows
from neuron_mlir.numerics.views import View


class State:
    def __init__(self, arch: Arch, hbm: dict[SSAValue, Bytes]) -> None:
        self.arch = arch
        self.scalar_accumulator = ScalarAccumulator()
        self.vector_accumulator = VectorAccumulator()
        self.generators = generators()
        self._memories = dict(hbm)
        self._marks: dict[SSAValue, Bytes] = {}
        self.written: set[SSAValue] = set()
        self.before_printing: dict[SSAValue, Callable[[int], None]] = {}
        """For each printed buffer, what to tell how many bytes are about to land in it."""
        self._registers: dict[SSAValue, int] = {}
        self._shifts: dict[SSAValue, int] = {}
        self.port: Port | None = None
        self.flight: Flight | None = None
        """The collective at which the core stands."""
        self.index_group = arch.core.indirect_partition_group_size
        """That of the instruction which is running."""

    def register(self, register: SSAValue) -> int:
        if register not in self._registers:
            raise Error("this reads a register before it is set", "undefined-register")
        return self._registers[register]

    def set_register(self, register: SSAValue, value: int) -> None:
        self._registers[register] = value

    def take_offset(self, alias: OffsetOp) -> None:
        count = self.register(alias.register) % (1 << 32)
        for guard in guards_of(alias):
            guard.enforce(count)
        distance = count * alias.stride.value.data
        self._shifts[alias.result] = self._shifts.get(alias.source, 0) + distance

    def operand(self, ref: Ref) -> Operand:
        return self._locate(ref, lambda memory: self._in(memory, ref))

    def _locate(self, ref: Ref, within: Callable[[Bytes], Operand]) -> Operand:
        if (storage := storage_of(ref.buffer)) not in self._memories:
            size = buffer_of(storage).partitions * _pitch(ref)
            Limit.tensor_bytes.require(size, "the reference executor holds all of a tile, here")
            self._memories[storage] = fresh_memory(size)
        return within(self._memories[storage])

    def side(self, ref: Ref, *, skips: bool) -> Operand:
        """An operand of a transfer, which may pick rows of HBM, or skip what lies outside it."""
        if ref.alias is None or ref.memory is not Memory.HBM:
            return self.operand(ref)
        return self._locate(ref, lambda memory: self._side_in(memory, ref, skips))

    def _side_in(self, memory: Bytes, ref: Ref, skips: bool) -> Operand:
        alias, free = ref.alias, ref.tile.free
        if isinstance(alias, RowsOp) and (index := ref.rows):
            stride = alias.stride.value.data // ref.dtype.size
            words, name = _as_words(self.operand(index)), display_name(ref.buffer)
            for guard in guards_of(alias):
                guard._replace(address=0).enforce(words.bits().T.reshape(-1)[: free.shape[0]])
            return picked_rows(memory, free, 0, words, stride, skips=skips, name=name)
        shift = self._shifts[ref.buffer] // ref.dtype.size
        low, high = free.with_dims(free.dims, shift).byte_extent()
        is_outside = low < 0 or high > len(memory)
        return Scattered(memory, free, shift) if skips and is_outside else self._in(memory, ref)

    def _in(self, memory: Bytes, ref: Ref) -> Operand:
        if ref.alias is None:
            return Operand.over(memory, _view(ref))
        free, buffer = ref.tile.free, buffer_of(ref.buffer)
        if index := ref.offsets:
            reach = buffer.partition_bytes // ref.dtype.size - free.offset
            rows = ref.with_tile(ref.tile.with_free(free.with_dims([(reach, 1)])))
            offsets = index_offsets(_as_words(self.operand(index)), free.size, self.index_group)
            return Operand.over(memory, _view(rows)).indexed(offsets[: ref.pattern.partitions])
        shift = self._shifts[ref.buffer] // ref.dtype.size
        moved = ref.with_tile(ref.tile.with_free(free.with_dims(free.dims, shift)))
        try:
            moved.pattern.tile_in(buffer)
        except InvalidIR as reason:
            raise Error(f"with its dynamic offset, {reason}", reason.code) from None
        return Operand.over(memory, _view(moved))

    def scalar(
        self, part: Ref | Attribute | None, dtype: DType = DType.float32, default: float = 0
    ) -> Operand:
        """A column, or a constant of `dtype`."""
        if isinstance(part, Ref):
            return self.operand(part)
        value = default if part is None else immediate_value(part)
        return Operand.constant(scalar_bits(value, dtype), dtype)

    def marks(self, ref: Ref) -> Operand:
        """For each element of a PSUM operand, nonzero if a matmul has written it in this tile."""
        if (storage := storage_of(ref.buffer)) not in self._marks:
            self._marks[storage] = np.zeros_like(self._memories[storage])
        return self._in(self._marks[storage], ref)

    def result_cells(self, result: Ref) -> Ref:
        """What the Tensor engine writes for this result."""
        cells = result_cells(result.tile.free)
        assert cells is not None
        return result.with_tile(result.tile.with_free(cells))

    def preset(self, buffer: SSAValue, contents: Bytes) -> None:
        self._memories[buffer] = contents

    def release(self, buffer: SSAValue) -> None:
        self._memories.pop(buffer, None)
        self._marks.pop(buffer, None)


def _as_words(index: Operand) -> Operand:
    words = index.bits().view(integer_dtype(index.dtype)).astype(np.uint32)
    return Operand(words, DType.uint32)


def _pitch(ref: Ref) -> int:
    """Bytes from one partition to the next, padded so that every dtype divides them."""
    size = buffer_of(ref.buffer).partition_bytes
    return size + -size % DType.float32.size


def _view(ref: Ref) -> View:
    tile = ref.tile
    return tile.free if ref.memory is Memory.HBM else tile.flatten(_pitch(ref) // ref.dtype.size)
