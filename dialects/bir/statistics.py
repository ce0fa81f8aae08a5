"""Statistics, and reductions across partitions."""

from typing import ClassVar

from xdsl.irdl import irdl_op_definition

from neuron_mlir.dialects.bir.base import BirOp, slots
from neuron_mlir.dialects.neuron import forms
from neuron_mlir.wire import opcodes


@irdl_op_definition
class BnStatsOp(BirOp, forms.BnStats):
    """`bir.bn_stats %dst, %data`"""

    name = "bir.bn_stats"
    SLOTS: ClassVar = slots(opcodes.BATCH_NORM_STATS, dst="dst", data="src")


@irdl_op_definition
class BnAggrOp(BirOp, forms.BnAggr):
    """`bir.bn_aggr %dst, %data`"""

    name = "bir.bn_aggr"
    SLOTS: ClassVar = slots(opcodes.BATCH_NORM_AGGREGATE, dst="dst", data="src")


@irdl_op_definition
class CrossLaneReduceOp(BirOp, forms.PartitionReduce):
    """`bir.cross_lane_reduce %dst, %data, op = add`"""

    name = "bir.cross_lane_reduce"
    SLOTS: ClassVar = slots(opcodes.CROSS_LANE_REDUCE_ARITH, dst="dst", data="src")
