"""The table of encoders, and operands as wire values: addresses, descriptors, immediates."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

from xdsl.ir import SSAValue

from neuron_mlir.arch import COMMON, Arch, Memory
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.neuron import Ref
from neuron_mlir.dialects.neuron.attributes import engine_name, immediate_value
from neuron_mlir.dialects.neuron.registers import register_of
from neuron_mlir.numerics.casts import scalar_bits
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.mx import LANES
from neuron_mlir.numerics.views import View
from neuron_mlir.passes.bir.addresses import placed_tile, start_address
from neuron_mlir.wire.addresses import AddressMode, Place, with_mode
from neuron_mlir.wire.descriptors import Descriptor, Indirect, MxIndirect, MxTensor, Tensor
from neuron_mlir.wire.enums import (
    INDEX_TAG,
    TAG_SIZES,
    Source,
    input_tag,
)
from neuron_mlir.wire.opcode import Opcode

Fields = dict[str, Any]
Bundles = list[tuple[Opcode, Fields]]
Refs = dict[str, Ref]
Encoder = Callable[[Any, Refs, Arch], Bundles]
_Encoder = TypeVar("_Encoder", bound=Encoder)

ENCODERS: dict[type[bir.BirOp], Encoder] = {}


def encodes(kind: type[bir.BirOp]) -> Callable[[_Encoder], _Encoder]:
    def register(encoder: _Encoder) -> _Encoder:
        ENCODERS[kind] = encoder
        return encoder

    return register


def register_id(op: bir.BirOp, value: SSAValue) -> int:
    register = register_of(value)
    assert register.engine is not None and register.id is not None
    if register.engine.data is not op.runs_on:
        owner, user = engine_name(register.engine.data), engine_name(op.runs_on)
        message = f"{op.name} runs on the {user} engine, but names a register of the {owner} engine"
        raise Error(message, "bad-engine")
    return register.id.value.data


def address_register(op: bir.BirOp, ref: Ref) -> int | None:
    """The register that holds an operand's address, if one does."""
    alias = ref.alias
    return register_id(op, alias.register) if type(alias) is bir.AtRegisterOp else None


def _address(op: bir.BirOp, role: str, ref: Ref) -> int:
    register = address_register(op, ref)
    return (
        start_address(op, role, ref)
        if register is None
        else with_mode(AddressMode.REGISTER, register)
    )


def dense_address(op: bir.BirOp, refs: Refs, role: str) -> int:
    """Where one of the op's `DENSE` roles starts."""
    ref = refs[role]
    if not ref.is_plain_row:
        message = f"{op.name} takes {role} as consecutive elements of SBUF, at a fixed address"
        raise Error(f"{message}; run legalize-shapes on penguin IR", "pass-order")
    return start_address(op, role, ref)


def index_address(index: Ref) -> int:
    tile = placed_tile(index)
    if tile is None or index.dtype.size != TAG_SIZES[INDEX_TAG] or not tile.free.is_dense:
        message = "a descriptor takes an index of dense 32-bit words, in a tile that has an address"
        raise Error(f"{message}; run legalize-shapes and allocate-memory", "pass-order")
    return Place(Memory.SBUF, tile.start, tile.free.offset * index.dtype.size).address


def descriptor(op: bir.BirOp, refs: Refs, role: str, free: View | None = None) -> Descriptor:
    """The descriptor of a role, or of another pattern that starts at the same address.

    Its slot fixes the template. The operand decides only the arm and the kind of address.
    """
    ref, slot = refs[role], op.SLOTS[role]
    if slot.is_mx:
        return _mx_descriptor(op, refs, role)
    if role in op.BACKWARDS:
        free = op.traversal(role, ref.tile.free)
    tensor = _tensor(ref.memory, ref.tile.start, free or ref.tile.free, slot.rank)
    if ref.alias is None:
        return tensor
    if index := ref.offsets:
        return Indirect(tensor.address, index_address(index), tensor.size)
    return tensor._replace(address=_address(op, role, ref))


@lru_cache(65536)
def _tensor(memory: Memory, partition: int, free: View, rank: int) -> Tensor:
    address = Place(memory, partition, free.offset * free.dtype.size).address
    return Tensor(address, free.strides[::-1], free.shape[::-1]).padded(rank)


def _mx_descriptor(op: bir.BirOp, refs: Refs, role: str) -> Descriptor:
    data, scale = refs[role], refs[op.SCALES[role]]
    addresses = _address(op, role, data), _address(op, op.SCALES[role], scale)
    offset, size = scale.tile.start % COMMON.partitions_per_quadrant, data.pattern.elements * LANES
    if index := data.offsets:
        return MxIndirect(*addresses, offset, index_address(index), size)
    (step,) = op.traversal(role, data.tile.free).folded().strides or (1,)
    return MxTensor(*addresses, offset, step, size)


def immediate_field(
    op: bir.BirOp, refs: Refs, role: str, dtype: DType = DType.float32, default: float = 0
) -> tuple[Source, int]:
    """Where a constant or a column comes from, and the word that says so."""
    if (column := refs.get(role)) is None:
        constant = op.properties.get(role)
        value = default if constant is None else immediate_value(constant)
        return Source.inline, scalar_bits(value, dtype)
    if (register := address_register(op, column)) is not None:
        return Source.register, register
    if column.offsets:
        raise Error(f"{role} travels as a bare address, so it cannot be indirect", "field-overflow")
    return Source.pointer, start_address(op, role, column)


def immediates(op: bir.BirOp, refs: Refs, dtype: DType = DType.float32, **roles: str) -> Fields:
    """For each field the immediate of a role, and its source in the field named after it."""
    fields: Fields = {}
    for field, role in roles.items():
        fields[f"{field}_src"], fields[field] = immediate_field(op, refs, role, dtype)
    return fields


def typed_immediate(
    op: bir.BirOp, refs: Refs, role: str, field: str, dtype: DType = DType.float32
) -> Fields:
    """An immediate that has a dtype field too. A constant is of `dtype`."""
    tag = input_tag(refs[role].dtype if role in refs else dtype)
    return immediates(op, refs, dtype, **{field: role}) | {f"{field}_dtype": tag}
