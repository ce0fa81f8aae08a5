"""Buffers are `memref` values whose memory space is "sbuf", "psum" or "hbm" (the default)."""

from functools import lru_cache
from math import prod
from typing import NamedTuple

from xdsl.dialects import builtin
from xdsl.dialects.builtin import IntegerType, MemRefType, NoneAttr, Signedness, StringAttr
from xdsl.ir import Attribute, SSAValue

from neuron_mlir.arch import Memory
from neuron_mlir.diagnostics import one_of
from neuron_mlir.dialects.neuron.caching import identity_cache
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import Shape, View

ELEMENT_TYPES: dict[DType, Attribute] = {
    DType.bool_: builtin.i1,
    DType.int8: builtin.i8,
    DType.int16: builtin.i16,
    DType.int32: builtin.i32,
    DType.uint8: IntegerType(8, Signedness.UNSIGNED),
    DType.uint16: IntegerType(16, Signedness.UNSIGNED),
    DType.uint32: IntegerType(32, Signedness.UNSIGNED),
    DType.float8_e3m4: builtin.f8E3M4,
    DType.float8_e4m3: builtin.f8E4M3,
    DType.float8_e4m3fn: builtin.f8E4M3FN,
    DType.float8_e5m2: builtin.f8E5M2,
    DType.float8_e8m0fnu: builtin.f8E8M0FNU,
    DType.bfloat16: builtin.bf16,
    DType.float16: builtin.f16,
    DType.tfloat32: builtin.tf32,
    DType.float32: builtin.f32,
    DType.float4_e2m1fn_x4: builtin.VectorType(builtin.f4E2M1FN, [4]),
    DType.float8_e4m3fn_x4: builtin.VectorType(builtin.f8E4M3FN, [4]),
    DType.float8_e5m2_x4: builtin.VectorType(builtin.f8E5M2, [4]),
}
_MEMORIES = {memory.value: memory for memory in Memory}
_DTYPES = {element: dtype for dtype, element in ELEMENT_TYPES.items()}


class Buffer(NamedTuple):
    """Row-major storage. On chip, dimension 0 runs across partitions."""

    memory: Memory
    dtype: DType
    shape: Shape

    @property
    def partitions(self) -> int:
        """HBM counts as one long partition."""
        return _limits(self)[0]

    @property
    def partition_bytes(self) -> int:
        return _limits(self)[1]

    @property
    def limits(self) -> tuple[int, int]:
        """Both of those."""
        return _limits(self)

    @property
    def whole(self) -> View:
        return _dense(self.dtype, self.shape)


_dense = lru_cache(4096)(View.dense)


@lru_cache(4096)
def _limits(buffer: Buffer) -> tuple[int, int]:
    partitions = 1 if buffer.memory is Memory.HBM else buffer.shape[0]
    return partitions, prod(buffer.shape) // partitions * buffer.dtype.size


def element_dtype(element: Attribute) -> DType:
    if element not in _DTYPES:
        raise InvalidIR(f"the hardware has no {element}; use {one_of(_DTYPES)}", "bad-dtype")
    return _DTYPES[element]


@lru_cache(4096)
def buffer_type(buffer: Buffer) -> MemRefType:
    space = StringAttr(buffer.memory.value)
    return MemRefType(ELEMENT_TYPES[buffer.dtype], buffer.shape, memory_space=space)


def buffer_of(value: SSAValue) -> Buffer:
    """Patterns on a subview count as if it were dense, until it is folded into them."""
    return _describe(value.type)


def dense_buffer_of(value: SSAValue) -> Buffer:
    """For storage of its own, which is never strided."""
    if not isinstance(getattr(value.type, "layout", None), NoneAttr):
        raise InvalidIR(f"a buffer is a memref with no layout, not {value.type}")
    return _describe(value.type)


def is_plain_hbm(type: Attribute) -> bool:
    is_dense = isinstance(type, MemRefType) and isinstance(type.layout, NoneAttr)
    return is_dense and memory_of(type) in (None, Memory.HBM)


def memory_of(type: Attribute) -> Memory | None:
    """The memory that a type names outright."""
    space = type.memory_space if isinstance(type, MemRefType) else None
    return _MEMORIES.get(space.data) if isinstance(space, StringAttr) else None


@identity_cache
def _describe(type: Attribute) -> Buffer:
    if not isinstance(type, MemRefType):
        raise InvalidIR(f"a buffer is a memref, not {type}")
    memory = Memory.HBM if isinstance(type.memory_space, NoneAttr) else memory_of(type)
    if memory is None:
        spaces = one_of(f'"{memory}"' for memory in Memory)
        raise InvalidIR(f"the memory space of {type} must be {spaces}")
    shape = type.get_shape()
    if min(shape, default=int(memory is Memory.HBM)) < 1:
        raise InvalidIR(f"{type} needs a static shape with at least one element", "bad-shape")
    return Buffer(memory, element_dtype(type.element_type), shape)
