"""What gathers mean."""

from neuron_mlir.dialects import nki
from neuron_mlir.numerics import gathers
from neuron_mlir.reference.semantics import Refs, means, operands
from neuron_mlir.reference.state import State


@means(nki.GatherOp)
def _gather(op: nki.GatherOp, refs: Refs, state: State) -> None:
    dst, data, indices = operands(refs, state, "dst", "data", "indices")
    gathered = gathers.gather(data.bits(), indices.bits(), op.start)
    if op.start:
        dst.update(gathered)
    else:
        dst.store(gathers.or_else(gathered))


@means(nki.LocalGatherOp)
def _local_gather(op: nki.LocalGatherOp, refs: Refs, state: State) -> None:
    dst, src, index = operands(refs, state, "dst", "src_buffer", "index")
    count, group = refs["dst"].pattern.elements // op.run, state.arch.core.pool.partitions_per_core
    offsets = gathers.local_offsets(index, count, op.run, group)
    dst.store(gathers.or_else(gathers.gather(src.bits(), offsets)))
