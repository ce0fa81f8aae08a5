"""The first run of a check: it keeps the clocks and the owners, and logs each foreign read."""

from collections import Counter, deque
from collections.abc import Sequence

import numpy as np

from neuron_mlir.arch import EngineType, Memory
from neuron_mlir.arch.engines import WINDOWED_ENGINES
from neuron_mlir.machine.checks.clocks import Clock, Event, Semaphore
from neuron_mlir.machine.checks.findings import Findings
from neuron_mlir.machine.checks.observed_operands import Chosen, ObservedOperand, Rows
from neuron_mlir.machine.checks.observed_run import (
    ObservedCore,
    ObservedExecution,
    RunObserver,
    Streams,
)
from neuron_mlir.machine.checks.ownership import Foreign, Origin, Ownership
from neuron_mlir.machine.checks.races import Access, Change, Races
from neuron_mlir.machine.checks.spaces import Footprint, Site
from neuron_mlir.machine.core import Runnable
from neuron_mlir.machine.execution import BARRIER_SEMAPHORE, Engine, Work
from neuron_mlir.machine.hbm import Hbm
from neuron_mlir.machine.streams import Update, Wait, cleared_by
from neuron_mlir.numerics.casts import Bits
from neuron_mlir.wire.image import Image
from neuron_mlir.wire.opcode import Decoded

FRESH = 0xFF
"""What unwritten data reads as in this run, whatever an earlier tile has left there."""


_UNAWAITED = 0
"""The timeline of transfers that no bundle waits for."""


class Checker(RunObserver):
    def __init__(self, image: Image, streams: Sequence[Streams], hbm: Hbm) -> None:
        self.foreign: dict[int, Foreign] = {}
        """By the number of the read."""
        self._poison: dict[int, tuple[Foreign, int]] = {}
        super().__init__(hbm, self._poison)
        first, last = image.cores[0], image.cores[-1]
        are_twins = (first.streams, first.queues) == (last.streams, last.queues)
        self.findings, self._ownership = Findings(), Ownership()
        self.races = Races(image.arch.core, self.findings, are_twins=are_twins)
        self.accesses: list[tuple[Footprint, bool, Change | None]] = []
        """Those of the bundle at work, whose event may not be known yet."""
        self._has_two_cores = len(streams) > 1
        self._replaced: Bits | None = None
        names = [
            (core, name)
            for core, engines in enumerate(streams)
            for name in (
                *((engine, part) for engine in engines for part in ("compute", "sequencer")),
                *image.cores[core].queues,
                *{wait.semaphore for steps in engines.values() for s in steps for wait in s.waits},
            )
        ]
        self.timelines = {name: number for number, name in enumerate(names, _UNAWAITED + 1)}
        self.events: Counter[int] = Counter()

    def read(self, operand: ObservedOperand, rows: Rows | None) -> Bits:
        self.accesses.append((operand.footprint_of(rows), False, None))
        if foreign := self._ownership.read(self.site, operand, rows):
            self.foreign[self.reads + 1] = foreign
            if foreign.origin is Origin.unwritten:
                self._poison[self.reads + 1] = foreign, FRESH
        return super().read(operand, rows)

    def before_write(self, operand: ObservedOperand) -> None:
        is_shared = self._has_two_cores and operand.space.kind is Memory.HBM
        self._replaced = operand.inner.cells.copy() if is_shared else None

    def write(self, operand: ObservedOperand, rows: Rows | None, chosen: Chosen | None) -> None:
        old, cells = self._replaced, operand.inner
        change = None if old is None else Change(cells, np.asarray(old != cells.cells))
        self.accesses.append((operand.footprint_of(rows), True, change))
        self._ownership.write(self.site, operand, rows, chosen)
        super().write(operand, rows, chosen)


class CheckedExecution(ObservedExecution):
    """Gives each instruction its event, and checks its accesses against that."""

    def __init__(self, core: ObservedCore, streams: Streams, checker: Checker) -> None:
        super().__init__(core, streams)
        self._checker = checker
        start: Clock = np.zeros(len(checker.timelines) + 1, np.int32)
        self._clocks = dict.fromkeys(self.engines, start)
        self._posts = [
            Semaphore(number, checker.findings) for number in range(len(self.semaphores))
        ]
        self._events: dict[Work, Event] = {}
        self._recent = {engine: deque[Event](maxlen=engine.window) for engine in self.engines}
        """The last instructions that each engine has begun to compute."""
        self._begun: Work | None = None

    def issue(self, engine: Engine) -> None:
        step, site = engine.steps[engine.next], self.site(engine, engine.next)
        for wait in (engine.barrier,) if engine.barrier else step.waits:
            clock = self._posts[wait.semaphore].awaited(wait, site, self._clocks[engine])
            self._clocks[engine] = clock
        self._begun = None
        super().issue(engine)
        if engine.barrier:
            return
        if work := self._begun:
            self._begin(work, site)
        is_computing = work is not None and work not in self.transfers
        clears = cleared_by(step.instruction)
        if not is_computing and (step.updates or clears or self._checker.accesses):
            event = self._sequenced(engine, site)
            self._check(event, engine, is_computing=False)
            self._expect(event, step.updates)
            for number in clears:
                self._posts[number].set(event, 0)

    def _begin(self, work: Work, site: Site) -> None:
        engine, is_computing = work.engine, work not in self.transfers
        name = (engine.type, "compute") if is_computing else work.queue or work.updates[0].semaphore
        recent, is_in_order = self._recent[engine], is_computing or work.queue is not None
        if is_computing and len(recent) == engine.window and engine.type in WINDOWED_ENGINES:
            self._clocks[engine] = recent[0].told_to(self._clocks[engine])
        event = self._events[work] = self._event(name, engine, site, is_in_order=is_in_order)
        if is_computing:
            recent.append(event)
        self._check(event, engine, is_computing=is_computing)
        self._expect(event, work.updates)

    def _track(self, work: Work) -> Work:
        self._begun = work
        return super()._track(work)

    def _finish(self, work: Work) -> None:
        super()._finish(work)
        event = self._events.pop(work)
        self._check(event, work.engine, is_computing=event.is_in_order and work.queue is None)

    def _drain(self, engine: Engine) -> None:
        super()._drain(engine)
        if recent := self._recent[engine]:
            self._clocks[engine] = recent[-1].told_to(self._clocks[engine])

    def _arrive(self, engine: Engine, i: Decoded) -> Wait:
        wait, target = super()._arrive(engine, i), self.peer or self
        if wait.semaphore == BARRIER_SEMAPHORE:
            target = self
        assert isinstance(target, CheckedExecution)
        event = self._sequenced(engine, self.site(engine, engine.next))
        target._expect(event, (Update(wait.semaphore, 1),))
        return wait

    def _event(self, name: object, engine: Engine, site: Site, *, is_in_order: bool) -> Event:
        timeline = self._checker.timelines.get((site.core, name), _UNAWAITED)
        self._checker.events[timeline] += 1
        number = self._checker.events[timeline]
        return Event(site, self._clocks[engine], timeline, number, is_in_order)

    def _sequenced(self, engine: Engine, site: Site) -> Event:
        """The event of something that the sequencer does on the spot."""
        event = self._event((engine.type, "sequencer"), engine, site, is_in_order=True)
        self._clocks[engine] = event.told_to(event.clock)
        return event

    def _expect(self, event: Event, updates: tuple[Update, ...]) -> None:
        for update in updates:
            self._posts[update.semaphore].post(event, update)

    def _check(self, event: Event, engine: Engine, *, is_computing: bool) -> None:
        races, accesses = self._checker.races, self._checker.accesses
        opcode = engine.steps[event.site.bundle].instruction.opcode
        follows = is_computing and (
            engine.type is EngineType.PE
            or (isinstance(opcode, Runnable) and opcode.reads_out_state)
        )
        for footprint, writes, change in accesses:
            is_echo = change is not None and not change.cells.any()
            races.add(Access(footprint, writes, event, is_echo), change, follows_engine=follows)
            if is_computing and self.core.model.shared_ports:
                races.take_turn(footprint.space, event, writes=writes)
        accesses.clear()
