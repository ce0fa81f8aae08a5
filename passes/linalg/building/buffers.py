"""Between tensors and memrefs, for arguments that are written and for calls of kernels."""

from collections.abc import Sequence

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute, SSAValue

from neuron_mlir.parsing.linalg import shape_of
from neuron_mlir.passes.linalg.building.values import Value, element_of, emit, tensor_type

_CAST = "builtin.unrealized_conversion_cast"


def memref_type(shape: Sequence[int], dtype: str) -> Attribute:
    return MemRefType(element_of(dtype), shape)


def holding(x: Value, type: Attribute) -> SSAValue:
    """A new memref of that type, with these contents."""
    return emit(_CAST, [x.ssa], [type]).results[0]


def read(memref: SSAValue, dtype: str) -> Value:
    return Value(emit(_CAST, [memref], [tensor_type(shape_of(memref), dtype)]).results[0], dtype)


def write(memref: SSAValue, x: Value) -> None:
    emit("memref.copy", [holding(x, memref.type), memref])
