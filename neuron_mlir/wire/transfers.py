"""DMA transfers, whether a bundle carries them or a queue of the manifest does."""

from enum import IntFlag
from functools import lru_cache
from math import prod
from operator import attrgetter
from typing import Any, NamedTuple, Self

from neuron_mlir.arch import COMMON
from neuron_mlir.wire.addresses import (
    Marker,
    located,
    show_variable,
    table_address,
    variable_address,
)
from neuron_mlir.wire.formats import DMA_RANK, DTYPE
from neuron_mlir.wire.opcode import Decoded

MAX_RUN = COMMON.small_descriptor_size
"""The longest contiguous run, in bytes."""

QUEUED_RANK = 3
"""A queued transfer repeats its run in up to this many dimensions; a direct one in `DMA_RANK`."""

COMPLETION = COMMON.num_dma_engines
"""What a transfer adds to its semaphore: every DMA engine posts once."""


class Side(NamedTuple):
    """Runs of `run` contiguous bytes. Steps count bytes, and dimension 0 is the innermost."""

    variable: int
    offset: int
    dtype: int
    run: int
    steps: tuple[int, ...]
    counts: tuple[int, ...]
    register: int | None = None
    """In a bundle, the register that holds the offset in its stead."""
    is_listed: bool = False
    """Whether a bundle names it by the table, as it always does with a register. The table must
    list the variable under its own id."""

    @property
    def total_bytes(self) -> int:
        return self.run * prod(self.counts)

    def __str__(self) -> str:
        start = f"{DTYPE.show(self.dtype)} {show_variable(self.variable, self.offset)}"
        return f"{start} run {self.run} step {list(self.steps)} num {list(self.counts)}"


class Transfer(NamedTuple):
    """Copy `src` to `dst` element by element, through float32 if their dtypes differ."""

    src: Side
    dst: Side
    transpose: tuple[int, ...] = ()
    """If it is queued and transposes, the sizes of one tile, whose first and last change places."""
    adds: bool = False
    """For a queued transfer, whether it adds to `dst`."""


Block = tuple[Transfer, ...]
"""What one trigger starts. Its descriptors run in order, and post once."""


class Bound(IntFlag):
    """The upper bits of a bound register field. The lower ones name the register."""

    quiet = 0x40
    enabled = 0x80


class Indexing(NamedTuple):
    """The parts of an extension's `flags`."""

    sides: tuple[str, ...]
    """Those that go by an index; none if the mode is undefined."""
    faults: bool = True
    """Whether an index that leaves the bounds is an error, rather than skipped."""
    dimensions: tuple[int, int] = (0, 0)
    """The indexed dimension of the source and of the destination."""

    @classmethod
    def of(cls, flags: int) -> Self:
        return cls((*_MODES, ())[flags & 3], bool(flags & 4), (flags >> 4 & 3, flags >> 6))

    @property
    def flags(self) -> int:
        src, dst = self.dimensions
        return _MODES.index(self.sides) | self.faults << 2 | src << 4 | dst << 6


_MODES = (("src",), ("dst",), ("src", "dst"))

INDEX_CHANNELS, MAX_INDICES = COMMON.statebuf.num_partitions, 4096
"""A transfer's indices run down all the partitions, column by column."""


_SIDE_FIELDS = [
    (f"{side}_start_addr", dtype, f"{side}_elem_size", f"{side}_step_elem", f"{side}_num_elem")
    for side, dtype in (("src", "in_dtype"), ("dst", "out_dtype"))
]
_READ_SOURCE, _READ_DESTINATION = (attrgetter(*names) for names in _SIDE_FIELDS)


def direct_fields(transfer: Transfer) -> dict[str, Any]:
    """The fields of the DMA_DIRECT2D bundle that carries `transfer`."""
    fields: dict[str, Any] = {}
    for names, side in zip(_SIDE_FIELDS, transfer[:2], strict=True):
        fields.update(zip(names, _field_values(side), strict=True))
    return fields


@lru_cache(16384)
def _field_values(side: Side) -> tuple[object, ...]:
    spare = (1,) * (DMA_RANK - len(side.counts))
    if side.register is not None:
        address = table_address(side.variable, side.register, Marker.TABLE_REGISTER_OFFSET)
    else:
        address = (table_address if side.is_listed else variable_address)(*side[:2])
    return address, side.dtype, side.run % MAX_RUN, side.steps + spare, side.counts + spare


def direct_transfer(dma: Decoded, table: tuple[int, ...] | None = None) -> Transfer:
    """The inverse of `direct_fields`, with each address as `located` reads it."""
    return Transfer(_side(table, *_READ_SOURCE(dma)), _side(table, *_READ_DESTINATION(dma)))


@lru_cache(16384)
def _side(
    table: tuple[int, ...] | None, address: int, dtype: int, run: int, *dimensions: tuple[int, ...]
) -> Side:
    steps, counts = dimensions
    return Side(*located(address, table), dtype, run or MAX_RUN, steps, counts)
