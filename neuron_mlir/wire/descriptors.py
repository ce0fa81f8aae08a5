"""Descriptors: the part of a bundle that says where an operand lies.

Addresses here are bare ADDR4 words. The encoder adds the indirect marker to an index address.
"""

from dataclasses import dataclass
from math import prod
from typing import NamedTuple, Self

from neuron_mlir.wire.addresses import show_addr4
from neuron_mlir.wire.fields import I16, U16

MAX_STEP, MAX_COUNT = I16.high, U16.high


class Tensor(NamedTuple):
    """A strided pattern, repeated in every active partition.

    Steps count elements, and dimension 0 is the innermost.
    """

    address: int
    steps: tuple[int, ...]
    counts: tuple[int, ...]

    @property
    def size(self) -> int:
        return prod(self.counts)

    def padded(self, rank: int) -> Self:
        """Fill the spare dimensions with step 1, count 1."""
        steps, counts = (row + (1,) * (rank - len(row)) for row in (self.steps, self.counts))
        return self._replace(steps=steps, counts=counts)

    def __str__(self) -> str:
        return f"{show_addr4(self.address)} step {list(self.steps)} num {list(self.counts)}"


@dataclass(frozen=True)
class Indirect:
    """`size` elements, each as far from `address` as the next entry at `index` says."""

    address: int
    index: int
    size: int

    def __str__(self) -> str:
        return f"{show_addr4(self.address)} index {show_addr4(self.index)} num {self.size}"


@dataclass(frozen=True)
class MxTensor:
    """A row of packed containers and their scales. Both move by `step`, which is 1 or -1.

    `scale` names the first partition of a quadrant, and `scale_partition` the one within it.
    `size` counts values, four to a container.
    """

    address: int
    scale: int
    scale_partition: int
    step: int
    size: int

    def __str__(self) -> str:
        return f"{_show_pair(self)} step {self.step} num {self.size}"


@dataclass(frozen=True)
class MxIndirect:
    """Containers and their scales, both picked by the entries at `index`."""

    address: int
    scale: int
    scale_partition: int
    index: int
    size: int

    def __str__(self) -> str:
        return f"{_show_pair(self)} index {show_addr4(self.index)} num {self.size}"


def _show_pair(mx: MxTensor | MxIndirect) -> str:
    return f"{show_addr4(mx.address)} scale {show_addr4(mx.scale)} + {mx.scale_partition}"


Descriptor = Tensor | Indirect | MxTensor | MxIndirect
