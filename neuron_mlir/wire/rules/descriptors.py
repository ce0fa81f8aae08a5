"""Rules on addresses, descriptors and pointer immediates."""

from collections.abc import Iterator
from typing import NamedTuple

from neuron_mlir.arch import ARCHS, COMMON, EngineType, Memory
from neuron_mlir.diagnostics import one_of
from neuron_mlir.numerics.mx import SCALE_OFFSETS
from neuron_mlir.wire import addresses, enums
from neuron_mlir.wire.addresses import AddressMode, Marker
from neuron_mlir.wire.descriptors import Descriptor, Indirect, MxIndirect, MxTensor, Tensor
from neuron_mlir.wire.enums import Source, Tag
from neuron_mlir.wire.opcode import Bundle, Decoded, Violations
from neuron_mlir.wire.pe_tiles import result_tag
from neuron_mlir.wire.templates import Family, Template

Reasons = Iterator[tuple[str, str]]
"""A rule and why it is broken, before the field is known."""

_SBUF = (Memory.SBUF,)
_MARKERS = frozenset(Marker)
CHANNELS = range(1, COMMON.statebuf.num_partitions + 1)
INPUT_TAGS = enums.INTEGER_TAGS | enums.FLOAT_TAGS


class Use(NamedTuple):
    """How an instruction uses an address."""

    tag: int
    memories: tuple[Memory, ...]
    psum_write_size: int = 0
    """If it writes, the narrowest element that PSUM takes."""


def address_reasons(address: int, use: Use) -> Reasons:
    if addresses.mode_of(address) & AddressMode.REGISTER:
        yield from _register_reasons(addresses.without_mode(address))
        return
    size = enums.TAG_SIZES.get(use.tag, 1)
    place = addresses.place_of(addresses.without_mode(address))
    if place is None:
        yield "A2", "lies outside SBUF and PSUM"
        return
    if place.offset % size:
        yield "A3", f"is not aligned to {size} bytes"
    if place.memory not in use.memories:
        yield "A4", f"must lie in {one_of(memory.name for memory in use.memories)}"
    cell = use.psum_write_size
    if cell and place.memory is Memory.PSUM and size not in (cell, COMMON.psumbuf.min_align):
        yield "A5", f"writes {size}-byte elements to PSUM, whose cells have {cell}"


def is_shaped(descriptor: Descriptor) -> bool:
    """Whether its steps and counts come from a register, and so cannot be checked."""
    return isinstance(descriptor, Tensor) and bool(
        addresses.mode_of(descriptor.address) & AddressMode.SHAPED
    )


def descriptor_reasons(descriptor: Descriptor, template: Template, use: Use) -> Reasons:
    """The validator of whichever arm `descriptor` is."""
    is_marked = (
        isinstance(descriptor, Tensor)
        and addresses.mode_of(descriptor.address) & AddressMode.INDIRECT
    )
    if is_marked or (isinstance(descriptor, Indirect) and template.family is Family.TENSOR):
        yield "T2", f"carries the indirect marker in a {template.name} slot"
    elif isinstance(descriptor, Tensor):
        yield from address_reasons(descriptor.address, use)
        if not is_shaped(descriptor) and not all(descriptor.counts):
            yield "T1", "has a count of zero"
    elif isinstance(descriptor, Indirect):
        yield from _indirect_reasons(descriptor, use)
    else:
        yield from _mx_reasons(descriptor, use)


def _part(rule: str, part: str, address: int, use: Use) -> Reasons:
    """The address rules, as they apply to one address of a descriptor."""
    if addresses.mode_of(address) not in (AddressMode.IMMEDIATE, AddressMode.REGISTER):
        yield rule, f"has {part} whose address is neither a plain one nor a register"
        return
    for _, reason in address_reasons(address, use):
        yield rule, f"has {part} that {reason}"


def _indirect_reasons(descriptor: Indirect, use: Use) -> Reasons:
    if not descriptor.size:
        yield "I1", "has no indices"
    yield from _part("I2", "an index", descriptor.index, Use(enums.INDEX_TAG, _SBUF))
    if addresses.mode_of(descriptor.address) != AddressMode.IMMEDIATE:
        yield "I3", "has data whose address is not a plain one"
        return
    yield from _part("I3", "data", descriptor.address, use)
    index, data = addresses.place_of(descriptor.index), addresses.place_of(descriptor.address)
    if index and data and data.memory is Memory.SBUF and index.quadrant != data.quadrant:
        yield "I4", "has its data and its index in different quadrants"


def _mx_reasons(descriptor: MxTensor | MxIndirect, use: Use) -> Reasons:
    is_static = isinstance(descriptor, MxTensor)
    container = Tag.uint16 if is_static and use.tag == Tag.fp4_e2 else Tag.uint32
    yield from _part("X1", "data", descriptor.address, Use(container, _SBUF))
    yield from _part("X2", "a scale", descriptor.scale, Use(Tag.uint8, _SBUF))
    if (
        scale := addresses.place_of(descriptor.scale)
    ) and scale.partition % COMMON.partitions_per_quadrant:
        yield "X2", "has a scale whose address is not in the first partition of a quadrant"
    if not descriptor.size:
        yield "X3", "has a count of zero"
    if isinstance(descriptor, MxIndirect):
        yield from _part("I2", "an index", descriptor.index, Use(enums.INDEX_TAG, _SBUF))
    elif descriptor.step not in (1, -1):
        yield "X3", "must have a step of 1 or -1"
    in_register = addresses.mode_of(descriptor.address) & AddressMode.REGISTER
    if not in_register and descriptor.scale_partition not in SCALE_OFFSETS:
        yield "X4", f"must have its scales {one_of(SCALE_OFFSETS)} partitions into the quadrant"


def slot_violations(instruction: Decoded, bundle: Bundle) -> Violations:
    """Check every descriptor of the bundle, in slot order."""
    on_pe = bundle.engine is EngineType.PE
    for name, slot in instruction.opcode.slots.items():
        descriptor, partitions = instruction[name], instruction[slot.partitions]
        # A matmul's result has rules of its own on the width of its cells.
        is_result = on_pe and slot.writes
        tag = result_tag(instruction) if is_result else instruction[slot.dtype]
        cell = ARCHS[bundle.generation].psum_write_size if slot.writes and not is_result else 0
        use = Use(tag, _reachable(slot.memories, bundle), cell)
        for rule, reason in descriptor_reasons(descriptor, slot.template(bundle.generation), use):
            yield bundle.violation(rule, name, reason)
        rule = "A6" if on_pe else "G1"
        address = descriptor.address & ~addresses.with_mode(AddressMode.SHAPED, 0)
        yield from _start_violations(bundle, rule, name, address, partitions)


def addr8_violations(bundle: Bundle, field: str) -> Violations:
    address = bundle.instruction[field]
    marker = addresses.marker_of(address) & ~addresses.SHAPED_MARKER
    _, low_word = addresses.split_variable_address(address)
    if marker not in _MARKERS:
        yield bundle.violation("H3", field, "has an undefined marker in its top byte")
    elif marker == Marker.VARIABLE and not bundle.instruction.opcode.is_pseudo:
        yield bundle.violation("H3", field, "names a variable, which only a pseudo-op can")
    elif marker in (Marker.TABLE_REGISTER_OFFSET, Marker.REGISTERS):
        registers = divmod(low_word, 1 << 8) if marker == Marker.REGISTERS else (low_word,)
        for rule, reason in _register_reasons(max(registers)):
            yield bundle.violation(rule, field, reason)


def immediate_violations(
    bundle: Bundle, rule: str, field: str, source: Source, tag: int
) -> Violations:
    """An immediate fits its dtype, or names a register, or points at one value per partition."""
    value = bundle.instruction[field]
    if source is Source.inline:
        size = enums.TAG_SIZES.get(tag, 4)
        yield from bundle.require(rule, field, not value >> 8 * size, f"must fit {size} bytes")
    elif source is Source.register:
        yield from (bundle.violation(rule, field, reason) for _, reason in _register_reasons(value))
    else:
        yield from pointer_violations(bundle, rule, field, value, tag)


def pointer_violations(bundle: Bundle, rule: str, field: str, address: int, tag: int) -> Violations:
    """A bare address, from which the instruction reads in each of its partitions."""
    if addresses.mode_of(address) != AddressMode.IMMEDIATE:
        yield bundle.violation(rule, field, "must be a plain address")
        return
    yield from _start_violations(
        bundle, "G6", field, address, bundle.instruction.num_active_channels
    )
    for _, reason in address_reasons(
        address, Use(tag, _reachable((Memory.SBUF, Memory.PSUM), bundle))
    ):
        yield bundle.violation(rule, field, reason)


def sourced_violations(bundle: Bundle, rule: str, tag: int, *fields: str) -> Violations:
    """`immediate_violations` for fields that each have their source in another."""
    for field in fields:
        source = Source(bundle.instruction[f"{field}_src"])
        yield from immediate_violations(bundle, rule, field, source, tag)


def _reachable(memories: tuple[Memory, ...], bundle: Bundle) -> tuple[Memory, ...]:
    return (Memory.SBUF,) if bundle.engine is EngineType.POOL else memories


def _register_reasons(register: int) -> Reasons:
    if register >= COMMON.num_registers:
        yield "A1", f"must name a register below {COMMON.num_registers}, with its other bytes zero"


def _start_violations(
    bundle: Bundle, rule: str, field: str, address: int, partitions: int
) -> Violations:
    place, starts = addresses.place_of(address), COMMON.start_partitions(partitions)
    if place and starts and place.partition not in starts:
        reason = f"must start on partition {one_of(starts)} to cover {partitions} partitions"
        yield bundle.violation(rule, field, reason)


def compute_violations(i: Decoded, b: Bundle) -> Violations:
    """The G rules, of every bundle that the Vector, Scalar or GpSimd engine computes."""
    if "num_active_channels" not in vars(i):
        return
    yield from b.among("G1", "num_active_channels", CHANNELS)
    for name, slot in i.opcode.slots.items():
        yield from b.among("G2", slot.dtype, enums.TAG_DTYPES if slot.writes else INPUT_TAGS)
        if not i.opcode.resizes and i[name].size != i.dst.size:
            yield b.violation("G3", "dst", f"must hold {i[name].size} elements, as {name} does")
    if "dst_element_count" in i.opcode.format.fields:
        yield from b.among("G3", "dst_element_count", [i.dst.size])
    if "src1" in i.opcode.slots:
        yield from _two_sources(i, b)


def _two_sources(i: Decoded, b: Bundle) -> Violations:
    first, second = addresses.place_of(i.src0.address), addresses.place_of(i.src1.address)
    if first and second and first.memory is second.memory:
        if first.memory is Memory.PSUM:
            yield b.violation("G5", "src1", "cannot lie in PSUM as well as src0")
        elif first.quadrant != second.quadrant:
            yield b.violation("G5", "src1", "must start in the same quadrant as src0")
