"""Bundles to and from their fields."""

import struct
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from neuron_mlir.diagnostics import Error
from neuron_mlir.wire.fields import BUNDLE_BYTES
from neuron_mlir.wire.formats import EVENTS
from neuron_mlir.wire.forms import form_bits, varying_fields
from neuron_mlir.wire.opcode import Decoded, Opcode

WORD_LENGTH = BUNDLE_BYTES // 4
"""Byte 1 of every bundle: its length in 32-bit words."""

PACKED = "packed"
"""Among the values of fields, a result of `pack` to which the others are added."""

_EVENTS = struct.Struct("<BBBBI")
EVENT_BITS = (1 << 8 * _EVENTS.size) - 1 << EVENTS[0].shift
"""Without them, bundles often repeat in unrolled loops."""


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
    return decode_word(word, word & form_bits(word, opcode), opcode)


def decode_word(word: int, form: int, opcode: Opcode) -> Decoded:
    """The same, for a bundle as a number, and that with only the bits of its form."""
    decoded = Decoded()
    (fields := vars(decoded)).update(_decode_form(form, opcode))
    if rest := word ^ form:
        for name, bits, shift, unpack in varying_fields(opcode):
            if rest & bits:
                fields[name] = unpack((word & bits) >> shift)
    return decoded


@lru_cache(8192)
def _decode_form(word: int, opcode: Opcode) -> dict[str, Any]:
    fields = opcode.format.fields.values()
    values = {field.name: field.kind.unpack(word >> field.shift & field.mask) for field in fields}
    return {"opcode": opcode} | values


def events_of(bundle: bytes) -> tuple[int, ...]:
    """The values of `EVENTS`, for a bundle that has a header."""
    return _EVENTS.unpack_from(bundle, EVENTS[0].offset)


def bundles(stream: bytes) -> Iterator[bytes]:
    return (stream[start : start + BUNDLE_BYTES] for start in range(0, len(stream), BUNDLE_BYTES))
