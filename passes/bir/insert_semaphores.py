"""insert-semaphores: the fewest waits that keep every dependence of the program order.

Each compute engine completes in order and counts its completions on one semaphore. Transfers
land in any order, so a queue rotates through a block of semaphores, and a transfer waits for the
previous user of its own. Every semaphore is thus a timeline, on which one wait covers all that
came earlier.

An instruction needs the latest conflicting event on each timeline. A wait is left out if its
engine has already waited for that event, or if another of its waits implies it. Vector clocks
(Fidge; Mattern) tell both. An engine overlaps its own instructions, so it waits for itself too;
only matmuls need not wait for each other, since they reach PSUM in order.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import DATAPATH_ENGINES, Arch, EngineType, Memory
from neuron_mlir.dialects import bir, isa
from neuron_mlir.dialects.neuron import buffer_of
from neuron_mlir.dialects.neuron.attributes import integer
from neuron_mlir.passes.base import KernelPass, insert_before
from neuron_mlir.passes.bir.addresses import require_physical
from neuron_mlir.passes.bir.hazards import History, Needs, box_of
from neuron_mlir.wire.transfers import COMPLETION

# The vendor compiler's numbering.
_ENGINE_SEMAPHORES = {
    EngineType.POOL: 3,
    EngineType.ACTIVATION: 4,
    EngineType.PE: 5,
    EngineType.DVE: 6,
}
_FIRST_QUEUE_SEMAPHORE = 8
SEMAPHORES_PER_QUEUE = 16

_Clock = Sequence[int]


@dataclass(frozen=True)
class InsertSemaphoresPass(KernelPass):
    """Give instructions their waits and signals, and end the kernel with a `bir.drain`.

    A kernel that already has its drain is left as it is, so waits can be written by hand.
    """

    name = "insert-semaphores"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        ops = self.ops_of(kernel, "bir", bir.BirOp)
        block = kernel.body.block
        if any(isinstance(op, bir.DrainOp | isa.ProgramOp) for op in reversed(block.ops)):
            return
        timelines = _assign_timelines(ops)
        clocks = _Clocks(max((_FIRST_QUEUE_SEMAPHORE, *timelines)) + 1)
        waits = []
        for op, timeline, needs in zip(ops, timelines, self._needs(ops, timelines), strict=True):
            waits.append(clocks.wait(op.runs_on, needs))
            clocks.issue(op.runs_on, timeline)

        assert block.last_op is not None
        drain = bir.DrainOp.of(block.last_op.location)
        insert_before(block.last_op, [drain])
        waits.append(clocks.wait(drain.runs_on, clocks.last_transfers()))
        _annotate([*ops, drain], timelines, waits)

    def _needs(self, ops: Sequence[bir.BirOp], timelines: Sequence[int]) -> list[Needs]:
        """The events that each op must follow. An event is its number on its timeline, from 1."""
        operands = [op.refs() for op in ops]
        written = {refs[0][1].buffer for refs in operands if refs}
        histories: defaultdict[object, History] = defaultdict(History)
        events: defaultdict[int, int] = defaultdict(int)
        result = []
        for op, refs, timeline in zip(ops, operands, timelines, strict=True):
            accesses, roles = [], op.roles()
            for role, ref in refs:
                tile, buffer = require_physical(self, op, ref), buffer_of(ref.buffer)
                if buffer.memory is not Memory.HBM or ref.buffer in written:
                    space = ref.buffer if buffer.memory is Memory.HBM else buffer.memory
                    accesses.append((histories[space], box_of(tile, buffer), roles[role].writes))
            needs: Needs = {}
            for history, box, writes in accesses:
                history.collect(box, writes, needs)
            if timeline >= _FIRST_QUEUE_SEMAPHORE:
                needs[timeline] = events[timeline]
            elif timeline == _ENGINE_SEMAPHORES[EngineType.PE]:
                needs.pop(timeline, None)
            events[timeline] += 1
            for history, box, writes in reversed(accesses):  # the write last
                history.record(box, writes, timeline, events[timeline])
            result.append(needs)
        return result


def _assign_timelines(ops: Sequence[bir.BirOp]) -> list[int]:
    """The semaphore on which each op's completion counts."""
    queues: dict[object, list[int]] = {}  # its first semaphore, and its transfers so far
    timelines = []
    for op in ops:
        if isinstance(op, bir.DmaCopyOp):
            first = _FIRST_QUEUE_SEMAPHORE + SEMAPHORES_PER_QUEUE * len(queues)
            queue = queues.setdefault((op.runs_on, op.dge_mode.data), [first, 0])
            timelines.append(queue[0] + queue[1] % SEMAPHORES_PER_QUEUE)
            queue[1] += 1
        else:
            timelines.append(_ENGINE_SEMAPHORES[op.runs_on])
    return timelines


class _Clocks:
    """What each engine knows to have happened, and what each event implies."""

    def __init__(self, timelines: int) -> None:
        start: _Clock = [0] * timelines
        self._known = dict.fromkeys(DATAPATH_ENGINES, start)
        # For each event, what its engine knew on issuing it. Clocks are shared, never changed.
        self._implied: list[list[_Clock]] = [[start] for _ in range(timelines)]

    def wait(self, engine: EngineType, needs: Needs) -> Needs:
        """The needs that take a wait. The engine knows of them from here on."""
        known = self._known[engine]
        news = {timeline: event for timeline, event in needs.items() if event > known[timeline]}
        implied = [self._implied[timeline][event] for timeline, event in news.items()]
        if len(news) > 1:
            news = {t: e for t, e in news.items() if all(clock[t] < e for clock in implied)}
        if news:
            self._known[engine] = merged = list(map(max, known, *implied))
            for timeline, event in news.items():
                merged[timeline] = event
        return news

    def issue(self, engine: EngineType, timeline: int) -> None:
        self._implied[timeline].append(self._known[engine])

    def last_transfers(self) -> Needs:
        timelines = range(_FIRST_QUEUE_SEMAPHORE, len(self._implied))
        return {timeline: len(self._implied[timeline]) - 1 for timeline in timelines}


def _annotate(ops: Sequence[bir.BirOp], timelines: Sequence[int], waits: Sequence[Needs]) -> None:
    """Turn events into counts. An instruction signals only if something waits for it."""
    awaited = {event for needs in waits for event in needs.items()}
    increments: defaultdict[int, list[int]] = defaultdict(lambda: [0])
    for op, timeline in zip(ops, timelines, strict=False):
        is_dma = timeline >= _FIRST_QUEUE_SEMAPHORE
        signals = is_dma or (timeline, len(increments[timeline])) in awaited
        increments[timeline].append(COMPLETION if is_dma else int(signals))
        op.signal = integer(timeline) if signals else None
    counts = {timeline: list(accumulate(steps)) for timeline, steps in increments.items()}
    for op, needs in zip(ops, waits, strict=True):
        pairs = tuple((timeline, counts[timeline][needs[timeline]]) for timeline in sorted(needs))
        op.wait = bir.WaitsAttr(pairs) if pairs else None
