"""Where an operand lies, once its buffer has an address."""

from functools import lru_cache

from neuron_mlir.arch import Memory
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron import Ref, Tile
from neuron_mlir.dialects.neuron.attributes import integers_of
from neuron_mlir.dialects.neuron.ops import allocation_of


def placed_tile(ref: Ref) -> Tile | None:
    """The tile of `ref`, counted from the start of its memory, if its buffer has an address."""
    if ref.pattern.IS_PHYSICAL:
        return ref.tile
    if (alloc := allocation_of(ref.buffer)) is not None and (base := alloc.base) is not None:
        return _moved(ref.tile, *integers_of(base))
    return ref.tile if ref.memory is Memory.HBM else None


@lru_cache(65536)
def _moved(tile: Tile, partitions: int, byte: int) -> Tile:
    elements, misaligned = divmod(byte, tile.free.dtype.size)
    if misaligned:
        raise Error(f"a tile at byte {byte} is not aligned for {tile.free.dtype}", "bad-address")
    free = tile.free._replace(offset=tile.free.offset + elements)
    return Tile(tile.start + partitions, tile.partitions, free, tile.step)
