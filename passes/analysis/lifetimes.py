"""When each on-chip tile is live, and which of its bytes matter."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from neuron_mlir.arch import Memory
from neuron_mlir.dialects.neuron import AllocOp, LoopOp, Ref, buffer_of
from neuron_mlir.dialects.neuron.instruction import Instruction
from neuron_mlir.dialects.neuron.locations import error_at
from neuron_mlir.dialects.neuron.loops import carrying_loop, loops_around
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


class Periods:
    """The indices of ops over which a value must be kept, which takes in loops that share it."""

    def __init__(self, ops: Sequence[Operation]) -> None:
        self._ops = ops
        self._spans: dict[LoopOp, list[int]] = {}
        for index, op in enumerate(ops):
            for loop in loops_around(op):
                self._spans.setdefault(loop, [index, index])[1] = index

    def widened(self, definition: Operation | None, first: int, last: int) -> tuple[int, int]:
        """For a value used from `first` to `last`. Without a definition, all loops share it."""

        def span(index: int) -> Sequence[int]:
            op = self._ops[index]
            loop = carrying_loop(definition, op) if definition else [None, *loops_around(op)][-1]
            return self._spans[loop] if loop else (index, index)

        return (span(first)[0], span(last)[1]) if self._spans else (first, last)


def lifetimes(ops: Sequence[Instruction]) -> list[Lifetime]:
    """Those of the tiles that `ops` access, in the order in which they begin."""
    found: dict[tuple[SSAValue, bool], Lifetime] = {}
    fixed: set[Lifetime] = set()
    for index, op in enumerate(ops):
        for ref, writes in op.touched():
            key = ref.buffer, ref.pattern.IS_PHYSICAL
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
    periods = Periods(ops)
    for tile in found.values():
        definition = None if tile.inherits else tile.alloc
        tile.first, tile.last = periods.widened(definition, tile.first, tile.last)
    return sorted(found.values(), key=lambda tile: tile.first)


def _follow_contents(lifetime: Lifetime, op: Instruction, ref: Ref, writes: bool) -> None:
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
