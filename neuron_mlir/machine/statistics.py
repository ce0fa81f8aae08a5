"""Batch-norm statistics and reductions across partitions."""

from neuron_mlir.machine.core import Core, Issue, executes, pipelined
from neuron_mlir.numerics import statistics
from neuron_mlir.numerics.casts import float_of
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.enums import LaneFold


@executes(opcodes.BATCH_NORM_STATS)
def _stats(core: Core, i: Instruction) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")
    counts = float_of(i.even_count), float_of(i.odd_count)
    return pipelined(dst, lambda: statistics.bn_stats(src, counts, dst.dtype))


@executes(opcodes.BATCH_NORM_AGGREGATE)
def _aggregate(core: Core, i: Instruction) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")
    return pipelined(dst, lambda: statistics.bn_aggr(src, dst.dtype))


@executes(opcodes.CROSS_LANE_REDUCE_ARITH, opcodes.CROSS_LANE_REDUCE_BITVEC)
def _cross_lane(core: Core, i: Instruction) -> Issue:
    src, dst = core.slot(i, "src"), core.operand(i, i.dst, core.dtype(i.out_dtype), 1)
    op = LaneFold(i.reduce_op).meaning
    scale = float_of(i.scale) if i.reduce_op == LaneFold.average else 1
    return pipelined(
        dst, lambda: statistics.across_partitions(src, op, i.dst.size, dst.dtype, scale)
    )
