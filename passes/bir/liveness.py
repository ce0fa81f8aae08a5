"""When each on-chip tile is live, and which of its bytes matter."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue

from neuron_mlir.arch import Memory
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.neuron import AllocOp, Ref, buffer_of
from neuron_mlir.dialects.neuron.locations import error_at
from neuron_mlir.dialects.neuron.ops import allocation_of


@dataclass(eq=False, slots=True)
class Lifetime:
    """A tile needs bytes [low, high) of its partitions from op `first` through op `last`."""

    alloc: AllocOp
    memory: Memory
    first: int
    last: int
    low: int
    high: int
    is_physical: bool = False
    """Its patterns have their addresses already, so its bytes count from the start of memory."""
    written: int = 0
    """For a tile with a fixed place: the bytes written in all its partitions so far, as bits."""
    inherits: bool = False
    """It has a fixed place, and may read there what an earlier tile left."""

    @property
    def is_fixed(self) -> bool:
        return self.is_physical or self.alloc.address is not None or self.alloc.base is not None


def lifetimes(ops: Sequence[bir.BirOp]) -> list[Lifetime]:
    """Those of the tiles that `ops` access, in order of first use."""
    found: dict[tuple[SSAValue, bool], Lifetime] = {}
    fixed: set[Lifetime] = set()
    for index, op in enumerate(ops):
        for ref, writes in op.accesses():
            key = ref.buffer, type(ref.pattern) is bir.PhysicalAttr
            lifetime = found.get(key)
            if lifetime is None and (memory := buffer_of(ref.buffer).memory) is Memory.HBM:
                continue
            low, high = ref.tile.free.byte_extent()
            if lifetime is not None:
                lifetime.last = index
                lifetime.low, lifetime.high = min(lifetime.low, low), max(lifetime.high, high)
            elif (alloc := allocation_of(ref.buffer)) is not None:
                lifetime = found[key] = Lifetime(alloc, memory, index, index, low, high, key[1])
                if lifetime.is_fixed:
                    fixed.add(lifetime)
            else:
                raise error_at(op, "a tile must come from neuron.alloc", "invalid-ir")
            if lifetime in fixed:
                _follow_contents(lifetime, op, ref, writes)
    return list(found.values())


def _follow_contents(lifetime: Lifetime, op: bir.BirOp, ref: Ref, writes: bool) -> None:
    tile = ref.tile
    low, high = tile.free.byte_extent()
    span = (1 << high - low) - 1 << low
    if not writes:
        lifetime.inherits |= bool(span & ~lifetime.written)
        return
    is_dense = tile.free.is_dense and tile.step == 1
    is_tall = tile.partitions == buffer_of(ref.buffer).partitions
    # An instruction may also read what it overwrites.
    is_partial = op.PARTIAL or any(
        other.alias or (other.buffer is ref.buffer and not op.roles()[role].writes)
        for role, other in op.refs()
    )
    if is_dense and is_tall and not is_partial:
        lifetime.written |= span
