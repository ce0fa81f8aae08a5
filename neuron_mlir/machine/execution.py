"""One core in mid-run: what has issued, what is in flight, and the semaphores between them.

Three things can happen: an engine issues its next bundle, an engine completes its oldest
instruction, or a DMA transfer lands. Semaphores order them, and a queue keeps its own order.
A schedule picks.
"""

import operator
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from typing import TypeVar

from neuron_mlir.arch import EngineType
from neuron_mlir.collectives.ports import Flight
from neuron_mlir.diagnostics import Error, KernelWarning
from neuron_mlir.limits import Limit, runaway_loop
from neuron_mlir.machine import collectives, dma
from neuron_mlir.machine.core import Complete, Core, Issue, Runnable, unsupported
from neuron_mlir.machine.register_file import Registers
from neuron_mlir.machine.registers import SEQUENCER, is_taken, with_registers
from neuron_mlir.machine.streams import Step, Update, Wait, at_bundle, cleared_by
from neuron_mlir.sources import Stack
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.codec import decode
from neuron_mlir.wire.enums import ClearMode
from neuron_mlir.wire.labels import Unrolling
from neuron_mlir.wire.opcode import Decoded
from neuron_mlir.wire.validation import Validator

_D = TypeVar("_D", bound=Error | KernelWarning)

_SEMAPHORE_MODULUS = 1 << 32
_VECTOR = EngineType.DVE


BARRIER_SEMAPHORE = 2  # the runtime's, on which the engines of a core meet


@dataclass(eq=False, slots=True)
class Work:
    """An instruction or a transfer that has issued and not yet completed."""

    engine: "Engine"
    index: int
    complete: Complete
    updates: tuple[Update, ...]
    queue: str | None = None


@dataclass(eq=False, slots=True)
class Engine:
    type: EngineType
    steps: list[Step]
    window: int
    next: int = 0
    in_flight: deque[Work] = field(default_factory=deque)
    registers: Registers = field(default_factory=Registers)
    labels: dict[int, int] = field(default_factory=dict)
    iterations: Counter[int] = field(default_factory=Counter)
    """How many of the author's iterations each open loop has done, by the place of its start."""
    loops: list[range] = field(default_factory=list)
    """The bundles from each label to the branch back to it, outermost first."""
    open_iterations: tuple[int, ...] = ()
    """The number of the running iteration of each loop around the next bundle; of the first one,
    where the body holds several."""
    is_unrolled: bool = False
    """Whether that of the innermost does."""
    snapshots: dict[int, object] = field(default_factory=dict)
    """The registers when each loop last went back to its start."""
    arrivals: Counter[int] = field(default_factory=Counter)
    """How many barriers it has reached, on each semaphore."""
    offsets: list[int] = field(default_factory=list)
    """The registers that held addresses for the last bundle that was bound."""
    barrier: Wait | None = None
    """What it waits for, half way through a barrier."""
    branches: bytearray = field(default_factory=bytearray)
    """Whether each branch so far was taken."""

    def __post_init__(self) -> None:
        for index, step in enumerate(self.steps):
            if step.instruction.opcode is opcodes.BRANCH_LABEL:
                self.labels[step.instruction.label_id] = index
            is_branch = step.instruction.opcode is opcodes.COMPARE_BRANCH
            if is_branch and step.instruction.br_immediate in self.labels:
                self.loops.append(range(self.labels[step.instruction.br_immediate], index + 1))
        self.loops.sort(key=lambda loop: loop.start)

    def note_iterations(self) -> None:
        self.open_iterations, self.is_unrolled, earlier = (), False, 0
        for loop in self.loops:
            unrolling = Unrolling.of(self.steps[loop.start].instruction.label_id)
            done = self.iterations[loop.start] + earlier * unrolling.is_remainder
            if self.next in loop:
                self.open_iterations += (done + 1,)
                self.is_unrolled = unrolling.width > 1
            earlier = done

    def iterations_at(self, index: int) -> tuple[int, ...]:
        """Of a bundle that is issuing."""
        if not self.is_unrolled:
            return self.open_iterations
        *outer, first = self.open_iterations
        return *outer, first + vars(self.steps[index].instruction).get("debug_hint", 0)

    @property
    def has_issued_all(self) -> bool:
        return self.next == len(self.steps)


class Execution:
    link: collectives.Link

    def __init__(self, core: Core, streams: dict[EngineType, list[Step]]) -> None:
        self.core = core
        self.engines = [
            Engine(engine, steps, core.model.reorder_window(engine))
            for engine, steps in streams.items()
        ]
        self.peer: Execution | None = None
        self.issued = 0
        self.semaphores = [0] * core.model.num_semaphores
        self.transfers: dict[Work, None] = {}
        """The transfers in flight, oldest first."""
        self._queued: defaultdict[str | None, deque[Work]] = defaultdict(deque)
        self.held: dict[Work, Flight] = {}
        """The collectives among them that cannot land yet."""
        self.posting: defaultdict[int, dict[Work, None]] = defaultdict(dict)
        """For each semaphore, the work in flight that will update it, oldest first."""
        self._prepared: dict[int, Issue] = {}
        self._most_iterations = Limit.passes.most

    def unmet_wait(self, engine: Engine) -> Wait | None:
        """What keeps the engine's next bundle from issuing."""
        for wait in (engine.barrier,) if engine.barrier else engine.steps[engine.next].waits:
            if not wait.holds(self.semaphores[wait.semaphore], wait.value):
                return wait
        return None

    def issue(self, engine: Engine) -> None:
        if len(engine.in_flight) == engine.window:
            self.complete(engine.in_flight[0])
        index, step = engine.next, engine.steps[engine.next]
        self.issued += 1
        try:
            if step.instruction.opcode in opcodes.BARRIERS and engine.barrier is None:
                engine.barrier = self._arrive(engine, step.instruction)
                return
            engine.next, engine.barrier = index + 1, None
            complete = self._start(engine, index, step)
        except Error as error:
            raise self._located(_in_context(error, engine, index), engine, index) from None
        if complete is None:
            self._post(step.updates)
        else:
            engine.in_flight.append(self._track(Work(engine, index, complete, step.updates)))

    def complete(self, work: Work) -> None:
        """Land a transfer or complete an instruction, after older ones of its queue or engine."""
        if work in self.transfers:
            while work in self.transfers:
                oldest = work if work.queue is None else self._queued[work.queue].popleft()
                del self.transfers[oldest]
                self._finish(oldest)
            return
        while (oldest := work.engine.in_flight.popleft()) is not work:
            self._finish(oldest)
        self._finish(work)

    def stalls(self) -> list[tuple[str, Stack, bool]]:
        """What each engine waits for, where, and whether at a barrier, when nothing can move."""
        waits = [(e, self.unmet_wait(e)) for e in self.engines if not e.has_issued_all]
        return [
            (
                f"{engine.type.internal_name} bundle {engine.next} {self._awaited(engine, wait)}",
                self.core.program.source(engine.type, engine.next),
                engine.barrier is not None and wait.semaphore != BARRIER_SEMAPHORE,
            )
            for engine, wait in waits
            if wait
        ]

    def _awaited(self, engine: Engine, wait: Wait) -> str:
        if engine.barrier is None:
            return (
                f"waits for semaphore {wait.semaphore} {wait.symbol} {wait.value}, "
                f"which stays at {self.semaphores[wait.semaphore]}"
            )
        others = "another engine" if wait.semaphore == BARRIER_SEMAPHORE else "the other core"
        return f"waits at a barrier that {others} never reaches"

    def finish(self) -> None:
        """End the run, once every stream has issued its last bundle."""
        for work in self.transfers:
            error = Error("the program ends while this transfer is in flight", "unawaited-dma")
            raise self._located(error, work.engine, work.index)
        for engine in self.engines:
            self._drain(engine)

    def release(self) -> None:
        """Undo its circles of references, so that it goes without the garbage collector."""
        self.core.release()
        self._prepared.clear()
        self.peer = None

    def _drain(self, engine: Engine) -> None:
        if engine.in_flight:
            self.complete(engine.in_flight[-1])

    def _start(self, engine: Engine, index: int, step: Step) -> Complete | None:
        opcode = step.instruction.opcode
        if opcode in opcodes.ONLY_EVENTS:
            if opcode is opcodes.DRAIN:
                if step.instruction.evsem_is_reset:
                    raise unsupported("a drain that resets semaphores")
                self._drain(engine)
            return None
        is_compute = engine.type is _VECTOR and opcode.slots
        if is_compute and isinstance(opcode, Runnable) and not opcode.keeps_accumulator:
            self.core.vector_accumulator.clear()
        if issue := self._prepared.get(step.operation):
            return issue()
        i, is_static = self._resolved(step, engine), step.dynamic is None
        self.core.confined = () if is_static else self.core.program.tiles_at(engine.type, index)
        self.core.guards = self.core.program.guards_at(engine.type, index)
        if isinstance(opcode, Runnable):
            self.core.engine, self.core.registers = engine.type, engine.registers
            issue = opcode.run(self.core, i)
            if is_static and not opcode.reads_sequencer:
                self._prepared[step.operation] = issue
            return issue()
        if opcode in dma.STARTERS:
            after = engine.steps[min(engine.next, len(engine.steps) - 1)].instruction
            land, to, gain, queue = dma.STARTERS[opcode](self.core, i, engine.registers, after)
            work = Work(engine, index, land, (Update(to, gain),), queue)
            if queue is not None:
                self._queued[queue].append(work)
            self.transfers[self._track(work)] = None
            return None
        if opcode in opcodes.COLLECTIVE_TRIGGERS:
            trigger = self.link.triggers[engine.type, index]
            flight, land = collectives.start(self.core, self.link.port, trigger)
            work = Work(engine, index, land, step.landing)
            self.transfers[self._track(work)], self.held[work] = None, flight
            return None
        if opcode in collectives.RANK_QUERIES:
            collectives.ask_rank(self.core, self.link.port, engine.registers, i)
            return None
        if opcode in SEQUENCER:
            SEQUENCER[opcode](self.core, engine.registers, i)
            return None
        if opcode is opcodes.COMPARE_BRANCH:
            self._branch(engine, i)
            engine.note_iterations()
            return None
        if opcode is opcodes.EVENT_SEMAPHORE_RANGE_CLEAR and i.mode != ClearMode.events:
            for semaphore in cleared_by(i):
                self.semaphores[semaphore] = 0
            return None
        raise unsupported(f"the opcode {opcode.name}")

    def _branch(self, engine: Engine, i: Decoded) -> None:
        self.core.note_decision("a branch", taken := is_taken(i, engine.registers))
        engine.branches.append(taken)
        if not taken:
            return
        if (target := engine.labels.get(i.br_immediate)) is None:
            raise Error(f"this stream has no label {i.br_immediate}", "invalid-bundle")
        if target < engine.next:
            for inner in [start for start in engine.iterations if start > target]:
                del engine.iterations[inner]
            engine.iterations[target] += Unrolling.of(i.br_immediate).width
            if engine.iterations[target] > self._most_iterations:
                raise runaway_loop()
            if engine.snapshots.get(target) == (now := engine.registers.snapshot()):
                raise Error(  # a sequencer's path depends on nothing else
                    "this loop never ends, since its body leaves the condition as it was; "
                    "update that with nisa.register_load or nisa.register_move",
                    "runaway-loop",
                )
            engine.snapshots[target] = now
        engine.next = target

    def _arrive(self, engine: Engine, i: Decoded) -> Wait:
        """Tell the others at a barrier, and say what to wait for."""
        if i.opcode is opcodes.SYNC_BARRIER:
            self._drain(engine)
            target, semaphore, parties = self, BARRIER_SEMAPHORE, len(self.engines)
        else:
            target, semaphore, parties = self.peer or self, i.semaphore, 1
        target.semaphores[semaphore] += 1
        engine.arrivals[semaphore] += parties
        return Wait(semaphore, engine.arrivals[semaphore], ">=", operator.ge)

    def _resolved(self, step: Step, engine: Engine) -> Decoded:
        """With the addresses that its registers hold, which the validators have yet to see."""
        engine.offsets.clear()
        if not step.dynamic:
            return step.instruction
        bundle = with_registers(step.instruction, step.dynamic, engine.registers, engine.offsets)
        self.core.note_decision("an address", bundle)
        validator = Validator(self.core.instruction_set, engine.type, self.core.generation)
        if broken := validator.violations(bundle):
            raise Error(f"with the address from its register, {broken[0]}", "out-of-bounds")
        return decode(bundle, step.instruction.opcode)

    def _track(self, work: Work) -> Work:
        for update in work.updates:
            self.posting[update.semaphore][work] = None
        return work

    def _finish(self, work: Work) -> None:
        try:
            work.complete()
        except Error as error:
            raise self._located(error, work.engine, work.index) from None
        if work.updates:
            for update in work.updates:
                del self.posting[update.semaphore][work]
            self._post(work.updates)

    def _post(self, updates: tuple[Update, ...]) -> None:
        for semaphore, value, change in updates:
            count = change(self.semaphores[semaphore], value)
            self.semaphores[semaphore] = count % _SEMAPHORE_MODULUS

    def _located(self, error: Error, engine: Engine, index: int) -> Error:
        return at_bundle(error, self.core.program, engine.type, index)


def _in_context(error: Error, engine: Engine, index: int) -> Error:
    """Add what the engine knows of a bundle that fails to issue."""
    values = [
        value for number in engine.offsets for value in engine.registers.loaded.get(number, ())
    ]
    if values and error.code == "out-of-bounds":
        error.noting(f"its dynamic offset was loaded as {' and '.join(map(str, values))}")
    return in_iterations(error, engine.iterations_at(index))


def in_iterations(diagnostic: _D, iterations: tuple[int, ...]) -> _D:
    numbers = ", and within it iteration ".join(map(str, iterations))
    if iterations:
        diagnostic.noting(f"in iteration {numbers} of a dynamic loop")
    return diagnostic
