"""A stretch of straight-line code as a graph of tasks, of which any order gives the same results.

A task stays behind those whose bytes it meets, those that its author names, and those that use the
same state in an engine. Beyond that, these keep their order among themselves:

- the matmuls into one bank of PSUM, so that accumulation groups stay as they are;
- all that touches a bank which the author has addressed, since its tiles may share marks;
- the meetings of cores and of ranks, since the others count on their order.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from xdsl.ir import Operation, SSAValue

from neuron_mlir.arch import Arch, EngineType, Memory
from neuron_mlir.dialects.instructions.activation import Activating
from neuron_mlir.dialects.instructions.collectives import TypedCollective
from neuron_mlir.dialects.instructions.cores import SHARED_HBM, Meeting
from neuron_mlir.dialects.instructions.folds import VECTOR_ACCUMULATOR
from neuron_mlir.dialects.instructions.matmul import Multiply
from neuron_mlir.dialects.neuron import OffsetOp, Tile
from neuron_mlir.dialects.neuron.attributes import integers_of
from neuron_mlir.dialects.penguin import PenguinOp
from neuron_mlir.passes.analysis.aliases import Access, access_of
from neuron_mlir.passes.analysis.costs import Costs
from neuron_mlir.passes.analysis.dependences import boxes_in_hbm, conflicts
from neuron_mlir.passes.analysis.hazards import ALL, Box
from neuron_mlir.passes.penguin.scheduling.accumulators import Chains
from neuron_mlir.passes.penguin.scheduling.registers import register_edges
from neuron_mlir.timing.cost import Cost, Unit
from neuron_mlir.wire.activation_tables import SETS

Scheduled = PenguinOp | OffsetOp
"""The ops whose place matters. Any other only defines a buffer or a register."""

_MEETINGS, _MARKS = "meetings", "marks"
_NO_TIME = Cost("", Unit.SEQUENCER)


@dataclass(eq=False, slots=True)
class Task:
    """Mostly one op. A fold and the read of its accumulator are one, so that nothing parts them."""

    ops: list[Scheduled]
    engine: EngineType = EngineType.SP
    cost: Cost = _NO_TIME
    needs: set[int] = field(default_factory=set)
    """The tasks that must have completed, by their places in the stretch."""
    follows: set[int] = field(default_factory=set)
    """Those that need only have started."""
    continues: int | None = None
    """For a matmul that adds, the one before it in its bank."""
    tables: frozenset[int] | None = None
    """The sets of activation tables that serve it."""
    turns: list[tuple[object, object]] = field(default_factory=list)
    """Hardware that it shares with no task of another kind, and its own kind."""
    tiles: dict[SSAValue, None] = field(default_factory=dict)


def tasks_of(
    stretch: Sequence[Operation], chains: Chains, spare_registers: int, costs: Costs, arch: Arch
) -> list[Task]:
    ops = [op for op in stretch if isinstance(op, Scheduled)]
    tasks: list[Task] = []
    for op in ops:
        if op in chains.closing:
            tasks[-1].ops.append(op)
        else:
            tasks.append(Task([op]))
    in_hbm = boxes_in_hbm(ops)
    of_memory: list[list[Access]] = [[] for _ in tasks]
    of_order: list[list[Access]] = [[] for _ in tasks]
    for task, memory, order in zip(tasks, of_memory, of_order, strict=True):
        for op in task.ops:
            if not isinstance(op, OffsetOp):
                order += _state_accesses(op, chains)
                _take_on(task, op, costs)
                _note_operands(task, op, memory, order, in_hbm, arch)
    for task, needs, follows in zip(tasks, conflicts(of_memory), conflicts(of_order), strict=True):
        task.needs, task.follows = needs, follows
        if isinstance(matmul := task.ops[0], Multiply):
            on_array = {n for n in needs if isinstance(tasks[n].ops[0], Multiply)}
            task.needs, task.follows = needs - on_array, follows | on_array
            task.continues = max(on_array) if on_array and matmul.adds is not False else None
    for later, earlier in register_edges([task.ops for task in tasks], spare_registers):
        tasks[later].follows.add(earlier)
    _add_orderings(tasks)
    return tasks


def _take_on(task: Task, op: PenguinOp, costs: Costs) -> None:
    cost = costs.of(op)
    task.engine, task.cost = (
        op.runs_on,
        cost._replace(busy=task.cost.busy + cost.busy) if task.cost.busy else cost,
    )
    if isinstance(op, Activating):
        task.tables = SETS[op.op.data]


def _note_operands(
    task: Task,
    op: PenguinOp,
    memory: list[Access],
    order: list[Access],
    in_hbm: dict[SSAValue, dict[Tile, Box]],
    arch: Arch,
) -> None:
    is_matmul, bank_size = isinstance(op, Multiply), arch.core.psumbuf.bank_size
    for ref, writes in op.touched():
        access, kind = access_of(ref, writes, in_hbm), ref.memory
        if kind is Memory.HBM:
            order.append(Access(SHARED_HBM, ALL, False))
        else:
            task.tiles[ref.buffer] = None
        if kind is Memory.PSUM:
            space, (low, high, _), _ = access
            banks = Box(low // bank_size, (high - 1) // bank_size + 1, 1)
            side = is_matmul, writes
            task.turns += (((space, bank), side) for bank in range(banks.low, banks.high))
            if space is Memory.PSUM:
                access = Access(space, banks, writes)
            if is_matmul:
                order.append(Access((_MARKS, space), banks, True))
        memory.append(access)
        if task.cost.unit is Unit.DATAPATH and arch.core.rival(task.engine, kind):
            task.turns.append((kind, task.engine))


def _state_accesses(op: PenguinOp, chains: Chains) -> Iterator[Access]:
    if isinstance(op, Meeting | TypedCollective):
        yield Access(_MEETINGS, ALL, True)
    for state, changes in op.state_accesses():
        yield Access(state, ALL, changes and op not in chains.alone)
    if op.runs_on is EngineType.DVE:  # it would destroy what a chain has summed so far
        yield Access(VECTOR_ACCUMULATOR, ALL, False)


def _add_orderings(tasks: Sequence[Task]) -> None:
    by_event: defaultdict[int, list[int]] = defaultdict(list)
    for place, task in enumerate(tasks):
        for op in (op for op in task.ops if not isinstance(op, OffsetOp)):
            for event in integers_of(op.after) if op.after else ():
                task.needs.update(earlier for earlier in by_event[event] if earlier != place)
            if op.event is not None:
                by_event[op.event.value.data].append(place)
