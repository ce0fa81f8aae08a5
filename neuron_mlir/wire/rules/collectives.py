"""Rules of the bundles that start collectives, and that ask for ranks."""

from collections.abc import Sequence

from neuron_mlir.arch import COMMON, Feature
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.addresses import SBUF_VARIABLE, Marker, marker_of, split_variable_address
from neuron_mlir.wire.codec import Instruction, opcode_at
from neuron_mlir.wire.collectives import MAX_RING_CHANNELS, MAX_STREAMS, METADATA_DTYPE
from neuron_mlir.wire.enums import (
    COLLECTIVE_REDUCTIONS,
    TAG_DTYPES,
    TAG_SIZES,
    Alu,
    CollectiveType,
    RankTarget,
)
from neuron_mlir.wire.rules.base import Bundle, Violation, Violations, rule_for
from neuron_mlir.wire.rules.dma import MAX_PRIORITY


def _operand(i: Instruction, b: Bundle, name: str, alignment: int = 1) -> Violations:
    field = f"{name}_addr"
    variable, byte = split_variable_address(i[field])
    yield from b.require("C2", field, marker_of(i[field]) == Marker.VARIABLE, "must be a variable")
    yield from b.require("C2", field, byte % alignment == 0, f"must be aligned to {alignment}")
    is_reachable = variable != SBUF_VARIABLE or b.generation >= Feature.SBUF_COLLECTIVES.generation
    yield from b.require("C2", field, is_reachable, f"cannot be in SBUF on gen{b.generation}")
    yield from b.require("C2", f"{name}_num", all(i[f"{name}_num"]), "must be positive")


@rule_for(opcodes.TRIGGER_COLLECTIVE, opcodes.TRIGGER_COLLECTIVE2)
def _trigger(i: Instruction, b: Bundle) -> Violations:
    kind = CollectiveType(i.ctype)
    yield from b.require("C1", "ctype", kind is not CollectiveType.invalid, "must be set")
    yield from b.among("C1", "op", COLLECTIVE_REDUCTIONS if kind.reduces else [Alu.bypass])
    yield from b.among("C1", "dtype", TAG_DTYPES)
    has_second = kind.has_metadata or kind is CollectiveType.permute_implicit_reduce
    if i.opcode is opcodes.TRIGGER_COLLECTIVE:
        yield from b.require("C1", "ctype", not has_second, "needs trigger_collective2")
        yield from b.require("C2", "num_elements", i.num_elements > 0, "must be positive")
        return
    size = TAG_SIZES.get(i.dtype, 1)
    yield from b.among("C1", "cc_dim", [0, 1] if kind is CollectiveType.all_gather else [0])
    yield from _operand(i, b, "src0", size)
    if has_second:
        yield from _operand(i, b, "src1", METADATA_DTYPE.size if kind.has_metadata else size)
    else:
        yield from b.zero("C2", "src1_addr")


@rule_for(opcodes.COLLECTIVE_EXTENSION, opcodes.RING_RANK)
def _ids(i: Instruction, b: Bundle) -> Violations:
    yield from b.among("C3", "stream_id", range(MAX_STREAMS))
    yield from b.among("C3", "channel_id", range(MAX_RING_CHANNELS))


@rule_for(opcodes.COLLECTIVE_EXTENSION)
def _extension(i: Instruction, b: Bundle) -> Violations:
    yield from _operand(i, b, "dst")
    yield from b.among("H3", "priority", range(MAX_PRIORITY + 1))
    for field in ("unique_tensors", "cross_sbuf_output"):
        yield from b.among("H3", field, range(3))
    is_legal = i.src1_bitmap == 0 or (i.src1_bitmap & 3 == 3 and i.src1_bitmap < 16)
    yield from b.require(
        "C3", "src1_bitmap", is_legal, "must mark rows 0 and 1, and at most 0 to 3"
    )


@rule_for(opcodes.SEND_RECV)
def _send_recv(i: Instruction, b: Bundle) -> Violations:
    yield from b.among("H3", "is_send", [0, 1])
    yield from b.require("C2", "size", i.size > 0, "must be positive")


@rule_for(opcodes.RANK_ID, opcodes.RING_RANK)
def _rank(i: Instruction, b: Bundle) -> Violations:
    count = COMMON.num_registers
    if i.opcode is opcodes.RING_RANK or i.target == RankTarget.register:
        yield from b.among("R2", "register", range(count), f"a register below {count}")


def pairing_violations(stream: Sequence[bytes], index: int) -> Violations:
    if index + 1 == len(stream) or opcode_at(stream, index + 1) is not opcodes.COLLECTIVE_EXTENSION:
        name = opcodes.TRIGGER_COLLECTIVE2.name
        yield Violation("C4", "opcode", name, "needs a collective_extension next")
