"""Statistics, and reductions across partitions."""

from typing import ClassVar

from xdsl.irdl import irdl_op_definition

from neuron_mlir.chip.statistics import (
    BATCH_NORM_AGGREGATE,
    BATCH_NORM_STATS,
    CROSS_LANE_REDUCE_ARITH,
)
from neuron_mlir.dialects.bir.base import BirOp, slots
from neuron_mlir.dialects.neuron import forms


@irdl_op_definition
class BnStatsOp(BirOp, forms.BnStats):
    """`bir.bn_stats %dst, %data`"""

    name = "bir.bn_stats"
    SLOTS: ClassVar = slots(BATCH_NORM_STATS, dst="dst", data="src")


@irdl_op_definition
class BnAggrOp(BirOp, forms.BnAggr):
    """`bir.bn_aggr %dst, %data`"""

    name = "bir.bn_aggr"
    SLOTS: ClassVar = slots(BATCH_NORM_AGGREGATE, dst="dst", data="src")


@irdl_op_definition
class CrossLaneReduceOp(BirOp, forms.PartitionReduce):
    """`bir.cross_lane_reduce %dst, %data, op = add`"""

    name = "bir.cross_lane_reduce"
    SLOTS: ClassVar = slots(CROSS_LANE_REDUCE_ARITH, dst="dst", data="src")
