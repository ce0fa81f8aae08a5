"""Tensor descriptors: the part of a bundle that says where an operand lies."""

from math import prod
from typing import NamedTuple, Self

from neuron_mlir.arch import Memory
from neuron_mlir.wire.addresses import show_addr4
from neuron_mlir.wire.fields import I16, U16, Addr4, Array, Kind

MAX_STEP, MIN_STEP, MAX_COUNT = I16.high, I16.low, U16.high

_ADDRESS = Addr4()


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


class Slot(Kind):
    """The place of one operand in a format. Its role fixes its rank, never the operand's shape."""

    def __init__(
        self,
        rank: int,
        dtype: str,
        *,
        partitions: str = "num_active_channels",
        writes: bool = False,
        memories: tuple[Memory, ...] = (Memory.SBUF, Memory.PSUM),
        fixed: bool = False,
    ) -> None:
        """`dtype` and `partitions` name the fields that hold them. A `fixed` slot stays a TENSOR
        on gen4, where the others become MEM_PATTERN unions."""
        self.rank, self.dtype, self.partitions = rank, dtype, partitions
        self.writes, self.memories, self.fixed = writes, memories, fixed or rank == 1
        self._steps, self._counts = Array(I16, rank), Array(U16, rank)
        self.bits = _ADDRESS.bits + self._steps.bits + self._counts.bits

    def template(self, generation: int) -> str:
        family = "TENSOR" if self.fixed or generation < 4 else "MEM_PATTERN"
        return f"{family}{self.rank}D"

    def pack(self, value: Tensor) -> int:
        counts, steps = self._counts.pack(value.counts), self._steps.pack(value.steps)
        return (counts << self._steps.bits | steps) << _ADDRESS.bits | _ADDRESS.pack(value.address)

    def unpack(self, raw: int) -> Tensor:
        pattern, address = divmod(raw, 1 << _ADDRESS.bits)
        counts, steps = divmod(pattern, 1 << self._steps.bits)
        return Tensor(address, self._steps.unpack(steps), self._counts.unpack(counts))

    def show(self, value: Tensor) -> str:
        return str(value)
