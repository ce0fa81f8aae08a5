"""GpSimd's gathers."""

from functools import partial

from neuron_mlir.diagnostics import Error
from neuron_mlir.machine.core import Complete, Core, Issue, executes, latched, pipelined
from neuron_mlir.numerics import gathers
from neuron_mlir.numerics.casts import Bits
from neuron_mlir.numerics.operand import Operand, index_columns
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.addresses import without_form
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.descriptors import Tensor
from neuron_mlir.wire.enums import GatherMiss
from neuron_mlir.wire.rules.gathers import LOCAL_INDEX_TAG


@executes(opcodes.POOL_BUFFER_LOAD)
def _load(core: Core, i: Instruction) -> Issue:
    src = core.slot(i, "src")

    def issue() -> None:
        core.pool_buffer = src.bits()[:, : i.mask + 1], i.start_index

    return issue


@executes(opcodes.GATHER)
def _gather(core: Core, i: Instruction) -> Issue:
    indices, dst = core.slot(i, "src"), core.slot(i, "dst")

    def issue() -> Complete:
        held, first = core.pool_buffer or (None, 0)
        rows = latched(held, dst.partitions, "elements to gather")
        if rows.itemsize != dst.dtype.size:
            message = (
                f"this gathers {dst.dtype}, but the buffer holds {rows.itemsize}-byte elements"
            )
            raise Error(message, "bad-dtype")
        if i.free_pool_buffer:
            core.pool_buffer = None
        gathered = gathers.gather(rows, offsets := indices.bits(), first)
        core.note_gather(offsets, gathered.mask, is_continued=i.miss == GatherMiss.skip)
        if i.miss == GatherMiss.skip:
            return partial(dst.update, gathered)
        return partial(dst.store, gathers.or_else(gathered, i.immediate))

    return issue


@executes(opcodes.INDIRECT_COPY)
def _indirect_copy(core: Core, i: Instruction) -> Issue:
    def row(address: int, count: int, tag: int) -> Operand:
        return core.operand(i, Tensor(address, (1,), (count,)), core.dtype(tag), dst.partitions)

    dst, group = core.slot(i, "dst"), core.model.pool.partitions_per_core
    src = row(i.data_addr, i.src_buffer_size, i.in_dtype)
    index = row(without_form(i.index_addr), index_columns(i.count, group), LOCAL_INDEX_TAG)

    def compute() -> Bits:
        offsets = gathers.local_offsets(index, i.count, i.elems_per_index, group)
        gathered = gathers.gather(src.bits(), offsets)
        core.note_gather(offsets, gathered.mask, is_continued=False)
        return gathers.or_else(gathered)

    return pipelined(dst, compute)
