"""The state of one core, and how a decoded instruction finds its operands in it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neuron_mlir.arch import Memory
from neuron_mlir.diagnostics import Error
from neuron_mlir.machine.hbm import Hbm
from neuron_mlir.numerics.accumulator import Accumulator
from neuron_mlir.numerics.casts import Bits
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.matmul import Fp32Mode
from neuron_mlir.numerics.operand import Operand, fresh_memory
from neuron_mlir.numerics.views import View
from neuron_mlir.wire.addresses import Form, Place, form_of, place_of
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.descriptors import Tensor
from neuron_mlir.wire.enums import TAG_DTYPES, Source, Tag
from neuron_mlir.wire.image import CoreImage, Image
from neuron_mlir.wire.opcodes import Opcode

Complete = Callable[[], None]
"""Makes an instruction's results visible in memory."""

Issue = Callable[[], Complete | None]
"""Starts an instruction. One that the sequencer finishes on the spot returns None."""


class Weights(NamedTuple):
    """A stationary operand as the array holds it: rows by columns."""

    operand: Operand
    mode: Fp32Mode


class Core:
    def __init__(self, image: Image, program: CoreImage, hbm: Hbm) -> None:
        self.model = image.arch.core
        self.program = program
        self.hbm = hbm
        self._dtypes = TAG_DTYPES | {Tag.fp8_e4: image.fp8_form}
        # Each memory is as large as its address window, so an address indexes it directly.
        self.memories = {
            memory: fresh_memory(geometry.num_partitions * geometry.partition_step)
            for memory in (Memory.SBUF, Memory.PSUM)
            for geometry in [self.model.on_chip(memory)]
        }
        self.psum_marks = np.zeros_like(self.memories[Memory.PSUM])
        """Laid out like PSUM: nonzero where a matmul has written since the last start."""
        self.weights: dict[tuple[int, int], Weights] = {}
        """By row and column group."""
        self.activation_set: int | None = None
        self.scalar_accumulator = Accumulator()
        self.lane_mask: tuple[int, ...] | None = None
        self.triggered = dict.fromkeys(program.queues, 0)
        """How many transfers of each queue have been started."""

    def dtype(self, tag: int) -> DType:
        return self._dtypes[tag]

    def slot(self, instruction: Instruction, name: str) -> Operand:
        """The operand that a descriptor of `instruction` names."""
        slot = instruction.opcode.slots[name]
        dtype = self.dtype(instruction[slot.dtype])
        return self.operand(instruction[name], dtype, instruction[slot.partitions])

    def immediate(self, value: int, source: Source, tag: int, partitions: int) -> Operand:
        if source is Source.inline:
            return Operand.constant(value, self.dtype(tag))
        if source is Source.register:
            raise unsupported("an immediate that comes from a register")
        return self.operand(Tensor(value, (1,), (1,)), self.dtype(tag), partitions)

    def operand(self, tensor: Tensor, dtype: DType, partitions: int) -> Operand:
        place, view = self.locate(tensor, dtype, partitions)
        return Operand.over(self.memories[place.memory], view)

    def locate(self, tensor: Tensor, dtype: DType, partitions: int) -> tuple[Place, View]:
        """Where a descriptor starts, and its view of that whole memory, partitions first."""
        place = place_of(tensor.address)
        if place is None or form_of(tensor.address) != Form.IMMEDIATE:
            raise unsupported("an address or a shape that comes from a register")
        geometry = self.model.on_chip(place.memory)
        free = View(dtype, place.offset // dtype.size, tensor.counts[::-1], tensor.steps[::-1])
        low, high = free.byte_extent()
        if low < 0 or high > geometry.partition_size:
            raise Error(
                f"the pattern {tensor} covers bytes {low} to {high - 1} of its partitions, "
                f"which hold {geometry.partition_size}",
                "out-of-bounds",
            )
        step = geometry.partition_step // dtype.size
        return place, free.with_dims([(partitions, step), *free.dims], place.partition * step)


Prepare = Callable[[Core, Instruction], Issue]

SEMANTICS: dict[Opcode, Prepare] = {}
"""For each opcode, the function that binds a decoded instruction to a core's memory."""


def executes(*opcodes: Opcode) -> Callable[[Prepare], Prepare]:
    def register(prepare: Prepare) -> Prepare:
        SEMANTICS.update(dict.fromkeys(opcodes, prepare))
        return prepare

    return register


def pipelined(dst: Operand, compute: Callable[[], Bits]) -> Issue:
    """Read the inputs at issue and write at completion, as an overlapping engine may.

    So an instruction that does not wait for its predecessor reads what was there before it.
    """

    def issue() -> Complete:
        bits = compute()
        return lambda: dst.store(bits)

    return issue


def unsupported(what: str) -> Error:
    return Error(f"the machine cannot run {what}", "unsupported")
