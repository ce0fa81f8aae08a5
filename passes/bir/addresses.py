"""Where an operand lies, once its buffer has been placed."""

from functools import lru_cache

from neuron_mlir.arch import Memory
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.neuron import Ref, Tile
from neuron_mlir.dialects.neuron.attributes import integers_of
from neuron_mlir.dialects.neuron.locations import error_at
from neuron_mlir.dialects.neuron.ops import allocation_of
from neuron_mlir.passes.base import KernelPass


def physical_tile(user: KernelPass, op: bir.BirOp, ref: Ref) -> Tile:
    """The tile of `ref`, counted from the start of its memory."""
    if type(ref.pattern) is bir.PhysicalAttr or ref.memory is Memory.HBM:
        return ref.tile
    alloc = allocation_of(ref.buffer)
    if alloc is None or alloc.base is None:
        raise user.not_ready(op, "uses a tile that has no address", "allocate-memory")
    partition, byte = integers_of(alloc.base)
    if byte % ref.dtype.size:
        raise error_at(op, f"a tile at byte {byte} is not aligned for {ref.dtype}", "bad-address")
    return _moved(ref.tile, partition, byte // ref.dtype.size)


def require_physical(user: KernelPass, op: bir.BirOp, ref: Ref) -> Tile:
    if type(ref.pattern) is not bir.PhysicalAttr:
        raise user.not_ready(op, "has a symbolic pattern", "lower-address-kinds")
    tile: Tile = ref.pattern.data
    return tile


@lru_cache(65536)
def _moved(tile: Tile, partitions: int, elements: int) -> Tile:
    free = tile.free._replace(offset=tile.free.offset + elements)
    return Tile(tile.start + partitions, tile.partitions, free, tile.step)
