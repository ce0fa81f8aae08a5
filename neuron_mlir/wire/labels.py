"""What the label of an unrolled loop says, so that reports can count the author's iterations.

It is in the top byte, which the vendor's labels leave at zero. Each bundle of such a loop has the
number of its copy of the body as its `debug_hint`. Neither affects a result.
"""

from typing import NamedTuple

MOST_COPIES = 128
_SHIFT = 24


class Unrolling(NamedTuple):
    copies: int = 1
    is_remainder: bool = False
    """The loop has one copy, and runs what the unrolled loop before it has left."""

    @staticmethod
    def of(label: int) -> "Unrolling":
        is_remainder, more = divmod(label >> _SHIFT & 0xFF, MOST_COPIES)
        return Unrolling(more + 1, bool(is_remainder))

    def label(self, number: int) -> int:
        return self.is_remainder * MOST_COPIES + self.copies - 1 << _SHIFT | number

    @property
    def width(self) -> int:
        """How many of the author's iterations the body holds."""
        return 1 if self.is_remainder else self.copies

    def trips(self, iterations: int) -> int:
        """How often the body runs, if the author's loop has so many."""
        return divmod(iterations, self.copies)[self.is_remainder]
