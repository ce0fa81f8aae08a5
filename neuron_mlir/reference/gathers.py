"""What gathers mean."""

from neuron_mlir.dialects.instructions.gathers import Gather, LocalGather
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.numerics import gathers
from neuron_mlir.reference.meaning import means, operands
from neuron_mlir.reference.state import State


@means(Gather)
def _gather(op: Gather, refs: Refs, state: State) -> None:
    dst, data, indices = operands(refs, state, "dst", "data", "indices")
    gathered = gathers.gather(data.bits(), indices.bits(), op.start)
    if op.start:
        dst.update(gathered)
    else:
        dst.store(gathers.or_else(gathered))


@means(LocalGather)
def _local_gather(op: LocalGather, refs: Refs, state: State) -> None:
    dst, src, index = operands(refs, state, "dst", "src_buffer", "index")
    count, group = refs["dst"].pattern.elements // op.run, state.arch.core.pool.partitions_per_core
    offsets = gathers.local_offsets(index, count, op.run, group)
    dst.store(gathers.or_else(gathers.gather(src.bits(), offsets)))
