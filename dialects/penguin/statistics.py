"""Statistics, and reductions across partitions."""

from xdsl.irdl import irdl_op_definition

from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.penguin.base import PenguinOp


@irdl_op_definition
class BnStatsOp(PenguinOp, forms.BnStats):
    """`penguin.bn_stats %dst, %data`"""

    name = "penguin.bn_stats"


@irdl_op_definition
class BnAggrOp(PenguinOp, forms.BnAggr):
    """`penguin.bn_aggr %dst, %data`"""

    name = "penguin.bn_aggr"


@irdl_op_definition
class PartitionReduceOp(PenguinOp, forms.PartitionReduce):
    """`penguin.partition_reduce %dst, %data, op = add`"""

    name = "penguin.partition_reduce"
