"""An op of `arith` or `math` as a term, whether it stands in a body or works on whole tensors."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IndexType, IntegerAttr, f64, i64
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Operation

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron.buffers import element_dtype
from neuron_mlir.dialects.neuron.kernels import name_of
from neuron_mlir.numerics.dtypes import DType, Kind
from neuron_mlir.parsing.linalg import element_type
from neuron_mlir.passes.linalg import floats, integers, reductions
from neuron_mlir.passes.linalg.operators import BOOL, F32, I32, bitcast, cast, saturates, select
from neuron_mlir.passes.linalg.rounding import times_reciprocal
from neuron_mlir.passes.linalg.terms import Apply, Constant, Special, Term

_WIDE = (IndexType(), i64)
"""These are held in 32 bits, and computed by the ops below, where the result is known to fit."""
_KEEPS_NARROW = ("index_cast", "extsi", "select", "maxsi", "minsi", "andi", "ori", "xori")
_MAY_OVERFLOW = ("addi", "subi", "muli", "extui")
_TAKES_WIDE = (*_KEEPS_NARROW, *_MAY_OVERFLOW, "cmpi", "trunci", "sitofp", "fpowi")
_MOVES = ("select", "bitcast")
_INT32 = 1 << 31


def unsupported(what: str) -> Error:
    return Error(f"convert-linalg-to-nki does not support {what}", "unsupported")


def dtype_of(element: Attribute) -> DType:
    if (dtype := element_dtype(element)).kind is Kind.PACKED:
        raise unsupported(f"tensors of {element}")
    return dtype


def is_wide(element: Attribute) -> bool:
    return element in _WIDE


def held_as(element: Attribute) -> DType:
    """The dtype of a value that stays inside the kernel."""
    return I32 if element in _WIDE else dtype_of(element)


def require_int32(value: float) -> None:
    if not -_INT32 <= value < _INT32:
        raise unsupported(f"the constant {value}, which needs more than 32 bits")


def require_narrow(op: Operation, result: Term) -> None:
    name, type = name_of(op), element_type(op.results[0])
    if type in _WIDE and name.endswith(_MAY_OVERFLOW) and result.node.magnitude >= _INT32:
        raise unsupported(f"{name} on {type} values whose result may need more than 32 bits")


def scalar_constant(op: Operation, attribute: FloatAttr | IntegerAttr) -> Term:
    """Front ends write constants in 64 bits and then narrow them, so those are taken too."""
    type, value = attribute.type, attribute.value.data
    dtype = F32 if type == f64 else held_as(type)
    if type in _WIDE:
        require_int32(value)
    value = int(bool(value)) if dtype is BOOL else value
    return Term(Constant(0, dtype=dtype), (), (), op.location).filled(value, dtype)


def require_supported(op: Operation) -> None:
    if name_of(op) not in _SUPPORTED or len(op.results) != 1:
        raise unsupported(name_of(op))


def evaluate(op: Operation, operands: Sequence[Term]) -> Term:
    name = name_of(op)
    kind, type = name.partition(".")[2], element_type(op.results[0])
    if kind not in _TAKES_WIDE and any(
        element_type(v) in _WIDE for v in (*op.operands, *op.results)
    ):
        raise unsupported(f"{name} on 64-bit integers")
    dtype = held_as(type)
    if kind not in _MOVES and DType.float8_e8m0fnu in (dtype, *(x.dtype for x in operands)):
        raise unsupported(f"{name} on f8E8M0FNU, which the engines take for a byte")
    operands = [operand.at(op.location) for operand in operands]
    if name in floats.OPS:
        return _rounded(_float_form(op, operands)(*operands), dtype, operands)
    if name in integers.OPS:
        result = integers.OPS[name](*operands)
        require_narrow(op, result)
        return integers.wrapped(result, dtype)
    if isinstance(op, arith.CmpfOp):
        return floats.compare(arith.CMPF_COMPARISON_OPERATIONS[op.predicate.value.data], *operands)
    if isinstance(op, arith.CmpiOp):
        predicate = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
        return integers.compare(predicate, *operands)
    if kind == "select":
        return select(*operands)
    if set(op.properties) - {"fastmath"} and op.properties.get("roundingmode") != _NEAREST:
        raise unsupported(f"{name} with a rounding mode")
    return _converted(kind, operands[0], dtype)


def fastmath(op: Operation) -> Collection[FastMathFlag]:
    flags = op.properties.get("fastmath")
    return flags.data if isinstance(flags, arith.FastMathFlagsAttr) else ()


def _float_form(op: Operation, operands: Sequence[Term]) -> Callable[..., Term]:
    name = name_of(op)
    if name in floats.SHORT_FORMS and floats.SHORT_FORMS[name][0] in fastmath(op):
        return floats.SHORT_FORMS[name][1]
    if name == "arith.divf" and reductions.is_softmax(*operands):
        return times_reciprocal
    return floats.OPS[name]


_NEAREST = IntegerAttr(0, 32)
_CONVERSIONS = ("extf", "truncf", "sitofp", "uitofp", "fptosi", "fptoui", "bitcast")
_SUPPORTED = {
    *floats.OPS,
    *integers.OPS,
    *(f"arith.{kind}" for kind in ("cmpf", "cmpi", "select", *_CONVERSIONS)),
}


def _converted(kind: str, x: Term, dtype: DType) -> Term:
    if kind == "bitcast":
        return bitcast(x, dtype)
    if kind == "fptosi":
        return integers.wrapped(cast(floats.trunc(x), I32), dtype)
    if kind == "fptoui":
        return integers.wrapped(bitcast(cast(floats.trunc(x), DType.uint32), I32), dtype)
    if kind == "sitofp":
        return integers.to_float(integers.signed(x) if x.dtype is BOOL else x, dtype)
    return integers.to_float(integers.as_unsigned(x), dtype) if kind == "uitofp" else cast(x, dtype)


def _rounded(result: Term, dtype: DType, operands: Sequence[Term]) -> Term:
    """The last instruction of an op can round as it writes."""
    node = result.node
    may_round = not saturates(dtype) and all(node is not operand.node for operand in operands)
    if may_round and isinstance(node, Apply) and not isinstance(node.function, Special):
        return replace(result, node=replace(node, dtype=dtype))
    return cast(result, dtype)
