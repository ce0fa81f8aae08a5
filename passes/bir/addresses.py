"""Where an operand lies, once its buffer has been placed."""

from collections.abc import Callable

from neuron_mlir.arch import HBM
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.neuron import Ref, Tile
from neuron_mlir.dialects.neuron.addresses import placed_in, placed_tile
from neuron_mlir.dialects.neuron.patterns import SplitPatternAttr
from neuron_mlir.dialects.neuron.refs import Touch
from neuron_mlir.passes.base import KernelPass, located


def physical_tile(user: KernelPass, op: bir.BirOp, ref: Ref) -> Tile:
    return _placed(user, op, placed_tile, ref)


def physical_pattern(user: KernelPass, op: bir.BirOp, touch: Touch) -> SplitPatternAttr:
    if (pattern := touch.pattern).IS_PHYSICAL:
        return pattern
    tile = pattern.data
    placed = tile if touch.memory is HBM else _placed(user, op, placed_in, touch.alloc, tile)
    return bir.PhysicalAttr.of(placed)


def _placed(
    user: KernelPass, op: bir.BirOp, place: Callable[..., Tile | None], *args: object
) -> Tile:
    try:
        tile = place(*args)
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
