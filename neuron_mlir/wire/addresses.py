"""ADDR4, which names a byte on chip, and ADDR8, which DMA uses."""

from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from neuron_mlir.arch import COMMON, PSUM, SBUF, Memory
from neuron_mlir.diagnostics import Error

_MODE_SHIFT = 29
_MARKER_SHIFT = 56
_VARIABLE_SHIFT = 32
MODE_BITS, MARKER_BITS = 7 << _MODE_SHIFT, 0xFF << _MARKER_SHIFT

SBUF_VARIABLE = 0
"""The variable id under which DMA addresses SBUF."""
PEER_SBUF_VARIABLE = 0xFFFF
"""The same for the SBUF of the other core."""


class AddressMode(IntEnum):
    """The top three bits of an ADDR4."""

    IMMEDIATE = 0
    INDIRECT = 1
    SHAPED = 2
    REGISTER = 4
    INDIRECT_REGISTER = 5
    SHAPED_REGISTER = 6


class Marker(IntEnum):
    """The top byte of an ADDR8."""

    IMMEDIATE = 0x00
    VARIABLE = 0x10
    TABLE = 0x20
    TABLE_REGISTER_OFFSET = 0x28
    TABLE_WIDE_REGISTER_OFFSET = 0x2C
    REGISTERS = 0x80


STATIC_MARKERS = (Marker.VARIABLE, Marker.TABLE)
SHAPED_MARKER = 0x40
"""Added to any marker when the shape comes from a register."""


class Place(NamedTuple):
    """A byte of SBUF or PSUM."""

    memory: Memory
    partition: int
    offset: int

    @property
    def address(self) -> int:
        geometry = COMMON.on_chip(self.memory)
        return geometry.base_address + self.partition * geometry.partition_step + self.offset

    @property
    def quadrant(self) -> int:
        return self.partition // COMMON.partitions_per_quadrant

    def __str__(self) -> str:
        return f"{self.memory}<{self.partition}, {self.offset:#x}>"


def mode_of(address: int) -> int:
    return address >> _MODE_SHIFT


def without_mode(address: int) -> int:
    return address & (1 << _MODE_SHIFT) - 1


def with_mode(mode: AddressMode, payload: int) -> int:
    return mode << _MODE_SHIFT | payload


@lru_cache(16384)
def place_of(address: int) -> Place | None:
    """The byte that an immediate ADDR4 names, if it lies in either window."""
    for memory, geometry in ((SBUF, COMMON.statebuf), (PSUM, COMMON.psumbuf)):
        partition, offset = divmod(address - geometry.base_address, geometry.partition_step)
        if 0 <= partition < geometry.num_partitions:
            return Place(memory, partition, offset)
    return None


def show_addr4(address: int) -> str:
    if mode_of(address) == AddressMode.REGISTER and without_mode(address) < COMMON.num_registers:
        return f"reg<{without_mode(address)}>"
    return str(place_of(address) or hex(address))


def marker_of(address: int) -> int:
    return address >> _MARKER_SHIFT


def variable_address(variable: int, offset: int) -> int:
    """The ADDR8 of a byte of one of the program's variables."""
    if offset >> _VARIABLE_SHIFT or variable >> _MARKER_SHIFT - _VARIABLE_SHIFT:
        raise ValueError(f"byte {offset} of variable {variable} does not fit an ADDR8")
    return Marker.VARIABLE << _MARKER_SHIFT | variable << _VARIABLE_SHIFT | offset


def table_address(entry: int, offset: int, marker: Marker = Marker.TABLE) -> int:
    """The ADDR8 of a byte of the variable that the program's table lists at `entry`.

    With `TABLE_REGISTER_OFFSET`, `offset` is the register that holds the offset.
    """
    if entry >> 16 or offset >> _VARIABLE_SHIFT:
        raise ValueError(f"entry {entry} of the table, with {offset}, does not fit an ADDR8")
    return marker << _MARKER_SHIFT | entry << _VARIABLE_SHIFT | offset


def split_variable_address(address: int) -> tuple[int, int]:
    """An ADDR8's variable id or table entry, and its byte offset or the register with that."""
    return divmod(address & (1 << _MARKER_SHIFT) - 1, 1 << _VARIABLE_SHIFT)


def located(address: int, table: tuple[int, ...] | None) -> tuple[int, int]:
    """An ADDR8's variable and byte. An offset that is known only at run time reads as 0.

    Without the program's `table`, an entry of that stands for a variable of the same number.
    """
    (variable, offset), marker = split_variable_address(address), marker_of(address)
    if table is not None and marker in (Marker.TABLE, Marker.TABLE_REGISTER_OFFSET):
        if variable >= len(table):
            raise Error(f"the program's table has no entry {variable}", "out-of-bounds")
        variable = table[variable]
    return variable, offset * (marker in STATIC_MARKERS)


def show_variable(variable: int, offset: int) -> str:
    place = place_of(offset)
    if variable == SBUF_VARIABLE and place and place.memory is Memory.SBUF:
        return str(place)
    return f"var<{variable}, {offset:#x}>"


def show_addr8(address: int) -> str:
    if marker_of(address) == Marker.VARIABLE:
        return show_variable(*split_variable_address(address))
    entry, low = split_variable_address(address)
    if marker_of(address) == Marker.TABLE and not entry >> 16:
        return f"table<{entry}, {low:#x}>"
    is_dynamic = marker_of(address) == Marker.TABLE_REGISTER_OFFSET
    if is_dynamic and not entry >> 16 and low < COMMON.num_registers:
        return f"table<{entry}, reg<{low}>>"
    return hex(address)
