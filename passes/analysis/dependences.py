"""Which ops of a block must stay behind which, for its results to stay the same."""

from collections import defaultdict
from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from neuron_mlir.arch import Memory
from neuron_mlir.dialects.neuron import Instruction, Tile, buffer_of
from neuron_mlir.passes.analysis.aliases import accesses, reach_of
from neuron_mlir.passes.analysis.hazards import Box, History, Needs, hbm_boxes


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
        touched = [access for each in inside for access in accesses(each, in_hbm)]
        needs: Needs = {}
        for space, box, writes in touched:
            histories[space].collect(box, writes, needs)
        for space, box, writes in sorted(touched, key=lambda access: access[2]):
            histories[space].record(box, writes, place, 1)
        owners = (value.owner for each in inside for value in each.operands)
        defined = {places[o] for o in owners if isinstance(o, Operation) and o in places}
        found.append((needs.keys() | defined) - {place})
    return found


def _boxes_in_hbm(ops: Sequence[Operation]) -> dict[SSAValue, dict[Tile, Box]]:
    tiles: defaultdict[SSAValue, list[Tile]] = defaultdict(list)
    for inner in (inner for op in ops for inner in op.walk() if isinstance(inner, Instruction)):
        for given, _ in inner.touched():
            if (ref := reach_of(given)).memory is Memory.HBM:
                tiles[ref.buffer].append(ref.tile)
    return {buffer: hbm_boxes(own, buffer_of(buffer)) for buffer, own in tiles.items()}
