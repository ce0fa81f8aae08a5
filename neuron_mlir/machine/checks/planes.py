"""A plane of one-byte marks, laid out like a memory, that is filled in only when it is read.

Nearly every read finds what its own tile has written, and the tile's own record tells that. So a
write is only noted, and most runs never touch the plane.
"""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field

from neuron_mlir.machine.checks.spaces import Box
from neuron_mlir.machine.pages import zeroed_memory
from neuron_mlir.numerics.operand import Bytes, Locate, Operand, located
from neuron_mlir.numerics.views import View

_EVERY_BYTE = {1: 0x01, 2: 0x0101, 4: 0x01010101}
_MOST_ROW_RANGES = 8


def word_of(mark: int, size: int) -> int:
    return mark * _EVERY_BYTE[size]


@dataclass(eq=False, slots=True)
class Claim:
    """What one tile is known to have marked, since the last write there by any other."""

    span: range
    known: dict[range, int] = field(default_factory=dict)
    """For some ranges of rows, a bit for each byte of the span."""

    def covers(self, box: Box) -> bool:
        """`box` starts within the span."""
        rows, columns, _, bits = box
        wanted = bits << columns.start - self.span.start
        for own, known in self.known.items():
            if own.start <= rows.start and rows.stop <= own.stop:
                wanted &= ~known
        return bool(bits) and not wanted


class Plane:
    def __init__(self, size: int) -> None:
        self._size = size
        self._marks: Bytes | None = None
        self._noted: dict[View, int] = {}
        """The writes that it lacks, oldest first."""
        self._claims: list[Claim] = []
        """Those that know anything. Their spans are in order, and apart."""
        self._starts: list[int] = []

    def cells(self, locate: Locate) -> Operand:
        """The marks of an operand, up to date."""
        if self._marks is None:
            self._marks = zeroed_memory(self._size)
        for view, mark in self._noted.items():
            Operand.over(self._marks, view).fill(word_of(mark, view.dtype.size))
        self._noted.clear()
        return located(locate, self._marks)

    def note(self, view: View, mark: int) -> None:
        self._noted.pop(view, None)
        self._noted[view] = mark

    def claim(self, claim: Claim, columns: range, box: Box | None) -> None:
        """Its tile has marks in these columns, and if `box` is given, in all of that."""
        if columns.stop > claim.span.stop:
            self._evict(columns)
            return
        if not claim.known:
            index = self._evict(claim.span)
            self._claims.insert(index, claim)
            self._starts.insert(index, claim.span.start)
            claim.known[range(0)] = 0
        if box and (box.rows in claim.known or len(claim.known) <= _MOST_ROW_RANGES):
            bits = box.bytes << columns.start - claim.span.start
            claim.known[box.rows] = claim.known.get(box.rows, 0) | bits

    def _evict(self, columns: range) -> int:
        """Forget the claims on these bytes, and say where they stood."""
        first, end = (
            bisect_right(self._starts, columns.start),
            bisect_left(self._starts, columns.stop),
        )
        if first and self._claims[first - 1].span.stop > columns.start:
            first -= 1
        for claim in self._claims[first:end]:
            claim.known.clear()
        del self._claims[first:end], self._starts[first:end]
        return first
