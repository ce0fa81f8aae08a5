"""track-psum-sums: say in SBUF which cells hold a sum, where PSUM's own marks cannot tell.

A matmul that must overwrite some cells and add to others relies on the written marks, and a tile
inherits the marks of whatever lay there before. Usually that is put right by zeroing the tile at
its birth, since adding to zero is overwriting. But that fails if anything else writes those cells
meanwhile, or reads what they held.

Such a tile gets a mask that is nonzero until a matmul has written the cell. The cells that it picks
are zeroed just ahead of each matmul, which is right whatever the loops and offsets turn out to be.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import BoolAttr, UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from neuron_mlir.arch import Arch, EngineType, Feature, Memory
from neuron_mlir.diagnostics import KernelWarning
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.neuron import (
    AllocOp,
    Buffer,
    EngineAttr,
    OffsetOp,
    Ref,
    TileAttr,
    buffer_of,
)
from neuron_mlir.dialects.neuron.aliases import alias_of, storage_of
from neuron_mlir.dialects.neuron.attributes import immediate
from neuron_mlir.dialects.neuron.locations import error_at, stack_of
from neuron_mlir.dialects.neuron.ops import manual_address
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.analysis.aliases import may_alias
from neuron_mlir.passes.analysis.lifetimes import Lifetime, lifetimes
from neuron_mlir.passes.base import KernelPass, insert_before, new_buffer
from neuron_mlir.passes.bir.psum_cells import Cells
from neuron_mlir.passes.bir.psum_writes import PsumWrites, Write, reach
from neuron_mlir.passes.shapes import descriptor_dims
from neuron_mlir.sources import Stack

_VECTOR = EngineAttr.of(EngineType.DVE)
_MASK = DType.uint32  # as wide as a cell, so that a dynamic offset moves both alike


@dataclass(frozen=True)
class TrackPsumSumsPass(KernelPass):
    """Mask the tiles whose sums mingle with other data. Warn of a preset that a matmul drops."""

    name = "track-psum-sums"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        steps = self.steps_of(kernel)
        matmuls = [op for op in steps if isinstance(op, bir.MultiplyOp)]
        if not matmuls or any(op.group for op in matmuls):
            return
        ops = [op for op in steps if isinstance(op, bir.BirOp)]
        psum = PsumWrites(steps, lambda op, ref: ref.tile, arch)
        over_presets = [write for write in _first_writes(psum) if write.unsure & write.found.preset]
        _warn_of_dropped_presets(over_presets, ops, arch)
        for write in over_presets:
            if not write.adds and "accumulate" not in write.op.properties:
                write.op.properties["accumulate"], write.infers = BoolAttr.from_bool(False), False
        masked = {write.buffer for write in over_presets if write.infers}
        masked |= _sharing_bytes({write.buffer for write in _first_writes(psum) if write.adds}, ops)
        masks: dict[SSAValue, SSAValue] = {}
        for write in psum.writes:
            if (buffer := write.buffer) in masked and isinstance(write.op, bir.MultiplyOp):
                if buffer not in masks:
                    masks[buffer] = _new_mask(write, psum)
                _consult(masks[buffer], write)


def require_tracked_sums(user: KernelPass, kernel: FuncOp, arch: Arch) -> None:
    for write in _first_writes(PsumWrites(user.steps_of(kernel), lambda op, ref: ref.tile, arch)):
        if write.unsure & write.found.preset:
            raise user.not_ready(write.op, "may overwrite a preset", TrackPsumSumsPass.name)


def _first_writes(psum: PsumWrites) -> Iterator[Write]:
    return (w for w in psum.writes if w.infers and w.unsure and "zeroed" not in w.op.properties)


def _sharing_bytes(buffers: set[SSAValue], ops: Sequence[bir.BirOp]) -> set[SSAValue]:
    """Those of these tiles whose bytes may matter to another tile at the same address."""
    if not (manual := set(filter(manual_address, buffers))):
        return set()
    sharing: set[SSAValue] = set()
    live: list[Lifetime] = []
    for tile in (tile for tile in lifetimes(ops) if tile.memory is Memory.PSUM):
        live = [other for other in live if other.last >= tile.first]
        buffers = {t.alloc.result for t in live if may_alias(t.alloc.result, tile.alloc.result)}
        if buffers or tile.inherits:
            sharing |= {tile.alloc.result, *buffers}
        live.append(tile)
    return manual & sharing


def _new_mask(write: Write, psum: PsumWrites) -> SSAValue:
    """It lies on the tile's own partitions, so that it has the same legal starts."""
    tile, first = buffer_of(write.buffer), write.dst.first_partition - write.dst.tile.start
    shape = first + tile.partitions, -(-tile.partition_bytes // _MASK.size)
    alloc = write.buffer.owner
    assert isinstance(alloc, AllocOp)
    mask = new_buffer(alloc, Buffer(Memory.SBUF, _MASK, shape), "unsummed")
    fill = bir.MemsetOp.of(write.op.location, dst=mask, value=immediate(1), engine=_VECTOR)
    insert_before(psum.birth_of(write.buffer), [fill])
    return mask.buffer


def _consult(mask: SSAValue, write: Write) -> None:
    op, dst = write.op, write.dst
    free = dst.tile.free.with_dims(descriptor_dims(dst.tile.free.dims))
    if dst.offsets or dst.dtype.size != _MASK.size:
        raise error_at(
            op,
            f"matmuls overwrite some cells of {dst.describe('dst')} and add to others, among other "
            "data; that takes strided views of float32, so give the sums a tile of their own",
            "bad-accumulate",
        )
    tile = dst.tile.with_free(free)
    cells = tile.as_dtype(_MASK)._replace(start=dst.first_partition)
    picks = Ref(_moved_like(dst.buffer, mask), TileAttr.of(cells))
    if write.infers and write.unsure:
        zero = bir.MemsetPredicatedOp.of(
            op.location, dst=dst.with_tile(tile), predicate=picks, value=immediate(0.0)
        )
        insert_before(op, [zero])
        op.properties["zeroed"] = UnitAttr()
    if write.unsure:
        clear = bir.MemsetOp.of(op.location, dst=picks, value=immediate(0), engine=_VECTOR)
        insert_before(op, [clear])


def _moved_like(buffer: SSAValue, mask: SSAValue) -> SSAValue:
    if not isinstance(offset := alias_of(buffer), OffsetOp):
        return mask
    source = _moved_like(offset.source, mask)
    twin = OffsetOp.of(offset.location, source, offset.register, stride=offset.stride)
    insert_before(offset, [twin])
    return twin.result


def _warn_of_dropped_presets(
    over_presets: Sequence[Write], ops: Sequence[bir.BirOp], arch: Arch
) -> None:
    """A preset that nothing reads was meant to be added to, unless `accumulate` says otherwise."""
    suspects = {w.op: w for w in over_presets if "accumulate" not in w.op.properties}
    if not (buffers := {write.buffer for write in suspects.values()}):
        return
    uses = [
        (op, storage_of(ref.buffer), ref, op.roles()[role].writes)
        for op in ops
        for role, ref in reversed(op.refs())  # the write last
        if storage_of(ref.buffer) in buffers
    ]
    cells = Cells((reach(ref).tile for _, _, ref, _ in uses), arch.core.psumbuf)
    unread: defaultdict[SSAValue, dict[bir.BirOp, int]] = defaultdict(dict)
    warned: set[Stack] = set()
    for op, buffer, ref, writes in uses:
        touched = cells.of(reach(ref).tile)
        dropped = [preset for preset, held in unread[buffer].items() if held & touched]
        if dropped and op in suspects and stack_of(op) not in warned:
            write = suspects[op]
            if write.found.preset & write.cells & ~write.found.first_sum:
                warned.add(stack_of(op))
                _dropped(write, dropped[0], arch).issue()
        unread[buffer] = {
            p: left for p, held in unread[buffer].items() if (left := held & ~touched)
        }
        if (
            writes
            and not isinstance(op, bir.MultiplyOp)
            and not Write(op, ref, buffer, ref.tile).is_zeroing
        ):
            unread[buffer][op] = touched


def _dropped(write: Write, preset: bir.BirOp, arch: Arch) -> KernelWarning:
    fix = "pass accumulate=True to add to it, or accumulate=False to overwrite it"
    if not arch.has(Feature.ACCUMULATE_ONTO_PRESET):
        fix = f"{arch} cannot accumulate onto it, so add it after the last matmul"
    message = f"this first matmul into {write.dst.describe('dst')} overwrites what was put there"
    warning = KernelWarning(f"{message}; {fix}", "dropped-preset", stack_of(write.op))
    return warning.noting("that is written here, and never read", stack_of(preset))
