"""DMA transfers, whether a bundle carries them or a queue of the manifest does."""

from math import prod
from typing import Any, NamedTuple

from neuron_mlir.arch import COMMON
from neuron_mlir.wire.addresses import (
    Marker,
    marker_of,
    register_offset_address,
    show_variable,
    split_variable_address,
    variable_address,
)
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.formats import DMA_RANK, DTYPE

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
    """For a queued transfer that swaps its outermost and innermost dimensions, their sizes."""


_SIDES = (("src", "in_dtype"), ("dst", "out_dtype"))


def direct_fields(transfer: Transfer) -> dict[str, Any]:
    """The fields of the DMA_DIRECT2D bundle that carries `transfer`."""
    fields: dict[str, Any] = {}
    for (name, dtype), side in zip(_SIDES, transfer[:2], strict=True):
        spare = (1,) * (DMA_RANK - len(side.counts))
        fields[f"{name}_start_addr"] = (
            variable_address(side.variable, side.offset)
            if side.register is None
            else register_offset_address(side.variable, side.register)
        )
        fields[f"{name}_step_elem"] = side.steps + spare
        fields[f"{name}_num_elem"] = side.counts + spare
        fields[f"{name}_elem_size"] = side.run % MAX_RUN
        fields[dtype] = side.dtype
    return fields


def direct_transfer(dma: Instruction) -> Transfer:
    """The inverse of `direct_fields`. An address that is not a variable's reads as byte 0."""

    def side(name: str, dtype: str) -> Side:
        address, run = dma[f"{name}_start_addr"], dma[f"{name}_elem_size"] or MAX_RUN
        start = split_variable_address(address) if marker_of(address) == Marker.VARIABLE else (0, 0)
        return Side(*start, dma[dtype], run, dma[f"{name}_step_elem"], dma[f"{name}_num_elem"])

    return Transfer(side(*_SIDES[0]), side(*_SIDES[1]))
