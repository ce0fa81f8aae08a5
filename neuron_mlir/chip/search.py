"""Matches and other searches."""

from neuron_mlir.arch import COMMON
from neuron_mlir.chip.parts import GPSIMD, VECTOR, whole_cores
from neuron_mlir.machine.core import Complete, Core, Issue, latched, pipelined, pipelined_update
from neuron_mlir.numerics import search
from neuron_mlir.numerics.casts import Bits
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.numerics.search import KEYS, SEARCH_SIZES
from neuron_mlir.timing.compute_costs import Datapath, each, guess, guess_across_partitions
from neuron_mlir.wire import formats
from neuron_mlir.wire.descriptors import Tensor
from neuron_mlir.wire.enums import Tag
from neuron_mlir.wire.fields import I16, U16, Field
from neuron_mlir.wire.opcode import Bundle, Decoded, Limits, Violations
from neuron_mlir.wire.rules.descriptors import sourced_violations

POSITION_TAGS = (Tag.uint16, Tag.uint32)
REPLACE_TAGS = (Tag.fp16, Tag.bf16, Tag.fp32, Tag.uint8, Tag.uint16, Tag.uint32, Tag.int32)
WORD_TAGS = (Tag.fp32, Tag.int32)
_EIGHT_RESULTS_LIMITS = Limits("V12", src=SEARCH_SIZES, dst=KEYS, even_count=0, odd_count=0)


def _run_max8(core: Core, i: Decoded) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")
    return pipelined(dst, lambda: search.max8(src, dst.dtype))


MAX8 = Datapath(
    0x6C, "max8", formats.S4D2_BN, VECTOR,
    "dst = the eight largest elements of src, smallest first.",
    rules=(_EIGHT_RESULTS_LIMITS,), run=_run_max8, cost=each(1), resizes=True,
)  # fmt: skip

S2_BN = formats.with_header("S2_BN", formats.source_field(16, 2, "dtype"), *formats.ONE_TYPE)


def _run_load_keys(core: Core, i: Decoded) -> Issue:
    src = core.slot(i, "src")

    def issue() -> None:
        core.match_keys = src.floats()[:, ::-1]

    return issue


MATCH_VALUE_LOAD = Datapath(
    0x6D, "match_value_load", S2_BN, VECTOR,
    "Latch eight keys, from the last slot to the first.",
    rules=(Limits("Q1", src=KEYS),), run=_run_load_keys, cost=each(1), resizes=True,
)  # fmt: skip


def _match(core: Core, src: Operand) -> search.Positions:
    core.match_positions = search.match(src, latched(core.match_keys, src.partitions, "keys"))
    return core.match_positions


def _run_find_index(core: Core, i: Decoded) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")
    return pipelined(dst, lambda: search.indices(_match(core, src), dst.dtype))


FIND_INDEX8 = Datapath(
    0x6E, "find_index8", formats.S4D2_BN, VECTOR,
    "Each element of src claims the first free slot that equals it; dst = each slot's index.",
    rules=(Limits("V12", out_dtype=POSITION_TAGS), _EIGHT_RESULTS_LIMITS), run=_run_find_index,
    cost=each(1), resizes=True,
)  # fmt: skip

S4D4_MR = formats.with_header(
    "S4D4_MR",
    formats.source_field(12, 4),
    *formats.TYPED,
    Field("immediate", 40, formats.IMMEDIATE),
    formats.result_field(44, 4),
)


def _run_match_replace(core: Core, i: Decoded) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")
    value = Operand.constant(i.immediate, DType.float32)
    return pipelined(dst, lambda: search.replace(src, _match(core, src), value, dst.dtype))


MATCH_REPLACE8 = Datapath(
    0x6F, "match_replace8", S4D4_MR, VECTOR,
    "dst = src, with immediate for each element that claims a slot.",
    rules=(Limits("Q2", src=range(1, SEARCH_SIZES.stop), in_dtype=REPLACE_TAGS,
           out_dtype=REPLACE_TAGS),),
    run=_run_match_replace, cost=each(1),
)  # fmt: skip


def _run_read_indices(core: Core, i: Decoded) -> Issue:
    dst = core.slot(i, "dst")

    def compute() -> Bits:
        return search.indices(latched(core.match_positions, dst.partitions, "matches"), dst.dtype)

    return pipelined(dst, compute)


DVE_READ_INDICES = Datapath(
    0xE9, "dve_read_indices", formats.D4_MR, VECTOR,
    "dst = the index that claimed each slot in the last match.",
    rules=(Limits("Q3", dst=KEYS, dtype=POSITION_TAGS, serialization=0, set_value=0),),
    run=_run_read_indices, cost=guess, generation=3, reads_out_state=True,
)  # fmt: skip

S3D3_NONZERO_WITH_COUNT = formats.with_header(
    "S3D3_NONZERO_WITH_COUNT",
    Field("num_active_channels", 12),
    Field("in_dtype", 13, formats.DTYPE),
    Field("out_dtype", 14, formats.DTYPE),
    Field("index_offset_src", 15, formats.SOURCE),
    formats.source_field(16, 3),
    Field("index_offset", 32, formats.IMMEDIATE),
    Field("padding_val_src", 36, formats.SOURCE),
    Field("padding_val", 40, formats.IMMEDIATE),
    formats.result_field(44, 3),
)


def _check_nonzero(i: Decoded, b: Bundle) -> Violations:
    yield from b.holds("G3", "dst", i.src.size + 1)
    yield from sourced_violations(b, "Q4", Tag.int32, "index_offset", "padding_val")


def _run_nonzero(core: Core, i: Decoded) -> Issue:
    src, dst, group = core.slot(i, "src"), core.slot(i, "dst"), core.model.pool.partitions_per_core
    offset, padding = (core.sourced(i, name, Tag.int32) for name in ("index_offset", "padding_val"))
    return pipelined_update(dst, lambda: search.nonzero_with_count(src, offset, padding, group))


NONZERO_WITH_COUNT = Datapath(
    0xF2, "nonzero_with_count", S3D3_NONZERO_WITH_COUNT, GPSIMD,
    "In every 16th partition, dst = the indices of src's nonzeros, padding, then their count.",
    rules=(Limits("Q4", in_dtype=WORD_TAGS, out_dtype=Tag.int32), _check_nonzero),
    run=_run_nonzero, cost=guess, generation=3, resizes=True,
)  # fmt: skip

S3D3_SEQ_BOUNDS = formats.with_header(
    "S3D3_SEQ_BOUNDS",
    Field("num_active_channels", 12),
    Field("in_dtype", 14, formats.DTYPE),
    Field("out_dtype", 15, formats.DTYPE),
    formats.source_field(16, 3),
    formats.result_field(32, 3),
)


def _check_sequence_bounds(i: Decoded, b: Bundle) -> Violations:
    yield from b.holds("G3", "dst", 2 * i.src.size)
    is_paired = isinstance(i.dst, Tensor) and i.dst.counts[-1] == 2
    yield from b.require("Q5", "dst", is_paired, "must have an outermost count of 2")


def _run_sequence_bounds(core: Core, i: Decoded) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")
    return pipelined(dst, lambda: search.sequence_bounds(src, dst.dtype))


GET_SEQUENCE_BOUNDS = Datapath(
    0xBE, "get_sequence_bounds", S3D3_SEQ_BOUNDS, GPSIMD,
    "dst = where each element's run of equal ids starts, then where each one's ends.",
    rules=(Limits("Q5", num_active_channels=1, in_dtype=WORD_TAGS, out_dtype=WORD_TAGS),
           _check_sequence_bounds),
    run=_run_sequence_bounds, cost=guess, generation=3, resizes=True,
)  # fmt: skip

S2D2D2_TOPK = formats.with_header(  # our own layout
    "S2D2D2_TOPK",
    formats.source_field(12, 2),
    formats.result_field(24, 2, "index_dtype", "index_dst"),
    Field("in_dtype", 36, formats.DTYPE),
    Field("out_dtype", 37, formats.DTYPE),
    Field("index_dtype", 38, formats.DTYPE),
    Field("num_active_channels", 39),
    Field("count", 40, U16),
    Field("descending", 42),
    formats.result_field(48, 2),
)


def topk_sizes(columns: int) -> range:
    """How many elements a top-k can search in a source of so many columns."""
    return range(KEYS, min(columns * COMMON.pool.partitions_per_core, U16.high) + 1)


def topk_results(size: int) -> range:
    return range(1, min(size, I16.high) + 1)


def _check_topk(i: Decoded, b: Bundle) -> Violations:
    yield from whole_cores(b, "Q6")
    sizes = topk_sizes(i.src.size)
    yield from b.among("Q6", "count", sizes, f"{sizes.start} to {sizes.stop - 1}")
    yield from b.holds("Q6", "dst", topk_results(max(i.count, 1)))
    yield from b.holds("G3", "index_dst", i.dst.size)


def _run_topk(core: Core, i: Decoded) -> Issue:
    src, dst, index_dst = (core.slot(i, name) for name in ("src", "dst", "index_dst"))

    def issue() -> Complete:
        group, descending = core.model.pool.partitions_per_core, bool(i.descending)
        values, found = search.topk(src, i.count, i.dst.size, group, descending=descending)

        def complete() -> None:
            dst.update(values)
            index_dst.update(found)

        return complete

    return issue


TOPK = Datapath(
    0x59, "topk", S2D2D2_TOPK, GPSIMD,
    "The largest of count elements that run down each 16 partitions, and their indices.",
    rules=(Limits("Q6", in_dtype=Tag.bf16, out_dtype=Tag.bf16, index_dtype=Tag.uint32,
           descending=(0, 1)), _check_topk),
    run=_run_topk, cost=guess_across_partitions, resizes=True,
)  # fmt: skip
