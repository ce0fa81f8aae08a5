"""Which manual tiles of a trace share data. While that stays the same, addresses do not matter."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from xdsl.ir import Block, SSAValue

from neuron_mlir.dialects.neuron import AllocOp, Buffer, Instruction, buffer_of
from neuron_mlir.dialects.neuron.aliases import storage_of
from neuron_mlir.dialects.neuron.loops import carrying_loop, in_order
from neuron_mlir.dialects.neuron.ops import manual_address


class _Extent(NamedTuple):
    buffer: Buffer
    partitions: range
    bytes: range
    life: range
    """The ops during which its data matter: from the start, if it is read before it is written."""


class Overlaps:
    def __init__(self, block: Block) -> None:
        self._block = block

    def are_alike(self, tile: SSAValue, others: "Overlaps", other: SSAValue) -> bool:
        """Whether `other` lies among the tiles of its trace as `tile` does in this one."""
        if manual_address(tile) == manual_address(other):
            return True
        return set(self._around(tile)) == set(others._around(other))

    def _around(self, tile: SSAValue) -> Iterator[tuple[Buffer, int, int]]:
        if (own := self._extents.get(tile)) is None:
            return
        for each in self._extents.values():
            if (
                _meet(own.life, each.life)
                and _meet(own.bytes, each.bytes)
                and _meet(own.partitions, each.partitions)
                and own.buffer.memory is each.buffer.memory
                and each is not own
            ):
                rows = each.partitions.start - own.partitions.start
                yield each.buffer, rows, each.bytes.start - own.bytes.start

    @cached_property
    def _extents(self) -> dict[SSAValue, _Extent]:
        times = {op: time for time, op in enumerate(in_order(self._block))}
        lives: dict[SSAValue, range] = {}
        for op, time in times.items():
            accesses = op.accesses() if isinstance(op, Instruction) else []
            for ref, is_write in sorted(accesses, key=lambda access: access[1]):
                tile = storage_of(ref.buffer)
                if isinstance(alloc := tile.owner, AllocOp) and alloc.address:
                    start = lives[tile].start if tile in lives else time * is_write
                    loop = carrying_loop(alloc, op)
                    last = loop and loop.body.block.last_op
                    lives[tile] = range(start, (times[last] if last else time) + 1)
        return {tile: _extent(tile, life) for tile, life in lives.items()}


def _extent(tile: SSAValue, life: range) -> _Extent:
    buffer, address = buffer_of(tile), manual_address(tile)
    assert address is not None
    partition, byte = address
    partitions = range(partition, partition + buffer.partitions)
    return _Extent(buffer, partitions, range(byte, byte + buffer.partition_bytes), life)


def _meet(first: range, second: range) -> bool:
    return first.start < second.stop and second.start < first.stop
