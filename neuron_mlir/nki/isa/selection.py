"""Ramps, selects and predicated copies.

A `pattern` lists [step, count] pairs, outermost first. Its ramp has the value
`offset + partition * channel_multiplier + sum(index * step)`. The offset may be a register.
"""

from typing import Any

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron.attributes import flag, immediate, integers
from neuron_mlir.dialects.neuron.instruction import Part
from neuron_mlir.nki.isa.compute import Scalar, tensor_scalar, tensor_tensor
from neuron_mlir.nki.isa.constants import command_attr
from neuron_mlir.nki.isa.constants import reduce_cmd as Command
from neuron_mlir.nki.isa.movement import dma_copy, tensor_copy
from neuron_mlir.nki.isa.registers import register_store
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.selection import RANGE_FILL
from neuron_mlir.tracing import operands
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import NkiInstruction, emit
from neuron_mlir.tracing.values import VirtualRegister
from neuron_mlir.tracing.views import whole_numbers

__all__ = ["affine_select", "iota", "range_select", "select_reduce", "tensor_copy_predicated"]

_ADD, _EQUAL, _MAXIMUM = (
    operands.Operator(AluOp.add),
    operands.Operator(AluOp.equal),
    operands.Operator(AluOp.maximum),
)


def iota(
    dst: NkiTensor,
    pattern: Any,
    offset: int | VirtualRegister = 0,
    channel_multiplier: int = 0,
    name: str | None = None,
) -> NkiInstruction:
    """dst = the ramp."""
    if isinstance(offset, VirtualRegister):
        return tensor_copy(dst, _moved_ramp(dst, pattern, offset, channel_multiplier))
    return emit(
        nki.IotaOp, dst=operands.ref(dst, "dst"), **_ramp(pattern, offset, channel_multiplier)
    )


def _moved_ramp(
    dst: NkiTensor, pattern: Any, offset: VirtualRegister, channel_multiplier: int
) -> NkiTensor:
    """A ramp in int32. The bundle's base is a constant, so the offset is added afterwards."""
    shape = len(operands.tensor(dst, "dst")), dst.size // len(dst)
    iota(ramp := NkiTensor(shape, DType.int32), pattern, 0, channel_multiplier)
    register_store(cell := NkiTensor((1, 1), DType.int32), offset)
    dma_copy(column := NkiTensor((len(dst), 1), DType.int32), cell.ap([[0, len(dst)], [1, 1]]))
    tensor_tensor(ramp, ramp, column.broadcast(1, shape[1]), _ADD)
    return ramp


def affine_select(
    dst: NkiTensor,
    pattern: Any,
    channel_multiplier: int,
    on_true_tile: NkiTensor,
    on_false_value: float,
    cmp_op: operands.Operator = _EQUAL,
    offset: int | VirtualRegister = 0,
    name: str | None = None,
) -> NkiInstruction:
    """dst = on_true_tile where `ramp cmp_op 0` holds, else on_false_value."""
    if isinstance(offset, VirtualRegister):
        ramp = _moved_ramp(dst, pattern, offset, channel_multiplier)
        tensor_scalar(passes := NkiTensor(ramp.shape, DType.uint8), ramp, cmp_op, 0)
        tensor_copy(dst, on_true_tile)
        return tensor_copy_predicated(dst, on_false_value, passes, reverse_pred=True)
    return emit(
        nki.AffineSelectOp,
        **operands.refs(dst=dst, on_true_tile=on_true_tile),
        **_ramp(pattern, offset, channel_multiplier),
        cmp_op=operands.alu(cmp_op, "cmp_op"),
        on_false_value=immediate(float(operands.number(on_false_value, "on_false_value"))),
    )


def range_select(
    dst: NkiTensor,
    on_true_tile: NkiTensor,
    comp_op0: operands.Operator,
    comp_op1: operands.Operator,
    bound0: NkiTensor,
    bound1: NkiTensor,
    reduce_cmd: Any = Command.reset_reduce,
    reduce_res: NkiTensor | None = None,
    reduce_op: operands.Operator | None = _MAXIMUM,
    range_start: int = 0,
    on_false_value: float = RANGE_FILL,
    name: str | None = None,
) -> NkiInstruction:
    """Keep the elements whose index, from `range_start`, passes both bounds; take their maximum."""
    if immediate(float(operands.number(on_false_value, "on_false_value"))) != immediate(RANGE_FILL):
        message = f"range_select fills with the lowest float32, {RANGE_FILL:.8g}"
        raise Error(f"{message}, not {on_false_value}; use nisa.select_reduce", "bad-argument")
    return emit(
        nki.RangeSelectOp,
        **operands.refs(dst=dst, on_true_tile=on_true_tile, bound0=bound0, bound1=bound1),
        **_maximum(reduce_op, reduce_cmd, reduce_res),
        comp_op0=operands.alu(comp_op0, "comp_op0"),
        comp_op1=operands.alu(comp_op1, "comp_op1"),
        range_start=operands.whole(range_start, "range_start"),
    )


def select_reduce(
    dst: NkiTensor,
    predicate: NkiTensor,
    on_true: NkiTensor,
    on_false: Scalar,
    reduce_res: NkiTensor | None = None,
    reduce_cmd: Any = Command.idle,
    reduce_op: operands.Operator | None = _MAXIMUM,
    reverse_pred: bool = False,
    name: str | None = None,
) -> NkiInstruction:
    """dst = on_true where the predicate is not zero, else on_false; take its maximum."""
    return emit(
        nki.SelectReduceOp,
        **operands.refs(dst=dst, predicate=predicate, on_true=on_true),
        **_maximum(reduce_op, reduce_cmd, reduce_res),
        on_false=operands.required_scalar(on_false, "on_false"),
        reverse_pred=flag(reverse_pred),
    )


def tensor_copy_predicated(
    dst: NkiTensor,
    src: NkiTensor | float,
    predicate: NkiTensor,
    reverse_pred: bool = False,
    name: str | None = None,
) -> NkiInstruction:
    """dst = src, a tile or a constant, where the predicate is not zero. The rest stays."""
    tiles, reverse = operands.refs(dst=dst, predicate=predicate), flag(reverse_pred)
    if isinstance(src, NkiTensor):
        return emit(nki.TensorCopyPredicatedOp, **tiles, src=src.as_ref(), reverse_pred=reverse)
    value = operands.element(src, tiles["dst"].dtype, "src")
    return emit(nki.MemsetPredicatedOp, **tiles, value=value, reverse_pred=reverse)


def _ramp(pattern: Any, offset: Any, channel_multiplier: Any) -> dict[str, Part | None]:
    is_list = isinstance(pattern, list | tuple)
    pairs = [whole_numbers(pair, "pattern") for pair in pattern] if is_list else []
    if not pairs or any(len(pair) != 2 for pair in pairs):
        raise Error(f"pattern must list [step, count] pairs, unlike {pattern!r}", "bad-argument")
    steps, counts = zip(*pairs, strict=True)
    return {
        "counts": integers(counts),
        "steps": integers(steps),
        "offset": operands.whole(offset, "offset"),
        "channel_multiplier": operands.whole(channel_multiplier, "channel_multiplier"),
    }


def _maximum(reduce_op: Any, reduce_cmd: Any, reduce_res: Any) -> dict[str, Part | None]:
    if reduce_op is not None and operands.operator_name(reduce_op, "reduce_op") != AluOp.maximum:
        raise Error(f"a select reduces with nl.maximum only, not {reduce_op}", "bad-operator")
    return {
        "reduce_cmd": command_attr(reduce_cmd),
        "reduce_res": operands.optional_ref(reduce_res, "reduce_res"),
    }
