"""Statistics, and reductions across partitions."""

from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import AluOpAttr
from neuron_mlir.dialects.neuron.attributes import flag
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.tracing.operands import Operator, alu, operator_name, refs
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import NkiInstruction, emit

__all__ = ["bn_aggr", "bn_stats", "tensor_partition_reduce"]


def bn_stats(dst: NkiTensor, data: NkiTensor, name: str | None = None) -> NkiInstruction:
    """dst = six numbers from which `bn_aggr` gets the mean and variance of up to 512 elements."""
    return emit(nki.BnStatsOp, **refs(dst=dst, data=data))


def bn_aggr(dst: NkiTensor, data: NkiTensor, name: str | None = None) -> NkiInstruction:
    """dst = the mean and the variance, from any number of `bn_stats` results."""
    return emit(nki.BnAggrOp, **refs(dst=dst, data=data))


def tensor_partition_reduce(
    dst: NkiTensor, op: Operator, data: NkiTensor, name: str | None = None
) -> NkiInstruction:
    """Fold the partitions of data into the one of dst."""
    is_average = operator_name(op, "op") == "average"
    return emit(
        nki.TensorPartitionReduceOp,
        **refs(dst=dst, data=data),
        op=AluOpAttr.of(AluOp.add) if is_average else alu(op, "op"),
        average=flag(is_average),
    )
