"""Every opcode."""

from neuron_mlir.families import members_of
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.instruction_set import InstructionSet
from neuron_mlir.wire.opcode import Opcode

_DEFINED = (*vars(opcodes).values(), *members_of("neuron_mlir.chip"))
INSTRUCTION_SET = InstructionSet(
    f"{__name__}:INSTRUCTION_SET", {each for each in _DEFINED if isinstance(each, Opcode)}
)
