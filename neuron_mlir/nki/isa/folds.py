"""Instructions that fold into the Vector engine's accumulator.

`reduce_cmd` starts the fold afresh (`reset_reduce`), from a given value (`load_reduce`), or where
the last of these instructions left it (`reduce`).
"""

from typing import Any

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import CommandAttr
from neuron_mlir.dialects.neuron.attributes import flag
from neuron_mlir.dialects.neuron.instruction import Part
from neuron_mlir.nki.isa.compute import Scalar, warn_of_unused_operand
from neuron_mlir.nki.isa.constants import member
from neuron_mlir.nki.isa.constants import reduce_cmd as Command
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.tracing.operands import Operator, alu, optional_ref, ref, scalar
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import NkiInstruction, emit

__all__ = ["exponential", "tensor_scalar_cumulative", "tensor_scalar_reduce"]


def tensor_scalar_cumulative(
    dst: NkiTensor,
    src: NkiTensor,
    op0: Operator,
    op1: Operator,
    imm0: Scalar | None,
    imm1: Scalar | None = None,
    reduce_cmd: Any = Command.reset_reduce,
    name: str | None = None,
) -> NkiInstruction:
    """dst[i] = (src[i] op0 imm0) op1 dst[i - 1]. With `load_reduce`, imm1 comes before dst[0]."""
    return emit(
        nki.TensorScalarCumulativeOp,
        **_fold(dst, ref(src, "src"), reduce_cmd, imm1, "imm1"),
        **_first_stage(op0, imm0, "imm0"),
        op1=alu(op1, "op1"),
    )


def tensor_scalar_reduce(
    dst: NkiTensor,
    data: NkiTensor,
    op0: Operator,
    operand0: Scalar | None,
    reduce_op: Operator,
    reduce_res: NkiTensor | None = None,
    reverse0: bool = False,
    reduce_cmd: Any = Command.reset_reduce,
    reduce_init: Scalar | None = None,
    reduce_res_negate: bool = False,
    name: str | None = None,
) -> NkiInstruction:
    """dst = data op0 operand0, which is also folded with `reduce_op` into `reduce_res`."""
    if reverse0:
        message = "the hardware cannot reverse the operands of an instruction that folds"
        raise Error(f"{message}; use nisa.tensor_scalar, then nisa.tensor_reduce", "bad-operator")
    return emit(
        nki.TensorScalarReduceOp,
        **_fold(dst, ref(data, "data"), reduce_cmd, reduce_init, "reduce_init"),
        **_first_stage(op0, operand0, "operand0"),
        op1=alu(reduce_op, "reduce_op"),
        reduce_res=optional_ref(reduce_res, "reduce_res"),
        negate=flag(reduce_res_negate),
    )


def exponential(
    dst: NkiTensor,
    src: NkiTensor,
    max_value: Scalar = 0.0,
    reduce_res: NkiTensor | None = None,
    reduce_cmd: Any = Command.idle,
    reduce_init: Scalar = 0.0,
    name: str | None = None,
) -> NkiInstruction:
    """dst = exp(src - max_value). `reduce_cmd` sums it, and `reduce_res` takes the sum."""
    return emit(
        nki.ExponentialOp,
        **_fold(dst, ref(src, "src"), reduce_cmd, reduce_init, "reduce_init"),
        max_value=scalar(max_value, "max_value"),
        reduce_res=optional_ref(reduce_res, "reduce_res"),
    )


def _fold(dst: Any, data: Part, reduce_cmd: Any, initial: Any, role: str) -> dict[str, Part | None]:
    command = member(Command, reduce_cmd, "reduce_cmd")
    is_zero = isinstance(initial, int | float) and initial == 0
    if is_zero and command is not Command.load_reduce:
        initial = None
    if (command is Command.load_reduce) != (initial is not None):
        message = f"{role} is the accumulator's first value, so it goes with reduce_cmd load_reduce"
        raise Error(f"{message}, and each needs the other", "bad-accumulate")
    return {
        "dst": ref(dst, "dst"),
        "data": data,
        "reduce_cmd": CommandAttr.of(command) if command else None,
        "initial": scalar(initial, role),
    }


def _first_stage(op0: Any, operand: Any, role: str) -> dict[str, Part | None]:
    if (operator := alu(op0, "op0")).data.is_unary and operator.data is not AluOp.bypass:
        warn_of_unused_operand(op0, operand)
    return {"op0": operator, "operand0": None if operator.data.is_unary else scalar(operand, role)}
