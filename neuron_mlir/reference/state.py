"""The buffers and engine state of a reference run."""

import numpy as np
from xdsl.ir import Attribute, SSAValue

from neuron_mlir.arch import Arch, Memory
from neuron_mlir.dialects.neuron import Ref, buffer_of
from neuron_mlir.dialects.neuron.attributes import immediate_value
from neuron_mlir.numerics.accumulator import ScalarAccumulator, VectorAccumulator
from neuron_mlir.numerics.casts import scalar_bits
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Bytes, Operand, fresh_memory
from neuron_mlir.numerics.views import View


class State:
    def __init__(self, arch: Arch, hbm: dict[SSAValue, Bytes]) -> None:
        self.arch = arch
        self.scalar_accumulator = ScalarAccumulator()
        self.vector_accumulator = VectorAccumulator()
        self._memories = dict(hbm)
        self._marks: dict[SSAValue, Bytes] = {}

    def operand(self, ref: Ref) -> Operand:
        if ref.buffer not in self._memories:
            size = buffer_of(ref.buffer).partitions * _pitch(ref)
            self._memories[ref.buffer] = fresh_memory(size)
        return Operand.over(self._memories[ref.buffer], _view(ref))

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
        if ref.buffer not in self._marks:
            self._marks[ref.buffer] = np.zeros_like(self._memories[ref.buffer])
        return Operand.over(self._marks[ref.buffer], _view(ref))

    def release(self, buffer: SSAValue) -> None:
        self._memories.pop(buffer, None)
        self._marks.pop(buffer, None)


def _pitch(ref: Ref) -> int:
    """Bytes from one partition to the next, padded so that every dtype divides them."""
    size = buffer_of(ref.buffer).partition_bytes
    return size + -size % DType.float32.size


def _view(ref: Ref) -> View:
    tile = ref.tile
    return tile.free if ref.memory is Memory.HBM else tile.flatten(_pitch(ref) // ref.dtype.size)
