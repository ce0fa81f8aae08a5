"""One core in mid-run: what has issued, what is in flight, and the semaphores between them.

Three things can happen: an engine issues its next bundle, an engine completes its oldest
instruction, or a DMA transfer lands. Nothing but semaphores orders them. A schedule picks.
"""

from collections import defaultdict, deque
from dataclasses import dataclass, field

from neuron_mlir.arch import EngineType
from neuron_mlir.diagnostics import Error
from neuron_mlir.machine import (  # noqa: F401 (some only fill SEMANTICS)
    compute,
    dma,
    gathers,
    random,
    search,
    selection,
    statistics,
    tensor_engine,
    tensor_scalar,
)
from neuron_mlir.machine.core import SEMANTICS, Complete, Core, Issue, unsupported
from neuron_mlir.machine.engine_bound import ENGINE_BOUND
from neuron_mlir.machine.registers import SEQUENCER, Registers, with_registers
from neuron_mlir.machine.streams import Step, Update, Wait, at_bundle
from neuron_mlir.wire import opcodes, rules
from neuron_mlir.wire.codec import Instruction, decode
from neuron_mlir.wire.descriptors import Indirect, MxIndirect

_SEMAPHORE_MODULUS = 1 << 32
_EVENTS_ONLY = (opcodes.EVENT_SEMAPHORE, opcodes.NOP, opcodes.SET_ORDERING_MODE)


@dataclass(eq=False, slots=True)
class Work:
    """An instruction or a transfer that has issued and not yet completed."""

    engine: "Engine"
    index: int
    complete: Complete
    updates: tuple[Update, ...]


@dataclass(eq=False, slots=True)
class Engine:
    type: EngineType
    steps: list[Step]
    window: int
    next: int = 0
    in_flight: deque[Work] = field(default_factory=deque)
    registers: Registers = field(default_factory=Registers)

    @property
    def has_issued_all(self) -> bool:
        return self.next == len(self.steps)


class Execution:
    def __init__(self, core: Core, streams: dict[EngineType, list[Step]]) -> None:
        self.core = core
        self.engines = [
            Engine(engine, steps, core.model.reorder_window(engine))
            for engine, steps in streams.items()
        ]
        self.semaphores = [0] * core.model.num_semaphores
        self.transfers: dict[Work, None] = {}
        """The transfers in flight, oldest first."""
        self.posting: defaultdict[int, dict[Work, None]] = defaultdict(dict)
        """For each semaphore, the work in flight that will update it, oldest first."""
        self._prepared: dict[bytes, Issue] = {}

    def unmet_wait(self, engine: Engine) -> Wait | None:
        """What keeps the engine's next bundle from issuing."""
        for wait in engine.steps[engine.next].waits:
            if not wait.holds(self.semaphores[wait.semaphore], wait.value):
                return wait
        return None

    def issue(self, engine: Engine) -> None:
        if len(engine.in_flight) == engine.window:
            self.complete(engine.in_flight[0])
        index, step = engine.next, engine.steps[engine.next]
        engine.next += 1
        try:
            complete = self._start(engine, index, step)
        except Error as error:
            raise self._located(error, engine, index) from None
        if complete is None:
            self._post(step.updates)
        else:
            engine.in_flight.append(self._track(Work(engine, index, complete, step.updates)))

    def complete(self, work: Work) -> None:
        """Land a transfer, or complete an instruction and, first, all its engine's older ones."""
        if work in self.transfers:
            del self.transfers[work]
            self._finish(work)
            return
        while (oldest := work.engine.in_flight.popleft()) is not work:
            self._finish(oldest)
        self._finish(work)

    def stall(self) -> Error:
        """The report for a core in which nothing can move."""
        blocked = [(e, self.unmet_wait(e)) for e in self.engines if not e.has_issued_all]
        waits = "; ".join(
            f"{engine.type.internal_name} bundle {engine.next} waits for semaphore "
            f"{wait.semaphore} {wait.symbol} {wait.value}, "
            f"which stays at {self.semaphores[wait.semaphore]}"
            for engine, wait in blocked
            if wait
        )
        stacks = (self.core.program.source(engine.type, engine.next) for engine, _ in blocked)
        return Error(f"deadlock: {waits}", "deadlock", next(filter(None, stacks), ()))

    def finish(self) -> None:
        """End the run, once every stream has issued its last bundle."""
        for work in self.transfers:
            error = Error("the program ends while this transfer is in flight", "unawaited-dma")
            raise self._located(error, work.engine, work.index)
        for engine in self.engines:
            if engine.in_flight:
                self.complete(engine.in_flight[-1])

    def _start(self, engine: Engine, index: int, step: Step) -> Complete | None:
        opcode = step.instruction.opcode
        if opcode in _EVENTS_ONLY:
            return None
        is_compute = engine.type is EngineType.DVE and opcode.slots
        if is_compute and opcode not in opcodes.KEEP_VECTOR_ACCUMULATOR:
            self.core.vector_accumulator.clear()
        if issue := self._prepared.get(step.operation):
            return issue()
        i = self._resolved(step.instruction, engine)
        if opcode in dma.STARTERS:
            land, semaphore, increment = dma.STARTERS[opcode](self.core, i)
            work = Work(engine, index, land, (Update(semaphore, increment),))
            self.transfers[self._track(work)] = None
            return None
        if opcode in SEQUENCER:
            SEQUENCER[opcode](self.core, engine.registers, i)
            return None
        if opcode in ENGINE_BOUND:
            return ENGINE_BOUND[opcode](self.core, i, engine.type, engine.registers)()
        if opcode not in SEMANTICS:
            raise unsupported(f"the opcode {opcode.name}")
        issue = SEMANTICS[opcode](self.core, i)
        is_indirect = any(isinstance(i[name], Indirect | MxIndirect) for name in opcode.slots)
        if i is step.instruction and not is_indirect:
            self._prepared[step.operation] = issue
        return issue()

    def _resolved(self, i: Instruction, engine: Engine) -> Instruction:
        """`i` with the addresses that its registers hold, which the validators have yet to see."""
        if (bundle := with_registers(i, engine.registers)) is None:
            return i
        if broken := rules.violations(bundle, engine.type, self.core.generation):
            raise Error(f"with the address from its register, {broken[0]}", "out-of-bounds")
        return decode(bundle)

    def _track(self, work: Work) -> Work:
        for update in work.updates:
            self.posting[update.semaphore][work] = None
        return work

    def _finish(self, work: Work) -> None:
        try:
            work.complete()
        except Error as error:
            raise self._located(error, work.engine, work.index) from None
        for update in work.updates:
            del self.posting[update.semaphore][work]
        self._post(work.updates)

    def _post(self, updates: tuple[Update, ...]) -> None:
        for semaphore, value, change in updates:
            count = change(self.semaphores[semaphore], value)
            self.semaphores[semaphore] = count % _SEMAPHORE_MODULUS

    def _located(self, error: Error, engine: Engine, index: int) -> Error:
        return at_bundle(error, self.core.program, engine.type, index)
