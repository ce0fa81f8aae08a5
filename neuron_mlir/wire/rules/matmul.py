"""Rules of the Tensor engine's bundles."""

from neuron_mlir.arch import ARCHS, Feature
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.addresses import place_of
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.enums import (
    FLOAT_TAGS,
    TAG_SIZES,
    AccumulateFlag,
    Tag,
    TransposeMode,
)
from neuron_mlir.wire.pe_tiles import GROUPS, XBUS_SELECTORS
from neuron_mlir.wire.rules.base import Bundle, Violations, rule_for


@rule_for(opcodes.LDWEIGHTS, opcodes.MATMUL)
def _operands(i: Instruction, b: Bundle) -> Violations:
    for name, slot in i.opcode.slots.items():
        place = place_of(i[name].address)
        in_place = place is None or place.memory in slot.memories
        yield from b.require("P1", name, in_place, f"must lie in {slot.memories[0].name}")
    yield from b.among("P2", "in_dtype", FLOAT_TAGS | ({Tag.uint8} if b.generation == 2 else set()))
    matches = bool(i.fp32_mode) == (i.in_dtype == Tag.fp32)
    yield from b.require("P2", "fp32_mode", matches, "must be set exactly when in_dtype is fp32")


@rule_for(opcodes.LDWEIGHTS, opcodes.MATMUL)
def _tile(i: Instruction, b: Bundle) -> Violations:
    yield from _group(b, "P3", "row_grp", "num_active_rows", "src")
    yield from _group(b, "P4", "col_grp", "num_active_cols", "dst")
    if b.generation == 2:
        yield from b.among("P8", "col_grp", XBUS_SELECTORS)
        yield from b.among("P8", "xbus_sel", [XBUS_SELECTORS.get(i.col_grp, i.xbus_sel)])


def _group(b: Bundle, rule: str, mask: str, count: str, operand: str) -> Violations:
    i = b.instruction
    yield from b.among(rule, mask, GROUPS)
    if lanes := GROUPS.get(i[mask]):
        yield from b.among(rule, count, range(1, len(lanes) + 1), f"1 to {len(lanes)}")
        if operand in i.opcode.slots and (place := place_of(i[operand].address)):
            reason = f"must start on partition {lanes.start}, as {mask} does"
            yield from b.require(rule, operand, place.partition == lanes.start, reason)


@rule_for(opcodes.LDWEIGHTS)
def _weights(i: Instruction, b: Bundle) -> Violations:
    yield from b.among("P4", "num_active_cols", [i.src.size], f"{i.src.size}, the size of src")
    yield from b.among("H3", "transpose_mode", [TransposeMode.off, TransposeMode.on])


@rule_for(opcodes.MATMUL)
def _result(i: Instruction, b: Bundle) -> Violations:
    arch = ARCHS[b.generation]
    flags = [*range(AccumulateFlag.always)]
    if arch.has(Feature.ACCUMULATE_ONTO_PRESET):
        flags += [int(AccumulateFlag.always), int(AccumulateFlag.always | AccumulateFlag.stop)]
    yield from b.among("P5", "psum_accumulate_flags", flags)
    yield from b.among("P6", "psum_zero_region", range(arch.core.pe.max_result_banks.bit_length()))
    yield from b.among("P7", "out_dtype", [Tag.invalid, Tag.fp32, Tag.bf16], "0, fp32 or bf16")
    yield from b.require("G3", "dst", i.dst.size == i.src.size, f"must hold {i.src.size} elements")
    if i.transpose_mode == TransposeMode.packed:
        narrow = TAG_SIZES.get(i.in_dtype, 0) <= 2
        yield from b.require("A5", "transpose_mode", narrow, "needs an 8- or 16-bit in_dtype")
