"""What statistics and reductions across partitions mean."""

from neuron_mlir.dialects.instructions.statistics import BnAggr, BnStats, PartitionReduce
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.numerics import statistics
from neuron_mlir.reference.meaning import means, operands
from neuron_mlir.reference.state import State


@means(BnStats)
def _stats(op: BnStats, refs: Refs, state: State) -> None:
    dst, data = operands(refs, state, "dst", "data")
    counts = statistics.half_counts(refs["data"].pattern.elements)
    dst.store(statistics.bn_stats(data, counts, dst.dtype))


@means(BnAggr)
def _aggregate(op: BnAggr, refs: Refs, state: State) -> None:
    dst, data = operands(refs, state, "dst", "data")
    dst.store(statistics.bn_aggr(data, dst.dtype))


@means(PartitionReduce)
def _partition_reduce(op: PartitionReduce, refs: Refs, state: State) -> None:
    dst, data = operands(refs, state, "dst", "data")
    size, scale = refs["dst"].pattern.elements, 1 / data.partitions if op.average else 1
    dst.store(statistics.across_partitions(data, op.op.data, size, dst.dtype, scale))
