"""The bundles of the sequencers."""

from neuron_mlir.arch import COMMON, Arch, Memory
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import bir
from neuron_mlir.numerics.casts import scalar_bits
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.bir.addresses import start_address
from neuron_mlir.passes.bir.bundles.operands import Bundles, Fields, Refs, encodes, register_id
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.enums import Alu, OperandSource, Tag, input_tag
from neuron_mlir.wire.formats import MEM_DATA, MOVES
from neuron_mlir.wire.opcode import Opcode

SCRATCH_REGISTER = COMMON.max_registers_per_engine
"""Beyond the allocator's range. It carries a value between two bundles of one instruction."""


def _first(value: int, length: int) -> tuple[int, ...]:
    return (value, *[0] * (length - 1))


def _move_to(register: int) -> Fields:
    return {"num_mov": 1, "dtype": Tag.int32, "dst_registers": _first(register, MOVES)}


def move_constant(register: int, bits: int) -> tuple[Opcode, Fields]:
    source = {"move_source": OperandSource.immediate, "immediate": _first(bits, MOVES)}
    return opcodes.MOVE, _move_to(register) | source


@encodes(bir.RegisterMoveOp)
def _move(op: bir.RegisterMoveOp, refs: Refs, arch: Arch) -> Bundles:
    dst, *sources = (register_id(op, register) for register in op.registers)
    if op.value is not None:
        return [move_constant(dst, scalar_bits(op.value.value.data, DType.uint32))]
    if sources == [dst]:  # the hardware refuses a move onto itself
        return [(opcodes.NOP, {})]
    return [(opcodes.MOVE, _move_to(dst) | {"src_registers": _first(sources[0], MOVES)})]


@encodes(bir.RegisterAluOp)
def _alu(op: bir.RegisterAluOp, refs: Refs, arch: Arch) -> Bundles:
    numbers = (register_id(op, register) for register in op.registers)
    fields: Fields = dict(zip(("dst_lo", "src0_lo", "src1_lo"), numbers, strict=False))
    tag = Tag.int32 if op.signed else Tag.uint32
    fields |= {"op": Alu[op.op.data], "dtype": tag, "dst_dtype": tag}
    if op.value is not None:
        fields["src1_datasrc"] = OperandSource.immediate
        fields["immediate"] = scalar_bits(op.value.value.data, DType.uint32)
    return [(opcodes.ALU_OP, fields)]


def one_element(register: int, dtype: DType) -> Fields:
    """The fields of a load or store of one register, but for its address."""
    shape = {"num_elem": (1, 1), "step_elem": (1, 1)}
    return {"dtype": input_tag(dtype), "data": _first(register, MEM_DATA), **shape}


def memory_access(op: bir.BirOp, refs: Refs, variable: int) -> tuple[Opcode, Fields]:
    """A load or store. SBUF has addresses, whereas the loader places the `variable` in HBM."""
    ((role, ref),), loads = refs.items(), isinstance(op, bir.RegisterLoadOp)
    if ref.alias:
        raise Error(f"{op.name} takes a static address", "field-overflow")
    fields = one_element(register_id(op, op.registers[0]), ref.dtype)
    address = start_address(op, role, ref)
    if ref.memory is Memory.SBUF:
        return opcodes.TENSOR_LOAD if loads else opcodes.TENSOR_STORE, fields | {
            "start_addr": address
        }
    opcode = opcodes.PSEUDO_TENSOR_LOAD if loads else opcodes.PSEUDO_TENSOR_STORE
    return opcode, fields | {"var_id": variable, "var_offset": address}
