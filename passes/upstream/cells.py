"""Arithmetic on tiles of one int32, on which GpSimd is exact, and the checks that it fits."""

from xdsl.ir import SSAValue

from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import AluOp, AluOpAttr, Buffer, DType, Memory, OffsetOp, Ref
from neuron_mlir.dialects.neuron.attributes import immediate, integer
from neuron_mlir.passes.upstream.builder import Builder
from neuron_mlir.wire.fields import I32
from neuron_mlir.wire.guards import INTEGER_RANGE

_LOW_BYTE = 0xFF


class Cells:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder

    def of(self, value: SSAValue | int) -> Ref:
        """A register's value, or a constant."""
        cell = self._new(DType.int32)
        if isinstance(value, int):
            self._builder.emit(nki.MemsetOp, dst=cell, value=integer(value))
        else:
            self._builder.emit(nki.RegisterStoreOp, value, dst=cell)
        return cell

    def apply(self, alu: AluOp, left: Ref, right: Ref | int) -> Ref:
        """It wraps."""
        other = self.of(right) if isinstance(right, int) else right
        result, op = self._new(left.dtype), AluOpAttr.of(alu)
        self._builder.emit(nki.TensorTensorOp, dst=result, data1=left, data2=other, op=op)
        return result

    def apply_checked(self, alu: AluOp, left: Ref, right: Ref) -> Ref:
        """A sum, a difference or a product that stops the run if it wraps."""
        result = self.apply(alu, left, right)
        if alu is not AluOp.multiply:
            falls = self.apply(AluOp.less if alu is AluOp.add else AluOp.greater, right, 0)
            self._forbid(self.apply(AluOp.not_equal, falls, self.apply(AluOp.less, result, left)))
            return result
        estimate = self.apply(alu, self._as_float(left), self._as_float(right))
        apart = self.apply(AluOp.subtract, estimate, self._as_float(result))  # near n * 2 ** 32
        test = {"op1": AluOpAttr.of(AluOp.greater), "operand1": immediate(float(I32.high))}
        is_far, size = self._new(DType.int32), AluOpAttr.of(AluOp.abs)
        self._builder.emit(nki.TensorScalarOp, dst=is_far, data=apart, op0=size, **test)
        self._forbid(is_far)
        return result

    def require_within(self, cell: Ref, low: int, high: int) -> None:
        if low > I32.high or high < I32.low:
            self._forbid(self.of(1))
            return
        if low > I32.low:
            self._forbid(self.apply(AluOp.less, cell, low))
        if high < I32.high:
            self._forbid(self.apply(AluOp.greater, cell, high))

    def _forbid(self, condition: Ref) -> None:
        """A read at an offset that goes nowhere, for the sake of its guard."""
        guarded, count = self.of(0).buffer, self._builder.load(condition)
        guarded.name_hint = INTEGER_RANGE
        alias = OffsetOp.of(None, guarded, count, stride=integer(0), most=integer(0))
        self._builder.load(Ref.of(self._builder.add(alias).result))

    def _as_float(self, cell: Ref) -> Ref:
        """In two parts, each of which converts exactly."""
        parts = [self._new(DType.float32) for _ in range(2)]
        for part, mask in zip(parts, (_LOW_BYTE, ~_LOW_BYTE), strict=True):
            masked = self.apply(AluOp.bitwise_and, cell, mask)
            self._builder.emit(nki.TensorCopyOp, dst=part, src=masked)
        return self.apply(AluOp.add, *parts)

    def _new(self, dtype: DType) -> Ref:
        return self._builder.buffer(Buffer(Memory.SBUF, dtype, (1, 1)))
