"""Statistics, and reductions across partitions."""

from xdsl.irdl import irdl_op_definition

from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.nki.base import NkiOp


@irdl_op_definition
class BnStatsOp(NkiOp, forms.BnStats):
    """`nki.bn_stats %dst, %data`"""

    name = "nki.bn_stats"


@irdl_op_definition
class BnAggrOp(NkiOp, forms.BnAggr):
    """`nki.bn_aggr %dst, %data`"""

    name = "nki.bn_aggr"


@irdl_op_definition
class TensorPartitionReduceOp(NkiOp, forms.PartitionReduce):
    """`nki.tensor_partition_reduce %dst, %data, op = add`"""

    name = "nki.tensor_partition_reduce"
