"""Instructions of the Vector, Scalar and GpSimd engines."""

from math import prod
from typing import Any

import numpy as np

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron.attributes import flag, integer
from neuron_mlir.nki.isa import constants
from neuron_mlir.nki.isa.constants import command_attr, engine_attr
from neuron_mlir.nki.isa.movement import memset, tensor_copy
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import Shape
from neuron_mlir.portability import API_REFERENCE, RELEASE_NOTES, Restriction
from neuron_mlir.tracing import operands
from neuron_mlir.tracing.memory import is_psum
from neuron_mlir.tracing.operands import (
    Operator,
    alu,
    operator_name,
    optional_ref,
    ref,
    refs,
    required_scalar,
    scalar,
    tensor,
)
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import NkiInstruction, active_trace, current_target, emit
from neuron_mlir.tracing.views import whole_numbers
from neuron_mlir.wire.enums import Alu

__all__ = [
    "activate2",
    "activation",
    "activation_reduce",
    "reciprocal",
    "scalar_tensor_tensor",
    "tensor_reduce",
    "tensor_scalar",
    "tensor_tensor",
    "tensor_tensor_scan",
]

Scalar = NkiTensor | float
"""A constant, or a tile with one value per partition."""

_ADD, _MULTIPLY = Operator(AluOp.add), Operator(AluOp.multiply)
_GPSIMD_ONLY = (AluOp.power, AluOp.rsqrt)
_NOT_CHAINABLE = ("divide", "reciprocal", *_GPSIMD_ONLY)


def tensor_tensor(
    dst: NkiTensor,
    data1: NkiTensor,
    data2: NkiTensor,
    op: Operator,
    engine: Any = None,
    name: str | None = None,
) -> NkiInstruction:
    """dst = data1 op data2, element by element. Nothing broadcasts."""
    if operator_name(op, "op") == "divide":
        _warn_divide()
        data1, data2 = as_two_sources(tensor(data1, "data1"), _inverse(tensor(data2, "data2")))
        op = _MULTIPLY
    return emit(
        nki.TensorTensorOp,
        dst=ref(dst, "dst"),
        data1=ref(data1, "data1"),
        data2=ref(data2, "data2"),
        op=alu(op, "op"),
        engine=engine_attr(engine),
    )


def tensor_scalar(
    dst: NkiTensor,
    data: NkiTensor,
    op0: Operator,
    operand0: Scalar | None = None,
    reverse0: bool = False,
    op1: Operator | None = None,
    operand1: Scalar | None = None,
    reverse1: bool = False,
    engine: Any = None,
    name: str | None = None,
) -> NkiInstruction:
    """dst = (data op0 operand0) op1 operand1. `reverse0` and `reverse1` swap an op's sides."""
    first, second = operator_name(op0, "op0"), None if op1 is None else operator_name(op1, "op1")
    if second == AluOp.bypass:
        op1 = second = operand1 = None
    if op1 is not None and first == AluOp.bypass:
        return tensor_scalar(dst, data, op1, operand1, reverse1, engine=engine)
    if op1 is not None and (_stands_alone(first) or _stands_alone(second)):
        _warn_of_gpsimd_stage(first, second)
        between = NkiTensor(tensor(data, "data").shape, DType.float32)
        # The engine concerns the stage that has a choice; if neither has, the first.
        engines = (engine, None) if _stands_alone(second) else (None, engine)
        tensor_scalar(between, data, op0, operand0, reverse0, engine=engines[0])
        return tensor_scalar(dst, between, op1, operand1, reverse1, engine=engines[1])
    if _is_only_an_activation(first):
        problem = f"tensor_scalar takes nl.{first} only from trn3"
        active_trace().warn_of(Restriction(problem, RELEASE_NOTES, "use nisa.activation"))
        warn_of_unused_operand(op0, operand0)
        return activation(dst, op0, data)
    if first == "reciprocal":
        warn_of_unused_operand(op0, operand0)
        return emit(
            nki.ReciprocalOp,
            dst=ref(dst, "dst"),
            data=ref(data, "data"),
            engine=engine_attr(engine),
        )
    if first == "divide":
        return _divide(dst, tensor(data, "data"), operand0, reverse0, engine)
    if first == AluOp.power:
        data, other = as_two_sources(tensor(data, "data"), _spread(operand0, data.shape))
        return tensor_tensor(dst, *((other, data) if reverse0 else (data, other)), op0, engine)
    parts: dict[str, Any] = {"dst": ref(dst, "dst"), "data": ref(data, "data")}
    for index, op, operand, reverse in ((0, op0, operand0, reverse0), (1, op1, operand1, reverse1)):
        code = parts[f"op{index}"] = None if op is None else alu(op, f"op{index}")
        if code is not None and not code.data.is_unary:
            parts[f"operand{index}"] = scalar(operand, f"operand{index}")
            parts[f"reverse{index}"] = flag(reverse)
        elif code is None and operand is not None:
            raise Error("operand1 is given, but op1 is not", "bad-operator")
    if parts["op0"].data.is_unary and first != AluOp.bypass:
        warn_of_unused_operand(op0, operand0)
    return emit(nki.TensorScalarOp, **parts, engine=engine_attr(engine))


def _stands_alone(operator: str | None) -> bool:
    return operator in _NOT_CHAINABLE or _is_only_an_activation(operator)


def _is_only_an_activation(operator: str | None) -> bool:
    """Whether this chip's ALU lacks an operator that its Scalar engine has as a function."""
    is_both = operator in (AluOp.square, AluOp.relu)
    return is_both and current_target().generation < Alu[str(operator)].generation


def _warn_of_gpsimd_stage(*operators: str | None) -> None:
    for operator in filter(_GPSIMD_ONLY.__contains__, operators):
        problem = f"only GpSimd has nl.{operator}, so it cannot share an instruction"
        active_trace().warn_of(Restriction(problem, API_REFERENCE, "give it a call of its own"))


def warn_of_unused_operand(unary: Operator, operand: Any) -> None:
    if isinstance(operand, NkiTensor) or operand not in (None, 0):
        problem = f"{unary} takes one operand, so operand0 must be None or 0"
        active_trace().warn_of(Restriction(problem, API_REFERENCE, "pass 0.0"))


def scalar_tensor_tensor(
    dst: NkiTensor,
    data: NkiTensor,
    op0: Operator,
    operand0: Scalar | None,
    op1: Operator,
    operand1: NkiTensor,
    reverse0: bool = False,
    reverse1: bool = False,
    name: str | None = None,
) -> NkiInstruction:
    """dst = (data op0 operand0) op1 operand1, for a tile operand1."""
    first, second = operator_name(op0, "op0"), operator_name(op1, "op1")
    if first in _NOT_CHAINABLE or second in _NOT_CHAINABLE:
        _warn_of_gpsimd_stage(first, second)
        between = NkiTensor(tensor(data, "data").shape, DType.float32)
        tensor_scalar(between, data, op0, operand0, reverse0)
        left, right = as_two_sources(between, tensor(operand1, "operand1"))
        return tensor_tensor(dst, *((right, left) if reverse1 else (left, right)), op1)
    return emit(
        nki.ScalarTensorTensorOp,
        **refs(dst=dst, data=data, operand1=operand1),
        op0=alu(op0, "op0"),
        operand0=scalar(operand0, "operand0"),
        reverse0=flag(reverse0),
        op1=alu(op1, "op1"),
        reverse1=flag(reverse1),
    )


def tensor_tensor_scan(
    dst: NkiTensor,
    data0: NkiTensor,
    data1: NkiTensor,
    initial: Scalar,
    op0: Operator,
    op1: Operator,
    reverse0: bool = False,
    reverse1: bool = False,
    name: str | None = None,
) -> NkiInstruction:
    """dst[i] = (data0[i] op0 dst[i - 1]) op1 data1[i], with `initial` before the first."""
    return emit(
        nki.TensorTensorScanOp,
        dst=ref(dst, "dst"),
        data0=ref(data0, "data0"),
        data1=ref(data1, "data1"),
        initial=scalar(initial, "initial"),
        op0=alu(op0, "op0"),
        op1=alu(op1, "op1"),
        reverse0=flag(reverse0),
        reverse1=flag(reverse1),
    )


def tensor_reduce(
    dst: NkiTensor,
    op: Operator,
    data: NkiTensor,
    axis: Any,
    negate: bool = False,
    keepdims: bool = False,
    name: str | None = None,
) -> NkiInstruction:
    """Fold the last free axes of data. dst's own shape makes `keepdims` moot."""
    axes = reduced_axes(shape := tensor(data, "data").shape, axis)
    if len(axes) < len(shape) - min(axes):
        problem = f"axis {axis} leaves out an axis of size 1 from the last ones of {shape}"
        active_trace().warn_of(Restriction(problem, API_REFERENCE, "name that axis too"))
    return emit(
        nki.TensorReduceOp,
        dst=ref(dst, "dst"),
        data=ref(data, "data"),
        op=alu(op, "op"),
        axes=integer(len(shape) - min(axes)),
        negate=flag(negate),
    )


def reduced_axes(shape: Shape, axis: Any) -> set[int]:
    """The axes that `axis` names. Only axes of size 1 may be kept among or after them."""
    given = whole_numbers(axis, "axis")
    axes = {number + len(shape) if number < 0 else number for number in given}
    if not axes or len(axes) < len(given) or min(axes) < 0 or max(axes) >= len(shape):
        raise Error(f"{axis} does not name axes of a tile of shape {shape}", "bad-axis")
    if 0 in axes:
        message = "axis 0 is the partition axis, which this cannot reduce"
        raise Error(f"{message}; transpose first, or multiply by a column of ones", "bad-axis")
    if prod(shape[min(axes) :]) != prod(shape[number] for number in axes):
        message = f"only the last axes can be reduced, and {axis} skips some of the shape {shape}"
        raise Error(f"{message}; permute the tile first", "bad-axis")
    return axes


def reciprocal(dst: NkiTensor, data: NkiTensor, name: str | None = None) -> NkiInstruction:
    """dst = 1 / data, on the Vector engine."""
    return emit(nki.ReciprocalOp, dst=ref(dst, "dst"), data=ref(data, "data"))


def activation(
    dst: NkiTensor,
    op: Operator,
    data: NkiTensor,
    bias: Scalar | None = None,
    scale: Scalar | None = 1.0,
    reduce_op: Operator | None = None,
    reduce_res: NkiTensor | None = None,
    reduce_cmd: Any = None,
    name: str | None = None,
) -> NkiInstruction:
    """dst = op(data * scale + bias). `reduce_cmd` sums it, and `reduce_res` takes the sum."""
    if reduce_op is not None and operator_name(reduce_op, "reduce_op") != AluOp.add:
        raise Error(f"an activation reduces with nl.add only, not {reduce_op}", "bad-operator")
    is_unscaled = isinstance(scale, int | float) and scale == 1
    return emit(
        nki.ActivationOp,
        dst=ref(dst, "dst"),
        data=ref(data, "data"),
        op=operands.activation(op),
        scale=None if is_unscaled else scalar(scale, "scale"),
        bias=scalar(bias, "bias"),
        reduce_cmd=command_attr(reduce_cmd),
        reduce_res=optional_ref(reduce_res, "reduce_res"),
    )


def activation_reduce(
    dst: NkiTensor,
    op: Operator,
    data: NkiTensor,
    reduce_op: Operator = _ADD,
    reduce_res: NkiTensor | None = None,
    bias: Scalar | None = None,
    scale: Scalar | None = 1.0,
    name: str | None = None,
) -> NkiInstruction:
    """An `activation` that starts a new sum."""
    command = constants.reduce_cmd.reset_reduce
    return activation(dst, op, data, bias, scale, reduce_op, reduce_res, command)


def activate2(
    dst: NkiTensor,
    op: Operator,
    data: NkiTensor,
    imm0: Scalar | None,
    imm1: Scalar | None,
    op0: Operator | None,
    op1: Operator | None,
    relu_param: Scalar = 0.0,
    reverse0: bool = False,
    reverse1: bool = False,
    reduce_op: Operator | None = None,
    reduce_res: NkiTensor | None = None,
    reduce_cmd: Any = None,
    name: str | None = None,
) -> NkiInstruction:
    """dst = op((data op0 imm0) op1 imm1). `reduce_cmd` folds it, and `reduce_res` takes that."""
    stages: dict[str, Any] = {"reverse0": flag(reverse0), "reverse1": flag(reverse1)}
    for index, (code, operand) in enumerate(((op0, imm0), (op1, imm1))):
        if code is not None and operator_name(code, f"op{index}") != AluOp.bypass:
            stages[f"op{index}"] = alu(code, f"op{index}")
            stages[f"imm{index}"] = required_scalar(operand, f"imm{index}")
    return emit(
        nki.Activate2Op,
        **refs(dst=dst, data=data),
        **stages,
        op=operands.activation(op),
        relu_param=scalar(relu_param, "relu_param"),
        reduce_op=None if reduce_op is None else alu(reduce_op, "reduce_op"),
        reduce_cmd=command_attr(reduce_cmd),
        reduce_res=optional_ref(reduce_res, "reduce_res"),
    )


def as_two_sources(left: NkiTensor, right: NkiTensor) -> tuple[NkiTensor, NkiTensor]:
    """The tiles, copied as needed for one instruction to read both."""

    def copied(tile: NkiTensor) -> NkiTensor:
        tensor_copy(copy := NkiTensor(tile.shape, tile.dtype), tile)
        return copy

    if left.buffer is not right.buffer:
        return left, right
    if is_psum(left.buffer):
        return left, copied(right)
    starts = [tile.as_static_ref().first_partition for tile in (left, right)]
    if starts[0] == starts[1]:
        return left, right
    return copied(left) if starts[0] else left, copied(right) if starts[1] else right


def _warn_divide() -> None:
    message = "the hardware cannot divide, so this becomes a reciprocal and a multiplication"
    if (trace := active_trace()).front_end.is_current:
        trace.warn(f"{message}; the vendor's compiler may refuse it", "divide")


def _inverse(tile: NkiTensor) -> NkiTensor:
    reciprocal(inverse := NkiTensor(tile.shape, DType.float32), tile)
    return inverse


def _divide(
    dst: NkiTensor, data: NkiTensor, operand: Any, reverse: bool, engine: Any
) -> NkiInstruction:
    _warn_divide()
    if reverse:
        data = _inverse(data)
    elif isinstance(operand, NkiTensor):
        operand = _inverse(operand)
    else:
        with np.errstate(divide="ignore"):
            operand = np.reciprocal(np.float64(operands.number(operand, "operand0")))
    return tensor_scalar(dst, data, _MULTIPLY, operand, engine=engine)


def _spread(operand: Any, shape: Shape) -> NkiTensor:
    """A constant or a column, as a view with the elements of `shape`."""
    if isinstance(operand, NkiTensor):
        column = operand.reshape((operand.shape[0], 1))
    else:
        memset(column := NkiTensor((shape[0], 1), DType.float32), operand)
    return column.broadcast(1, prod(shape[1:]))
