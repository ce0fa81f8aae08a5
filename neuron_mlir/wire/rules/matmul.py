"""Rules of the Tensor engine's bundles."""

from neuron_mlir.arch import ARCHS, Feature
from neuron_mlir.numerics.mx import LANES
from neuron_mlir.numerics.sparse import RATIOS, TAGS_PER_WORD
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.addresses import place_of
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.descriptors import Tensor
from neuron_mlir.wire.enums import (
    FLOAT_TAGS,
    MX_DTYPES,
    TAG_SIZES,
    AccumulateFlag,
    PerfMode,
    Tag,
    TransposeMode,
)
from neuron_mlir.wire.pe_tiles import (
    ALL_LANES,
    GROUPS,
    TILE_EDGES,
    XBUS_SELECTORS,
    forced_tag_bits,
    values_per_cell,
)
from neuron_mlir.wire.rules.base import Bundle, Violations, rule_for

_DENSE = (opcodes.LDWEIGHTS, opcodes.MATMUL)
_MX = (opcodes.LDWEIGHTS_MX, opcodes.MATMUL_MX)
_SPARSE = (opcodes.LDTAGS, opcodes.MATMUL_SPARSE)


@rule_for(*_DENSE, *_MX, *_SPARSE)
def _tile(i: Instruction, b: Bundle) -> Violations:
    for name, slot in i.opcode.slots.items():
        place = place_of(i[name].address)
        in_place = place is None or place.memory in slot.memories
        yield from b.require("P1", name, in_place, f"must lie in {slot.memories[0].name}")
    yield from _group(b, "P3", "row_grp", "num_active_rows", "src")
    yield from _group(b, "P4", "col_grp", "num_active_cols", "dst")
    if b.generation == 2:
        yield from b.among("P8", "col_grp", XBUS_SELECTORS)
        yield from b.among("P8", "xbus_sel", [XBUS_SELECTORS.get(i.col_grp, i.xbus_sel)])
    if i.opcode not in _DENSE:
        yield from b.among("P9", "col_grp", [ALL_LANES])
        yield from b.among("P9", "num_active_rows", TILE_EDGES)


def _group(b: Bundle, rule: str, mask: str, count: str, operand: str) -> Violations:
    i = b.instruction
    yield from b.among(rule, mask, GROUPS)
    if lanes := GROUPS.get(i[mask]):
        yield from b.among(rule, count, range(1, len(lanes) + 1), f"1 to {len(lanes)}")
        if operand in i.opcode.slots and (place := place_of(i[operand].address)):
            reason = f"must start on partition {lanes.start}, as {mask} does"
            yield from b.require(rule, operand, place.partition == lanes.start, reason)


@rule_for(*_DENSE, opcodes.MATMUL_SPARSE)
def _dtype(i: Instruction, b: Bundle) -> Violations:
    yield from b.among("P2", "in_dtype", FLOAT_TAGS | ({Tag.uint8} if b.generation == 2 else set()))
    matches = bool(i.fp32_mode) == (i.in_dtype == Tag.fp32)
    yield from b.require("P2", "fp32_mode", matches, "must be set exactly when in_dtype is fp32")


@rule_for(*_DENSE)
def _double_row(i: Instruction, b: Bundle) -> Violations:
    if i.perf_opt == PerfMode.double_row:
        is_narrow = TAG_SIZES.get(i.in_dtype) == 1
        yield from b.require("P10", "in_dtype", is_narrow, "must be one byte wide for double_row")
        is_paired = isinstance(i.src, Tensor) and i.src.counts[-1] == 2
        yield from b.require("P10", "src", is_paired, "needs the pair as its outermost dimension")
        yield from b.among("P10", "col_grp", [ALL_LANES])
        yield from b.among("P10", "transpose_mode", [TransposeMode.off])


@rule_for(*_MX)
def _mx(i: Instruction, b: Bundle) -> Violations:
    yield from b.among("P9", "in_dtype", MX_DTYPES)
    yield from b.require("X3", "src", i.src.size % LANES == 0, "must hold whole containers")


@rule_for(opcodes.LDWEIGHTS, opcodes.LDWEIGHTS_MX)
def _weights(i: Instruction, b: Bundle) -> Violations:
    columns = i.src.size // values_per_cell(i)
    yield from b.among("P4", "num_active_cols", [columns], f"{columns}, the columns of src")
    if i.opcode is opcodes.LDWEIGHTS:
        yield from b.among("H3", "transpose_mode", [TransposeMode.off, TransposeMode.on])


@rule_for(opcodes.LDTAGS)
def _tags(i: Instruction, b: Bundle) -> Violations:
    yield from b.among("P11", "in_dtype", [Tag.int16])
    words = -(-i.num_active_cols // TAGS_PER_WORD)
    yield from b.require("P11", "src", i.src.size == words, f"must hold {words} words of tags")
    if rows := GROUPS.get(i.row_grp):
        yield from b.among("P11", "force_tag_bits", [forced_tag_bits(rows)])


@rule_for(opcodes.MATMUL_SPARSE)
def _sparse(i: Instruction, b: Bundle) -> Violations:
    has_candidates = isinstance(i.src, Tensor) and i.src.counts[-1] in RATIOS
    yield from b.require("P11", "src", has_candidates, "needs 2 to 4 candidates in dimension 3")
    yield from b.among("P11", "perf_opt", [PerfMode.none])


@rule_for(opcodes.MATMUL, opcodes.MATMUL_MX, opcodes.MATMUL_SPARSE)
def _result(i: Instruction, b: Bundle) -> Violations:
    arch = ARCHS[b.generation]
    flags = [*range(AccumulateFlag.always)]
    if arch.has(Feature.ACCUMULATE_ONTO_PRESET):
        flags += [int(AccumulateFlag.always), int(AccumulateFlag.always | AccumulateFlag.stop)]
    yield from b.among("P5", "psum_accumulate_flags", flags)
    yield from b.among("P6", "psum_zero_region", range(arch.core.pe.max_result_banks.bit_length()))
    tags = [Tag.fp32, Tag.bf16] if arch.has(Feature.BFLOAT16_MATMUL_RESULT) else []
    yield from b.among("P7", "out_dtype", [Tag.invalid, *tags])
    size = i.src.size // (values_per_cell(i) or 1)
    yield from b.require("G3", "dst", i.dst.size == size, f"must hold {size} elements")
    if i.opcode is opcodes.MATMUL and i.transpose_mode == TransposeMode.packed:
        narrow = TAG_SIZES.get(i.in_dtype, 0) <= 2
        yield from b.require("A5", "transpose_mode", narrow, "needs an 8- or 16-bit in_dtype")
