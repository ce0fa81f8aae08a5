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
from typing import cast

from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation

from neuron_mlir.arch import Arch, EngineType, Memory
from neuron_mlir.dialects.neuron import LoopOp, NextOp
from neuron_mlir.dialects.neuron.buffers import is_plain_hbm
from neuron_mlir.dialects.neuron.loops import in_order
from neuron_mlir.passes.base import KernelPass, reorder
from neuron_mlir.passes.penguin.convert_penguin_to_bir import placed_ops
from neuron_mlir.passes.penguin.scheduling.accumulators import Chains, chains_of
from neuron_mlir.passes.penguin.scheduling.lists import Graph, least_duration
from neuron_mlir.passes.penguin.scheduling.registers import spare_registers
from neuron_mlir.passes.penguin.scheduling.room import Allowance, Room, Tiles
from neuron_mlir.passes.penguin.scheduling.tasks import Scheduled, Task, tasks_of
from neuron_mlir.timing.speeds import SPEEDS, Speeds

_EDGES = {LoopOp, NextOp, ReturnOp}
_WINDOW = 16384
"""So many ops are scheduled together. That bounds the memory, and few would move further."""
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
        stretches = list(_stretches(ops := in_order(kernel.body.block)))
        chains, spare, tiles = chains_of(stretches), spare_registers(ops), Tiles(instructions, arch)
        windows = [window for stretch in stretches for window in _windows(stretch, chains)]
        for shares in _SHARES:
            orders, time, has_changed = [], 0, False
            for window in windows:
                tasks = tasks_of(window, chains, spare, arch)
                rooms, time = tiles.rooms_of(tasks, time)
                best = _best_order(tasks, rooms, shares, SPEEDS[arch])
                orders.append([op for task in best for op in task.ops])
                has_changed |= best != tasks
            if not has_changed:
                return
            if tiles.fit(orders):
                for window, order in zip(windows, orders, strict=True):
                    _rearrange(window, order)
                return


def _stretches(ops: Sequence[Operation]) -> Iterator[list[Operation]]:
    """What lies between the starts and ends of loops, and the return."""
    stretch: list[Operation] = []
    for op in ops:
        if type(op) in _EDGES:
            yield stretch
            stretch = []
        else:
            stretch.append(op)


def _windows(stretch: list[Operation], chains: Chains) -> Iterator[list[Operation]]:
    start = 0
    while start < len(stretch):
        end = start + _WINDOW
        end += end < len(stretch) and stretch[end] in chains.closing
        yield stretch[start:end]
        start = end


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
    if best.duration > _MOSTLY_IDLE * floor and EngineType.PE in {task.engine for task in tasks}:
        other = graph(
            graph(range(len(tasks)), allowance=Allowance(shares, is_by_kind=True)).scheduled()
        )
        best = other if other.duration < _WORTHWHILE * best.duration else best
    return [tasks[place] for place in best.order]


def _rearrange(old: Sequence[Operation], ops: Sequence[Operation]) -> None:
    """Tensors in HBM keep their order. Any other definition goes just ahead of its first use."""
    if [op for op in old if isinstance(op, Scheduled)] == ops:
        return
    unplaced: set[Operation | Block] = set(old)
    order: list[Operation] = []
    in_hbm = [
        op for op in old if not op.operands and op.results and is_plain_hbm(op.results[0].type)
    ]
    for op in (*in_hbm, *ops, *old):
        if op in unplaced:
            _place(op, unplaced, order)
    reorder(old, order)


def _place(op: Operation, unplaced: set[Operation | Block], order: list[Operation]) -> None:
    unplaced.remove(op)
    for value in op.operands:
        if (owner := value.owner) in unplaced:
            _place(cast(Operation, owner), unplaced, order)
    order.append(op)
