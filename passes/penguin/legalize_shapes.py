"""legalize-shapes: every op comes to fit one instruction.

Contiguous dimensions are folded first, which is nearly always enough. Failing that, an op that
treats its elements independently is cut into several. One that does not (a reduction, a scan, a
transpose) must stay whole to give the same bits, so its awkward operand goes through a dense
scratch tile instead.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import Arch, Memory
from neuron_mlir.dialects import penguin
from neuron_mlir.dialects.instructions.activation import Activating
from neuron_mlir.dialects.instructions.base import ChipInstruction
from neuron_mlir.dialects.instructions.compute import Reduce
from neuron_mlir.dialects.instructions.folds import Accumulating
from neuron_mlir.dialects.instructions.matmul import Multiply
from neuron_mlir.dialects.instructions.movement import Shuffle
from neuron_mlir.dialects.neuron import Instruction, Ref, Tile, TileAttr
from neuron_mlir.dialects.neuron.attributes import integer, integers, integers_of
from neuron_mlir.dialects.neuron.locations import error_at
from neuron_mlir.numerics.operations import KEEP_LANE, shuffle_sources
from neuron_mlir.numerics.views import View, fold
from neuron_mlir.passes import shapes
from neuron_mlir.passes.base import KernelPass, replace
from neuron_mlir.passes.penguin import expansions, staging
from neuron_mlir.passes.penguin.convert_penguin_to_bir import placed_ops
from neuron_mlir.passes.penguin.transfer_shapes import TRANSFERS
from neuron_mlir.passes.rewriting import rewrite_by_form
from neuron_mlir.passes.shapes import Room


@dataclass(frozen=True)
class LegalizeShapesPass(KernelPass):
    """Fold dimensions, and split or stage what still overflows its descriptor."""

    name = "legalize-shapes"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        rewrite_by_form(placed_ops(self, kernel), lambda op: _legalize([op], arch), _may_overlap)


def _may_overlap(op: ChipInstruction) -> bool:
    """What becomes of a transfer within one memory depends on whether its sides overlap."""
    return type(op) in TRANSFERS and len({each.memory for each in op.touches}) < len(op.touches)


def _legalize(ops: Iterable[ChipInstruction], arch: Arch) -> None:
    for op in ops:
        if legalize := TRANSFERS.get(type(op)):
            _legalize(legalize(op, arch), arch)
        elif expanded := expansions.expand(op, arch):
            _legalize(expanded, arch)
        else:
            for part in _split_by_mask(op) if isinstance(op, Shuffle) else [op]:
                _legalize_compute(part, arch)


def _legalize_compute(op: ChipInstruction, arch: Arch) -> None:
    refs = dict(op.refs())
    rooms = _rooms(op, refs)
    has_alias = any(ref.alias for ref in refs.values())
    if has_alias or not all(room.fits for room in rooms.values()):
        _stage_what_cannot_be_cut(op, refs, rooms, arch)
        refs = dict(op.refs())
        rooms = _rooms(op, refs)
    for role, room in rooms.items():
        op.properties[role] = TileAttr.of(refs[role].tile.with_free(room.view))
    if isinstance(op, Reduce):
        op.axes = integer(len(_folded_reduction(refs["data"].tile.free, op.axes.value.data)[1]))
    if not all(room.fits for room in rooms.values()):
        _cut(op, {role: rooms[role] for role in _paired_roles(op)})


def _stage_what_cannot_be_cut(
    op: ChipInstruction, refs: dict[str, Ref], rooms: dict[str, Room], arch: Arch
) -> None:
    paired = _paired_roles(op)
    must_cut = any(not rooms[role].fits for role in paired)
    for role, ref in refs.items():
        is_awkward = role in rooms and role not in paired and not rooms[role].fits
        is_overwritten = must_cut and role != "dst" and staging.overwrites(refs["dst"], ref)
        if ref.offsets and role not in op.SCALES.values():
            _legalize(staging.stage_index(op, role), arch)
        elif is_awkward or is_overwritten:
            _require_stageable(op, role, ref)
            _legalize(staging.stage_in_tile(op, role, arch), arch)


def _require_stageable(op: ChipInstruction, role: str, ref: Ref) -> None:
    name, count = ref.describe(role), ref.pattern.elements
    if Memory.SBUF not in op.roles()[role].memories:
        message = f"{name} of {op.name} walks more dimensions than its descriptor has"
        raise error_at(op, f"{message}; use a plainer view of PSUM", "too-many-dimensions")
    dense = ref.with_tile(ref.tile.with_free(View.dense(ref.dtype, ref.tile.free.shape)))
    if count > 1 and not (room := _room(op, role, dense)).fits:
        raise error_at(
            op,
            f"{name} has {count} elements per partition, which are no product of counts that one "
            f"instruction takes (each at most {max(room.caps)}); split the operation",
            "tile-too-large",
        )


def _rooms(op: ChipInstruction, refs: dict[str, Ref]) -> dict[str, Room]:
    """The room of each operand that a descriptor walks."""
    walked = (*op.SLOTS, *op.SCALES.values())
    return {role: _room(op, role, refs[role]) for role in walked}


def _room(op: ChipInstruction, role: str, ref: Ref) -> Room:
    free = ref.tile.free
    if op.SCALES and (role in op.SCALES or role in op.SCALES.values()):
        return shapes.mx_room(free, is_indirect=ref.offsets is not None)
    rank = op.SLOTS[role].slot.rank
    if type(op) is penguin.QuantizeMxOp and free.offset % 2:
        return Room(free, ())  # it reads its 16-bit source in aligned pairs
    if role == "data" and isinstance(op, Reduce):
        kept, folded = _folded_reduction(free, op.axes.value.data)
        view = free.with_dims(kept + folded)
    elif role != "dst" and isinstance(op, Multiply) and op.depth(role) > 1:
        view = free.with_dims([free.dims[0], *shapes.descriptor_dims(free.dims[1:])])
    else:
        # A stream transpose needs the last dimension to repeat its data into whole blocks.
        return shapes.compute_room(
            free, rank - (role == "data" and type(op) is penguin.TransposeOp)
        )
    return shapes.room_as_it_is(view, rank)


def _folded_reduction(free: View, axes: int) -> tuple[shapes.Dims, shapes.Dims]:
    """The kept and the reduced dimensions. They never fold together, and one is reduced."""
    kept = fold(free.dims[:-axes])
    return kept and shapes.descriptor_dims(kept), shapes.descriptor_dims(free.dims[-axes:])


def _paired_roles(op: ChipInstruction) -> list[str]:
    """The roles whose elements correspond one to one, independently of the other elements."""
    accumulates = isinstance(op, Activating | Accumulating) and bool(op.command)
    is_deep = isinstance(op, Multiply) and op.depth("moving") > 1
    if accumulates or is_deep or op.INDIVISIBLE or any(r.offsets for _, r in op.refs()):
        return []
    return [role for role in op.SLOTS if role != "stationary"]


def _cut(op: Instruction, rooms: dict[str, Room]) -> None:
    parts, refs, pieces = op.parts(), dict(op.refs()), []
    for views in shapes.cut(list(rooms.values())):
        for role, view in zip(rooms, views, strict=True):
            parts[role] = refs[role].with_tile(refs[role].tile.with_free(view))
        pieces.append(op.of(op.location, **parts))
    replace(op, pieces)


def _split_by_mask(op: Shuffle) -> list[Shuffle]:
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
