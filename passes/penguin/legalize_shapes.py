"""legalize-shapes: every op comes to fit one instruction.

Contiguous dimensions are folded first, which is nearly always enough. Failing that, an op that
treats its elements independently is cut into several. One that does not (a reduction, a scan, a
transpose) must stay whole to give the same bits, so its awkward operand goes through a dense
scratch tile instead.
"""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import Arch, EngineType, Memory
from neuron_mlir.dialects import penguin
from neuron_mlir.dialects.neuron import Buffer, EngineAttr, Instruction, Ref, Tile, TileAttr
from neuron_mlir.dialects.neuron.attributes import integer, integers, integers_of
from neuron_mlir.dialects.neuron.locations import error_at
from neuron_mlir.dialects.neuron.ops import manual_address
from neuron_mlir.numerics.accumulator import AccumulatorCommand
from neuron_mlir.numerics.operations import KEEP_LANE, shuffle_sources
from neuron_mlir.numerics.views import View, fold
from neuron_mlir.passes import shapes
from neuron_mlir.passes.base import KernelPass, insert_before, new_buffer, replace
from neuron_mlir.passes.penguin.convert_penguin_to_bir import BIR_OPS, placed_ops
from neuron_mlir.passes.shapes import Room
from neuron_mlir.wire.descriptors import MAX_COUNT

_WHOLE = (penguin.ReduceOp, penguin.ScanOp, penguin.TransposeOp)


@dataclass(frozen=True)
class LegalizeShapesPass(KernelPass):
    """Fold dimensions, and split or stage what still overflows its descriptor."""

    name = "legalize-shapes"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        for op in placed_ops(self, kernel):
            if isinstance(op, penguin.DmaOp):
                _legalize_dma(op)
            elif isinstance(op, penguin.ShuffleOp):
                for part in _split_by_mask(op):
                    _legalize_compute(part)
            else:
                _legalize_compute(op)


def _legalize_dma(op: penguin.DmaOp) -> None:
    assert op.dge_mode is not None
    (_, dst), (_, src) = op.refs()
    rooms = [shapes.dma_room(ref.tile, op.dge_mode.data) for ref in (dst, src)]
    if all(room.fits for room in rooms):
        return
    parts = op.parts()
    if _interferes(dst, src):
        size = src.pattern.partitions * src.pattern.elements
        scratch = new_buffer(op, Buffer(Memory.HBM, src.dtype, (size,)), "staged")
        pieces = [parts | {"dst": scratch}, parts | {"src": scratch}]
    else:
        tiles = (map(shapes.unflatten, views) for views in shapes.cut(rooms))
        pieces = [parts | {"dst": dst.with_tile(d), "src": src.with_tile(s)} for d, s in tiles]
    transfers = [penguin.DmaOp.of(op.location, **piece) for piece in pieces]
    replace(op, transfers)
    for transfer in transfers:
        _legalize_dma(transfer)


def _legalize_compute(op: penguin.PenguinOp) -> None:
    slots = BIR_OPS[type(op)].SLOTS
    refs = {role: ref for role, ref in op.refs() if role in slots}
    rooms = {role: _room(op, role, ref) for role, ref in refs.items()}
    if not all(room.fits for room in rooms.values()):
        paired = _paired_roles(op)
        must_cut = any(not rooms[role].fits for role in paired)
        for role, ref in op.refs():
            is_awkward = role in rooms and role not in paired and not rooms[role].fits
            is_overwritten = must_cut and role != "dst" and _interferes(refs["dst"], ref)
            if is_awkward or is_overwritten:
                _stage(op, role)
        refs = {role: ref for role, ref in op.refs() if role in slots}
        rooms = {role: _room(op, role, ref) for role, ref in refs.items()}
    for role, room in rooms.items():
        op.properties[role] = TileAttr.of(refs[role].tile.with_free(room.view))
    if isinstance(op, penguin.ReduceOp):
        op.axes = integer(len(_folded_reduction(refs["data"].tile.free, op.axes.value.data)[1]))
    if not all(room.fits for room in rooms.values()):
        _cut(op, {role: rooms[role] for role in _paired_roles(op)})


def _room(op: penguin.PenguinOp, role: str, ref: Ref) -> Room:
    rank, free = BIR_OPS[type(op)].SLOTS[role].rank, ref.tile.free
    if role == "data" and isinstance(op, penguin.ReduceOp):
        kept, folded = _folded_reduction(free, op.axes.value.data)
        view = free.with_dims(kept + folded)
        return Room(view, shapes.compute_caps(view, rank))
    if role == "data" and isinstance(op, penguin.TransposeOp):
        rank -= 1  # the last dimension repeats the data until it fills whole blocks
    return shapes.compute_room(free, rank)


def _folded_reduction(free: View, axes: int) -> tuple[shapes.Dims, shapes.Dims]:
    """The kept and the reduced dimensions. They never fold together, and one is reduced."""
    kept = fold(free.dims[:-axes])
    return kept and shapes.descriptor_dims(kept), shapes.descriptor_dims(free.dims[-axes:])


def _paired_roles(op: penguin.PenguinOp) -> list[str]:
    """The roles whose elements correspond one to one, independently of the other elements."""
    accumulates = isinstance(op, penguin.ActivateOp) and op.command is not AccumulatorCommand.idle
    if accumulates or isinstance(op, _WHOLE):
        return []
    return [role for role in BIR_OPS[type(op)].SLOTS if role != "stationary"]


def _interferes(dst: Ref, src: Ref) -> bool:
    """Whether writing one piece of `dst` could change what a later piece reads from `src`."""
    if dst.buffer is not src.buffer:
        both_placed = manual_address(dst.buffer) and manual_address(src.buffer)
        return bool(both_placed) and dst.memory is src.memory
    (dst_low, dst_high), (low, high) = dst.tile.free.byte_extent(), src.tile.free.byte_extent()
    in_place = dst.tile == src.tile and 0 not in dst.tile.free.strides
    return dst_low < high and low < dst_high and not in_place


def _stage(op: penguin.PenguinOp, role: str) -> None:
    """Put a dense scratch tile in the place of one operand, and copy it in or out."""
    ref = op.ref(role)
    # Two SBUF sources must start on the same partition.
    neighbours = (other for name, other in op.refs()[1:] if other.memory is Memory.SBUF)
    neighbour = next(neighbours, ref)
    start = neighbour.first_partition if neighbour.tile.partitions == ref.tile.partitions else 0
    partitions, shape = ref.pattern.partitions, ref.tile.free.shape
    whole = new_buffer(op, Buffer(Memory.SBUF, ref.dtype, (start + partitions, *shape)), "staged")
    scratch = whole.with_tile(Tile(start, partitions, View.dense(ref.dtype, shape)))
    if ref.pattern.elements > 1 and not _room(op, role, scratch).fits:
        message = f"{ref.describe(role)} has {ref.pattern.elements} elements per partition"
        limit = f"one instruction counts to {MAX_COUNT}"
        raise error_at(op, f"{message}, but {limit}; split the operation", "tile-too-large")
    dst, src = (ref, scratch) if role == "dst" else (scratch, ref)
    copy = penguin.CopyOp.of(op.location, dst=dst, src=src, engine=EngineAttr.of(EngineType.DVE))
    assert op.next_op is not None
    insert_before(op.next_op if role == "dst" else op, [copy])
    op.set_ref(role, scratch)
    _legalize_compute(copy)


def _cut(op: Instruction, rooms: dict[str, Room]) -> None:
    parts, refs, pieces = op.parts(), dict(op.refs()), []
    for views in shapes.cut(list(rooms.values())):
        for role, view in zip(rooms, views, strict=True):
            parts[role] = refs[role].with_tile(refs[role].tile.with_free(view))
        pieces.append(op.of(op.location, **parts))
    replace(op, pieces)


def _split_by_mask(op: penguin.ShuffleOp) -> list[penguin.ShuffleOp]:
    """Mask the lanes that lie outside either tile. Quadrants that then differ part ways."""
    dst, src, lanes = op.ref("dst"), op.ref("src"), len(op.mask)
    sources = shuffle_sources(integers_of(op.mask), src.tile.partitions, dst.tile.partitions)
    quadrants = [sources[first : first + lanes].tolist() for first in range(0, len(sources), lanes)]
    masks = [
        tuple(KEEP_LANE if s < 0 else s % lanes for s in quadrant + [-1] * (lanes - len(quadrant)))
        for quadrant in quadrants
    ]
    spans = [(0, len(masks))] if len(set(masks)) == 1 else [(q, 1) for q in range(len(masks))]
    shuffles = []
    for first, count in spans:
        moves = [(to, lane) for to, lane in enumerate(masks[first]) if lane != KEEP_LANE]
        if not moves:
            continue
        parts = op.parts() | {"mask": integers(masks[first])}
        for role, ref, used in zip(
            ("dst", "src"), (dst, src), zip(*moves, strict=True), strict=True
        ):
            partitions = (count - 1) * lanes + max(used) + 1
            parts[role] = ref.with_tile(
                Tile(ref.tile.start + first * lanes, partitions, ref.tile.free)
            )
        shuffles.append(op.of(op.location, **parts))
    replace(op, shuffles)
    return shuffles
