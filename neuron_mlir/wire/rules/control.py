"""Rules of the sequencer's bundles: registers, memory access and branches."""

from neuron_mlir.arch import COMMON
from neuron_mlir.wire.addresses import Marker, marker_of
from neuron_mlir.wire.enums import INTEGER_TAGS, TAG_SIZES, OperandSource, Tag
from neuron_mlir.wire.formats import MEM_DATA, MOVES
from neuron_mlir.wire.opcode import Bundle, Decoded, Limits, Violations
from neuron_mlir.wire.rules.descriptors import addr8_violations

_WRITABLE = range(COMMON.num_registers)
_READABLE = frozenset({*_WRITABLE, 128, 129})  # the last two are the halves of the PC
_REGISTER = f"a register below {COMMON.num_registers}"
_WINDOW = 16 << 20


INTO_REGISTERS = Limits("R4", src_datasrc=OperandSource.register)


def move(i: Decoded, b: Bundle) -> Violations:
    yield from b.among("R1", "num_mov", range(1, MOVES + 1), f"1 to {MOVES}")
    yield from b.among("R1", "dtype", [Tag.int32, Tag.uint32, Tag.fp32])
    written = i.dst_registers[: i.num_mov]
    read = i.src_registers[: i.num_mov] if i.move_source == OperandSource.register else ()
    is_legal = len(set(written).intersection(_WRITABLE).difference(read)) == len(written)
    reason = f"must each be {_REGISTER}, distinct, and not also a source"
    yield from b.require("R2", "dst_registers", is_legal, reason)
    yield from b.require("R2", "src_registers", _READABLE.issuperset(read), "must be registers")


def alu(i: Decoded, b: Bundle) -> Violations:
    for field in ("src0_lo", "src0_hi", "src1_lo", "src1_hi"):
        yield from b.among("R2", field, _READABLE, _REGISTER)
    for field in ("dst_lo", "dst_hi"):
        yield from b.among("R2", field, _WRITABLE, _REGISTER)
    yield from b.require("H5", "dtype", i.dtype != Tag.invalid, "must be set")


def branch(i: Decoded, b: Bundle) -> Violations:
    for field in ("cmp_reg0", "cmp_reg1", "target_reg_lo", "target_reg_hi"):
        yield from b.among("R2", field, _READABLE, _REGISTER)


def core_barrier(i: Decoded, b: Bundle) -> Violations:
    count = COMMON.num_semaphores
    yield from b.among("H3", "semaphore", range(count), f"below {count}")


def memory_access(i: Decoded, b: Bundle) -> Violations:
    yield from b.among("R3", "dtype", INTEGER_TAGS | {Tag.fp32, Tag.uint64})
    size, count = TAG_SIZES.get(i.dtype, 1), i.num_elem[0] * i.num_elem[1]
    limit = MEM_DATA if i.src_datasrc == OperandSource.register else MEM_DATA // size
    yield from b.require("R4", "num_elem", 1 <= count <= limit, f"must multiply to 1 to {limit}")
    if i.src_datasrc == OperandSource.register:
        registers = _WRITABLE[:: 2 if i.dtype == Tag.uint64 else 1]
        are_legal = all(register in registers for register in i.data[:count])
        reason = f"must each be {_REGISTER}, and even for uint64"
        yield from b.require("R3", "data", are_legal, reason)
    field = "start_addr" if "start_addr" in i.opcode.format.fields else "var_offset"
    if field == "start_addr" and marker_of(i.start_addr) != Marker.IMMEDIATE:
        yield from addr8_violations(b, field)
    elif count:
        yield from b.require("R5", field, i[field] % size == 0, f"must be aligned to {size} bytes")
        spans = [(n - 1) * step * size for n, step in zip(i.num_elem, i.step_elem, strict=True)]
        low = i[field] + sum(span for span in spans if span < 0)
        high = i[field] + sum(span for span in spans if span > 0)
        is_near = low // _WINDOW == high // _WINDOW
        yield from b.require("R5", "step_elem", is_near, "leaves the access's 16 MB window")
