"""The vocabulary in which wire formats are declared.

A `Format` is a list of `Field`s, and a field's `Kind` says how its value is packed and shown.
The encoder, decoder, reserved-bit check, `isa` ops and disassembly all derive from these.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property, lru_cache
from typing import Any

from neuron_mlir.wire.addresses import show_addr4, show_addr8

BUNDLE_BYTES = 64
_UNESCAPED = frozenset(range(0x20, 0x7F)).difference(b'"\\')


class Kind(ABC):
    """How one field's value relates to its bits. `pack` raises ValueError if it does not fit."""

    bits: int

    @abstractmethod
    def pack(self, value: Any) -> int: ...

    @abstractmethod
    def unpack(self, raw: int) -> Any: ...

    @abstractmethod
    def show(self, value: Any) -> str: ...


class Integer(Kind):
    def __init__(self, bits: int, *, signed: bool = False) -> None:
        self.bits = bits
        self.low = -(1 << bits - 1) if signed else 0
        self.high = self.low + (1 << bits) - 1

    def pack(self, value: int) -> int:
        if not self.low <= value <= self.high:
            raise ValueError(f"{value} is outside {self.low}..{self.high}")
        return value & (1 << self.bits) - 1

    def unpack(self, raw: int) -> int:
        return raw - (1 << self.bits) if raw > self.high else raw

    def show(self, value: int) -> str:
        return str(value)


class Word(Integer):
    """Bits whose meaning depends on other fields: a float, a pattern, an address or a register."""

    def show(self, value: int) -> str:
        return hex(value)


class Addr4(Integer):
    def __init__(self) -> None:
        super().__init__(32)

    def show(self, value: int) -> str:
        return show_addr4(value)


class Addr8(Integer):
    def __init__(self) -> None:
        super().__init__(64)

    def show(self, value: int) -> str:
        return show_addr8(value)


class Choice(Integer):
    """One of a list of named values. Others decode too, so that a validator can report them."""

    def __init__(self, members: type[Enum] | Mapping[int, str], bits: int = 8) -> None:
        super().__init__(bits)
        if not isinstance(members, Mapping):
            members = {member.value: member.name for member in members}
        self.names = members
        # Where two values share a name, the name stands for the first and the other shows as is.
        self.values = {name: value for value, name in reversed(list(members.items()))}

    def show(self, value: int) -> str:
        name = self.names.get(value, "")
        return str(name if self.values.get(name) == value else value)


class Array(Kind):
    def __init__(self, element: Integer, length: int) -> None:
        self.element, self.length, self.bits = element, length, element.bits * length
        self._unpacked = lru_cache(1024)(self._unpack)  # programs repeat a few steps and counts

    def unpack(self, raw: int) -> tuple[int, ...]:
        return self._unpacked(raw)

    def pack(self, value: tuple[int, ...]) -> int:
        if len(value) != self.length:
            raise ValueError(f"it holds {self.length} values, not {len(value)}")
        raw = 0
        for item in reversed(value):
            raw = raw << self.element.bits | self.element.pack(item)
        return raw

    def _unpack(self, raw: int) -> tuple[int, ...]:
        unpack, width = self.element.unpack, self.element.bits
        return tuple(
            [unpack(raw >> shift & (1 << width) - 1) for shift in range(0, self.bits, width)]
        )

    def show(self, value: tuple[int, ...]) -> str:
        return str(list(value))


class Text(Kind):
    """A NUL-padded name."""

    def __init__(self, length: int) -> None:
        self.length, self.bits = length, 8 * length

    def pack(self, value: str) -> int:
        encoded = value.encode("latin-1")
        if len(encoded) > self.length:
            raise ValueError(f"it holds {self.length} bytes, not {len(encoded)}")
        return int.from_bytes(encoded, "little")

    def unpack(self, raw: int) -> str:
        return raw.to_bytes(self.length, "little").rstrip(b"\0").decode("latin-1")

    def show(self, value: str) -> str:
        """As an MLIR string, so that the `isa` dialect reads it back."""
        shown = (chr(byte) if byte in _UNESCAPED else f"\\{byte:02X}" for byte in value.encode())
        return f'"{"".join(shown)}"'


U8, U16, U32 = Integer(8), Integer(16), Integer(32)
I8, I16, I32 = (Integer(bits, signed=True) for bits in (8, 16, 32))


@dataclass(frozen=True, eq=False)
class Field:
    name: str
    offset: int
    """In bytes from the start of the bundle."""
    kind: Kind = U8
    bit: int = 0
    """Where it starts within that byte."""
    generations: range = range(2, 5)
    """Where it exists; elsewhere its bits are reserved."""

    @cached_property
    def shift(self) -> int:
        return 8 * self.offset + self.bit

    @cached_property
    def mask(self) -> int:
        return (1 << self.kind.bits) - 1

    @cached_property
    def place(self) -> Callable[[Any], int]:
        """From a value to its bits within the bundle. Programs repeat few values very often."""
        return lru_cache(1024, typed=True)(lambda value: self.kind.pack(value) << self.shift)

    @cached_property
    def zero(self) -> Any:
        """The value of the field when its bits are clear."""
        return self.kind.unpack(0)


class Format:
    """The layout of a bundle. Bits that no field claims are reserved, and zero."""

    def __init__(self, name: str, *fields: Field) -> None:
        self.name = name
        self.fields = {field.name: field for field in fields}
        claimed = 0
        for field in fields:
            bits = field.mask << field.shift
            if claimed & bits or bits >> 8 * BUNDLE_BYTES:
                raise ValueError(f"{name}.{field.name} overlaps another field or the bundle's end")
            claimed |= bits

    @cached_property
    def blank(self) -> dict[str, Any]:
        """The value of each field when its bits are clear."""
        return {name: field.zero for name, field in self.fields.items()}

    def claimed_bits(self, generation: int) -> int:
        fields = (field for field in self.fields.values() if generation in field.generations)
        return sum(field.mask << field.shift for field in fields)
