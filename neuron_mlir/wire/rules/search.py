"""The Q rules: matches and other searches. V12 covers the two that write eight results."""

from neuron_mlir.numerics.search import KEYS, SEARCH_SIZES
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.enums import Tag
from neuron_mlir.wire.rules.base import Bundle, Violations, rule_for
from neuron_mlir.wire.rules.descriptors import sourced_violations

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
