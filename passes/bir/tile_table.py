"""The debug table of a core's tiles: where each lies, and which bundles touch it."""

from dataclasses import dataclass
from functools import lru_cache

from xdsl.dialects.builtin import StringAttr, UnitAttr
from xdsl.ir import Attribute

from neuron_mlir.arch import Memory
from neuron_mlir.dialects import bir, isa
from neuron_mlir.dialects.neuron import AllocOp, buffer_of
from neuron_mlir.dialects.neuron.attributes import integer, integers, integers_of
from neuron_mlir.dialects.neuron.ops import display_name
from neuron_mlir.passes.bir.addresses import placed_tile

_UNIT = UnitAttr()
_text = lru_cache(4096)(StringAttr)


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
        for ref, writes in op.accesses():
            alloc = ref.buffer.owner
            if type(alloc) is not AllocOp or alloc.base is None or not (tile := placed_tile(ref)):
                continue
            low, high = tile.free.byte_extent()
            if (entry := self._entries.get(alloc)) is None:
                entry = self._entries[alloc] = _Entry(low, high, ([], []))
            elif low < entry.low or high > entry.high:
                entry.low, entry.high = min(entry.low, low), max(entry.high, high)
            entry.uses[writes].extend(uses)

    def ops(self) -> list[isa.TileOp]:
        """This empties the table."""
        return [_tile_op(alloc, self._entries.pop(alloc)) for alloc in list(self._entries)]


def _tile_op(alloc: AllocOp, entry: _Entry) -> isa.TileOp:
    (tile,), base = alloc.results, alloc.base
    assert base is not None
    buffer, (first, origin) = buffer_of(tile), integers_of(base)
    properties: dict[str, Attribute] = {
        "partitions": integers((first, first + buffer.partitions)),
        "span": integers((entry.low, entry.high)),
        "origin": integer(origin),
        "dtype": _text(buffer.dtype.value),
        "reads": isa.UsesAttr(tuple(entry.uses[0])),
        "writes": isa.UsesAttr(tuple(entry.uses[1])),
    }
    if name := display_name(tile):
        properties["name"] = _text(name)
    if buffer.memory is Memory.PSUM:
        properties["psum"] = _UNIT
    if alloc.address is not None:
        properties["manual"] = _UNIT
    return isa.TileOp.create(properties=properties, location=alloc.location)
