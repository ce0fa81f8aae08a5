"""Two ways to tell which accesses of a run are sure to come before which."""

from collections import deque

import numpy as np

from neuron_mlir.arch import EngineType
from neuron_mlir.arch.engines import WINDOWED_ENGINES
from neuron_mlir.machine.checks.checked import Checker
from neuron_mlir.machine.checks.clocks import Clock, Event, Semaphore
from neuron_mlir.machine.checks.observed_run import ObservedCore, ObservedExecution, Streams
from neuron_mlir.machine.checks.spaces import Site
from neuron_mlir.machine.core import Runnable
from neuron_mlir.machine.execution import BARRIER_SEMAPHORE, Engine, Work
from neuron_mlir.machine.streams import Update, Wait, cleared_by
from neuron_mlir.wire.opcode import Decoded


class ClockedExecution(ObservedExecution):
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
        assert isinstance(target, ClockedExecution)
        event = self._sequenced(engine, self.site(engine, engine.next))
        target._expect(event, (Update(wait.semaphore, 1),))
        return wait

    def _event(self, name: object, engine: Engine, site: Site, *, is_in_order: bool) -> Event:
        timeline = self._checker.timeline_of(site.core, name)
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
        opcode = engine.steps[event.site.bundle].instruction.opcode
        follows = is_computing and (
            engine.type is EngineType.PE
            or (isinstance(opcode, Runnable) and opcode.reads_out_state)
        )
        takes_turns = is_computing and self.core.model.shared_ports
        uses = [(each.space, writes) for each, writes, _ in self._checker.accesses if takes_turns]
        self._checker.look_for_races(event, follows_engine=follows)
        for space, writes in uses:
            self._checker.races.take_turn(space, event, writes=writes)


class EpochExecution(ObservedExecution):
    """For waits that the compiler has made, which order all but what the two cores share.

    They also order each barrier against every access to that. So an access of the other core comes
    earlier exactly if fewer barriers came before it, and no semaphore need be followed.
    """

    def __init__(self, core: ObservedCore, streams: Streams, checker: Checker) -> None:
        super().__init__(core, streams)
        self._checker, self._epoch = checker, 0
        self._own = [n for (owner, _), n in checker.timelines.items() if owner == core.number]
        self._clock = self._clock_now()
        self._sites: dict[Work, Site] = {}

    def _clock_now(self) -> Clock:
        clock = np.full(len(self._checker.timelines) + 1, self._epoch, np.int32)
        clock[self._own] += 1
        return clock

    def issue(self, engine: Engine) -> None:
        was_waiting = engine.barrier
        super().issue(engine)
        if was_waiting and was_waiting.semaphore != BARRIER_SEMAPHORE:
            self._epoch += 1
            self._clock = self._clock_now()
        if self._checker.accesses:
            self._check(self._checker.site, (engine.type, "sequencer"))

    def _track(self, work: Work) -> Work:
        self._sites[work] = self._checker.site
        return super()._track(work)

    def _finish(self, work: Work) -> None:
        super()._finish(work)
        site = self._sites.pop(work)
        if self._checker.accesses:  # only a transfer reaches HBM
            self._check(site, work.queue or work.updates[0].semaphore)

    def _check(self, site: Site, name: object) -> None:
        timeline = self._checker.timeline_of(site.core, name)
        self._checker.look_for_races(Event(site, self._clock, timeline, self._epoch + 1))
