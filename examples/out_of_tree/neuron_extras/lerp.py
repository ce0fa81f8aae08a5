"""An instruction of our own, `extras.lerp`, and the pass that expands it to two of the chip's."""

from dataclasses import dataclass
from typing import ClassVar

from xdsl.dialects.builtin import FloatAttr
from xdsl.ir import Dialect
from xdsl.irdl import irdl_op_definition, prop_def

from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import (
    AllocOp,
    AluOp,
    AluOpAttr,
    Buffer,
    DType,
    EngineType,
    Instruction,
    Memory,
    Ref,
    ViewAttr,
    destination,
    source,
)
from neuron_mlir.passes.base import KernelPass, replace


@irdl_op_definition
class LerpOp(Instruction):
    """dst = start + weight * (end - start). Its syntax, checks and effects follow from this."""

    name = "extras.lerp"
    PATTERNS: ClassVar = (ViewAttr,)
    ENGINES: ClassVar = (EngineType.DVE,)
    dst = destination()
    start = source()
    end = source()
    weight = prop_def(FloatAttr)


DIALECT = Dialect("extras", [LerpOp])


@dataclass(frozen=True)
class ExpandLerpPass(KernelPass):
    name = "expand-lerp"

    def run(self, kernel, arch):
        for op in [op for op in kernel.walk() if isinstance(op, LerpOp)]:
            replace(op, expanded(op))


def expanded(op):
    """Each new op takes the old one's location, so errors and profiles name the author's line."""
    dst, start, end = (op.ref(role) for role in ("dst", "start", "end"))
    yield (scratch := AllocOp.of(Buffer(Memory.SBUF, DType.float32, dst.shape), op.location))
    span = Ref.of(scratch.result)
    yield nki.TensorTensorOp.of(
        op.location, dst=span, data1=end, data2=start, op=AluOpAttr.of(AluOp.subtract)
    )
    yield nki.ScalarTensorTensorOp.of(
        op.location,
        dst=dst,
        data=span,
        op0=AluOpAttr.of(AluOp.multiply),
        operand0=op.weight,
        op1=AluOpAttr.of(AluOp.add),
        operand1=start,
    )
