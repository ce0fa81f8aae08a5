"""The DMA engines. A transfer reads and writes all at once, when it lands."""

from collections.abc import Callable
from functools import lru_cache, partial
from math import gcd
from typing import NamedTuple

from neuron_mlir.arch import SBUF
from neuron_mlir.diagnostics import Error
from neuron_mlir.machine.core import Complete, Core, unsupported
from neuron_mlir.machine.register_file import Registers
from neuron_mlir.numerics import transfers
from neuron_mlir.numerics.casts import Bits
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Locate, Operand
from neuron_mlir.numerics.views import Shape, View
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.addresses import PEER_SBUF_VARIABLE, SBUF_VARIABLE, STATIC_MARKERS, marker_of
from neuron_mlir.wire.descriptors import Tensor
from neuron_mlir.wire.enums import INDEX_TAG, ComputeOp, DgeOp
from neuron_mlir.wire.image import CoreImage, Variable
from neuron_mlir.wire.opcode import Decoded, Opcode
from neuron_mlir.wire.rules.dma import transfer_violations
from neuron_mlir.wire.transfers import (
    COMPLETION,
    INDEX_CHANNELS,
    Block,
    Bound,
    Indexing,
    Side,
    Transfer,
    direct_transfer,
)

Dims = tuple[tuple[int, int], ...]

_UNITS = {unit.size: unit for unit in (DType.uint8, DType.uint16, DType.uint32)}
_WIDEST = max(_UNITS)


class Flight(NamedTuple):
    """A transfer under way. When it lands, `semaphore` gains `increment`."""

    land: Complete
    semaphore: int
    increment: int
    queue: str | None = None
    """It lands after the earlier transfers of that."""


def _start_direct(core: Core, i: Decoded, registers: Registers, after: Decoded) -> Flight:
    if any(marker_of(each) not in STATIC_MARKERS for each in (i.src_start_addr, i.dst_start_addr)):
        raise unsupported("a DMA that is not between variables")
    if i.dge_op not in (DgeOp.direct, DgeOp.indirect):
        raise unsupported(f"a DMA whose dge_op is {i.show('dge_op')}")
    transfer = direct_transfer(i, core.program.table)
    if i.dge_op == DgeOp.direct and not (i.src_bound_reg or i.dst_bound_reg):
        return Flight(
            _landing(core, transfer, _prepare(core, transfer)), i.semaphore, i.sem_increment
        )
    extension = after if after.opcode is opcodes.DMA_EXTENSION else None
    if extension and extension.compute_op > ComputeOp.add:
        raise unsupported(f"a DMA that computes {extension.show('compute_op')}")
    indexed = Indexing.of(after.flags).sides if i.dge_op == DgeOp.indirect else ()

    def operand(name: str, side: Side) -> Operand:
        limit = extension[f"{name}_bound_hi"] << 32 | extension[f"{name}_bound"] if extension else 0
        if name in indexed:
            return _indexed(core, i, after, name, side, limit)
        if bound := i[f"{name}_bound_reg"]:
            limit = limit or registers[bound & Bound.quiet.value - 1]  # as the vendor's loader does
            return _bounded(
                core, side, limit, skips=bool(bound & Bound.quiet), writes=name == "dst"
            )
        return side_operand(core, side, _elements(core, side).dtype, writes=name == "dst")

    src, dst = operand("src", transfer.src), operand("dst", transfer.dst)
    land = partial(transfers.move, dst, src, adds=bool(extension and extension.compute_op))
    return Flight(_landing(core, transfer, land), i.semaphore, i.sem_increment)


def _elements(core: Core, side: Side) -> View:
    dtype = core.dtype(side.dtype)
    steps = (step for step, count in zip(side.steps, side.counts, strict=True) if count > 1)
    if any(number % dtype.size for number in (side.offset, side.run, *steps)):
        raise unsupported("a bounded or indexed DMA that is not aligned to its elements")
    dims = [
        (count, step // dtype.size) for count, step in zip(side.counts, side.steps, strict=True)
    ]
    run = View(dtype, side.offset // dtype.size, (side.run // dtype.size,), (1,))
    return run.with_dims([*dims[::-1], *run.dims])


def _indexed(
    core: Core, i: Decoded, extension: Decoded, name: str, side: Side, limit: int
) -> Operand:
    view = _elements(core, side)
    outer, (rows, stride), run = view.dims
    lists = Tensor(extension[f"{name}_idx_start_addr"], (1,), (-(-rows // INDEX_CHANNELS),))
    index = core.operand(i, lists, core.dtype(INDEX_TAG), min(rows, INDEX_CHANNELS))
    index = Operand(index.bits(), index.dtype)  # read now, as the descriptors are built
    indices = index.cells.T.reshape(-1)[:rows]
    core.note_decision("an index", indices)
    core.guard(indices, lists.address)
    view, skips = view.with_dims([outer, (rows, 0), run]), not Indexing.of(extension.flags).faults
    tensor = _variable(core, side.variable).name

    def pick(memory: Bits) -> Operand:
        return transfers.picked_rows(
            memory[:limit], view, 1, index, stride, skips=skips, name=tensor
        )

    picked = _in_variable(core, side.variable, pick, writes=name == "dst")
    core.note_rows(i, name, indices, picked)
    return picked


def _bounded(core: Core, side: Side, limit: int, *, skips: bool, writes: bool) -> Operand:
    view, limit = _elements(core, side), min(limit, _variable(core, side.variable).nbytes)
    low, high = view.byte_extent()
    if low >= 0 and high <= limit:
        return side_operand(core, side, view.dtype, writes=writes)
    if not skips:
        message = f"this transfer covers bytes {low} to {high - 1}, but its bound is {limit}"
        raise Error(message, "out-of-bounds")
    return _in_variable(
        core, side.variable, lambda m: transfers.Scattered(m[:limit], view), writes=writes
    )


def queued_transfer(program: CoreImage, trigger: Decoded) -> tuple[Block, int]:
    """What a DMA_TRIGGER starts, and the semaphore to which that posts."""
    name, number = trigger.dma_queue_name, trigger.block_id
    queue = program.queues.get(name)
    if queue is None or number >= len(queue.transfers):
        raise Error(f"the program has no transfer {number} in a queue {name!r}", "dma-queue")
    return queue.transfers[number], queue.semaphores[number % len(queue.semaphores)]


def _start_queued(core: Core, i: Decoded, registers: Registers, after: Decoded) -> Flight:
    name, number = i.dma_queue_name, i.block_id
    block, semaphore = queued_transfer(core.program, i)
    if number != core.triggered[name]:
        message = f"queue {name!r} runs in order and expects transfer {core.triggered[name]}"
        raise Error(f"{message}, not {number}", "dma-queue")
    core.triggered[name] = (number + 1) % len(core.program.queues[name].transfers)
    for violation in (each for transfer in block for each in transfer_violations(transfer)):
        raise Error(f"invalid transfer {number} in queue {name!r}: {violation}", "dma-queue")
    moves = [_landing(core, transfer, _prepare(core, transfer)) for transfer in block]

    def land() -> None:
        for move in moves:
            move()

    return Flight(land, semaphore, COMPLETION, name)


STARTERS: dict[Opcode, Callable[[Core, Decoded, Registers, Decoded], Flight]] = {
    opcodes.DMA_DIRECT2D: _start_direct,
    opcodes.DMA_TRIGGER: _start_queued,
}
"""Each also takes the engine's registers, and the bundle that follows."""


def _landing(core: Core, transfer: Transfer, land: Complete) -> Complete:
    """`land`, which lets the host see what a `device_print` is about to overwrite."""
    prints, dst = core.hbm.interface.prints, transfer.dst
    if not prints or dst.variable in (SBUF_VARIABLE, PEER_SBUF_VARIABLE):
        return land
    if (id := core.variable_id(dst.variable)) not in prints:
        return land

    def show_and_land() -> None:
        core.hbm.before_printing(id, dst.total_bytes)
        land()

    return show_and_land


def _prepare(core: Core, transfer: Transfer) -> Complete:
    src, dst, transpose, adds = transfer
    unit = _widest_unit(transfer) if src.dtype == dst.dtype and not (transpose or adds) else None
    source = side_operand(core, src, unit or core.dtype(src.dtype), writes=False)
    if unit and src == dst:  # kernels copy a tensor onto itself as a fence, which writes no gap
        return lambda: None
    target = side_operand(core, dst, unit or core.dtype(dst.dtype), writes=True)
    if unit:
        return lambda: target.store(source.cells)
    return partial(transfers.move, target, source, adds=adds, order=transpose)


def _widest_unit(transfer: Transfer) -> DType:
    """A plain copy moves bytes, with no alignment; NumPy moves wider units faster."""
    return _UNITS[min(_alignment(transfer.src), _alignment(transfer.dst))]


def _alignment(side: Side) -> int:
    steps = [step for step, count in zip(side.steps, side.counts, strict=True) if count > 1]
    return gcd(_WIDEST, side.offset, side.run, *steps)


def side_operand(core: Core, side: Side, unit: DType, *, writes: bool) -> Operand:
    """One side of a transfer, in units of this type, checked against its memory's bounds."""
    if core.confined:
        return _bind_side(core, side, unit, writes=writes)
    if (operand := core.bound.get(key := (side, unit, writes))) is None:
        operand = core.bound[key] = _bind_side(core, side, unit, writes=writes)
    return operand


def _bind_side(core: Core, side: Side, unit: DType, *, writes: bool) -> Operand:
    repeats, view = _walk(side, unit)
    if side.variable == SBUF_VARIABLE or (side.variable == PEER_SBUF_VARIABLE and core.peer):
        owner = core if side.variable == SBUF_VARIABLE else core.peer or core
        return core.bind(owner.memories[SBUF].reach(*_box_in_sbuf(core, side, repeats)), view)
    variable = _variable(core, side.variable)
    _check(variable, "bytes", side.offset, (*repeats, (side.run, 1)), variable.nbytes)
    return _in_variable(core, side.variable, view, writes=writes)


def _walk(side: Side, unit: DType) -> tuple[Dims, View]:
    repeats, shape, strides = _dimensions(side.counts, side.steps, side.run, unit.size)
    return repeats, View(unit, side.offset // unit.size, shape, strides)


@lru_cache(4096)
def _dimensions(counts: Shape, steps: Shape, run: int, size: int) -> tuple[Dims, Shape, Shape]:
    """Those that repeat, in bytes and outermost first; and with the run, in units of `size`."""
    repeats = tuple(dim for dim in zip(counts, steps, strict=True) if dim[0] > 1)[::-1]
    shape = (*(count for count, _ in repeats), run // size)
    return repeats, shape, (*(step // size for _, step in repeats), 1)


def _variable(core: Core, own: int) -> Variable:
    return core.hbm.interface.variables[core.variable_id(own)]


def _in_variable(core: Core, own: int, locate: Locate, *, writes: bool) -> Operand:
    id = core.variable_id(own)
    operand = core.bind(core.hbm.variables[id], locate)
    if writes:
        core.hbm.note_write(id, locate)
    return operand


def _check(name: str | Variable, unit: str, start: int, dims: Dims, size: int) -> tuple[int, int]:
    low, high = _extent(dims)
    low, high = start + low, start + high
    if low < 0 or high > size:
        if isinstance(name, Variable):
            name = f"{name.name!r}, {name.dtype}{list(name.shape)}"
        message = f"this transfer covers {unit} {low} to {high - 1} of {name}, which has {size}"
        raise Error(message, "out-of-bounds")
    return low, high


@lru_cache(4096)
def _extent(dims: Dims) -> tuple[int, int]:
    return View(DType.uint8, 0, (), ()).with_dims(dims).extent()


def _box_in_sbuf(core: Core, side: Side, repeats: Dims) -> tuple[int, int, int, int]:
    """The ends of its partitions and of its bytes in each, which it checks."""
    sbuf = core.model.statebuf
    partition, offset = divmod(side.offset, sbuf.partition_step)
    across = [(n, s // sbuf.partition_step) for n, s in repeats if s % sbuf.partition_step == 0]
    within = [*((n, s) for n, s in repeats if s % sbuf.partition_step), (side.run, 1)]
    top, bottom = _check("SBUF", "partitions", partition, tuple(across), sbuf.num_partitions)
    low, high = _check("an SBUF partition", "bytes", offset, tuple(within), sbuf.partition_size)
    if core.confined and side.variable == SBUF_VARIABLE:
        core.tile_around(SBUF, partition, low, high)
    return top, bottom, low, high
