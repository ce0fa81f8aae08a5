"""order-instructions: put each instruction behind those that its `after` names.

An author may ask an instruction to wait for one that is written later. It then moves down, and with
it whatever depends on it, so no result changes. Everything else keeps its place. From here on,
`after` looks only backwards, and `insert-semaphores` turns it into waits.
"""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation

from neuron_mlir.arch import Arch
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron.attributes import integers_of
from neuron_mlir.dialects.neuron.locations import error_at, stack_of
from neuron_mlir.passes.analysis.dependences import dependences
from neuron_mlir.passes.base import KernelPass, reorder

_Edges = list[tuple[Operation, Operation]]
"""Each is an op, and one that it waits for."""


@dataclass(frozen=True)
class OrderInstructionsPass(KernelPass):
    """Move instructions that wait for later ones; refuse orderings that the data contradicts."""

    name = "order-instructions"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        ops = self.ops_of(kernel, "nki", nki.NkiOp)
        if not (waiting := [op for op in ops if "after" in op.properties]):
            return
        places = {op: place for place, op in enumerate(ops)}
        by_event: defaultdict[int, list[nki.NkiOp]] = defaultdict(list)
        for op in ops:
            if op.event is not None:
                by_event[op.event.value.data].append(op)
        edges: defaultdict[Block | None, _Edges] = defaultdict(list)
        disordered: set[Block | None] = set()
        for op in waiting:
            assert op.after is not None
            for event in integers_of(op.after):
                if event not in by_event:
                    raise error_at(op, f"no instruction has the event {event}", "bad-ordering")
                for awaited in by_event[event]:
                    waiter, first = _side_by_side(op, awaited)
                    edges[waiter.parent].append((waiter, first))
                    if places[awaited] >= places[op]:
                        disordered.add(waiter.parent)
        for block in filter(None, disordered):
            _sort(block, edges[block])


def _side_by_side(one: Operation, other: Operation) -> tuple[Operation, Operation]:
    """The two, or the loops around them that stand in one block."""
    while True:
        assert one.parent is not None
        if (beside := one.parent.find_ancestor_op_in_block(other)) is not None:
            return one, beside
        outer = one.parent_op()
        assert outer is not None
        one = outer


def _sort(block: Block, edges: _Edges) -> None:
    """Kahn's algorithm, which takes the earliest op that is ready."""
    *ops, _ = block.ops
    places, needs = {op: place for place, op in enumerate(ops)}, dependences(ops)
    for waiter, awaited in edges:
        needs[places[waiter]].add(places[awaited])
    users: list[list[int]] = [[] for _ in ops]
    for place, own in enumerate(needs):
        for need in own:
            users[need].append(place)
    ready, order = [place for place, own in enumerate(needs) if not own], []
    while ready:
        order.append(ops[place := heapq.heappop(ready)])
        for user in users[place]:
            needs[user].remove(place)
            if not needs[user]:
                heapq.heappush(ready, user)
    if len(order) < len(ops):
        waiter, awaited = (ops[place] for place in _on_a_circle(needs))
        message = "this is to wait for an instruction that cannot run before it"
        raise error_at(waiter, message, "bad-ordering").noting(
            "that is this one, which comes after it by their data or by another ordering",
            stack_of(awaited),
        )
    reorder(ops, order)


def _on_a_circle(needs: Sequence[set[int]]) -> tuple[int, int]:
    """An op that waits for a later one, which waits for it in turn."""
    place, seen = next(place for place, own in enumerate(needs) if own), set()
    while place not in seen:
        seen.add(place)
        place = min(needs[place])
    while min(needs[place]) < place:
        place = min(needs[place])
    return place, min(needs[place])
