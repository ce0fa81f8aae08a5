"""Streams as the timing model reads them: each bundle's cost, waits and updates."""

from functools import cache, lru_cache, reduce
from typing import NamedTuple

from neuron_mlir.arch import Arch, EngineType
from neuron_mlir.collectives.topology import Seat
from neuron_mlir.diagnostics import Error
from neuron_mlir.machine.collectives import RANK_QUERIES, triggers_of
from neuron_mlir.machine.core import unsupported
from neuron_mlir.machine.dma import queued_transfer
from neuron_mlir.machine.registers import SEQUENCER
from neuron_mlir.machine.streams import Step, Update, Wait, at_bundle, decode_stream, steps_of
from neuron_mlir.timing.collective_costs import collective_costs
from neuron_mlir.timing.compute_costs import Datapath, compute_cost
from neuron_mlir.timing.cost import Cost, Unit
from neuron_mlir.timing.speeds import SPEEDS
from neuron_mlir.timing.transfer_costs import followed_by, transfer_cost
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.codec import decode_word
from neuron_mlir.wire.fields import BUNDLE_BYTES
from neuron_mlir.wire.forms import form_bits
from neuron_mlir.wire.image import CoreImage, Image
from neuron_mlir.wire.opcode import Decoded, Opcode
from neuron_mlir.wire.transfers import COMPLETION, Block, direct_transfer

_MOST_SHARED = 8192


_STEERING = (opcodes.EVENT_SEMAPHORE_RANGE_CLEAR, opcodes.COMPARE_BRANCH)
_CONTROL = opcodes.ONLY_EVENTS.union(SEQUENCER, RANK_QUERIES, _STEERING)
_HBM_ACCESSES = (opcodes.PSEUDO_TENSOR_LOAD, opcodes.PSEUDO_TENSOR_STORE)


class Op(NamedTuple):
    cost: Cost
    waits: tuple[Wait, ...]
    on_issue: tuple[Update, ...] = ()
    on_completion: tuple[Update, ...] = ()
    control: Decoded | None = None
    """The instruction, if the sequencer runs it. The others are not kept, to save memory."""


def read_stream(image: Image, program: CoreImage, engine: EngineType, seat: Seat) -> list[Op]:
    arch, variables = image.arch, image.interface.variables
    ids = dict(enumerate(program.variables, 1)) or {id: id for id in variables}
    names = {own: _printable(variables[id].name) for own, id in ids.items()}
    collectives = iter(_collectives(image, program, engine, seat))

    def start(step: Step, block: Block, unit: Unit, semaphore: int, gain: int) -> Op:
        tensor = names.get(block[0].dst.variable) or names.get(block[0].src.variable, "")
        cost = reduce(followed_by, (transfer_cost(t, tensor, unit, engine, arch) for t in block))
        return Op(cost, step.waits, step.updates, _landing(semaphore, gain))

    def read(step: Step) -> Op:
        operation, i, _, waits, updates, landing = step
        if i.opcode in _CONTROL:
            return Op(control_cost(i.opcode, engine, arch), waits, updates, control=i)
        if i.opcode is opcodes.DMA_DIRECT2D:
            block: Block = (direct_transfer(i, program.table),)
            return start(step, block, Unit.DIRECT_DMA, i.semaphore, i.sem_increment)
        if i.opcode is opcodes.DMA_TRIGGER:
            block, semaphore = queued_transfer(program, i)
            return start(step, block, Unit.QUEUED_DMA, semaphore, COMPLETION)
        if i.opcode in opcodes.COLLECTIVE_TRIGGERS:
            return Op(next(collectives), waits, updates, landing)
        if not isinstance(i.opcode, Datapath):
            raise unsupported(f"the opcode {i.opcode.name}")
        form = operation & form_bits(operation, i.opcode)
        return Op(_form_cost(form, i.opcode, engine, arch), waits, (), updates)

    ops: list[Op] = []
    for step in steps_of(image, program, engine, _MOST_SHARED):
        try:
            ops.append(read(step))
        except Error as error:
            raise at_bundle(error, program, engine, len(ops)) from None
    return ops


@lru_cache(_MOST_SHARED)
def _form_cost(form: int, opcode: Opcode, engine: EngineType, arch: Arch) -> Cost:
    return compute_cost(decode_word(form, form, opcode), engine, SPEEDS[arch])


def _printable(name: str) -> str:
    return name if name.isprintable() else repr(name)


def _collectives(image: Image, program: CoreImage, engine: EngineType, seat: Seat) -> list[Cost]:
    """Those that one engine triggers, in order."""
    codes = program.streams[engine][::BUNDLE_BYTES]
    if not any(opcode.code in codes for opcode in opcodes.COLLECTIVE_TRIGGERS):
        return []
    triggers = triggers_of(image, program, {engine: decode_stream(image, program, engine)})
    return collective_costs([trigger.call for trigger in triggers.values()], image, seat)


@cache
def _landing(semaphore: int, gain: int) -> tuple[Update, ...]:
    return (Update(semaphore, gain),)


@cache
def control_cost(opcode: Opcode, engine: EngineType, arch: Arch) -> Cost:
    speeds = SPEEDS[arch]
    issue = 0 if opcode in opcodes.MARKERS else speeds.engines[engine].step_ns
    is_remote = opcode in _HBM_ACCESSES
    issue += speeds.queued_start_ns * is_remote
    return Cost(opcode.name.removeprefix("pseudo_"), Unit.SEQUENCER, issue, is_guess=is_remote)
