"""Bundles to and from their fields."""

import struct
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from neuron_mlir.diagnostics import Error
from neuron_mlir.wire.fields import BUNDLE_BYTES
from neuron_mlir.wire.formats import EVENTS
from neuron_mlir.wire.forms import form_bits, varying_fields
from neuron_mlir.wire.opcode import Decoded, Opcode
from neuron_mlir.wire.opcodes import DMA_EXTENSION

WORD_LENGTH = BUNDLE_BYTES // 4
"""Byte 1 of every bundle: its length in 32-bit words."""

PACKED = "packed"
"""Among the values of fields, a result of `pack` to which the others are added."""

_EVENTS = struct.Struct("<BBBBI")
_EVENTS_START, _EVENTS_END = EVENTS[0].offset, EVENTS[0].offset + _EVENTS.size


class Events(NamedTuple):
    wait_mode: int
    wait_idx: int
    update_mode: int
    update_idx: int
    semaphore_value: int


def pack(opcode: Opcode, values: Mapping[str, Any]) -> int:
    """A bundle as a number. It does not judge `values`; fields left out are zero."""
    word: int = values.get(PACKED) or opcode.code | (WORD_LENGTH << 8 if opcode.has_header else 0)
    fields = opcode.format.fields
    for name, value in values.items():
        try:
            if value and name is not PACKED:
                word |= fields[name].place(value)
        except ValueError as reason:
            raise Error(f"cannot encode {opcode.name}.{name}: {reason}", "field-overflow") from None
    return word


def encode(opcode: Opcode, values: Mapping[str, Any]) -> bytes:
    return pack(opcode, values).to_bytes(BUNDLE_BYTES, "little")


def decode(bundle: bytes, opcode: Opcode) -> Decoded:
    """Unpack without judging. Only the fields in which it differs from its form cost anything."""
    word = int.from_bytes(bundle, "little")
    form = word & form_bits(word, opcode)
    decoded = Decoded(opcode=opcode, **_decode_form(form, opcode))
    rest = word ^ form
    for field in varying_fields(opcode) if rest else ():
        if rest >> field.shift & field.mask:
            setattr(decoded, field.name, field.kind.unpack(word >> field.shift & field.mask))
    return decoded


@lru_cache(8192)
def _decode_form(word: int, opcode: Opcode) -> dict[str, Any]:
    fields = opcode.format.fields.values()
    return {field.name: field.kind.unpack(word >> field.shift & field.mask) for field in fields}


def split_events(bundle: bytes) -> tuple[Events, bytes]:
    """The events, and the bundle with them cleared: the part that repeats in unrolled loops."""
    if bundle[0] == DMA_EXTENSION.code:
        return Events(0, 0, 0, 0, 0), bundle
    events = Events._make(_EVENTS.unpack_from(bundle, _EVENTS_START))
    return events, bundle[:_EVENTS_START] + bytes(_EVENTS.size) + bundle[_EVENTS_END:]


def bundles(stream: bytes) -> Iterator[bytes]:
    return (stream[start : start + BUNDLE_BYTES] for start in range(0, len(stream), BUNDLE_BYTES))
