"""Where an operand lies, once its buffer has been placed."""

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.neuron import Ref, Tile
from neuron_mlir.dialects.neuron.addresses import placed_tile
from neuron_mlir.passes.base import KernelPass, located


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
