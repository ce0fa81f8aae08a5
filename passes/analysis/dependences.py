"""Which ops of a block must stay behind which, for its results to stay the same."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from xdsl.ir import Operation, SSAValue
from xdsl.traits import get_effects

from neuron_mlir.arch import COMMON, Memory
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.instructions.cores import SHARED_HBM
from neuron_mlir.dialects.neuron import AliasOp, Instruction, Ref, Tile, buffer_of
from neuron_mlir.dialects.neuron.attributes import integers_of
from neuron_mlir.dialects.neuron.kernels import is_ours
from neuron_mlir.dialects.neuron.ops import allocation_of
from neuron_mlir.dialects.neuron.registers import RegisterType
from neuron_mlir.passes.analysis.hazards import Box, History, Needs, hbm_boxes

_ALL = Box(0, 1, 1)
_ANYTHING = object()
"""Every op reads it, and one that we do not know writes it."""

_Access = tuple[object, Box, bool]
"""A space, a part of that, and whether it is written."""


def dependences(ops: Sequence[Operation]) -> list[set[int]]:
    """For each op of a block, earlier ones that it must follow. The rest follow from those.

    A loop counts as one op. What the author asks for with `after` is not included.
    """
    places = {op: place for place, op in enumerate(ops)}
    in_hbm = _boxes_in_hbm(ops)
    histories: defaultdict[object, History] = defaultdict(History)
    found = []
    for place, op in enumerate(ops):
        inside = list(op.walk())
        accesses = [access for each in inside for access in _accesses(each, in_hbm)]
        needs: Needs = {}
        for space, box, writes in accesses:
            histories[space].collect(box, writes, needs)
        for space, box, writes in sorted(accesses, key=lambda access: access[2]):
            histories[space].record(box, writes, place, 1)
        owners = (value.owner for each in inside for value in each.operands)
        defined = {places[o] for o in owners if isinstance(o, Operation) and o in places}
        found.append((needs.keys() | defined) - {place})
    return found


def _accesses(op: Operation, in_hbm: dict[SSAValue, dict[Tile, Box]]) -> Iterator[_Access]:
    is_unknown = not is_ours(op) and not isinstance(op, Instruction) and get_effects(op) != set()
    yield _ANYTHING, _ALL, is_unknown
    registers = [value for value in op.operands if type(value.type) is RegisterType]
    sets = not isinstance(op, AliasOp) and getattr(op, "SETS_REGISTER", True)
    yield from ((register, _ALL, sets and not n) for n, register in enumerate(registers))
    if not isinstance(op, Instruction):
        return
    yield from ((state, _ALL, changes) for state, changes in op.state_accesses())
    for ref, writes in op.touched():
        if ref.memory is Memory.HBM:
            yield ref.buffer, in_hbm[ref.buffer][ref.tile], writes
            yield SHARED_HBM, _ALL, False
        else:
            yield *_on_chip(ref), writes


def _boxes_in_hbm(ops: Sequence[Operation]) -> dict[SSAValue, dict[Tile, Box]]:
    tiles: defaultdict[SSAValue, list[Tile]] = defaultdict(list)
    for inner in (inner for op in ops for inner in op.walk() if isinstance(inner, Instruction)):
        for ref, _ in inner.touched():
            if ref.memory is Memory.HBM:
                tiles[ref.buffer].append(ref.tile)
    return {buffer: hbm_boxes(own, buffer_of(buffer)) for buffer, own in tiles.items()}


def _on_chip(ref: Ref) -> tuple[object, Box]:
    """A tile is a space of its own until it has a place in its memory."""
    alloc, memory = allocation_of(ref.buffer), ref.memory
    space: object = memory
    if type(ref.pattern) is bir.PhysicalAttr:
        partition, byte = 0, 0
    elif alloc is not None and alloc.base is not None:
        partition, byte = integers_of(alloc.base)
    elif alloc is not None and alloc.address is not None:
        partition, byte = integers_of(alloc.address)
        byte += COMMON.statebuf.first_usable * (memory is Memory.SBUF)
    else:
        space, partition, byte = ref.buffer, 0, 0
    (low, high), (first, end) = ref.tile.free.byte_extent(), ref.tile.partition_extent
    return space, Box(byte + low, byte + high, (1 << end - first) - 1 << partition + first)
