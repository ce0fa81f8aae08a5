"""When each on-chip tile is live, and which of its bytes matter."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

from xdsl.ir import Operation

from neuron_mlir.arch import HBM, Memory
from neuron_mlir.dialects.neuron import AllocOp, LoopOp, buffer_of
from neuron_mlir.dialects.neuron.instruction import Instruction
from neuron_mlir.dialects.neuron.locations import error_at
from neuron_mlir.dialects.neuron.loops import carrying_loop, loops_around
from neuron_mlir.dialects.neuron.refs import Touch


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
    is_fixed: bool = False
    """That, or its allocation has an address."""
    written: int = 0
    """For a tile with a fixed place: the bytes written in all its partitions so far, as bits."""
    inherits: bool = False
    """It has a fixed place, and may read there what an earlier tile left."""


class Periods:
    """The indices of ops over which a value must be kept, which takes in loops that share it."""

    def __init__(self, ops: Sequence[Operation]) -> None:
        self._ops = ops
        self._spans: dict[LoopOp, list[int]] = {}
        block, loops = None, list[LoopOp]()
        for index, op in enumerate(ops):
            if op.parent is not block:
                block, loops = op.parent, list(loops_around(op))
            for loop in loops:
                self._spans.setdefault(loop, [index, index])[1] = index

    def widened(self, definition: Operation | None, first: int, last: int) -> tuple[int, int]:
        """For a value used from `first` to `last`. Without a definition, all loops share it."""
        if not self._spans:
            return first, last

        def span(index: int) -> Sequence[int]:
            op = self._ops[index]
            loop = carrying_loop(definition, op) if definition else [None, *loops_around(op)][-1]
            return self._spans[loop] if loop else (index, index)

        return span(first)[0], span(last)[1]


def lifetimes(ops: Sequence[Instruction]) -> list[Lifetime]:
    """Those of the tiles that `ops` access, in the order in which they begin."""
    found: dict[tuple[AllocOp | None, bool], Lifetime] = {}
    for index, op in enumerate(ops):
        for touch in op.touches:
            if touch.memory is HBM:
                continue
            alloc, pattern = touch.alloc, touch.pattern
            if (lifetime := found.get(key := (alloc, pattern.IS_PHYSICAL))) is None:
                if alloc is None:
                    raise error_at(op, "a tile must come from neuron.alloc", "invalid-ir")
                is_fixed = key[1] or "address" in alloc.properties or "base" in alloc.properties
                lifetime = found[key] = Lifetime(
                    alloc, touch.memory, index, index, pattern.low, pattern.high, key[1], is_fixed
                )
            lifetime.last = index
            if pattern.low < lifetime.low:
                lifetime.low = pattern.low
            if pattern.high > lifetime.high:
                lifetime.high = pattern.high
            if lifetime.is_fixed:
                _follow_contents(lifetime, op, touch)
    periods = Periods(ops)
    for tile in found.values():
        definition = None if tile.inherits else tile.alloc
        tile.first, tile.last = periods.widened(definition, tile.first, tile.last)
    return sorted(found.values(), key=attrgetter("first"))


def _follow_contents(lifetime: Lifetime, op: Instruction, touch: Touch) -> None:
    low, high, tile = touch.pattern.low, touch.pattern.high, touch.pattern.data
    span = (1 << high - low) - 1 << low
    if not touch.writes:
        lifetime.inherits |= bool(span & ~lifetime.written)
        return
    if not span & ~lifetime.written:
        return
    is_dense = tile.free.is_dense and tile.step == 1
    is_tall = tile.partitions == buffer_of(touch.buffer).partitions
    # An instruction may also read what it overwrites.
    reads_too = any(other.buffer is touch.buffer and not other.writes for other in op.touches)
    if is_dense and is_tall and not (op.PARTIAL or op.has_alias or reads_too):
        lifetime.written |= span
