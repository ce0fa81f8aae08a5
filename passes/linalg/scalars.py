"""An op of `arith` or `math` as a term, whether it stands in a body or works on whole tensors."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    Signedness,
    f64,
    i64,
)
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Attribute, Operation

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron.buffers import element_dtype
from neuron_mlir.dialects.neuron.kernels import name_of
from neuron_mlir.numerics.dtypes import DType, Kind
from neuron_mlir.parsing.linalg import element_type
from neuron_mlir.passes.linalg import constants, floats, integers, narrowing, reductions
from neuron_mlir.passes.linalg.operators import BOOL, F32, I32, bitcast, cast, saturates, select
from neuron_mlir.passes.linalg.rounding import times_reciprocal
from neuron_mlir.passes.linalg.terms import Apply, Special, Term, constant

_WIDE = (IndexType(), i64, IntegerType(64, Signedness.UNSIGNED))
_MOVES = ("select", "bitcast")


def unsupported(what: str) -> Error:
    return Error(f"convert-linalg-to-nki does not support {what}", "unsupported")


def dtype_of(element: Attribute) -> DType:
    if (dtype := element_dtype(element)).kind is Kind.PACKED:
        raise unsupported(f"tensors of {element}")
    return dtype


def is_wide(element: Attribute) -> bool:
    return element in _WIDE


def held_as(element: Attribute) -> DType:
    """The chip has nothing wider than 32 bits."""
    return I32 if element in _WIDE else F32 if element == f64 else dtype_of(element)


def require_int32(value: float) -> None:
    if not -narrowing.LIMIT <= value < narrowing.LIMIT:
        raise unsupported(f"the constant {value}, which needs more than 32 bits")


def scalar_constant(op: Operation, attribute: FloatAttr | IntegerAttr) -> Term:
    type, value = attribute.type, attribute.value.data
    dtype = held_as(type)
    if type in _WIDE:
        require_int32(value)
    if type == f64:
        value = constants.narrowed(value)
    value = int(bool(value)) if dtype is BOOL else value
    return constant(value, dtype, (), op.location)


def require_supported(op: Operation) -> None:
    if name_of(op) not in _SUPPORTED or len(op.results) != 1:
        raise unsupported(name_of(op))


def evaluate(op: Operation, operands: Sequence[Term]) -> Term:
    return combined(op, name_of(op), *operands)


def combined(op: Operation, name: str, *operands: Term) -> Term:
    """The op of that name, with the types and the settings of `op`."""
    kind, dtype = name.partition(".")[2], held_as(element_type(op.results[0]))
    if kind not in _MOVES and DType.float8_e8m0fnu in (dtype, *(x.dtype for x in operands)):
        raise unsupported(f"{name} on f8E8M0FNU, which the engines take for a byte")
    types = [element_type(value) for value in (*op.operands, *op.results)]
    placed, narrow = [x.at(op.location) for x in operands], partial(_narrow, op, name, dtype)
    if kind == "bitcast" and (f64 in types or i64 in types):
        raise unsupported(f"{name} of 64 bits, since only 32 are kept")
    return narrowing.evaluate(kind, placed, narrow) if any(map(is_wide, types)) else narrow(*placed)


def _narrow(op: Operation, name: str, dtype: DType, *operands: Term) -> Term:
    if name in floats.OPS:
        return _rounded(_float_form(op, name, operands)(*operands), dtype, operands)
    if name in integers.OPS:
        return integers.wrapped(integers.OPS[name](*operands), dtype)
    if isinstance(op, arith.CmpfOp):
        return floats.compare(arith.CMPF_COMPARISON_OPERATIONS[op.predicate.value.data], *operands)
    if isinstance(op, arith.CmpiOp):
        predicate = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
        return integers.compare(predicate, *operands)
    if name == "arith.select":
        return select(*operands)
    if set(op.properties) - {"fastmath"} and op.properties.get("roundingmode") != _NEAREST:
        raise unsupported(f"{name} with a rounding mode")
    return _converted(name.partition(".")[2], operands[0], dtype)


def _float_form(op: Operation, name: str, operands: Sequence[Term]) -> Callable[..., Term]:
    if name == "arith.divf" and (logistic := floats.logistic(*operands)):
        return lambda *_: logistic
    if name in floats.SHORT_FORMS and floats.SHORT_FORMS[name][0] in fastmath(op):
        return floats.SHORT_FORMS[name][1]
    if name == "arith.divf" and reductions.is_softmax(*operands):
        return times_reciprocal
    return floats.OPS[name]


def fastmath(op: Operation) -> Collection[FastMathFlag]:
    flags = op.properties.get("fastmath")
    return flags.data if isinstance(flags, arith.FastMathFlagsAttr) else ()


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
