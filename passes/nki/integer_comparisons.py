"""Exact comparisons of 32-bit integers, where GpSimd has no form for the operator and the signs.

The halves of an integer are exact in float32, and so are their differences. Putting those together
rounds, but never to zero or across it, so the sum has the sign of `data1 - data2`.
"""

from neuron_mlir.arch import Memory
from neuron_mlir.dialects import penguin
from neuron_mlir.dialects.instructions.compute import INTEGER_TESTS, TensorTensor
from neuron_mlir.dialects.neuron import AluOpAttr, Buffer, Ref
from neuron_mlir.dialects.neuron.attributes import immediate
from neuron_mlir.dialects.neuron.instruction import Part
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import View
from neuron_mlir.passes.base import new_buffer


def compare_in_halves(op: TensorTensor) -> list[penguin.PenguinOp]:
    dst, data1, data2 = (ref for _, ref in op.refs())
    shape, ops = (dst.pattern.partitions, dst.pattern.elements), list[penguin.PenguinOp]()

    def scratch(dtype: DType) -> Ref:
        return new_buffer(op, Buffer(Memory.SBUF, dtype, shape), "compared")

    def emit(kind: type[penguin.PenguinOp], result: Ref, **parts: Part | AluOp) -> Ref:
        given = {n: AluOpAttr.of(p) if isinstance(p, AluOp) else p for n, p in parts.items()}
        ops.append(kind.of(op.location, dst=result, **given))
        return result

    left, right = (emit(penguin.CopyOp, scratch(ref.dtype), src=ref) for ref in (data1, data2))
    low, high = (
        emit(penguin.BinaryOp, scratch(DType.float32), data1=one, data2=other, op=AluOp.subtract)
        for one, other in zip(_halves(left), _halves(right), strict=True)
    )
    scaling: dict[str, Part | AluOp] = {"op0": AluOp.multiply, "operand0": immediate(2.0**16)}
    emit(penguin.ScalarBinaryOp, high, data=high, **scaling, op1=AluOp.add, operand1=low)
    test = INTEGER_TESTS[op.op.data]
    holds = dst if test is op.op.data else scratch(DType.uint8)
    emit(penguin.ScalarOp, holds, data=high, op0=test, operand0=immediate(0.0))
    if holds is not dst:
        left, right = (ref.with_tile(ref.tile.as_dtype(dst.dtype)) for ref in (left, right))
        emit(penguin.CopyPredicatedOp, right, src=left, predicate=holds)
        emit(penguin.CopyOp, dst, src=right)
    return ops


def _halves(words: Ref) -> list[Ref]:
    """The low and the high 16 bits of a dense tile."""
    upper = DType.int16 if words.dtype is DType.int32 else DType.uint16
    views = (
        View(dtype, offset, (words.pattern.elements,), (2,))
        for offset, dtype in enumerate((DType.uint16, upper))
    )
    return [words.with_tile(words.tile.with_free(view)) for view in views]
