"""The debug table of a core's tiles: where each lies, and which bundles touch it."""

from dataclasses import dataclass

from neuron_mlir.dialects import bir
from neuron_mlir.dialects.neuron import AllocOp, buffer_of
from neuron_mlir.dialects.neuron.addresses import placed_tile
from neuron_mlir.dialects.neuron.attributes import integers_of
from neuron_mlir.dialects.neuron.locations import stack_of
from neuron_mlir.dialects.neuron.names import display_name
from neuron_mlir.passes.isa.listings import Listing
from neuron_mlir.wire.image import TileInfo


@dataclass(slots=True)
class _Entry:
    low: int
    high: int
    uses: tuple[list[int], list[int]]
    """The reads and the writes."""


class TileTable:
    def __init__(self) -> None:
        self._entries: dict[AllocOp, _Entry] = {}

    def add(self, op: bir.BirOp, uses: range) -> None:
        for touch in op.touches:
            if (alloc := touch.alloc) is None or "base" not in alloc.properties:
                continue
            low, high = touch.pattern.low, touch.pattern.high
            if not touch.pattern.IS_PHYSICAL and (tile := placed_tile(touch.ref)):
                low, high = tile.free.byte_extent()
            if (entry := self._entries.get(alloc)) is None:
                entry = self._entries[alloc] = _Entry(low, high, ([], []))
            elif low < entry.low or high > entry.high:
                entry.low, entry.high = min(entry.low, low), max(entry.high, high)
            entry.uses[touch.writes].extend(uses)

    def empty_into(self, listing: Listing) -> None:
        for alloc in list(self._entries):
            listing.add_tile(_described(alloc, self._entries.pop(alloc)), alloc.location)


def _described(alloc: AllocOp, entry: _Entry) -> TileInfo:
    (tile,), base = alloc.results, alloc.base
    assert base is not None
    buffer, (first, origin), (reads, writes) = buffer_of(tile), integers_of(base), entry.uses
    return TileInfo(
        display_name(tile),
        stack_of(alloc),
        buffer.memory,
        range(first, first + buffer.partitions),
        range(entry.low, entry.high),
        origin,
        buffer.dtype,
        alloc.address is not None,
        tuple(reads),
        tuple(writes),
    )
