"""When each on-chip tile is live, and which of its bytes matter."""

from collections.abc import Sequence
from dataclasses import dataclass

from neuron_mlir.arch import Memory
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.neuron import AllocOp, buffer_of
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


def lifetimes(ops: Sequence[bir.BirOp]) -> list[Lifetime]:
    """Those of the tiles that `ops` access, in order of first use."""
    found: dict[object, Lifetime] = {}
    for index, op in enumerate(ops):
        for _, ref in op.refs():
            lifetime = found.get(ref.buffer)
            if lifetime is None and (memory := buffer_of(ref.buffer).memory) is Memory.HBM:
                continue
            low, high = ref.tile.free.byte_extent()
            if type(ref.pattern) is bir.PhysicalAttr:
                continue  # it has its address, and no longer depends on its buffer's
            if lifetime is not None:
                lifetime.last = index
                lifetime.low, lifetime.high = min(lifetime.low, low), max(lifetime.high, high)
            elif (alloc := allocation_of(ref.buffer)) is not None:
                found[ref.buffer] = Lifetime(alloc, memory, index, index, low, high)
            else:
                raise error_at(op, "a tile must come from neuron.alloc", "invalid-ir")
    return list(found.values())
