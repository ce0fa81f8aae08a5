"""schedule-instructions: an order in which the engines wait less for each other.

An engine takes its instructions in order, so one that waits holds up all behind it. Each stretch
between the edges of loops is therefore scheduled anew, by the costs of the timing model. Which
bytes a new tile inherits depends on the order, so scheduling is repeated until it stops gaining.

A new order replaces the author's only if a quick model finds it faster, and if `allocate-memory`
can place its tiles. So it never causes a spill, and a kernel that spills anyway is left as it is.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation

from neuron_mlir.arch import Arch, EngineType, Memory
from neuron_mlir.dialects.neuron import LoopOp, NextOp
from neuron_mlir.dialects.neuron.buffers import is_plain_hbm
from neuron_mlir.dialects.neuron.loops import in_order
from neuron_mlir.passes.analysis.costs import Costs
from neuron_mlir.passes.base import KernelPass, insert_before
from neuron_mlir.passes.penguin.convert_penguin_to_bir import placed_ops
from neuron_mlir.passes.penguin.scheduling.accumulators import chains_of
from neuron_mlir.passes.penguin.scheduling.lists import Graph, least_duration
from neuron_mlir.passes.penguin.scheduling.registers import spare_registers
from neuron_mlir.passes.penguin.scheduling.room import Allowance, Room, Tiles
from neuron_mlir.passes.penguin.scheduling.tasks import Task, tasks_of
from neuron_mlir.timing.speeds import SPEEDS, Speeds

_ROUNDS, _WORTHWHILE, _MOSTLY_IDLE = 3, 0.98, 1.3
_SHARES = ({Memory.PSUM: 1.0, Memory.SBUF: 0.75}, {Memory.PSUM: 0.5, Memory.SBUF: 0.25})
"""How much of the room that the author's order leaves is used. The rest absorbs fragmentation."""


@dataclass(frozen=True)
class ScheduleInstructionsPass(KernelPass):
    """Reorder instructions by their critical path, within the room that SBUF and PSUM have."""

    name = "schedule-instructions"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        if not (instructions := placed_ops(self, kernel)):
            return
        stretches, tiles = list(_stretches(kernel)), Tiles(instructions, arch)
        chains, spare, costs = chains_of(stretches), spare_registers(stretches), Costs(arch)
        work = [tasks_of(stretch, chains, spare, costs, arch) for stretch in stretches]
        rooms = list(map(tiles.rooms_of_next, work))
        for shares in _SHARES:
            orders = [
                _best_order(*pair, shares, SPEEDS[arch]) for pair in zip(work, rooms, strict=True)
            ]
            if orders == work:
                return
            if tiles.fit(orders):
                for stretch, old, new in zip(stretches, work, orders, strict=True):
                    if new != old:
                        _rearrange(stretch, [op for task in new for op in task.ops])
                return


def _stretches(kernel: FuncOp) -> Iterator[list[Operation]]:
    """Each ends with the start or the end of a loop, or with the return."""
    stretch = []
    for op in in_order(kernel.body.block):
        stretch.append(op)
        if type(op) in (LoopOp, NextOp, ReturnOp):
            yield stretch
            stretch = []


def _best_order(
    tasks: list[Task], rooms: Sequence[Room], shares: dict[Memory, float], speeds: Speeds
) -> list[Task]:
    """Each order is judged with the room that `allocate-memory` would give it."""
    graph = partial(Graph, tasks, rooms=rooms, allowance=Allowance(shares), speeds=speeds)
    best, floor = graph(range(len(tasks))), least_duration(tasks)
    for _ in range(_ROUNDS):
        if _WORTHWHILE * best.duration <= floor:
            break
        other = graph(best.scheduled())
        if other.duration > _WORTHWHILE * best.duration:
            break
        best = other
    if best.duration > _MOSTLY_IDLE * floor and any(task.engine is EngineType.PE for task in tasks):
        other = graph(
            graph(range(len(tasks)), allowance=Allowance(shares, is_by_kind=True)).scheduled()
        )
        best = other if other.duration < _WORTHWHILE * best.duration else best
    return [tasks[place] for place in best.order]


def _rearrange(stretch: Sequence[Operation], ops: Sequence[Operation]) -> None:
    """Tensors in HBM keep their order. Any other definition goes just ahead of its first use."""
    *old, end = stretch
    unplaced = dict.fromkeys(old)

    def place(op: Operation) -> None:
        del unplaced[op]
        for value in op.operands:
            if isinstance(value.owner, Operation) and value.owner in unplaced:
                place(value.owner)
        op.detach()
        insert_before(end, [op])

    in_hbm = [
        op for op in old if not op.operands and op.results and is_plain_hbm(op.results[0].type)
    ]
    for op in (*in_hbm, *ops, *old):
        if op in unplaced:
            place(op)
