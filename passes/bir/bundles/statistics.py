"""The bundles of statistics and of reductions across partitions."""

from neuron_mlir.arch import Arch
from neuron_mlir.chip.statistics import (
    BATCH_NORM_AGGREGATE,
    BATCH_NORM_STATS,
    CROSS_LANE_REDUCE_ARITH,
    CROSS_LANE_REDUCE_BITVEC,
)
from neuron_mlir.dialects import bir
from neuron_mlir.numerics.casts import scalar_bits
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.statistics import half_counts
from neuron_mlir.passes.bir.bundles.compute import unary
from neuron_mlir.passes.bir.bundles.operands import (
    Bundles,
    Refs,
    encodes,
)
from neuron_mlir.wire.enums import LaneAxis, LaneFold


@encodes(bir.BnStatsOp)
def _stats(op: bir.BnStatsOp, refs: Refs, arch: Arch) -> Bundles:
    even, odd = (scalar_bits(n, DType.float32) for n in half_counts(refs["data"].pattern.elements))
    return [(BATCH_NORM_STATS, unary(op, refs, "data") | {"even_count": even, "odd_count": odd})]


@encodes(bir.BnAggrOp)
def _aggregate(op: bir.BnAggrOp, refs: Refs, arch: Arch) -> Bundles:
    return [(BATCH_NORM_AGGREGATE, unary(op, refs, "data"))]


@encodes(bir.CrossLaneReduceOp)
def _cross_lane(op: bir.CrossLaneReduceOp, refs: Refs, arch: Arch) -> Bundles:
    lanes, on_bits = refs["data"].pattern.partitions, op.op.data.is_bitvec
    fields = unary(op, refs, "data") | {
        "num_active_channels": lanes,
        "reduce_op": LaneFold.average if op.average else LaneFold[op.op.data],
        "reduce_axis": LaneAxis.partitions,
        "scale": scalar_bits(1 / lanes, DType.float32) if op.average else 0,
    }
    return [(CROSS_LANE_REDUCE_BITVEC if on_bits else CROSS_LANE_REDUCE_ARITH, fields)]
