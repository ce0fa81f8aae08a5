"""A discrete-event simulation of the cores.

Each engine's sequencer goes through its bundles in order: it waits for their semaphores and hands
them to a unit. A unit starts its bundles in order, each once its lanes are free, and they change
their semaphores when they complete. Whatever moves carries the span that let it move, which gives
the critical path.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from functools import partial
from heapq import heappop, heappush
from itertools import chain, count
from operator import ge
from typing import Any

from neuron_mlir import progress
from neuron_mlir.arch import COMMON, EngineType
from neuron_mlir.collectives.topology import ALONE, Seat
from neuron_mlir.diagnostics import Error
from neuron_mlir.machine.execution import BARRIER_SEMAPHORE
from neuron_mlir.machine.schedules import Branches
from neuron_mlir.machine.streams import Update, Wait, at_bundle, cleared_by
from neuron_mlir.timing.cost import Cost, Unit
from neuron_mlir.timing.paths import Trips, check_trips, find_path
from neuron_mlir.timing.speeds import SPEEDS
from neuron_mlir.timing.streams import Op, read_stream
from neuron_mlir.timing.throttle import Governor
from neuron_mlir.timing.timeline import NO_SPAN, Timeline, Track
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.image import Image
from neuron_mlir.wire.opcode import Decoded

_Moment = tuple[float, int]
"""When something becomes possible, and the span that makes it so."""

_Process = Generator[float | None, None, None]
"""It yields how long to sleep, or None to sleep until it is woken."""

_SILENT = (opcodes.EVENT_SEMAPHORE, opcodes.NOP)


@dataclass(eq=False, slots=True)
class _Core:
    governor: Governor | None
    semaphores: list[int] = field(default_factory=lambda: [0] * COMMON.num_semaphores)
    waiting: defaultdict[int, list["_Engine"]] = field(default_factory=lambda: defaultdict(list))
    held: list[tuple[int, _Moment]] = field(default_factory=list)
    """Sets of lanes, and until when each is taken."""


@dataclass(eq=False, slots=True)
class _Unit:
    engine: "_Engine"
    track: int
    pending: deque[tuple[_Moment, int, Op]] = field(default_factory=deque)
    free: _Moment = (0, NO_SPAN)
    completed: float = 0


@dataclass(eq=False, slots=True)
class _Engine:
    core: _Core
    track: Track
    units: list[_Unit] = field(default_factory=list)
    process: _Process | None = None
    index: int = 0
    cause: int = NO_SPAN
    """The span that last held the sequencer up."""
    in_flight: int = 0
    wakes_below: int = 0
    """The sequencer sleeps until fewer instructions than this are in flight."""
    arrivals: Counter[int] = field(default_factory=Counter)


@progress.stage("estimating")
def simulate(
    image: Image, branches: Branches | None = None, trips: Trips = None, seat: Seat = ALONE
) -> Timeline:
    check_trips(trips)
    simulation = _Simulation(image)
    for number, program in enumerate(image.cores):
        for engine in program.streams:
            ops = read_stream(image, program, engine, seat)
            taken = branches[number][engine] if branches else None
            path = find_path(ops, partial(program.source, engine), taken, trips)
            simulation.add_engine(number, engine, ops, path)
    return simulation.run()


class _Simulation:
    def __init__(self, image: Image) -> None:
        self._image, self._speeds = image, SPEEDS[image.arch]
        self._timeline = Timeline(image)
        throttle = self._speeds.throttle
        self._cores = [_Core(throttle and Governor(throttle)) for _ in image.cores]
        self._hbm_free = 0.0
        self._engines: list[_Engine] = []
        self._now = 0.0
        self._events: list[tuple[float, int, Callable[..., None], tuple[Any, ...]]] = []
        self._order = count()

    def add_engine(self, core: int, type: EngineType, ops: list[Op], path: list[range]) -> None:
        engine, tracks = (
            _Engine(self._cores[core], Track(core, type, Unit.SEQUENCER)),
            self._timeline.tracks,
        )
        engine.units = [_Unit(engine, len(tracks) + unit) for unit in Unit]
        tracks += (Track(core, type, unit) for unit in Unit)
        engine.process = self._sequence(engine, ops, path)
        self._engines.append(engine)
        self._at(0, self._resume, engine)

    def run(self) -> Timeline:
        while self._events:
            self._now, _, action, arguments = heappop(self._events)
            action(*arguments)
        for engine in self._engines:
            if engine.process:
                core, type, _ = engine.track
                error = Error("deadlock: this waits for a semaphore that never comes", "deadlock")
                raise at_bundle(error, self._image.cores[core], type, engine.index)
        return self._timeline

    def _at(self, time: float, action: Callable[..., None], *arguments: Any) -> None:
        heappush(self._events, (time, next(self._order), action, arguments))

    def _reach(self, span: int) -> None:
        if self._now > self._timeline.duration:
            self._timeline.duration, self._timeline.last = self._now, span

    # Sequencers

    def _resume(self, engine: _Engine) -> None:
        assert engine.process
        try:
            if (sleep := next(engine.process)) is not None:
                self._at(self._now + sleep, self._resume, engine)
        except StopIteration:
            engine.process = None
            self._reach(engine.cause)

    def _sequence(self, engine: _Engine, ops: Sequence[Op], path: Sequence[range]) -> _Process:
        semaphores, type = engine.core.semaphores, engine.track.engine
        window = self._image.arch.core.reorder_window(type)
        step_ns = self._speeds.engines[type].step_ns
        for index in chain.from_iterable(path):
            engine.index, op = index, ops[index]
            cost, has_slept = op.cost, False
            for wait in op.waits:
                if not wait.holds(semaphores[wait.semaphore], wait.value):
                    has_slept = True
                    yield from self._wait(engine, wait)
            if op.control:
                yield from self._control(engine, op.control, cost)
            else:
                if has_slept:
                    yield step_ns
                if cost.issue:
                    yield self._issue(engine, cost, cost.issue + self._wake_ns(engine, cost))
                elif engine.in_flight >= window:
                    yield from self._drain(engine, window)
                self._hand_over(engine, op)
            if op.on_issue:
                self._post(engine.core, op.on_issue, engine.cause)

    def _wait(self, engine: _Engine, wait: Wait) -> _Process:
        while not wait.holds(engine.core.semaphores[wait.semaphore], wait.value):
            engine.core.waiting[wait.semaphore].append(engine)
            yield None

    def _drain(self, engine: _Engine, below: int) -> _Process:
        if engine.in_flight >= below:
            engine.wakes_below = below
            yield None

    def _issue(self, engine: _Engine, cost: Cost, duration: float) -> float:
        """Record work of the sequencer's own, and say how long it takes."""
        unit, now = engine.units[Unit.SEQUENCER], self._now
        unit.completed = now + duration
        span = self._timeline.add(unit.track, engine.index, cost, now, unit.completed, engine.cause)
        engine.cause = span
        return duration

    def _wake_ns(self, engine: _Engine, cost: Cost) -> float:
        """GpSimd is slower to generate descriptors after a rest."""
        wake = self._speeds.generator(engine.track.engine).wake_ns
        if not wake or cost.unit is not Unit.DIRECT_DMA:
            return 0
        last = max(unit.completed for unit in engine.units[: Unit.DIRECT_DMA])
        return wake if not last or self._now - last > wake else 0

    def _control(self, engine: _Engine, i: Decoded, cost: Cost) -> _Process:
        if i.opcode in (opcodes.DRAIN, opcodes.SYNC_BARRIER):
            yield from self._drain(engine, 1)
        if i.opcode is opcodes.SYNC_BARRIER:
            parties = sum(other.core is engine.core for other in self._engines)
            self._post(engine.core, (Update(BARRIER_SEMAPHORE, 1),), engine.cause)
            yield from self._meet(engine, BARRIER_SEMAPHORE, parties)
        elif i.opcode is opcodes.CORE_BARRIER:
            peer = self._cores[(engine.track.core + 1) % len(self._cores)]
            yield self._issue(engine, cost, cost.issue)
            arrival = self._now + self._speeds.landing_ns
            self._at(arrival, self._post, peer, (Update(i.semaphore, 1),), engine.cause)
            yield from self._meet(engine, i.semaphore, 1)
        for semaphore in cleared_by(i):
            engine.core.semaphores[semaphore] = 0
        if cost.issue:
            yield cost.issue if i.opcode in _SILENT else self._issue(engine, cost, cost.issue)

    def _meet(self, engine: _Engine, semaphore: int, parties: int) -> _Process:
        engine.arrivals[semaphore] += parties
        return self._wait(engine, Wait(semaphore, engine.arrivals[semaphore], ">=", ge))

    def _post(self, core: _Core, updates: tuple[Update, ...], span: int) -> None:
        for semaphore, value, change in updates:
            core.semaphores[semaphore] = change(core.semaphores[semaphore], value)
            for engine in core.waiting.pop(semaphore, ()):
                engine.cause = span
                self._at(self._now, self._resume, engine)

    # Units

    def _hand_over(self, engine: _Engine, op: Op) -> None:
        unit, ready = engine.units[op.cost.unit], (self._now + op.cost.lead, engine.cause)
        engine.in_flight += op.cost.unit is Unit.DATAPATH
        unit.pending.append((ready, engine.index, op))
        if len(unit.pending) == 1:
            self._at(max(ready, unit.free)[0], self._start, unit)

    def _start(self, unit: _Unit) -> None:
        ready, index, op = unit.pending[0]
        cost, core = op.cost, unit.engine.core
        moment = max(ready, unit.free)
        if cost.lanes:
            for lanes, until in core.held:
                if lanes & cost.lanes and until > moment:
                    moment = until
        start, span = moment
        if start > self._now and cost.unit.is_dma:  # the queues take turns at the DMA engines
            unit.free = moment
            self._at(start, self._start, unit)
            return
        unit.pending.popleft()
        end = self._end(core, cost, start)
        if cost.busy:
            span = self._timeline.add(unit.track, index, cost, start, end, span)
        if cost.lanes:
            core.held = [h for h in core.held if h[0] & ~cost.lanes and h[1][0] > self._now]
            core.held.append((cost.lanes, (end, span)))
        unit.free = start + cost.pitch, span
        done = end + cost.tail
        if cost.unit in (Unit.DATAPATH, Unit.QUEUED_DMA):  # which complete in order
            done = unit.completed = max(done, unit.completed)
        self._at(done, self._complete, unit.engine, op, span)
        if unit.pending:
            self._at(max(unit.pending[0][0], unit.free)[0], self._start, unit)

    def _end(self, core: _Core, cost: Cost, start: float) -> float:
        """The throttle may slow a matmul down, and the other core a transfer."""
        end = start + cost.busy
        if cost.throttled and core.governor:
            if core.governor.is_throttled(start):
                end = max(end, start + cost.throttled)
            core.governor.note(start, end + cost.tail)
        elif cost.hbm and len(self._cores) > 1:
            self._hbm_free = max(self._hbm_free, start) + cost.hbm
            end = max(end, min(self._hbm_free, start + len(self._cores) * cost.hbm))
        return end

    def _complete(self, engine: _Engine, op: Op, span: int) -> None:
        self._reach(span)
        self._post(engine.core, op.on_completion, span)
        if op.cost.unit is Unit.DATAPATH:
            engine.in_flight -= 1
            if engine.in_flight < engine.wakes_below:
                engine.wakes_below, engine.cause = 0, span
                self._resume(engine)
