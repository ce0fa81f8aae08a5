"""Constant tensors as terms."""

from collections.abc import Callable, Mapping
from math import prod
from typing import Any

import numpy as np
from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects.builtin import (
    Builtin,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    FloatAttr,
    IntegerAttr,
    UnknownLoc,
    f64,
)
from xdsl.ir import Attribute, Operation

from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.kernels import name_of
from neuron_mlir.numerics.casts import Bits, bits_dtype, from_float, to_float
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.parsing.linalg import element_type
from neuron_mlir.parsing.literals import is_stock_parser_corrected
from neuron_mlir.passes.linalg import constants, scalars, terms
from neuron_mlir.passes.linalg.environment import Environment, layout_of
from neuron_mlir.passes.linalg.scalars import unsupported
from neuron_mlir.passes.linalg.terms import Table, Term

_BLOB_HEADER = 4  # bytes: a resource starts with its alignment


def constant(env: Environment, op: Operation) -> Term:
    value = op.properties["value"]
    if isinstance(value, FloatAttr | IntegerAttr):
        return scalars.scalar_constant(op, value)
    return _dense(op, value)


def _global(env: Environment, op: Operation) -> Term:
    """Some globals are unregistered, and so unknown to xDSL's symbol table."""
    symbol: Any = op.properties["name"]
    beside = op.get_toplevel_object().walk()
    named = (g for g in beside if g.properties.get("sym_name") == symbol.root_reference)
    found = next(named, None)
    if found is None or name_of(found) != "memref.global" or "constant" not in found.properties:
        raise unsupported(f"{symbol}, which is not a constant memref.global")
    return _dense(op, found.properties["initial_value"])


def _contents(value: Attribute) -> bytes:
    if isinstance(value, DenseIntOrFPElementsAttr):
        return value.data.data
    if not isinstance(value, DenseResourceAttr):
        raise unsupported(f"a constant given as {value.name}; write it as dense<...>")
    blobs = Builtin.get_interface(OpAsmDialectInterface)
    if not (blob := blobs and blobs.lookup(value.resource_handle.data)):
        raise InvalidIR("the file's dialect_resources do not have the data of this constant")
    try:
        return bytes.fromhex(blob.removeprefix("0x"))[_BLOB_HEADER:]
    except ValueError:
        raise InvalidIR("the data of this constant is not in hexadecimal") from None


def _dense(op: Operation, value: Attribute) -> Term:
    dtype, _, shape, _ = layout_of(op.results[0])
    element, data = element_type(op.results[0]), _contents(value)
    wide = np.float64 if element == f64 else np.int64 if scalars.is_wide(element) else None
    stored = np.dtype(wide or bits_dtype(dtype))
    if len(data) not in (stored.itemsize, prod(shape) * stored.itemsize):
        raise InvalidIR(f"this constant has {len(data)} bytes, unlike {op.results[0].type}")
    bits, bound = np.frombuffer(data, stored), 0
    if element == f64:
        with np.errstate(over="ignore"):
            bits = from_float(bits.astype(np.float32), dtype)
    elif wide or dtype is DType.int32:
        low, high = (int(pick(bits if wide else bits.view(np.int32))) for pick in (np.min, np.max))
        scalars.require_int32(low)
        scalars.require_int32(high)
        bits, bound = bits.astype(bits_dtype(dtype)), max(-low, high)
    bits = np.minimum(bits, 1) if dtype is DType.bool_ else bits
    if dtype.is_float and isinstance(op.location, UnknownLoc) and not is_stock_parser_corrected():
        _require_well_read(bits, dtype)
    if bits[0] == bits[-1] and (bits == bits[0]).all():
        return terms.constant(constants.value_of(bits[0], dtype), dtype, shape, op.location)
    return terms.whole(Table(shape, bits.reshape(shape), dtype=dtype, bound=bound), op.location)


def _require_well_read(bits: Bits, dtype: DType) -> None:
    """An op without a line may be from xDSL's own parser, which takes an infinity for its bits."""
    infinities = from_float(np.array([np.inf, -np.inf], np.float32), dtype)
    misread = from_float(infinities.astype(np.float32), dtype)
    if dtype.size > 1 and (found := bits[np.isin(bits, misread)]).size:
        number, fix = to_float(found, dtype)[0], "use read_module, or give the op a location"
        raise unsupported(f"the constant {number:.0f}, which may be a misread infinity; {fix}")


HANDLERS: Mapping[str, Callable[[Environment, Operation], Term]] = {
    "arith.constant": constant,
    "memref.get_global": _global,
}
