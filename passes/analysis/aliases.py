"""What an op touches, and whether two operands may share bytes."""

from collections.abc import Iterator
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue
from xdsl.traits import get_effects

from neuron_mlir.arch import COMMON, SBUF, Memory
from neuron_mlir.dialects import isa
from neuron_mlir.dialects.instructions.cores import SHARED_HBM
from neuron_mlir.dialects.neuron.aliases import AliasOp, names_of
from neuron_mlir.dialects.neuron.attributes import integers_of
from neuron_mlir.dialects.neuron.buffers import buffer_of
from neuron_mlir.dialects.neuron.instruction import Instruction
from neuron_mlir.dialects.neuron.kernels import is_ours
from neuron_mlir.dialects.neuron.ops import AllocOp, allocation_of, may_be_any
from neuron_mlir.dialects.neuron.patterns import SplitPatternAttr, Tile
from neuron_mlir.dialects.neuron.refs import Ref
from neuron_mlir.dialects.neuron.registers import RegisterType
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import View
from neuron_mlir.passes.analysis.hazards import ALL, Box
from neuron_mlir.wire.addresses import place_of
from neuron_mlir.wire.codec import decode
from neuron_mlir.wire.descriptors import Tensor
from neuron_mlir.wire.enums import TAG_SIZES
from neuron_mlir.wire.formats import immediate_of

_ANYTHING = object()
"""Every op reads it, and one that we do not know writes it."""


class Access(NamedTuple):
    space: object
    """A memory, a buffer that has no place in one yet, a register, or state in an engine."""
    box: Box
    writes: bool

    def overlaps(self, other: "Access") -> bool:
        (low, high, mask), box = self.box, other.box
        is_near = low < box.high and box.low < high and bool(mask & box.mask)
        return self.space == other.space and is_near


def may_alias(one: Ref | SSAValue, other: Ref | SSAValue) -> bool:
    """Of two operands, or of two whole buffers. False is certain, and True may be too careful."""
    first, second = (reach_of(each) for each in (one, other))
    if may_be_any(first.buffer) or may_be_any(second.buffer):
        return first.memory is second.memory
    return Access(*_place(first), False).overlaps(Access(*_place(second), False))


def reach_of(operand: Ref | SSAValue) -> Ref:
    """Behind an alias or a subview, that is all of the buffer."""
    ref = operand if isinstance(operand, Ref) else Ref.of(operand)
    *views, storage = names_of(ref.buffer)
    return Ref.of(storage) if views else ref


def accesses(
    op: Operation, in_hbm: dict[SSAValue, dict[Tile, Box]] | None = None
) -> Iterator[Access]:
    """Of the op itself, not of those inside it. `in_hbm` has finer boxes than a range of bytes."""
    if op.dialect_name() == "isa":
        yield from _bundle_accesses(op)
        return
    is_unknown = not is_ours(op) and not isinstance(op, Instruction) and get_effects(op) != set()
    yield Access(_ANYTHING, ALL, is_unknown)
    registers = [value for value in op.operands if type(value.type) is RegisterType]
    sets = not isinstance(op, AliasOp) and getattr(op, "SETS_REGISTER", True)
    yield from (Access(register, ALL, sets and not n) for n, register in enumerate(registers))
    if not isinstance(op, Instruction):
        return
    yield from (Access(state, ALL, changes) for state, changes in op.state_accesses())
    for touch in op.touches:
        ref = reach_of(touch.ref)
        if op.dialect_name() == "nki" and may_be_any(ref.buffer):  # later, calls are inlined
            yield Access(_ANYTHING, ALL, True)
        if ref.memory is Memory.HBM:
            yield Access(SHARED_HBM, ALL, False)
        yield access_of(ref, touch.writes, in_hbm)


def access_of(ref: Ref, writes: bool, in_hbm: dict[SSAValue, dict[Tile, Box]] | None) -> Access:
    if in_hbm and ref.buffer in in_hbm:
        return Access(ref.buffer, in_hbm[ref.buffer][ref.tile], writes)
    return Access(*_place(ref), writes)


def _place(ref: Ref) -> tuple[object, Box]:
    """A tile is a space of its own until it has a place in its memory."""
    alloc, memory = allocation_of(ref.buffer), ref.memory
    pattern = ref.pattern.split_in(buffer_of(ref.buffer))
    box = Box(pattern.low, pattern.high, pattern.outline.mask)
    if pattern.IS_PHYSICAL and memory is not Memory.HBM:
        return memory, box
    if alloc is not None and (alloc.base is not None or alloc.address is not None):
        return memory, placed_box(alloc, memory, pattern)
    return ref.buffer, box


def placed_box(alloc: AllocOp, memory: Memory, pattern: SplitPatternAttr) -> Box:
    """For a symbolic pattern, on a tile that has a base or a manual address."""
    place = alloc.address if alloc.base is None else alloc.base
    assert place is not None
    partition, byte = integers_of(place)
    if alloc.base is None and memory is SBUF:
        byte += COMMON.statebuf.first_usable
    return Box(byte + pattern.low, byte + pattern.high, pattern.outline.mask << partition)


def _box(low: int, high: int, partition: int, partitions: int) -> Box:
    return Box(low, high, (1 << partitions) - 1 << partition)


def _bundle_accesses(op: Operation) -> Iterator[Access]:
    """Only plain descriptors are looked into. Any other bundle may touch anything."""
    if not isinstance(op, isa.BundleOp) or not op.OPCODE.slots:
        yield Access(_ANYTHING, ALL, True)
        return
    i = decode(op.encode(), op.OPCODE)
    is_plain = all(
        i.show(f.name) == "inline" for f in i.opcode.format.fields.values() if immediate_of(f)
    )
    yield Access(op.parent, ALL, True)  # its stream, whose engine keeps state between bundles
    for name, slot in i.opcode.slots.items():
        if isinstance(tensor := i[name], Tensor) and (place := place_of(tensor.address)):
            size = TAG_SIZES.get(i[slot.dtype], 4)
            low, high = View(DType.uint8, 0, tensor.counts, tensor.steps).extent()
            box = _box(
                place.offset + low * size,
                place.offset + high * size,
                place.partition,
                i[slot.partitions],
            )
            yield Access(place.memory, box, slot.writes)
        else:
            is_plain = False
    yield Access(_ANYTHING, ALL, not is_plain)
