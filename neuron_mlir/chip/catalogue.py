"""Every opcode."""

from neuron_mlir.chip import (
    activation,
    compute,
    gathers,
    matmul,
    movement,
    random,
    search,
    selection,
    statistics,
    tensor_scalar,
)
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.instruction_set import InstructionSet

_FAMILIES = (
    opcodes,
    activation,
    compute,
    gathers,
    matmul,
    movement,
    random,
    search,
    selection,
    statistics,
    tensor_scalar,
)

INSTRUCTION_SET = InstructionSet(f"{__name__}:INSTRUCTION_SET", _FAMILIES)
