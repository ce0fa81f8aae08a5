"""Which ops of a block must stay behind which, for its results to stay the same."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

from xdsl.ir import BlockArgument, Operation, SSAValue

from neuron_mlir.arch import HBM
from neuron_mlir.dialects.neuron import Instruction, Tile, buffer_of
from neuron_mlir.passes.analysis.aliases import accesses, reach_of
from neuron_mlir.passes.analysis.hazards import Box, Hazards, hbm_boxes


def dependences(ops: Sequence[Operation]) -> list[set[int]]:
    """For each op of a block, earlier ones that it must follow. The rest follow from those.

    A loop counts as one op. What the author asks for with `after` is not included.
    """
    places = {op: place for place, op in enumerate(ops)}
    insides = [list(op.walk()) for op in ops]
    in_hbm = boxes_in_hbm(chain.from_iterable(insides))
    hazards, found = Hazards(), list[set[int]]()
    for place, inside in enumerate(insides):
        reaches = [access for op in inside for access in accesses(op, in_hbm)]
        owners = (value.owner for op in inside for value in op.operands)
        found.append({places[o] for o in owners if isinstance(o, Operation) and o in places})
        found[-1].update(earlier for earlier, _ in hazards.before((place, 1), reaches))
    return found


def boxes_in_hbm(ops: Iterable[Operation]) -> dict[SSAValue, dict[Tile, Box]]:
    """For the buffers that are written; the others order nothing."""
    instructions = (op for op in ops if isinstance(op, Instruction))
    tiles: defaultdict[SSAValue, list[Tile]] = defaultdict(list)
    written: set[SSAValue] = set()
    for touch in [each for op in instructions for each in op.touches if each.memory is HBM]:
        buffer, tile = touch.buffer, touch.pattern.data
        if touch.alloc is None and type(buffer) is not BlockArgument:  # it may be a subview
            ref = reach_of(touch.ref)
            buffer, tile = ref.buffer, ref.tile
        tiles[buffer].append(tile)
        if touch.writes:
            written.add(buffer)
    return {buffer: hbm_boxes(tiles[buffer], buffer_of(buffer)) for buffer in written}
