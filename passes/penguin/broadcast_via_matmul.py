"""broadcast-via-matmul: a row for all partitions is `ones.T @ row`, where that costs less.

A transfer with a step of 0 keeps the DMA engines as long as a whole tile would. The Tensor engine
does the same in a cycle or two for each element, but into PSUM. So this applies if the tile is only
read by arithmetic of the Vector engine that can take it from there, and if both memories have room.
It pays if the result comes sooner even at the throttled rate, and the busiest unit gets no busier.
A product with one is exact.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.dialects.builtin import BoolAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from neuron_mlir.arch import Arch, EngineType, Memory
from neuron_mlir.dialects import penguin
from neuron_mlir.dialects.instructions.compute import ScalarTensorTensor, Scan, TensorTensor
from neuron_mlir.dialects.neuron import AllocOp, AluOpAttr, Buffer, Ref, Tile, TileAttr, buffer_of
from neuron_mlir.dialects.neuron.attributes import immediate
from neuron_mlir.dialects.neuron.instruction import Parts
from neuron_mlir.dialects.neuron.loops import outside_loops
from neuron_mlir.dialects.neuron.ops import is_seen_elsewhere
from neuron_mlir.dialects.neuron.roles import Shape
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import View
from neuron_mlir.passes.analysis.costs import cost_on, matmul_nanoseconds
from neuron_mlir.passes.analysis.lifetimes import lifetimes
from neuron_mlir.passes.base import KernelPass, insert_before, new_buffer, replace
from neuron_mlir.passes.penguin.optimizing import is_whole_tile
from neuron_mlir.timing.cost import Cost
from neuron_mlir.timing.timeline import Numbers
from neuron_mlir.wire.enums import GPSIMD_ONLY_OPS, Alu

_FLOATS = (DType.float32, DType.bfloat16, DType.float16)
_CELL = DType.float32
_SBUF_SHARE = 0.9  # of a fuller one, the tile of ones might cause a spill
_PSUM_SHARE = 0.5  # the rest lets iterations overlap


@dataclass(frozen=True)
class BroadcastViaMatmulPass(KernelPass):
    """Turn transfers that repeat one partition of SBUF into matmuls."""

    name = "broadcast-via-matmul"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        ops = self.ops_of(kernel, "penguin", penguin.PenguinOp)
        found = {op: readers for op in ops if _repeats_a_row(op) and (readers := _readers(op))}
        if (
            not found
            or _free_bytes(ops, Memory.SBUF, 1, _SBUF_SHARE * arch.core.statebuf.usable_size).min()
            < 0
        ):
            return
        psum, places = arch.core.psumbuf, {op: place for place, op in enumerate(ops)}
        free = _free_bytes(ops, Memory.PSUM, psum.bank_size, _PSUM_SHARE * psum.partition_size)
        loads = _Loads(ops, arch)
        ones: dict[DType, Ref] = {}
        for op, readers in found.items():
            size = (
                -(-op.ref("dst").pattern.elements * _CELL.size // psum.bank_size) * psum.bank_size
            )
            during = free[places[op] : max(map(places.__getitem__, readers)) + 1]
            if during.min() < size or not all(map(_only_reads_sbuf, readers)):
                continue
            if loads.take_over(op, readers):
                during -= size
                if (dtype := op.ref("src").dtype) not in ones:
                    ones[dtype] = _fill_ones(outside_loops(op), dtype, arch)
                _multiply(op, readers, ones[dtype], psum.bank_size // _CELL.size)


def _repeats_a_row(op: penguin.PenguinOp) -> bool:
    """Into all of a tile of its own, with no wish of the author's about the transfer."""
    if type(op) is not penguin.DmaOp or op.properties.keys() != {"dst", "src"}:
        return False
    if op.touches[1].pattern.data.step:
        return False
    dst, src = op.ref("dst"), op.ref("src")
    return (
        src.memory is Memory.SBUF
        and src.tile.step == src.first_partition == 0
        and src.tile.partitions == dst.tile.partitions
        and src.is_plain_row
        and src.dtype is dst.dtype in _FLOATS
        and src.dtype is buffer_of(dst.buffer).dtype
        and is_whole_tile(dst)
        and isinstance(dst.buffer.owner, AllocOp)
        and dst.buffer.owner.parent is op.parent
        and not is_seen_elsewhere(dst.buffer)
    )


def _readers(op: penguin.PenguinOp) -> list[penguin.PenguinOp]:
    """Those of its tile, if they all compute with it in float32 on the Vector engine."""
    tile, readers = op.ref("dst"), []
    for user in (use.operation for use in tile.buffer.uses if use.operation is not op):
        if not isinstance(user, penguin.PenguinOp) or user.parent is not op.parent:
            return []
        (role, ref), *again = (pair for pair in user.refs() if pair[1].buffer is tile.buffer)
        is_operand = user.roles()[role].shape is Shape.SAME and not user.roles()[role].writes
        if again or not is_operand or ref.dtype is not tile.dtype or not _is_arithmetic(user):
            return []
        readers.append(user)
    return readers


def _is_arithmetic(op: penguin.PenguinOp) -> bool:
    operators = (value.data for value in op.properties.values() if isinstance(value, AluOpAttr))
    return (
        isinstance(op, TensorTensor | ScalarTensorTensor | Scan)
        and op.runs_on is EngineType.DVE
        and not any(each.is_bitvec or Alu[each] in GPSIMD_ONLY_OPS for each in operators)
    )


def _only_reads_sbuf(op: penguin.PenguinOp) -> bool:
    """An instruction has one port for reading PSUM."""
    return all(each.writes or each.memory is Memory.SBUF for each in op.touches)


def _free_bytes(
    ops: Sequence[penguin.PenguinOp], memory: Memory, unit: int, room: float
) -> Numbers:
    """At each op. Tiles with addresses leave only gaps, which in PSUM are of no use."""
    changes = np.zeros(len(ops) + 1, np.int64)
    for tile in (tile for tile in lifetimes(ops) if tile.memory is memory):
        size = int(room) if tile.is_fixed and memory is Memory.PSUM else tile.high
        changes[[tile.first, tile.last + 1]] += np.array([1, -1]) * -(-size // unit) * unit
    free: Numbers = int(room) - changes.cumsum()
    return free


class _Loads:
    """The work of each engine, and under None that of DMA."""

    def __init__(self, ops: Sequence[penguin.PenguinOp], arch: Arch) -> None:
        self._arch = arch
        self._work: defaultdict[EngineType | None, float] = defaultdict(float)
        for op in ops:
            cost = self._cost(op)
            self._work[None if cost.unit.is_dma else op.runs_on] += cost.busy
            self._work[op.runs_on] += cost.issue

    def _cost(self, op: penguin.PenguinOp) -> Cost:
        return cost_on(op, op.runs_on, self._arch)

    def take_over(self, op: penguin.PenguinOp, readers: Sequence[penguin.PenguinOp]) -> bool:
        """Move a transfer's work to the Tensor and the Vector engine, if that pays."""
        tile, transfer, loss = op.ref("dst"), self._cost(op), 0.0
        cells = AllocOp.of(buffer_of(tile.buffer)._replace(memory=Memory.PSUM, dtype=_CELL)).result
        for reader in readers:
            trial = type(reader).of(**_moved(reader, tile.buffer, cells))
            loss += self._cost(trial).busy - self._cost(reader).busy
            trial.erase()
        matmul = matmul_nanoseconds(tile.dtype, tile.pattern.elements, self._arch)
        changes = {None: -transfer.busy, op.runs_on: -transfer.issue}
        changes |= {EngineType.PE: matmul, EngineType.DVE: loss}
        after = {unit: self._work[unit] + change for unit, change in changes.items()}
        latency = transfer.issue + transfer.lead + transfer.busy + transfer.tail
        is_busier = max(after.values()) > max(*self._work.values(), latency)
        if is_busier or 2 * matmul + loss >= latency:
            return False
        self._work.update(after)
        return True


def _moved(reader: penguin.PenguinOp, tile: SSAValue, in_psum: SSAValue) -> Parts:
    parts = reader.parts()
    for role, ref in reader.refs():
        if ref.buffer is tile:
            cells = ref.tile.with_free(ref.tile.free._replace(dtype=_CELL))
            parts[role] = Ref(in_psum, TileAttr.of(cells))
    return parts


def _fill_ones(before: Operation, dtype: DType, arch: Arch) -> Ref:
    shape = 1, arch.core.pe.dimensions.num_cols
    ones = new_buffer(before, Buffer(Memory.SBUF, dtype, shape), "ones")
    insert_before(before, [penguin.FillOp.of(before.location, dst=ones, value=immediate(1.0))])
    return ones


def _multiply(
    op: penguin.PenguinOp, readers: Sequence[penguin.PenguinOp], ones: Ref, width: int
) -> None:
    """One matmul for each bank of `width` cells."""
    dst, src = op.ref("dst"), op.ref("src")
    partitions, count = dst.tile.partitions, dst.pattern.elements
    shape = buffer_of(dst.buffer).shape
    wide = new_buffer(op, Buffer(Memory.PSUM, _CELL, shape), "broadcast")

    def part(ref: Ref, rows: int, start: int, size: int) -> Ref:
        view = View.dense(ref.dtype, [size], ref.tile.free.offset + start)
        return ref.with_tile(Tile(ref.tile.start, rows, view))

    pieces = ((start, min(width, count - start)) for start in range(0, count, width))
    matmuls = [
        penguin.MatmulOp.of(
            op.location,
            dst=part(wide, partitions, *piece),
            stationary=part(ones, 1, 0, partitions),
            moving=part(src, 1, *piece),
            accumulate=BoolAttr.from_bool(False),
        )
        for piece in pieces
    ]
    for reader in readers:
        for role, ref in _moved(reader, dst.buffer, wide.buffer).items():
            if isinstance(ref, Ref) and ref.buffer is wide.buffer:
                reader.set_ref(role, ref)
    replace(op, matmuls)
    assert isinstance(dst.buffer.owner, AllocOp)
    replace(dst.buffer.owner, [])
