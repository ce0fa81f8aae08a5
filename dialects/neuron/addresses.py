"""Where an operand lies, once its buffer has an address."""

from neuron_mlir.arch import HBM
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron.attributes import integers_of
from neuron_mlir.dialects.neuron.ops import AllocOp, allocation_of
from neuron_mlir.dialects.neuron.patterns import Tile
from neuron_mlir.dialects.neuron.refs import Ref


def placed_tile(ref: Ref) -> Tile | None:
    """The tile of `ref`, counted from the start of its memory, if its buffer has an address."""
    if ref.pattern.IS_PHYSICAL or ref.memory is HBM:
        return ref.tile
    return placed_in(allocation_of(ref.buffer), ref.tile)


def placed_in(alloc: AllocOp | None, tile: Tile) -> Tile | None:
    """The same, for a symbolic tile on chip."""
    if alloc is None or (base := alloc.base) is None:
        return None
    partitions, byte = integers_of(base)
    elements, misaligned = divmod(byte, tile.free.dtype.size)
    if misaligned:
        raise Error(f"a tile at byte {byte} is not aligned for {tile.free.dtype}", "bad-address")
    return tile.moved(partitions, elements)
