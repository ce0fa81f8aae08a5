"""insert-semaphores: the fewest waits that keep every dependence of the program order.

Each compute engine completes in order and counts its completions on one semaphore. Direct transfers
land in any order, so a ring rotates through a block of semaphores, and a transfer waits for the
previous user of its own. Collectives do the same. A sequencer's loads and stores run ahead of its
engine, and count on a semaphore of theirs. Every semaphore is thus a timeline, on which one wait
covers all that came earlier.

An instruction needs the latest conflicting event on each timeline, and those of its `after`. A wait
is left out if its engine has already waited for that event, or if another of its waits implies it.
Vector clocks (Fidge; Mattern) tell both. An engine overlaps its own instructions, so it waits for
itself too; only matmuls need not wait for each other, since they reach PSUM in order, nor
instructions that are a reorder window apart. A queued transfer implies the one before it. On trn1,
two pairs of engines also take turns at a whole memory.

Counts would differ from one iteration of a loop to the next, so as in the vendor's programs a fence
stands at each start and end of a loop, and every stretch between two fences counts from zero. A
meeting of the cores is ordered against every access to a shared buffer that either core writes.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterator, MutableSequence, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, chain, cycle

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from neuron_mlir.arch import DATAPATH_ENGINES, PSUM, SBUF, Arch, EngineType, Memory
from neuron_mlir.arch.engines import WINDOWED_ENGINES
from neuron_mlir.dialects import bir, isa
from neuron_mlir.dialects.instructions.cores import SHARED_HBM
from neuron_mlir.dialects.instructions.registers import Assignment
from neuron_mlir.dialects.neuron import DgeMode, Instruction, Tile
from neuron_mlir.dialects.neuron.attributes import integer, integers_of
from neuron_mlir.dialects.neuron.cores import cores_beside, shared_name
from neuron_mlir.dialects.neuron.kernels import hbm_buffers
from neuron_mlir.dialects.neuron.loops import in_order
from neuron_mlir.passes.analysis.dependences import boxes_in_hbm
from neuron_mlir.passes.analysis.hazards import ALL, Box, Event, Hazards, Reach, banks_of
from neuron_mlir.passes.base import KernelPass, insert_before, segments
from neuron_mlir.passes.bir.addresses import physical_pattern, require_physical
from neuron_mlir.wire.transfers import COMPLETION

# The vendor compiler's numbering.
_ENGINE_SEMAPHORES = {
    EngineType.POOL: 3,
    EngineType.ACTIVATION: 4,
    EngineType.PE: 5,
    EngineType.DVE: 6,
}
_MATMULS = _ENGINE_SEMAPHORES[EngineType.PE]
_FIRST_QUEUE_SEMAPHORE = 8
SEMAPHORES_PER_QUEUE = 16
_COLLECTIVE_SEMAPHORES = 4


Needs = dict[int, int]
"""For each timeline, the latest of its events that must have happened."""

_Clock = Sequence[int]
_Waits = tuple[Event, ...]


@dataclass(frozen=True)
class InsertSemaphoresPass(KernelPass):
    """Give instructions their waits and signals, and end the kernel with a `bir.drain`.

    A kernel that already has its drain is left as it is, so waits can be written by hand.
    """

    name = "insert-semaphores"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        steps, block = self.steps_of(kernel), kernel.body.block
        if has_waits(kernel):
            return
        assert block.last_op is not None
        shared = _written_by_any_core(kernel)
        for segment, edge in segments(steps):
            ops = [op for op in segment if not isinstance(op, Assignment)]  # no memory
            if ops or edge is None:
                anchor = edge or block.last_op
                end = (bir.FenceOp if edge else bir.DrainOp).of(anchor.location)
                insert_before(anchor, [end])
                self._order(ops, end, shared, arch)

    def _order(
        self, ops: Sequence[bir.BirOp], end: bir.BirOp, shared: set[SSAValue], arch: Arch
    ) -> None:
        engines = [op.runs_on for op in ops]
        timelines, queued = _assign_timelines(ops, engines)
        clocks = _Clocks(max((_FIRST_QUEUE_SEMAPHORE, *timelines)) + 1)
        waits = []
        all_needs = self._needs(ops, timelines, queued, shared)
        if arch.core.shared_ports:
            all_needs = _taking_turns(ops, timelines, all_needs, arch)
        # For each event, how many so far take a place in the window. The load of a table does not.
        places = {_ENGINE_SEMAPHORES[engine]: [0] for engine in WINDOWED_ENGINES}
        windows = {engine: arch.core.reorder_window(engine) for engine in WINDOWED_ENGINES}
        for op, engine, timeline, needs in zip(ops, engines, timelines, all_needs, strict=True):
            if taken := places.get(timeline):
                taken.append(taken[-1] + bool(op.touches))
                if taken[-1] - taken[needs.get(timeline, 0)] >= windows[engine]:
                    needs.pop(timeline, None)
            waits.append(clocks.wait(engine, needs))
            clocks.issue(engine, timeline, is_queued=timeline in queued and _is_in_a_queue(op))
        waits.append(clocks.wait(end.runs_on, clocks.latest(queued)))
        del clocks  # they take more memory than anything else here
        _annotate([*ops, end], timelines, waits, queued)

    def _needs(
        self,
        ops: Sequence[bir.BirOp],
        timelines: Sequence[int],
        queued: set[int],
        shared: set[SSAValue],
    ) -> Iterator[Needs]:
        """The events that each op must follow. An event is its number on its timeline, from 1."""
        in_hbm, hazards = boxes_in_hbm(ops), Hazards()
        events: defaultdict[int, int] = defaultdict(int)
        labelled: dict[int, Needs] = {}
        for op, timeline in zip(ops, timelines, strict=True):
            reaches = self._reaches(op, in_hbm)
            if shared and (SHARED_HBM in op.STATE or any(t.buffer in shared for t in op.touches)):
                reaches.append((SHARED_HBM, ALL, SHARED_HBM in op.STATE))
            own = events[timeline] = events[timeline] + 1
            needs: Needs = dict(sorted(hazards.before((timeline, own), reaches)))  # the latest
            if timeline in queued:
                needs[timeline] = own - 1
            elif timeline == _MATMULS:
                needs.pop(timeline, None)
            if "after" in op.properties or "event" in op.properties:
                _follow_orderings(op, (timeline, own), labelled, needs)
            yield needs

    def _reaches(self, op: bir.BirOp, in_hbm: dict[SSAValue, dict[Tile, Box]]) -> list[Reach]:
        reaches: list[Reach] = []
        for touch in op.touches:
            if not (pattern := touch.pattern).IS_PHYSICAL:
                # What an alias reaches stays symbolic, but the op's own patterns may not.
                for _, ref in op.refs():
                    require_physical(self, op, ref)
                pattern = physical_pattern(self, op, touch)
            if touch.memory is SBUF:
                box = pattern.low, pattern.high, pattern.outline.mask
                reaches.append((SBUF, box, touch.writes))
            elif touch.memory is PSUM:
                reaches.append((PSUM, banks_of(pattern.low, pattern.high), touch.writes))
            elif boxes := in_hbm.get(touch.buffer):
                reaches.append((touch.buffer, boxes[pattern.data], touch.writes))
        return reaches


def has_waits(kernel: FuncOp) -> bool:
    return not {bir.DrainOp, isa.ProgramOp}.isdisjoint(map(type, in_order(kernel.body.block)))


def _follow_orderings(op: bir.BirOp, own: Event, labelled: dict[int, Needs], needs: Needs) -> None:
    for awaited in integers_of(op.after) if op.after is not None else ():
        for timeline, event in labelled.get(awaited, {}).items():
            needs[timeline] = max(needs.get(timeline, 0), event)
    if op.event is not None:
        labelled.setdefault(op.event.value.data, {}).update([own])


def _is_in_a_queue(op: bir.BirOp) -> bool:
    return isinstance(op, bir.TransferOp) and op.dge_mode.data is DgeMode.none


def _taking_turns(
    ops: Sequence[bir.BirOp], timelines: Sequence[int], all_needs: Iterator[Needs], arch: Arch
) -> Iterator[Needs]:
    """Make each engine wait for the other's last use of a memory that they cannot share."""
    rivals = {
        (timeline, memory): _ENGINE_SEMAPHORES[rival]
        for engine, timeline in _ENGINE_SEMAPHORES.items()
        for memory in Memory
        if (rival := arch.core.rival(engine, memory))
    }
    events: defaultdict[int, int] = defaultdict(int)
    latest = dict.fromkeys(rivals, 0)
    for op, timeline, needs in zip(ops, timelines, all_needs, strict=True):
        events[timeline] += 1
        for touch in op.touches:
            if other := rivals.get((timeline, touch.memory)):
                if (event := latest[other, touch.memory]) > needs.get(other, 0):
                    needs[other] = event
                latest[timeline, touch.memory] = events[timeline]
        yield needs


def _written_by_any_core(kernel: FuncOp) -> set[SSAValue]:
    """This core's shared buffers that some core writes."""
    if len(cores := cores_beside(kernel)) == 1:
        return set()
    ops = (op for core in cores for op in in_order(core.body.block) if isinstance(op, Instruction))
    names = {shared_name(each) for each in {t.buffer for op in ops for t in op.touches if t.writes}}
    return {buffer for buffer in hbm_buffers(kernel) if shared_name(buffer) in names - {None}}


def _assign_timelines(
    ops: Sequence[bir.BirOp], engines: Sequence[EngineType]
) -> tuple[list[int], set[int]]:
    """The semaphore on which each op's completion counts, and those that belong to queues."""
    rotations: dict[object, Iterator[int]] = {}
    timelines, queued, unused = [], set(), _FIRST_QUEUE_SEMAPHORE
    for op, engine in zip(ops, engines, strict=True):
        is_collective = type(op) is bir.CollectiveOp
        mode = op.name if is_collective else isinstance(op, bir.TransferOp) and op.dge_mode.data
        if not mode and not op.takes_registers and SHARED_HBM not in op.STATE:
            timelines.append(_ENGINE_SEMAPHORES[engine])
            continue
        if (key := (engine, mode)) not in rotations:
            count = _COLLECTIVE_SEMAPHORES if is_collective else SEMAPHORES_PER_QUEUE if mode else 1
            block = range(unused, unused + count)
            rotations[key], unused = cycle(block), block.stop
        timelines.append(next(rotations[key]))
        if mode:
            queued.add(timelines[-1])
    return timelines, queued


class _Clocks:
    """What each engine knows to have happened, and what each event implies."""

    def __init__(self, timelines: int) -> None:
        start: _Clock = [0] * timelines
        self._known = dict.fromkeys(DATAPATH_ENGINES, start)
        # For each event, what its engine knew on issuing it. Clocks are shared, never changed.
        self._implied: list[list[_Clock]] = [[start] for _ in range(timelines)]
        self._last_queued: int | None = None

    def wait(self, engine: EngineType, needs: Needs) -> _Waits:
        """The needs that take a wait. The engine knows of them from here on."""
        known = self._known[engine]
        news = {timeline: event for timeline, event in needs.items() if event > known[timeline]}
        if not news:
            return ()
        implied = [self._implied[timeline][event] for timeline, event in news.items()]
        if len(news) > 1:
            latest = reduce(_joined, implied)
            news, implied = {t: e for t, e in news.items() if latest[t] < e}, [latest]
        self._known[engine] = merged = _joined(known, implied[0])
        for timeline, event in news.items():
            merged[timeline] = event
        return tuple(sorted(news.items()))

    def issue(self, engine: EngineType, timeline: int, *, is_queued: bool) -> None:
        implied = self._known[engine]
        if is_queued:
            if (before := self._last_queued) is not None:
                implied = _joined(implied, self._implied[before][-1])
                implied[before] = self.count(before)
            self._last_queued = timeline
        self._implied[timeline].append(implied)

    def count(self, timeline: int) -> int:
        return len(self._implied[timeline]) - 1

    def latest(self, timelines: set[int]) -> Needs:
        return {timeline: self.count(timeline) for timeline in timelines}


def _joined(one: _Clock, other: _Clock) -> MutableSequence[int]:
    """An array takes half the room of a list, and `max` would be much slower."""
    return array("I", [a if a > b else b for a, b in zip(one, other, strict=True)])


def _annotate(
    ops: Sequence[bir.BirOp], timelines: Sequence[int], waits: Sequence[_Waits], queued: set[int]
) -> None:
    """Turn events into counts. An instruction signals only if something waits for it."""
    awaited = set(chain.from_iterable(waits))
    increments: defaultdict[int, list[int]] = defaultdict(lambda: [0])
    for op, timeline in zip(ops, timelines, strict=False):
        is_dma = timeline in queued and type(op) is not bir.CollectiveOp
        signals = timeline in queued or (timeline, len(increments[timeline])) in awaited
        increments[timeline].append(COMPLETION if is_dma else int(signals))
        op.signal = integer(timeline) if signals else None
    counts = {timeline: list(accumulate(steps)) for timeline, steps in increments.items()}
    for op, needs in zip(ops, waits, strict=True):
        pairs = [(timeline, counts[timeline][event]) for timeline, event in needs]
        op.wait = bir.WaitsAttr(tuple(pairs)) if pairs else None
