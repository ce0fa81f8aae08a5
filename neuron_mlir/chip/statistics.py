"""Batch-norm statistics, and reductions across partitions."""

from math import isfinite

from neuron_mlir.arch import COMMON
from neuron_mlir.chip.parts import GPSIMD, INTEGER, VECTOR
from neuron_mlir.machine.core import Core, Issue, pipelined
from neuron_mlir.numerics import statistics
from neuron_mlir.numerics.casts import float_of
from neuron_mlir.numerics.statistics import AGGREGATES, MOMENTS, STATISTICS
from neuron_mlir.timing.compute_costs import Datapath, each, guess_across_partitions
from neuron_mlir.wire import formats
from neuron_mlir.wire.enums import LaneAxis, LaneFold, Tag
from neuron_mlir.wire.fields import Choice, Field
from neuron_mlir.wire.opcode import Bundle, Decoded, Limits, Violations

STATISTIC_TAGS = (Tag.fp32, Tag.bf16, Tag.fp16)


def _check_stats(i: Decoded, b: Bundle) -> Violations:
    for field in ("even_count", "odd_count"):
        yield from b.require("B1", field, isfinite(float_of(i[field])), "must be finite")


def _run_stats(core: Core, i: Decoded) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")
    counts = float_of(i.even_count), float_of(i.odd_count)
    return pipelined(dst, lambda: statistics.bn_stats(src, counts, dst.dtype))


BATCH_NORM_STATS = Datapath(
    0x61, "batch_norm_stats", formats.S4D2_BN, VECTOR,
    "dst = even_count, mean and squared deviations of the even elements; then the odd ones'.",
    rules=(Limits("B1", src=range(1, COMMON.dve.bn_stats_max_elements + 1),
           dst=STATISTICS, out_dtype=STATISTIC_TAGS), _check_stats),
    run=_run_stats, cost=each(1), resizes=True,
)  # fmt: skip


def _check_aggregate(i: Decoded, b: Bundle) -> Violations:
    is_whole = i.src.size % MOMENTS == 0
    yield from b.require("B2", "src", is_whole, f"must hold a multiple of {MOMENTS} elements")


def _run_aggregate(core: Core, i: Decoded) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")
    return pipelined(dst, lambda: statistics.bn_aggr(src, dst.dtype))


BATCH_NORM_AGGREGATE = Datapath(
    0x62, "batch_norm_aggregate", formats.S4D2_BN, VECTOR,
    "dst = the pooled mean and variance of the triples that batch_norm_stats wrote.",
    rules=(Limits("B2", dst=AGGREGATES, even_count=0, odd_count=0), _check_aggregate),
    run=_run_aggregate, cost=each(13 / 3), resizes=True,
)  # fmt: skip

S4D4_CR = formats.with_header(
    "S4D4_CR",
    formats.source_field(12, 4),
    *formats.TYPED,
    Field("reduce_op", 35, Choice(LaneFold)),
    Field("reduce_axis", 36, Choice(LaneAxis)),
    Field("scale", 40, formats.IMMEDIATE),
    formats.result_field(44, 4),
)


def _check_cross_lane(i: Decoded, b: Bundle) -> Violations:
    on_bits = i.opcode is CROSS_LANE_REDUCE_BITVEC
    yield from b.holds("G3", "dst", i.src.size if i.reduce_axis == LaneAxis.partitions else 1)
    yield from b.among(
        "B3", "reduce_op", [op for op in LaneFold if op.meaning.is_bitvec == on_bits]
    )
    if on_bits:
        yield from b.among("B3", "in_dtype", INTEGER)
        yield from b.equal("B3", "out_dtype", "in_dtype")


def _run_cross_lane(core: Core, i: Decoded) -> Issue:
    src, dst = core.slot(i, "src"), core.operand(i, i.dst, core.dtype(i.out_dtype), 1)
    op = LaneFold(i.reduce_op).meaning
    scale = float_of(i.scale) if i.reduce_op == LaneFold.average else 1
    return pipelined(
        dst, lambda: statistics.across_partitions(src, op, i.dst.size, dst.dtype, scale)
    )


CROSS_LANE_REDUCE_ARITH = Datapath(
    0x7C, "cross_lane_reduce_arith", S4D4_CR, GPSIMD,
    "Fold the partitions of src into the first of dst, in float32.",
    rules=(_check_cross_lane,), run=_run_cross_lane, cost=guess_across_partitions, resizes=True,
)  # fmt: skip

CROSS_LANE_REDUCE_BITVEC = Datapath(
    0x7D, "cross_lane_reduce_bitvec", S4D4_CR, GPSIMD,
    "Fold the partitions of src into the first of dst, on raw bits.",
    rules=(_check_cross_lane,), run=_run_cross_lane, cost=guess_across_partitions, resizes=True,
)  # fmt: skip
