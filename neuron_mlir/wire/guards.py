"""What a program's author meant a dynamic offset or an index to stay within.

The chip knows only addresses, so a count that strays into the next row of its tensor goes unseen
there. Guards stand beside the bundles, like source lines, and never change a result.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.diagnostics import Error

INTEGER_RANGE = "__range_of_an_integer"
"""In place of a tensor's name: the count says whether an integer has overflowed."""
_ASSERTION = "assertion: "


def assertion(message: str) -> str:
    """In place of a tensor's name: the count says whether what the message asks for has failed."""
    return message if message == INTEGER_RANGE else _ASSERTION + message


class Guard(NamedTuple):
    """Counts, which are unsigned, above `most` and up to `last` are wrong."""

    most: int
    last: int
    is_fault: bool
    """Otherwise they are only suspect."""
    tensor: str
    address: int | None = None
    """That of the index that it watches. Without one, it watches a register operation."""

    def broken_by(self, counts: NDArray[Any] | int) -> str | None:
        """What is wrong with them, if anything is."""
        flat = np.ravel(counts).astype(np.int64)
        if not len(wrong := flat[(flat > self.most) & (flat <= self.last)]):
            return None
        if self.tensor == INTEGER_RANGE:
            return "an integer that this needs does not fit the 32 bits that it has at run time"
        if self.tensor.startswith(_ASSERTION):
            return f"this assertion failed: {self.tensor.removeprefix(_ASSERTION)}"
        what = "a dynamic offset into" if self.address is None else "an index into"
        tensor = repr(self.tensor) if self.tensor else "a tensor"
        found = wrong.astype(np.int32)[0]
        return f"{what} {tensor} is {found}, but its view has room for 0 to {self.most}"

    def enforce(self, counts: NDArray[Any] | int) -> None:
        if self.is_fault and (problem := self.broken_by(counts)):
            raise Error(
                problem, "assertion" if self.tensor.startswith(_ASSERTION) else "out-of-bounds"
            )
