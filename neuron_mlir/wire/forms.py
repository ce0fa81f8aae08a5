"""A bundle's form: all of it but its offsets, its semaphores and its place in a queue.

Unrolled loops repeat a few forms many times. No rule and no cost depends on more than the form, so
they are worked out once for each. A form keeps an address's partition and its alignment.
"""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from neuron_mlir.arch import COMMON
from neuron_mlir.wire.addresses import MARKER_BITS, MODE_BITS, STATIC_MARKERS, marker_of
from neuron_mlir.wire.fields import BUNDLE_BYTES, U32, Addr8, Field
from neuron_mlir.wire.formats import immediate_of
from neuron_mlir.wire.opcode import Opcode
from neuron_mlir.wire.templates import Slot

_NUMBERS = ("wait_idx", "update_idx", "semaphore_value", "block_id")
"""No rule looks at these."""
_ALIGNMENT = 32
"""The most that any rule asks of an offset."""


def form_of(bundle: bytes, opcode: Opcode) -> bytes:
    word = int.from_bytes(bundle, "little")
    return (word & form_bits(word, opcode)).to_bytes(BUNDLE_BYTES, "little")


def form_bits(word: int, opcode: Opcode) -> int:
    """A mask of the bits of a bundle that belong to its form."""
    return _kept_bits(opcode, word & _selectors(opcode))


@cache
def varying_fields(opcode: Opcode) -> list[tuple[str, int, int, Callable[[int], Any]]]:
    """Those in which two bundles of one form can differ: name, bits, shift, and how to unpack."""
    fields = opcode.format.fields.values()
    numbers = {*_NUMBERS, "semaphore", *map(immediate_of, fields)}
    varying = [f for f in fields if f.name in numbers or isinstance(f.kind, Slot | Addr8)]
    return [(f.name, f.mask << f.shift, f.shift, f.kind.unpack) for f in varying]


def _address_bits(field: Field, bits: int) -> int:
    return (bits & ~(_ALIGNMENT - 1)) << field.shift


@cache
def _selectors(opcode: Opcode) -> int:
    """The bits that tell what kind of thing each address or immediate is."""
    bits = 0
    for field in opcode.format.fields.values():
        if isinstance(field.kind, Slot):
            bits |= MODE_BITS << field.shift
        elif isinstance(field.kind, Addr8):
            bits |= MARKER_BITS << field.shift
        elif immediate_of(field):
            bits |= field.mask << field.shift
    return bits


@lru_cache(1024)
def _kept_bits(opcode: Opcode, selectors: int) -> int:
    fields = opcode.format.fields
    within_partition = min(COMMON.statebuf.partition_step, COMMON.psumbuf.partition_step) - 1
    is_transfer = "sem_increment" in fields
    numbers = (*_NUMBERS, *["semaphore"] * is_transfer) if opcode.has_header else ()
    dropped = sum(fields[name].mask << fields[name].shift for name in fields.keys() & numbers)
    for field in fields.values():
        value = selectors >> field.shift & field.mask
        if isinstance(field.kind, Slot) and not value:
            dropped |= _address_bits(field, within_partition)
        elif is_transfer and isinstance(field.kind, Addr8) and marker_of(value) in STATIC_MARKERS:
            dropped |= _address_bits(field, U32.high)
        elif (name := immediate_of(field)) and field.kind.show(value) == "pointer":
            dropped |= _address_bits(fields[name], within_partition)
    return ~dropped
