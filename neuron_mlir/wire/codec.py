"""Bundles to and from their fields."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, NamedTuple

from neuron_mlir.diagnostics import Error
from neuron_mlir.wire.fields import BUNDLE_BYTES
from neuron_mlir.wire.formats import EVENTS
from neuron_mlir.wire.opcodes import DMA_EXTENSION, EXTENSIONS, OPCODES, Opcode

WORD_LENGTH = BUNDLE_BYTES // 4
"""Byte 1 of every bundle: its length in 32-bit words."""

_EVENTS = struct.Struct("<BBBBI")
_EVENTS_START, _EVENTS_END = EVENTS[0].offset, EVENTS[0].offset + _EVENTS.size


class Instruction(SimpleNamespace):
    """A decoded bundle: `opcode`, and an attribute for each field of its format.

    Instances are shared, so treat them as read-only.
    """

    opcode: Opcode

    def __getitem__(self, field: str) -> Any:
        return self.__dict__[field]

    def show(self, field: str) -> str:
        return self.opcode.format.fields[field].kind.show(self[field])

    def __str__(self) -> str:
        fields = self.opcode.format.fields.values()
        shown = (f"{f.name} = {self.show(f.name)}" for f in fields if self[f.name] != f.zero)
        return f"{self.opcode.name} {', '.join(shown)}".rstrip()


class Events(NamedTuple):
    wait_mode: int
    wait_idx: int
    update_mode: int
    update_idx: int
    semaphore_value: int


def encode(opcode: Opcode, values: Mapping[str, Any]) -> bytes:
    """Pack `values` without judging them; fields left out are zero."""
    word = opcode.code | (WORD_LENGTH << 8 if opcode.has_header else 0)
    fields = opcode.format.fields
    for name, value in values.items():
        try:
            if value:
                word |= fields[name].place(value)
        except ValueError as reason:
            raise Error(f"cannot encode {opcode.name}.{name}: {reason}", "field-overflow") from None
    return word.to_bytes(BUNDLE_BYTES, "little")


def opcode_at(stream: Sequence[bytes], index: int) -> Opcode | None:
    """What a bundle is. The two extensions share a byte, and the bundle before tells them apart."""
    code = stream[index][0]
    return (EXTENSIONS.get((stream[index - 1][0], code)) if index else None) or OPCODES.get(code)


@lru_cache(8192)
def decode(bundle: bytes, opcode: Opcode | None = None) -> Instruction:
    """Unpack without judging; only an unknown opcode is refused. `opcode` is from `opcode_at`."""
    if len(bundle) != BUNDLE_BYTES:
        raise Error(f"a bundle has {BUNDLE_BYTES} bytes, not {len(bundle)}", "invalid-bundle")
    opcode = opcode or OPCODES.get(bundle[0])
    if opcode is None:
        raise Error(f"opcode {bundle[0]:#04x} is unknown", "invalid-bundle")
    word = int.from_bytes(bundle, "little")
    values = {
        name: field.kind.unpack(word >> field.shift & field.mask)
        for name, field in opcode.format.fields.items()
    }
    return Instruction(opcode=opcode, **values)


def split_events(bundle: bytes) -> tuple[Events, bytes]:
    """The events, and the bundle with them cleared: the part that repeats in unrolled loops."""
    if bundle[0] == DMA_EXTENSION.code:
        return Events(0, 0, 0, 0, 0), bundle
    events = Events._make(_EVENTS.unpack_from(bundle, _EVENTS_START))
    return events, bundle[:_EVENTS_START] + bytes(_EVENTS.size) + bundle[_EVENTS_END:]


def bundles(stream: bytes) -> Iterator[bytes]:
    return (stream[start : start + BUNDLE_BYTES] for start in range(0, len(stream), BUNDLE_BYTES))
