"""The DMA engines. A transfer reads and writes all at once, when it lands."""

from collections.abc import Callable
from typing import NamedTuple

from neuron_mlir.arch import Memory
from neuron_mlir.diagnostics import Error
from neuron_mlir.machine.core import Complete, Core, unsupported
from neuron_mlir.numerics import operations
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Bytes, Operand
from neuron_mlir.numerics.views import View
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.addresses import SBUF_VARIABLE, Marker, marker_of
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.opcodes import Opcode
from neuron_mlir.wire.rules.dma import transfer_violations
from neuron_mlir.wire.transfers import COMPLETION, Side, Transfer, direct_transfer


class Flight(NamedTuple):
    """A transfer under way. When it lands, `semaphore` gains `increment`."""

    land: Complete
    semaphore: int
    increment: int


def _start_direct(core: Core, i: Instruction) -> Flight:
    if i.dge_op or {marker_of(i.src_start_addr), marker_of(i.dst_start_addr)} != {Marker.VARIABLE}:
        raise unsupported("a DMA that is not a plain copy between variables")
    return Flight(_prepare(core, direct_transfer(i)), i.semaphore, i.sem_increment)


def _start_queued(core: Core, i: Instruction) -> Flight:
    name, number = i.dma_queue_name, i.block_id
    queue = core.program.queues.get(name)
    if queue is None or number >= len(queue.transfers):
        raise Error(f"the program has no transfer {number} in a queue {name!r}", "dma-queue")
    if number != core.triggered[name]:
        message = f"queue {name!r} runs in order and expects transfer {core.triggered[name]}"
        raise Error(f"{message}, not {number}", "dma-queue")
    core.triggered[name] += 1
    transfer = queue.transfers[number]
    for violation in transfer_violations(transfer):
        raise Error(f"invalid transfer {number} in queue {name!r}: {violation}", "dma-queue")
    semaphore = queue.semaphores[number % len(queue.semaphores)]
    return Flight(_prepare(core, transfer), semaphore, COMPLETION)


STARTERS: dict[Opcode, Callable[[Core, Instruction], Flight]] = {
    opcodes.DMA_DIRECT2D: _start_direct,
    opcodes.DMA_TRIGGER: _start_queued,
}


def _prepare(core: Core, transfer: Transfer) -> Complete:
    sides = transfer.src, transfer.dst
    if transfer.src.dtype == transfer.dst.dtype and not transfer.transpose:
        unit = _widest_unit(transfer)
        src, dst = (side_operand(core, side, unit) for side in sides)
    else:
        src, dst = (side_operand(core, side, core.dtype(side.dtype)) for side in sides)
    core.hbm.written.add(transfer.dst.variable)
    if transfer.transpose:
        return lambda: dst.store(operations.swap_outer_and_inner(src.bits(), *transfer.transpose))
    if src.dtype is dst.dtype:
        return lambda: dst.store(src.cells)
    return lambda: dst.store(operations.copy(src, dst.dtype))


def _widest_unit(transfer: Transfer) -> DType:
    """A plain copy moves bytes, with no alignment; NumPy moves wider units faster."""
    combined = 0
    for side in (transfer.src, transfer.dst):
        combined |= side.offset | side.run
        for step, count in zip(side.steps, side.counts, strict=True):
            combined |= step if count > 1 else 0
    return next(u for u in (DType.uint32, DType.uint16, DType.uint8) if combined % u.size == 0)


def side_operand(core: Core, side: Side, unit: DType) -> Operand:
    """One side of a transfer, in units of this type, checked against its memory's bounds."""
    repeats = [dim for dim in zip(side.counts, side.steps, strict=True) if dim[0] > 1][::-1]
    memory = _checked_memory(core, side, repeats)
    dims = [(count, step // unit.size) for count, step in repeats]
    view = View(unit, side.offset // unit.size, (), ())
    return Operand.over(memory, view.with_dims([*dims, (side.run // unit.size, 1)]))


def _checked_memory(core: Core, side: Side, repeats: list[tuple[int, int]]) -> Bytes:
    def check(name: str, unit: str, start: int, dims: list[tuple[int, int]], size: int) -> None:
        low, high = View(DType.uint8, start, (), ()).with_dims(dims).extent()
        if low < 0 or high > size:
            message = f"this transfer covers {unit} {low} to {high - 1} of {name}, which has {size}"
            raise Error(message, "out-of-bounds")

    if side.variable != SBUF_VARIABLE:
        variable = core.hbm.interface.variables.get(side.variable)
        if variable is None:
            raise Error(f"the program has no variable {side.variable}", "out-of-bounds")
        check(repr(variable.name), "bytes", side.offset, [*repeats, (side.run, 1)], variable.nbytes)
        return core.hbm.variables[side.variable]

    sbuf = core.model.statebuf
    partition, offset = divmod(side.offset, sbuf.partition_step)
    across = [(n, s // sbuf.partition_step) for n, s in repeats if s % sbuf.partition_step == 0]
    within = [(n, s) for n, s in repeats if s % sbuf.partition_step]
    check("SBUF", "partitions", partition, across, sbuf.num_partitions)
    check("an SBUF partition", "bytes", offset, [*within, (side.run, 1)], sbuf.partition_size)
    return core.memories[Memory.SBUF]
