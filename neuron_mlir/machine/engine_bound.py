"""Opcodes whose meaning depends on the engine that issues them, or on a value in its registers.

Their bytes alone do not say what they do, so they are bound anew at every issue.
"""

from collections.abc import Callable

from neuron_mlir.arch import EngineType
from neuron_mlir.machine.core import Core, Issue
from neuron_mlir.machine.register_file import Registers
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.opcodes import Opcode

Bind = Callable[[Core, Instruction, EngineType, Registers], Issue]

ENGINE_BOUND: dict[Opcode, Bind] = {}


def executes_on_engine(opcode: Opcode) -> Callable[[Bind], Bind]:
    return lambda bind: ENGINE_BOUND.setdefault(opcode, bind)
