"""Where an operand lies, once its buffer has been placed."""

from functools import lru_cache

from neuron_mlir.arch import COMMON, Memory
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.neuron import Ref, Tile
from neuron_mlir.dialects.neuron.attributes import integers_of
from neuron_mlir.dialects.neuron.ops import allocation_of
from neuron_mlir.passes.base import KernelPass, located
from neuron_mlir.wire.addresses import Place


def placed_tile(ref: Ref) -> Tile | None:
    """The tile of `ref`, counted from the start of its memory, if its buffer has an address."""
    if type(ref.pattern) is bir.PhysicalAttr:
        return ref.pattern.data
    if (alloc := allocation_of(ref.buffer)) is not None and (base := alloc.base) is not None:
        return _moved(ref.tile, *integers_of(base))
    return ref.tile if ref.memory is Memory.HBM else None


def physical_tile(user: KernelPass, op: bir.BirOp, ref: Ref) -> Tile:
    try:
        tile = placed_tile(ref)
    except Error as error:
        raise located(error, op) from None
    if tile is None:
        raise user.not_ready(op, "uses a tile that has no address", "allocate-memory")
    return tile


def require_physical(user: KernelPass, op: bir.BirOp, ref: Ref) -> Tile:
    if type(ref.pattern) is not bir.PhysicalAttr:
        raise user.not_ready(op, "has a symbolic pattern", "lower-address-kinds")
    tile: Tile = ref.pattern.data
    return tile


def start_address(op: bir.BirOp, role: str, ref: Ref) -> int:
    """The address at which a bundle starts to walk a physical operand; in HBM, its offset.

    A descriptor names scales by the first partition of their quadrant.
    """
    tile = ref.tile
    byte = op.traversal(role, tile.free).offset * ref.dtype.size
    if ref.memory is Memory.HBM:
        return byte
    within = tile.start % COMMON.partitions_per_quadrant if role in op.SCALES.values() else 0
    return Place(ref.memory, tile.start - within, byte).address


@lru_cache(65536)
def _moved(tile: Tile, partitions: int, byte: int) -> Tile:
    elements, misaligned = divmod(byte, tile.free.dtype.size)
    if misaligned:
        raise Error(f"a tile at byte {byte} is not aligned for {tile.free.dtype}", "bad-address")
    free = tile.free._replace(offset=tile.free.offset + elements)
    return Tile(tile.start + partitions, tile.partitions, free, tile.step)
