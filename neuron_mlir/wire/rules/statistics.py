"""The B rules: batch-norm statistics and reductions across partitions."""

from math import isfinite

from neuron_mlir.arch import COMMON
from neuron_mlir.numerics.casts import float_of
from neuron_mlir.numerics.statistics import AGGREGATES, MOMENTS, STATISTICS
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.enums import INTEGER_TAGS, LaneAxis, LaneFold, Tag
from neuron_mlir.wire.rules.base import Bundle, Violations, rule_for
from neuron_mlir.wire.rules.compute import INTEGER

STATISTIC_TAGS = (Tag.fp32, Tag.bf16, Tag.fp16)


@rule_for(opcodes.BATCH_NORM_STATS)
def _stats(i: Instruction, b: Bundle) -> Violations:
    yield from b.holds("B1", "src", range(1, COMMON.dve.bn_stats_max_elements + 1))
    yield from b.holds("B1", "dst", STATISTICS)
    yield from b.among("B1", "out_dtype", STATISTIC_TAGS)
    for field in ("even_count", "odd_count"):
        yield from b.require("B1", field, isfinite(float_of(i[field])), "must be finite")


@rule_for(opcodes.BATCH_NORM_AGGREGATE)
def _aggregate(i: Instruction, b: Bundle) -> Violations:
    is_whole = i.src.size % MOMENTS == 0
    yield from b.require("B2", "src", is_whole, f"must hold a multiple of {MOMENTS} elements")
    yield from b.holds("B2", "dst", AGGREGATES)
    yield from b.zero("B2", "even_count", "odd_count")


@rule_for(opcodes.CROSS_LANE_REDUCE_ARITH, opcodes.CROSS_LANE_REDUCE_BITVEC)
def _cross_lane(i: Instruction, b: Bundle) -> Violations:
    on_bits = i.opcode is opcodes.CROSS_LANE_REDUCE_BITVEC
    yield from b.holds("G3", "dst", i.src.size if i.reduce_axis == LaneAxis.partitions else 1)
    yield from b.among(
        "B3", "reduce_op", [op for op in LaneFold if op.meaning.is_bitvec == on_bits]
    )
    if on_bits:
        yield from b.among("B3", "in_dtype", INTEGER_TAGS, INTEGER)
        yield from b.equal("B3", "out_dtype", "in_dtype")
