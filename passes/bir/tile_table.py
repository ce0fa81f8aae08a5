"""The debug table of a core's tiles: where each lies, and which bundles touch it."""

from dataclasses import dataclass, field

from xdsl.dialects.builtin import StringAttr, UnitAttr
from xdsl.ir import Attribute, SSAValue

from neuron_mlir.arch import Memory
from neuron_mlir.dialects import bir, isa
from neuron_mlir.dialects.neuron import AllocOp, buffer_of
from neuron_mlir.dialects.neuron.attributes import integer, integers, integers_of
from neuron_mlir.dialects.neuron.ops import display_name
from neuron_mlir.passes.bir.addresses import placed_tile
from neuron_mlir.wire.image import pack_uses


@dataclass(slots=True)
class _Entry:
    alloc: AllocOp
    low: int
    high: int
    uses: tuple[list[int], list[int]] = field(default_factory=lambda: ([], []))
    """The reads and the writes."""


class TileTable:
    def __init__(self) -> None:
        self._entries: dict[SSAValue, _Entry] = {}

    def add(self, op: bir.BirOp, bundles: range) -> None:
        uses = pack_uses((op.runs_on, index) for index in bundles)
        for ref, writes in op.accesses():
            alloc = ref.buffer.owner
            if type(alloc) is not AllocOp or alloc.base is None or not (tile := placed_tile(ref)):
                continue
            low, high = tile.free.byte_extent()
            if (entry := self._entries.get(ref.buffer)) is None:
                entry = self._entries[ref.buffer] = _Entry(alloc, low, high)
            entry.low, entry.high = min(entry.low, low), max(entry.high, high)
            entry.uses[writes].extend(uses)

    def ops(self) -> list[isa.TileOp]:
        return list(map(_tile_op, self._entries.values()))


def _tile_op(entry: _Entry) -> isa.TileOp:
    alloc, buffer = entry.alloc, buffer_of(entry.alloc.results[0])
    assert alloc.base is not None
    first, origin = integers_of(alloc.base)
    properties: dict[str, Attribute] = {
        "partitions": integers((first, first + buffer.partitions)),
        "span": integers((entry.low, entry.high)),
        "origin": integer(origin),
        "dtype": StringAttr(buffer.dtype.value),
        "reads": integers(tuple(entry.uses[0])),
        "writes": integers(tuple(entry.uses[1])),
    }
    if name := display_name(alloc.results[0]):
        properties["name"] = StringAttr(name)
    if buffer.memory is Memory.PSUM:
        properties["psum"] = UnitAttr()
    if alloc.address is not None:
        properties["manual"] = UnitAttr()
    return isa.TileOp.create(properties=properties, location=alloc.location)
