"""Rules on addresses, descriptors and pointer immediates."""

from collections.abc import Iterator
from typing import NamedTuple

from neuron_mlir.arch import COMMON, EngineType, Memory
from neuron_mlir.diagnostics import one_of
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.addresses import Form, form_of, place_of, without_form
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.descriptors import Tensor
from neuron_mlir.wire.enums import TAG_SIZES, Source
from neuron_mlir.wire.pe_tiles import result_tag
from neuron_mlir.wire.rules.base import Bundle, Violations

Reasons = Iterator[tuple[str, str]]
"""A rule and why it is broken, before the field is known."""


class Use(NamedTuple):
    """How an instruction uses an address."""

    tag: int
    memories: tuple[Memory, ...]
    writes_words: bool = False
    """It writes, and so needs 4-byte cells in PSUM."""


def address_reasons(address: int, use: Use) -> Reasons:
    if form_of(address) & Form.REGISTER:
        yield from _register_reasons(without_form(address))
        return
    size = TAG_SIZES.get(use.tag, 1)
    place = place_of(without_form(address))
    if place is None:
        yield "A2", "lies outside SBUF and PSUM"
        return
    if place.offset % size:
        yield "A3", f"is not aligned to its {size}-byte dtype"
    if place.memory not in use.memories:
        yield "A4", f"must lie in {one_of(memory.name for memory in use.memories)}"
    if use.writes_words and place.memory is Memory.PSUM and size != COMMON.psumbuf.min_align:
        yield "A5", f"writes {size}-byte elements to PSUM, whose cells have 4"


def tensor_reasons(tensor: Tensor, use: Use) -> Reasons:
    form = form_of(tensor.address)
    if form & Form.INDIRECT:
        yield "T2", "carries the indirect marker in a static descriptor"
        return
    yield from address_reasons(tensor.address, use)
    if not form & Form.SHAPED and not all(tensor.counts):
        yield "T1", "has a count of zero"


def slot_violations(instruction: Instruction, bundle: Bundle) -> Violations:
    """Check every descriptor of the bundle, in slot order."""
    on_pe = bundle.engine is EngineType.PE
    for name, slot in instruction.opcode.slots.items():
        tensor, partitions = instruction[name], instruction[slot.partitions]
        # A matmul's result has rules of its own on the width of its cells.
        is_result = instruction.opcode is opcodes.MATMUL and slot.writes
        tag = result_tag(instruction) if is_result else instruction[slot.dtype]
        use = Use(tag, _reachable(slot.memories, bundle), slot.writes and not is_result)
        for rule, reason in tensor_reasons(tensor, use):
            yield bundle.violation(rule, name, reason)
        yield from _start_violations(
            bundle, "A6" if on_pe else "G1", name, tensor.address, partitions
        )


def immediate_violations(
    bundle: Bundle, rule: str, field: str, source: Source, tag: int
) -> Violations:
    """An immediate fits its dtype, or names a register, or points at one value per partition."""
    instruction = bundle.instruction
    value = instruction[field]
    if source is Source.inline:
        size = TAG_SIZES.get(tag, 4)
        yield from bundle.require(rule, field, not value >> 8 * size, f"must fit {size} bytes")
        return
    if source is Source.register:
        reasons = _register_reasons(value)
    elif form_of(value) != Form.IMMEDIATE:
        reasons = iter([(rule, "must be a plain address")])
    else:
        reasons = address_reasons(value, Use(tag, _reachable((Memory.SBUF, Memory.PSUM), bundle)))
        yield from _start_violations(bundle, "G6", field, value, instruction.num_active_channels)
    for _, reason in reasons:
        yield bundle.violation(rule, field, reason)


def _reachable(memories: tuple[Memory, ...], bundle: Bundle) -> tuple[Memory, ...]:
    return (Memory.SBUF,) if bundle.engine is EngineType.POOL else memories


def _register_reasons(register: int) -> Reasons:
    if register >= COMMON.num_registers:
        yield "A1", f"must name a register below {COMMON.num_registers}, with its other bytes zero"


def _start_violations(
    bundle: Bundle, rule: str, field: str, address: int, partitions: int
) -> Violations:
    place, starts = place_of(address), COMMON.start_partitions(partitions)
    if place and starts and place.partition not in starts:
        reason = f"must start on partition {one_of(starts)} to cover {partitions} partitions"
        yield bundle.violation(rule, field, reason)
