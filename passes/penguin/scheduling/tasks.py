"""A stretch of straight-line code as a graph of tasks, of which any order gives the same results.

A task stays behind those whose bytes it meets, those that its author names, and those that use the
same state in an engine. Beyond that, these keep their order among themselves:

- the matmuls into one bank of PSUM, so that accumulation groups stay as they are;
- all that touches a bank which the author has addressed, since its tiles may share marks;
- the meetings of cores and of ranks, since the others count on their order.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from neuron_mlir.arch import HBM, PSUM, Arch, EngineType
from neuron_mlir.dialects.instructions.activation import Activating
from neuron_mlir.dialects.instructions.collectives import TypedCollective
from neuron_mlir.dialects.instructions.cores import SHARED_HBM, Meeting
from neuron_mlir.dialects.instructions.folds import VECTOR_ACCUMULATOR
from neuron_mlir.dialects.instructions.matmul import Multiply
from neuron_mlir.dialects.neuron import AllocOp, OffsetOp, Tile
from neuron_mlir.dialects.neuron.attributes import integers_of
from neuron_mlir.dialects.penguin import PenguinOp
from neuron_mlir.passes.analysis.aliases import Access, placed_box
from neuron_mlir.passes.analysis.costs import cost_on
from neuron_mlir.passes.analysis.dependences import boxes_in_hbm
from neuron_mlir.passes.analysis.hazards import ALL, Box, Hazards, Reach, banks_of
from neuron_mlir.passes.penguin.scheduling.accumulators import Chains
from neuron_mlir.passes.penguin.scheduling.registers import register_edges
from neuron_mlir.timing.cost import Cost, Unit
from neuron_mlir.wire.activation_tables import SETS

Scheduled = PenguinOp | OffsetOp
"""The ops whose place matters. Any other only defines a buffer or a register."""

_MEETINGS, _MARKS = "meetings", "marks"
_NO_TIME = Cost("", Unit.SEQUENCER)


DMA = len(EngineType)
"""As a unit. Transfers compete for the DMA engines, whichever engine starts them."""

_Turn = tuple[object, object]


@dataclass(eq=False, slots=True)
class Task:
    """Mostly one op. A fold and the read of its accumulator are one, so that nothing parts them."""

    ops: list[Scheduled]
    engine: EngineType = EngineType.SP
    unit: int = EngineType.SP
    cost: Cost = _NO_TIME
    needs: tuple[int, ...] = ()
    """The tasks that must have completed, by their places in the stretch."""
    follows: tuple[int, ...] = ()
    """Those that need only have started."""
    continues: int | None = None
    """For a matmul that adds, the one before it in its bank."""
    tables: frozenset[int] | None = None
    """The sets of activation tables that serve it."""
    turns: tuple[_Turn, ...] = ()
    """Hardware that it shares with no task of another kind, and its own kind."""
    tiles: tuple[AllocOp, ...] = ()


class _Traits(NamedTuple):
    """What the ops of one form have in common."""

    engine: EngineType
    unit: int
    cost: Cost
    tables: frozenset[int] | None
    ports: tuple[_Turn, ...]
    order: list[Reach]


def tasks_of(
    stretch: Sequence[Operation], chains: Chains, spare_registers: int, arch: Arch
) -> list[Task]:
    ops = [op for op in stretch if isinstance(op, Scheduled)]
    tasks: list[Task] = []
    for op in ops:
        if op in chains.closing:
            tasks[-1].ops.append(op)
        else:
            tasks.append(Task([op]))
    traits = _traits_of([op for op in ops if isinstance(op, PenguinOp)], chains, arch)
    in_hbm, of_memory, of_order = boxes_in_hbm(ops), Hazards(), Hazards()
    for place, task in enumerate(tasks):
        memory: list[Reach] = []
        order: list[Reach] = []
        for op in task.ops:
            if isinstance(op, PenguinOp):
                _take_on(task, own := traits[op])
                order += own.order
                _note_operands(task, op, memory, order, in_hbm)
        needs = [earlier for earlier, _ in of_memory.before((place, 1), memory)]
        follows = [earlier for earlier, _ in of_order.before((place, 1), order)] if order else []
        if isinstance(matmul := task.ops[0], Multiply):
            on_array = [n for n in needs if isinstance(tasks[n].ops[0], Multiply)]
            needs, follows = [n for n in needs if n not in on_array], [*{*follows, *on_array}]
            task.continues = max(on_array) if on_array and matmul.adds is not False else None
        task.needs, task.follows = tuple(needs), tuple(follows)
    if any(isinstance(op, OffsetOp) or op.takes_registers for op in ops):
        for later, earlier in register_edges([task.ops for task in tasks], spare_registers):
            tasks[later].follows += (earlier,)
    if any("after" in op.properties for op in ops):
        _add_orderings(tasks)
    return tasks


def _traits_of(ops: Sequence[PenguinOp], chains: Chains, arch: Arch) -> dict[PenguinOp, _Traits]:
    known: dict[object, _Traits] = {}
    traits = {}
    for op in ops:
        if (own := known.get(key := (op.form or op, op in chains.alone))) is None:
            own = known[key] = _traits(op, chains, arch)
        traits[op] = own
    changed = {space for own in known.values() for space, _, writes in own.order if writes}
    for own in known.values():
        own.order[:] = [reach for reach in own.order if reach[0] in changed]
    return traits


def _traits(op: PenguinOp, chains: Chains, arch: Arch) -> _Traits:
    cost, memories = cost_on(op, engine := op.runs_on, arch), [each.memory for each in op.touches]
    shared = [each for each in dict.fromkeys(memories) if arch.core.rival(engine, each)]
    return _Traits(
        engine,
        DMA if cost.unit.is_dma else engine,
        cost,
        SETS[op.op.data] if isinstance(op, Activating) else None,
        tuple((each, engine) for each in shared if cost.unit is Unit.DATAPATH),
        [*_state_accesses(op, chains), *[Access(SHARED_HBM, ALL, False)] * (HBM in memories)],
    )


def _take_on(task: Task, traits: _Traits) -> None:
    task.engine, task.unit, cost, tables, ports, _ = traits
    task.cost = cost._replace(busy=task.cost.busy + cost.busy) if task.cost.busy else cost
    task.tables = tables or task.tables
    task.turns += ports


def _note_operands(
    task: Task,
    op: PenguinOp,
    memory: list[Reach],
    order: list[Reach],
    in_hbm: dict[SSAValue, dict[Tile, Box]],
) -> None:
    for touch in op.touches:
        alloc, pattern, writes = touch.alloc, touch.pattern, touch.writes
        if touch.memory is HBM or alloc is None:
            if boxes := in_hbm.get(touch.buffer):
                memory.append((touch.buffer, boxes[pattern.data], writes))
            continue
        if alloc not in task.tiles:
            task.tiles += (alloc,)
        space: object = alloc
        box = pattern.low, pattern.high, pattern.outline.mask
        if "address" in alloc.properties or "base" in alloc.properties:
            space, box = touch.memory, placed_box(alloc, touch.memory, pattern)
        if touch.memory is PSUM:
            banks, is_matmul = banks_of(box[0], box[1]), isinstance(op, Multiply)
            for bank in range(banks[0], banks[1]):
                task.turns += (((space, bank), (is_matmul, writes)),)
            if space is PSUM:
                box = banks
            if is_matmul:
                order.append(((_MARKS, space), banks, True))
        memory.append((space, box, writes))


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
                task.needs += tuple(earlier for earlier in by_event[event] if earlier != place)
            if op.event is not None:
                by_event[op.event.value.data].append(place)
