"""From an instruction's operands to the fields of its bundles."""

from abc import ABC
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

from xdsl.ir import SSAValue

from neuron_mlir.arch import COMMON, Arch, EngineType, Memory
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron.addresses import placed_tile
from neuron_mlir.dialects.neuron.attributes import AluOpAttr, engine_name, immediate_value
from neuron_mlir.dialects.neuron.instruction import Instruction
from neuron_mlir.dialects.neuron.refs import Ref, Refs
from neuron_mlir.dialects.neuron.registers import register_of
from neuron_mlir.numerics.casts import scalar_bits
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.mx import LANES
from neuron_mlir.numerics.views import View
from neuron_mlir.wire import enums, opcodes
from neuron_mlir.wire.addresses import AddressMode, Place, with_mode
from neuron_mlir.wire.descriptors import Descriptor, Indirect, MxIndirect, MxTensor, Tensor
from neuron_mlir.wire.enums import Alu, OperandSource, Source, Tag
from neuron_mlir.wire.formats import MEM_DATA, MOVES
from neuron_mlir.wire.opcode import Opcode
from neuron_mlir.wire.templates import Slot

Fields = dict[str, Any]
Bundles = list[tuple[Opcode, Fields]]

SCRATCH_REGISTER = COMMON.max_registers_per_engine
"""Beyond the allocator's range. It carries a value between two bundles of one instruction."""

QUADRANT = COMMON.partitions_per_quadrant


class Carrier(NamedTuple):
    """The descriptor in which an operand travels."""

    opcode: Opcode
    field: str

    @property
    def slot(self) -> Slot:
        return self.opcode.slots[self.field]


def slots(opcode: Opcode, **fields: str) -> dict[str, Carrier]:
    """The field of `opcode` that takes each role."""
    return {role: Carrier(opcode, field) for role, field in fields.items()}


class Encodable(Instruction, ABC):
    """An instruction as its bundles carry it."""

    SLOTS: ClassVar[dict[str, Carrier]] = {}
    """The descriptor of each role that has one. Other roles travel as bare addresses."""
    BACKWARDS: ClassVar[tuple[str, ...]] = ()
    """The roles that a descriptor walks from the last element to the first."""
    DENSE: ClassVar[tuple[str, ...]] = ()
    """The roles that its bundles take only as consecutive elements of SBUF, at a fixed address."""
    MOVES_BITS: ClassVar[bool] = False
    """Whether it writes its elements as it reads them, so that tfloat32 is not rounded again."""

    def __init_subclass__(cls) -> None:
        """Unless it says otherwise, it runs where the opcode of its first slot does."""
        super().__init_subclass__()
        if "SLOTS" in vars(cls) and "ENGINES" not in vars(cls):
            cls.ENGINES = _first_opcode(cls.SLOTS).engines
            cls.__annotations__["ENGINES"] = ClassVar  # or xDSL takes it for a stray field

    @property
    def runs_on(self) -> EngineType:
        engine: Any = self.properties.get("engine")  # much asked, and the accessor is a call
        runs_on: EngineType = self.ENGINES[0] if engine is None else engine.data
        return runs_on

    def traversal(self, role: str, free: View) -> View:
        """The elements of an operand, in the order in which its descriptor names them."""
        return free.reversed() if role in self.BACKWARDS else free

    def bundles(self, refs: Refs, arch: Arch) -> Bundles:
        """Its opcodes and their field values, given physical operands.

        Operands that travel in other opcodes than the first are loaded ahead. Bundles that name a
        program's variables, queues or groups are left to `convert-bir-to-isa`.
        """
        first, *others = dict.fromkeys(carrier.opcode for carrier in self.SLOTS.values())
        loads = [(opcode, self.carried(refs, opcode)) for opcode in others]
        return [*loads, (self.opcode(refs), self.carried(refs, first) | self.fields(refs, arch))]

    def opcode(self, refs: Refs) -> Opcode:
        """That of its first slot, unless it chooses another of the same layout."""
        return _first_opcode(self.SLOTS)

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        """The values of the fields that do not follow from its slots."""
        return {}

    def carried(self, refs: Refs, opcode: Opcode | None = None) -> Fields:
        """Each operand's descriptor and dtype, and the partitions, of dst if there is one."""
        opcode = opcode or _first_opcode(self.SLOTS)
        fields: Fields = {}
        for role, carrier in reversed(self.SLOTS.items()):
            if carrier.opcode is opcode:
                ref, slot = refs[role], carrier.slot
                tag = enums.output_tag if slot.writes and not self.MOVES_BITS else enums.input_tag
                fields[carrier.field] = descriptor(self, refs, role)
                fields[slot.dtype], fields[slot.partitions] = tag(ref.dtype), ref.pattern.partitions
        if "dst_element_count" in opcode.format.fields:
            fields["dst_element_count"] = refs["dst"].pattern.elements
        return fields


def _first_opcode(carriers: dict[str, Carrier]) -> Opcode:
    return next(iter(carriers.values())).opcode


def operators(op: Instruction) -> Fields:
    """The two stages of arithmetic, of an op that names them op0 and op1."""
    given = op.properties
    first, second = (
        Alu[each.data] if isinstance(each, AluOpAttr) else Alu.bypass
        for each in map(given.get, ("op0", "op1"))
    )
    reversals = ("reverse0" in given) + 2 * ("reverse1" in given)
    return {"op0": first, "op1": second, "reverse_operands": reversals}


def register_id(op: Encodable, value: SSAValue) -> int:
    register = register_of(value)
    assert register.engine is not None and register.id is not None
    if register.engine.data is not op.runs_on:
        owner, user = engine_name(register.engine.data), engine_name(op.runs_on)
        message = f"{op.name} runs on the {user} engine, but names a register of the {owner} engine"
        raise Error(message, "bad-engine")
    return register.id.value.data


def address_register(op: Encodable, ref: Ref) -> int | None:
    """The register that holds an operand's address, if one does."""
    register = ref.alias.address_register if ref.alias else None
    return None if register is None else register_id(op, register)


def _address(op: Encodable, role: str, ref: Ref) -> int:
    register = address_register(op, ref)
    return (
        start_address(op, role, ref)
        if register is None
        else with_mode(AddressMode.REGISTER, register)
    )


def dense_address(op: Encodable, refs: Refs, role: str) -> int:
    """Where one of the op's `DENSE` roles starts."""
    ref = refs[role]
    if not ref.is_plain_row:
        message = f"{op.name} takes {role} as consecutive elements of SBUF, at a fixed address"
        raise Error(f"{message}; run legalize-shapes on penguin IR", "pass-order")
    return start_address(op, role, ref)


def index_address(index: Ref) -> int:
    tile = placed_tile(index)
    if (
        tile is None
        or index.dtype.size != enums.TAG_SIZES[enums.INDEX_TAG]
        or not tile.free.is_dense
    ):
        message = "a descriptor takes an index of dense 32-bit words, in a tile that has an address"
        raise Error(f"{message}; run legalize-shapes and allocate-memory", "pass-order")
    return Place(Memory.SBUF, tile.start, tile.free.offset * index.dtype.size).address


def descriptor(op: Encodable, refs: Refs, role: str, free: View | None = None) -> Descriptor:
    """The descriptor of a role, or of another pattern that starts at the same address.

    Its slot fixes the template. The operand decides only the arm and the kind of address.
    """
    ref, slot = refs[role], op.SLOTS[role].slot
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


def _mx_descriptor(op: Encodable, refs: Refs, role: str) -> Descriptor:
    data, scale = refs[role], refs[op.SCALES[role]]
    addresses = _address(op, role, data), _address(op, op.SCALES[role], scale)
    offset, size = scale.tile.start % COMMON.partitions_per_quadrant, data.pattern.elements * LANES
    if index := data.offsets:
        return MxIndirect(*addresses, offset, index_address(index), size)
    (step,) = op.traversal(role, data.tile.free).folded().strides or (1,)
    return MxTensor(*addresses, offset, step, size)


def immediate_field(
    op: Encodable, refs: Refs, role: str, dtype: DType = DType.float32, default: float = 0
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


def immediates(op: Encodable, refs: Refs, dtype: DType = DType.float32, **roles: str) -> Fields:
    """For each field the immediate of a role, and its source in the field named after it."""
    fields: Fields = {}
    for field, role in roles.items():
        fields[f"{field}_src"], fields[field] = immediate_field(op, refs, role, dtype)
    return fields


def typed_immediate(
    op: Encodable, refs: Refs, role: str, field: str, dtype: DType = DType.float32
) -> Fields:
    """An immediate that has a dtype field too. A constant is of `dtype`."""
    tag = enums.input_tag(refs[role].dtype if role in refs else dtype)
    return immediates(op, refs, dtype, **{field: role}) | {f"{field}_dtype": tag}


def _first(value: int, length: int) -> tuple[int, ...]:
    return (value, *[0] * (length - 1))


def _move_to(register: int) -> Fields:
    return {"num_mov": 1, "dtype": Tag.int32, "dst_registers": _first(register, MOVES)}


def move_register(register: int, source: int) -> tuple[Opcode, Fields]:
    return opcodes.MOVE, _move_to(register) | {"src_registers": _first(source, MOVES)}


def move_constant(register: int, bits: int) -> tuple[Opcode, Fields]:
    source = {"move_source": OperandSource.immediate, "immediate": _first(bits, MOVES)}
    return opcodes.MOVE, _move_to(register) | source


def one_element(register: int, dtype: DType) -> Fields:
    """The fields of a load or store of one register, but for its address."""
    shape = {"num_elem": (1, 1), "step_elem": (1, 1)}
    return {"dtype": enums.input_tag(dtype), "data": _first(register, MEM_DATA), **shape}


def start_address(op: Encodable, role: str, ref: Ref) -> int:
    """The address at which a bundle starts to walk a physical operand; in HBM, its offset.

    A descriptor names scales by the first partition of their quadrant.
    """
    tile = ref.tile
    byte = op.traversal(role, tile.free).offset * ref.dtype.size
    if ref.memory is Memory.HBM:
        return byte
    within = tile.start % COMMON.partitions_per_quadrant if role in op.SCALES.values() else 0
    return Place(ref.memory, tile.start - within, byte).address
