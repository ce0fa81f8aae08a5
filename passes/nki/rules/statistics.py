"""Rules of statistics and of reductions across partitions."""

from neuron_mlir.arch import Arch
from neuron_mlir.chip.statistics import STATISTIC_TAGS
from neuron_mlir.dialects import nki
from neuron_mlir.passes.nki.rules.base import (
    Refs,
    require_common_starts,
    require_size,
    require_tag,
    rule,
)
from neuron_mlir.passes.nki.rules.compute import check_operator


@rule(nki.BnStatsOp)
def _stats(op: nki.BnStatsOp, refs: Refs, arch: Arch) -> None:
    require_size(op, refs, "data", range(1, arch.core.dve.bn_stats_max_elements + 1))
    require_tag(refs, "dst", STATISTIC_TAGS)


@rule(nki.TensorPartitionReduceOp)
def _partition_reduce(op: nki.TensorPartitionReduceOp, refs: Refs, arch: Arch) -> None:
    check_operator(op, op.op.data, refs, arch)
    require_common_starts(refs, arch, "a reduction")
