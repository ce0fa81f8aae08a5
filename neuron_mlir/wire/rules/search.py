"""The Q rules: matches and other searches. V12 covers the two that write eight results."""

from neuron_mlir.arch import COMMON
from neuron_mlir.numerics.search import KEYS, SEARCH_SIZES
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.descriptors import Tensor
from neuron_mlir.wire.enums import Tag
from neuron_mlir.wire.fields import I16, U16
from neuron_mlir.wire.rules.base import Bundle, Violations, rule_for
from neuron_mlir.wire.rules.descriptors import sourced_violations
from neuron_mlir.wire.rules.gathers import whole_cores

POSITION_TAGS = (Tag.uint16, Tag.uint32)
REPLACE_TAGS = (Tag.fp16, Tag.bf16, Tag.fp32, Tag.uint8, Tag.uint16, Tag.uint32, Tag.int32)
WORD_TAGS = (Tag.fp32, Tag.int32)


@rule_for(opcodes.MAX8, opcodes.FIND_INDEX8)
def _eight_results(i: Instruction, b: Bundle) -> Violations:
    yield from b.holds("V12", "src", SEARCH_SIZES)
    yield from b.holds("V12", "dst", KEYS)
    yield from b.zero("V12", "even_count", "odd_count")
    if i.opcode is opcodes.FIND_INDEX8:
        yield from b.among("V12", "out_dtype", POSITION_TAGS)


@rule_for(opcodes.MATCH_VALUE_LOAD)
def _keys(i: Instruction, b: Bundle) -> Violations:
    yield from b.holds("Q1", "src", KEYS)


@rule_for(opcodes.MATCH_REPLACE8)
def _replace(i: Instruction, b: Bundle) -> Violations:
    yield from b.holds("Q2", "src", range(1, SEARCH_SIZES.stop))
    for field in ("in_dtype", "out_dtype"):
        yield from b.among("Q2", field, REPLACE_TAGS)


@rule_for(opcodes.DVE_READ_INDICES)
def _read_indices(i: Instruction, b: Bundle) -> Violations:
    yield from b.holds("Q3", "dst", KEYS)
    yield from b.among("Q3", "dtype", POSITION_TAGS)
    yield from b.zero("Q3", "serialization", "set_value")


@rule_for(opcodes.NONZERO_WITH_COUNT)
def _nonzero(i: Instruction, b: Bundle) -> Violations:
    yield from b.holds("G3", "dst", i.src.size + 1)
    yield from b.among("Q4", "in_dtype", WORD_TAGS)
    yield from b.among("Q4", "out_dtype", [Tag.int32])
    yield from sourced_violations(b, "Q4", Tag.int32, "index_offset", "padding_val")


@rule_for(opcodes.GET_SEQUENCE_BOUNDS)
def _sequence_bounds(i: Instruction, b: Bundle) -> Violations:
    yield from b.among("Q5", "num_active_channels", [1])
    for field in ("in_dtype", "out_dtype"):
        yield from b.among("Q5", field, WORD_TAGS)
    yield from b.holds("G3", "dst", 2 * i.src.size)
    is_paired = isinstance(i.dst, Tensor) and i.dst.counts[-1] == 2
    yield from b.require("Q5", "dst", is_paired, "must have an outermost count of 2")


@rule_for(opcodes.TOPK)
def _topk(i: Instruction, b: Bundle) -> Violations:
    yield from whole_cores(b, "Q6")
    for field, tag in (
        ("in_dtype", Tag.bf16),
        ("out_dtype", Tag.bf16),
        ("index_dtype", Tag.uint32),
    ):
        yield from b.among("Q6", field, [tag])
    yield from b.among("Q6", "descending", (0, 1))
    sizes = topk_sizes(i.src.size)
    yield from b.among("Q6", "count", sizes, f"{sizes.start} to {sizes.stop - 1}")
    yield from b.holds("Q6", "dst", topk_results(max(i.count, 1)))
    yield from b.holds("G3", "index_dst", i.dst.size)


def topk_sizes(columns: int) -> range:
    """How many elements a top-k can search in a source of so many columns."""
    return range(KEYS, min(columns * COMMON.pool.partitions_per_core, U16.high) + 1)


def topk_results(size: int) -> range:
    return range(1, min(size, I16.high) + 1)
