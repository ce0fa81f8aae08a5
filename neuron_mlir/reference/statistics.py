"""What statistics and reductions across partitions mean."""

from neuron_mlir.dialects import nki
from neuron_mlir.numerics import statistics
from neuron_mlir.reference.semantics import Refs, means, operands
from neuron_mlir.reference.state import State


@means(nki.BnStatsOp)
def _stats(op: nki.BnStatsOp, refs: Refs, state: State) -> None:
    dst, data = operands(refs, state, "dst", "data")
    counts = statistics.half_counts(refs["data"].pattern.elements)
    dst.store(statistics.bn_stats(data, counts, dst.dtype))


@means(nki.BnAggrOp)
def _aggregate(op: nki.BnAggrOp, refs: Refs, state: State) -> None:
    dst, data = operands(refs, state, "dst", "data")
    dst.store(statistics.bn_aggr(data, dst.dtype))


@means(nki.TensorPartitionReduceOp)
def _partition_reduce(op: nki.TensorPartitionReduceOp, refs: Refs, state: State) -> None:
    dst, data = operands(refs, state, "dst", "data")
    size, scale = refs["dst"].pattern.elements, 1 / data.partitions if op.average else 1
    dst.store(statistics.across_partitions(data, op.op.data, size, dst.dtype, scale))
