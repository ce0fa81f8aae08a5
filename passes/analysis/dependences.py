"""Which ops of a block must stay behind which, for its results to stay the same."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from operator import itemgetter

from xdsl.ir import Operation, SSAValue

from neuron_mlir.arch import Memory
from neuron_mlir.dialects.neuron import Instruction, Tile, buffer_of
from neuron_mlir.passes.analysis.aliases import Access, accesses, reach_of
from neuron_mlir.passes.analysis.hazards import Box, History, Needs, hbm_boxes


def dependences(ops: Sequence[Operation]) -> list[set[int]]:
    """For each op of a block, earlier ones that it must follow. The rest follow from those.

    A loop counts as one op. What the author asks for with `after` is not included.
    """
    places = {op: place for place, op in enumerate(ops)}
    insides = [list(op.walk()) for op in ops]
    in_hbm = boxes_in_hbm(chain.from_iterable(insides))
    found = conflicts([[a for op in inside for a in accesses(op, in_hbm)] for inside in insides])
    for place, inside in enumerate(insides):
        owners = (value.owner for op in inside for value in op.operands)
        found[place] |= {places[o] for o in owners if isinstance(o, Operation) and o in places}
    return found


def conflicts(touched: Sequence[Sequence[Access]]) -> list[set[int]]:
    """For each list of accesses, the nearest earlier lists with which it conflicts."""
    histories = {space: History() for own in touched for space, _, writes in own if writes}
    found = []
    for place, own in enumerate(touched):
        known = [
            (histories[space], box, writes) for space, box, writes in own if space in histories
        ]
        needs: Needs = {}
        for history, box, writes in known:
            history.collect(box, writes, needs)
        for history, box, writes in sorted(known, key=itemgetter(2)):
            history.record(box, writes, place, 1)
        found.append(set(needs))
    return found


def boxes_in_hbm(ops: Iterable[Operation]) -> dict[SSAValue, dict[Tile, Box]]:
    tiles: defaultdict[SSAValue, list[Tile]] = defaultdict(list)
    for inner in (op for op in ops if isinstance(op, Instruction)):
        for given, _ in inner.touched():
            if (ref := reach_of(given)).memory is Memory.HBM:
                tiles[ref.buffer].append(ref.tile)
    return {buffer: hbm_boxes(own, buffer_of(buffer)) for buffer, own in tiles.items()}
