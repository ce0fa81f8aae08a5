"""Appending `nki` ops that work on whole tiles. Each method gives the tile that it has made."""

from collections.abc import Sequence
from math import isinf, prod
from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import LocationAttr, UnknownLoc
from xdsl.ir import Block, SSAValue

from neuron_mlir.arch import COMMON, Arch, EngineType, Feature, Memory
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import (
    ActivationAttr,
    AllocOp,
    AluOpAttr,
    Buffer,
    EngineAttr,
    Instruction,
    Ref,
    ViewAttr,
)
from neuron_mlir.dialects.neuron.attributes import flag, immediate, integer, integers
from neuron_mlir.dialects.neuron.instruction import Part
from neuron_mlir.limits import Limit
from neuron_mlir.numerics.activation import Activation
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.casts import bits_dtype, numpy_dtype
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import Shape, View
from neuron_mlir.passes.linalg.operators import saturates
from neuron_mlir.passes.linalg.terms import Affine


def view_of(tile: Ref) -> View:
    view: View = tile.pattern.data
    return view


def seen_as(buffer: SSAValue, view: View) -> Ref:
    return Ref(buffer, ViewAttr.of(view))


def part(tile: Ref, dim: int, start: int, count: int) -> Ref:
    """At most `count` entries of one dimension."""
    dims = (view := view_of(tile)).dims
    size, stride = dims[dim]
    dims[dim] = min(count, size - start), stride
    return seen_as(tile.buffer, view.with_dims(dims, start * stride))


def stretched(tile: Ref, shape: Shape, dims: Sequence[int]) -> Ref:
    """The tile as the dimensions `dims` of `shape`, repeated along the others."""
    strides = dict(zip(dims, (view := view_of(tile)).strides, strict=False))
    return seen_as(tile.buffer, view.with_dims((n, strides.get(d, 0)) for d, n in enumerate(shape)))


def low_bits(tile: Ref, dtype: DType) -> Ref:
    view = view_of(tile)
    ratio = view.dtype.size // dtype.size
    strides = tuple(stride * ratio for stride in view.strides)
    return seen_as(tile.buffer, View(dtype, view.offset * ratio, view.shape, strides))


def is_column(tile: Ref) -> bool:
    return not any(stride for count, stride in view_of(tile).dims[1:] if count > 1)


class Stage(NamedTuple):
    op: AluOp
    operand: Ref | float
    is_reversed: bool


class Builder:
    def __init__(self, block: Block, arch: Arch) -> None:
        self.block, self.arch = block, arch
        self.location: LocationAttr = UnknownLoc()
        self._count, self._limit = 0, Limit.instructions.most

    def emit(self, kind: type[Instruction], **parts: Part | None) -> None:
        self._count += 1
        if self._count > self._limit:
            raise Limit.instructions.exceeded("this function needs more instructions")
        self.block.add_op(kind.of(self.location, **parts))

    def new(self, dtype: DType, shape: Shape, memory: Memory = Memory.SBUF) -> Ref:
        self.block.add_op(
            alloc := AllocOp.of(buffer := Buffer(memory, dtype, shape), self.location)
        )
        return seen_as(alloc.result, buffer.whole)

    def make(
        self, kind: type[Instruction], dtype: DType, shape: Shape, **parts: Part | None
    ) -> Ref:
        self.emit(kind, dst=(dst := self.new(dtype, shape)), **parts)
        return dst

    def load(self, source: Ref) -> Ref:
        return self.make(nki.DmaCopyOp, source.dtype, view_of(source).shape, src=source)

    def copy(self, tile: Ref, dtype: DType | None = None) -> Ref:
        return self.make(nki.TensorCopyOp, dtype or tile.dtype, view_of(tile).shape, src=tile)

    def fill(self, value: float, dtype: DType, shape: Shape) -> Ref:
        if saturates(dtype) and isinf(value):
            bits = np.array(value, numpy_dtype(dtype)).view(bits_dtype(dtype))
            return low_bits(self.fill(int(bits), dtype.bits, shape), dtype)
        return self.make(nki.MemsetOp, dtype, shape, value=immediate(value))

    def ramp(self, values: Affine, shape: Shape) -> Ref:
        return self.make(
            nki.IotaOp,
            DType.int32,
            shape,
            counts=integers(shape[1:]),
            steps=integers(values[2:]),
            offset=integer(values[0]),
            channel_multiplier=integer(values[1]),
        )

    def activation(self, function: Activation, dtype: DType, x: Ref, bias: Ref | None) -> Ref:
        op = ActivationAttr.of(function)
        return self.make(nki.ActivationOp, dtype, view_of(x).shape, data=x, op=op, bias=bias)

    def binary(self, op: AluOp, dtype: DType, left: Ref | float, right: Ref | float) -> Ref:
        """A constant or a float32 column on either side goes in as a scalar operand."""
        code = AluOpAttr.of(op)
        for data, other, is_reversed in ((left, right, False), (right, left, True)):
            if isinstance(data, Ref) and (operand := _scalar(other, op)) is not None:
                parts = {"op0": code, "operand0": operand, "reverse0": flag(is_reversed)}
                return self.make(nki.TensorScalarOp, dtype, view_of(data).shape, data=data, **parts)
        assert isinstance(left, Ref) and isinstance(right, Ref)
        shape = view_of(left).shape
        return self.make(nki.TensorTensorOp, dtype, shape, data1=left, data2=right, op=code)

    def staged(self, dtype: DType, data: Ref, first: Stage, second: Stage) -> Ref:
        """Two operators in one instruction. Only the second may have a whole tile as operand."""
        parts: dict[str, Part | None] = {"data": data}
        for number, (op, operand, is_reversed) in enumerate((first, second)):
            scalar = _scalar(operand, op)
            parts[f"op{number}"], parts[f"reverse{number}"] = AluOpAttr.of(op), flag(is_reversed)
            parts[f"operand{number}"] = (
                operand if scalar is None and isinstance(operand, Ref) else scalar
            )
        kind = nki.ScalarTensorTensorOp if scalar is None else nki.TensorScalarOp
        return self.make(kind, dtype, view_of(data).shape, **parts)

    def select(self, condition: Ref, chosen: Ref, otherwise: Ref) -> Ref:
        dst = self.copy(otherwise)
        self.emit(nki.TensorCopyPredicatedOp, dst=dst, predicate=condition, src=chosen)
        return dst

    def reduce(self, op: AluOp, dtype: DType, x: Ref, dims: int) -> Ref:
        """Fold the last `dims` dimensions."""
        kept = view_of(x).shape[:-dims]
        shape = kept + (1,) * (len(kept) == 1)
        return self.make(
            nki.TensorReduceOp, dtype, shape, data=x, op=AluOpAttr.of(op), axes=integer(dims)
        )

    def reduce_exactly(self, op: AluOp, x: Ref, dims: int) -> Ref:
        """Only `tensor_tensor` is exact on 32-bit integers, so fold one half onto the other."""
        shape, code = view_of(x).shape, AluOpAttr.of(op)
        kept, count = shape[:-dims], prod(shape[-dims:])
        x, last = seen_as(self.copy(x).buffer, View.dense(x.dtype, (*kept, count))), len(kept)
        while count > 1:
            half = count // 2
            count -= half
            low = part(x, last, 0, half)
            self.emit(
                nki.TensorTensorOp, dst=low, data1=low, data2=part(x, last, count, half), op=code
            )
        return stretched(x, kept + (1,) * (len(kept) == 1), range(last))

    def transpose_into(self, dst: Ref, x: Ref) -> None:
        """Without a transpose mode the Tensor engine multiplies, and one infinity would spread."""
        edge, (rows, columns) = COMMON.partitions_per_quadrant, view_of(x).shape
        if self.arch.has(Feature.TRANSPOSE_MODE) and x.dtype.size > 1 and max(rows, columns) > edge:
            flipped = self.new(x.dtype, (columns, rows), Memory.PSUM)
            self.emit(nki.TransposeOp, dst=flipped, data=x, engine=EngineAttr.of(EngineType.PE))
            self.emit(nki.TensorCopyOp, dst=dst, src=flipped)
            return
        for row in range(0, rows, edge):
            for column in range(0, columns, edge):
                self.emit(
                    nki.TransposeOp,
                    dst=part(part(dst, 0, column, edge), 1, row, edge),
                    data=part(part(x, 0, row, edge), 1, column, edge),
                    engine=EngineAttr.of(EngineType.DVE),
                )


def _scalar(value: Ref | float, op: AluOp) -> Part | None:
    if not isinstance(value, Ref):
        return immediate(value)
    if value.dtype is not DType.float32 or op is AluOp.power or not is_column(value):
        return None
    return stretched(value, (view_of(value).shape[0], 1), [0])
