"""Scratch tensors that stand in for operands which an instruction cannot take as they are."""

from math import prod

from xdsl.ir import Operation

from neuron_mlir.arch import COMMON, Arch, EngineType, Memory
from neuron_mlir.dialects import penguin
from neuron_mlir.dialects.instructions.base import ChipInstruction
from neuron_mlir.dialects.instructions.dma import Transfer
from neuron_mlir.dialects.instructions.folds import Exponential
from neuron_mlir.dialects.neuron import AliasOp, Buffer, EngineAttr, IndirectOp, Ref, RowsOp, Tile
from neuron_mlir.dialects.neuron.aliases import storage_of
from neuron_mlir.dialects.neuron.ops import manual_address
from neuron_mlir.numerics import mx
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import Shape, View
from neuron_mlir.passes.base import insert_before, new_buffer, replace
from neuron_mlir.passes.penguin.select_engines import place_transfer
from neuron_mlir.wire.enums import INDEX_TAG, TAG_SIZES

Moves = list[ChipInstruction]
"""The ops that fill or empty a scratch tensor. They are in the block, and not yet legal."""


def interferes(dst: Ref, src: Ref) -> bool:
    """Whether writing one piece of `dst` could change what a later piece reads from `src`."""
    if storage_of(dst.buffer) is not storage_of(src.buffer):
        both_placed = manual_address(dst.buffer) and manual_address(src.buffer)
        return bool(both_placed) and dst.memory is src.memory
    if dst.alias or src.alias:
        return True
    (dst_low, dst_high), (low, high) = dst.tile.free.byte_extent(), src.tile.free.byte_extent()
    return dst_low < high and low < dst_high


def overwrites(dst: Ref, src: Ref) -> bool:
    """Like `interferes`, for an op whose pieces may each work in place."""
    return interferes(dst, src) and (dst != src or 0 in dst.tile.free.strides)


def stage_in_tile(op: ChipInstruction, role: str, arch: Arch) -> Moves:
    """Put a dense SBUF tile in the place of a compute operand."""
    ref = op.ref(role)
    # Two SBUF sources must start on the same partition.
    sources = (other for _, other in op.refs()[1:] if other.memory is Memory.SBUF)
    anchor = ref if ref.memory is Memory.SBUF else next(sources, ref)
    start = anchor.first_partition if anchor.tile.partitions == ref.tile.partitions else 0
    # A dense row of narrow elements would be summed in pairs, and its length may be odd.
    widens = isinstance(op, Exponential) and role == "data"
    scratch = _scratch_tile(op, DType.float32 if widens else ref.dtype, start, ref.shape)
    if role not in op.SCALES.values():
        # The copy back writes every element, so those that the op skips must be there already.
        preset: Moves = [_copy(op, scratch, ref)] if role in op.PARTIAL else []
        insert_before(op, preset)
        return preset + _substitute(op, role, scratch, [_copy(op, *_ordered(op, role, scratch))])
    # The partitions between one quadrant's scales and the next's may hold other scales.
    moves: Moves = []
    for first in range(0, ref.tile.partitions, COMMON.partitions_per_quadrant):
        dst, src = (
            side.with_tile(Tile(side.tile.start + first, mx.SCALE_ROWS, side.tile.free))
            for side in _ordered(op, role, scratch)
        )
        moves.append(_transfer(op, dst, src, arch))
    return _substitute(op, role, scratch, moves)


def stage_in_hbm(op: ChipInstruction, role: str, arch: Arch, rows: int = 0) -> Moves:
    """Put a dense HBM buffer in the place of an operand of a transfer or of a sequencer."""
    ref = op.ref(role)
    shape = (rows, prod(ref.shape) // rows) if rows else ref.shape
    scratch = new_buffer(op, Buffer(Memory.HBM, ref.dtype, shape), "staged")
    keeps = role == "dst" and ("skips" in op.properties or "adds" in op.properties)
    keeps |= role in op.PARTIAL
    insert_before(op, old := [_transfer(op, scratch, ref, arch)] if keeps else [])
    move = _transfer(op, *_ordered(op, role, scratch), arch)
    return [*old, *_substitute(op, role, scratch, [move])]


def stage_by_dma(op: ChipInstruction, role: str, arch: Arch) -> Moves:
    """Put a dense SBUF tile in the place of an operand that no compute engine need reach."""
    ref = op.ref(role)
    scratch = _scratch_tile(op, ref.dtype, 0, ref.shape)
    return _substitute(op, role, scratch, [_transfer(op, *_ordered(op, role, scratch), arch)])


def stage_row_index(op: ChipInstruction, role: str, arch: Arch) -> Moves:
    """Make a transfer's index what a bundle takes: dense words from partition 0."""
    ref = op.ref(role)
    index, rows = ref.rows, ref.alias
    assert index is not None and isinstance(rows, RowsOp)
    if _holds_words(index) and index.first_partition == 0 and index.tile.step == 1:
        return []
    scratch = _scratch_tile(op, _word_type(index), 0, index.shape)
    move = _transfer(op, scratch, index, arch)
    alias = RowsOp.of(
        op.location, rows.source, scratch.buffer, pattern=scratch.pattern, stride=rows.stride
    )
    return _realias(op, role, alias, move)


def _word_type(index: Ref) -> DType:
    return index.dtype if index.dtype.size == TAG_SIZES[INDEX_TAG] else DType.int32


def _holds_words(index: Ref) -> bool:
    return _word_type(index) is index.dtype and index.tile.free.is_dense


def stage_index(op: ChipInstruction, role: str) -> Moves:
    """Make an indirect operand's index what a descriptor takes: dense words beside the data."""
    ref = op.ref(role)
    index = ref.offsets
    assert index is not None
    if _holds_words(index) and index.first_partition == ref.first_partition:
        return []
    scratch = _scratch_tile(op, _word_type(index), ref.first_partition, index.shape)
    copy = _copy(op, scratch, index)
    alias = IndirectOp.of(
        op.location, storage_of(ref.buffer), scratch.buffer, pattern=scratch.pattern
    )
    return _realias(op, role, alias, copy)


def _realias(op: ChipInstruction, role: str, alias: AliasOp, move: ChipInstruction) -> Moves:
    old = op.ref(role)
    assert old.alias is not None
    alias.properties = old.alias.properties | alias.properties
    insert_before(op, [move, alias])
    op.set_ref(role, Ref(alias.result, old.pattern))
    if old.alias and not old.buffer.uses:
        replace(old.alias, [])
    return [move]


def _scratch_tile(before: Operation, dtype: DType, start: int, shape: Shape) -> Ref:
    partitions, *free = shape
    whole = new_buffer(before, Buffer(Memory.SBUF, dtype, (start + partitions, *free)), "staged")
    return whole.with_tile(Tile(start, partitions, View.dense(dtype, free)))


def _ordered(op: ChipInstruction, role: str, scratch: Ref) -> tuple[Ref, Ref]:
    """The destination and the source of the move between an operand and its stand-in."""
    return (op.ref(role), scratch) if op.roles()[role].writes else (scratch, op.ref(role))


def _substitute(op: ChipInstruction, role: str, scratch: Ref, moves: Moves) -> Moves:
    assert op.next_op is not None
    insert_before(op.next_op if op.roles()[role].writes else op, moves)
    op.set_ref(role, scratch)
    for move in moves:
        move.properties.update(op.orderings)
    return moves


def _copy(user: Operation, dst: Ref, src: Ref) -> ChipInstruction:
    return penguin.CopyOp.of(user.location, dst=dst, src=src, engine=EngineAttr.of(EngineType.DVE))


def _transfer(user: Operation, dst: Ref, src: Ref, arch: Arch) -> ChipInstruction:
    transfer = penguin.DmaOp.of(user.location, dst=dst, src=src, skips=user.properties.get("skips"))
    assert isinstance(transfer, Transfer)
    place_transfer(transfer, arch)
    return transfer
