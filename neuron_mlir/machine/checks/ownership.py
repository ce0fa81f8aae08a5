"""Which tile last wrote each byte, and so which reads find data that is not their own.

Beside each memory lies a plane of one-byte marks. Tiles take their marks in rotation, so data that
a tile inherits from one exactly `_MARKS` tiles older goes unnoticed.
"""

from collections import defaultdict
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from neuron_mlir.machine.checks.observed_operands import Chosen, ObservedOperand
from neuron_mlir.machine.checks.planes import Claim, Plane, word_of
from neuron_mlir.machine.checks.spaces import Rows, Site, Space, tiles_around
from neuron_mlir.machine.pages import zeroed_memory
from neuron_mlir.numerics.operand import Bytes, located
from neuron_mlir.numerics.views import View
from neuron_mlir.wire.image import TileInfo

_NOBODY, _ANYBODY = 0, 0xFF
"""The second marks what is written outside any tile: HBM, or all of a program without a table."""
_MARKS = _ANYBODY - 1


class Origin(Enum):
    unwritten = auto()
    overwritten = auto()
    """The manual tile had written there, and then another did."""
    inherited = auto()
    """Only another manual tile has written there."""


class Foreign(NamedTuple):
    """A read of data that its tile did not put there."""

    site: Site
    operand: ObservedOperand
    packed: bytes
    """A bit for each byte of the operand."""
    tile: TileInfo | None
    origin: Origin = Origin.unwritten
    writer: tuple[TileInfo, Site] | None = None

    def mask(self, shape: tuple[int, ...]) -> Chosen:
        """For cells of this shape, with their bytes as a last dimension."""
        shape = (*shape, self.operand.dtype.size)
        bits = np.unpackbits(np.frombuffer(self.packed, np.uint8), count=int(np.prod(shape)))
        return bits.view(np.bool_).reshape(shape)


class _Holder(NamedTuple):
    tile: TileInfo
    mark: int
    claim: Claim
    writes: dict[ObservedOperand, Site]
    """Kept for a manual tile only."""


class Ownership:
    def __init__(self) -> None:
        self._planes: dict[Space, Plane] = {}
        self._scratch: dict[Space, Bytes] = {}
        self._holders: dict[tuple[int, int], _Holder] = {}
        self._by_mark: defaultdict[tuple[Space, int], list[_Holder]] = defaultdict(list)
        self._masks: dict[bytes, bytes] = {}

    def write(
        self, site: Site, operand: ObservedOperand, rows: Rows | None, chosen: Chosen | None
    ) -> None:
        if (space := operand.space).is_given:
            return
        mark, plane, box = _ANYBODY, self._plane(space), operand.box
        is_whole = rows is None and chosen is None
        if numbers := _tiles_around(site, operand, writes=True):
            holder = self._holder(site, numbers[0], space)
            if holder.tile.is_manual:
                holder.writes.pop(operand, None)
                holder.writes[operand] = site
            mark = holder.mark
            plane.claim(holder.claim, (box or operand.footprint).columns, box if is_whole else None)
        if is_whole and isinstance(operand.locate, View):
            plane.note(operand.locate, mark)
            return
        shadow, word = plane.cells(operand.locate), word_of(mark, operand.dtype.size)
        if chosen is not None:
            shadow.store_where(np.full(len(chosen), word, shadow.cells.dtype), chosen)
        elif rows is not None:
            shadow.store(np.full_like(shadow.cells[rows], word), rows)
        else:
            shadow.fill(word)

    def read(self, site: Site, operand: ObservedOperand, rows: Rows | None) -> Foreign | None:
        if (space := operand.space).is_given:
            return None
        own = [self._holder(site, n, space) for n in _tiles_around(site, operand, writes=False)]
        if own and (box := operand.box) and own[0].claim.covers(box):
            return None
        plane, mark = self._plane(space), own[0].mark if own else _ANYBODY
        cells = plane.cells(operand.locate).cells
        if not (cells != word_of(mark, operand.dtype.size)).any():
            if own and box:
                plane.claim(own[0].claim, box.columns, box)
            return None
        marks = bytes_of_cells(cells)
        is_foreign = marks != _ANYBODY if own else marks == _NOBODY
        for holder in own:
            is_foreign &= marks != holder.mark
        if rows is not None:
            is_foreign[np.delete(np.arange(len(marks)), rows)] = False
        if operand.inside is not None:
            is_foreign[~operand.inside] = False
        if not is_foreign.any():
            return None
        packed = np.packbits(is_foreign).tobytes()
        found = Foreign(site, operand, self._masks.setdefault(packed, packed), None)
        if own:
            found = found._replace(tile=own[0].tile)
        if own and own[0].tile.is_manual:
            return self._traced(found, own[0], marks, is_foreign)
        return found

    def _traced(self, read: Foreign, own: _Holder, marks: Bytes, is_foreign: Chosen) -> Foreign:
        """`read` with the manual tile that wrote those bytes, if one did."""
        operand, is_foreign = read.operand, is_foreign & (marks != _NOBODY)
        if not is_foreign.any():
            return read
        if operand.space not in self._scratch:
            self._scratch[operand.space] = zeroed_memory(len(operand.space.memory))
        scratch = self._scratch[operand.space]
        located(operand.locate, scratch).fill(0)
        for write in own.writes:
            located(write.locate, scratch).fill(word_of(_ANYBODY, write.dtype.size))
        is_lost = is_foreign & (bytes_of_cells(located(operand.locate, scratch).cells) != 0)
        origin = Origin.overwritten if is_lost.any() else Origin.inherited
        chosen = is_lost if origin is Origin.overwritten else is_foreign
        if writer := self._writer(operand, int(marks[chosen][0])):
            return read._replace(origin=origin, writer=writer)
        return read

    def _writer(self, operand: ObservedOperand, mark: int) -> tuple[TileInfo, Site] | None:
        """The last write to part of `operand` by a manual tile with this mark."""
        box = operand.footprint
        for holder in reversed(self._by_mark[operand.space, mark]):
            span = holder.tile.span
            if span.start < box.columns.stop and box.columns.start < span.stop:
                for write, site in reversed(holder.writes.items()):
                    if len(write.footprint.shared_with(box)):
                        return holder.tile, site
                if not holder.tile.is_manual:
                    break
        return None

    def _holder(self, site: Site, number: int, space: Space) -> _Holder:
        if (holder := self._holders.get((site.core, number))) is None:
            tile = site.program.tiles[number]
            holder = _Holder(tile, len(self._holders) % _MARKS + 1, Claim(tile.span), {})
            self._holders[site.core, number] = holder
            self._by_mark[space, holder.mark].append(holder)
        return holder

    def _plane(self, space: Space) -> Plane:
        if (plane := self._planes.get(space)) is None:
            plane = self._planes[space] = Plane(len(space.memory))
        return plane


def _tiles_around(site: Site, operand: ObservedOperand, *, writes: bool) -> list[int]:
    if operand.space.core is None:
        return []
    return tiles_around(site, operand.space, operand.box or operand.footprint, writes=writes)


def bytes_of_cells(cells: np.ndarray) -> Bytes:
    """A view with the bytes of each cell as one more dimension."""
    return cells[..., np.newaxis].view(np.uint8)
