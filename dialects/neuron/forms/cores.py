"""The forms of the instructions at which two cores meet."""

from abc import ABC
from typing import ClassVar

from xdsl.dialects.builtin import IntegerAttr
from xdsl.irdl import prop_def

from neuron_mlir.arch import Memory
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.instruction import (
    EngineState,
    Instruction,
    Ref,
    destination,
    source,
)
from neuron_mlir.wire import opcodes

SHARED_HBM = EngineState("the HBM that the cores share")


class Meeting(Instruction, ABC):
    """Neither core goes on until both are here, and then each sees what the other wrote to HBM."""

    ENGINES: ClassVar = opcodes.CORE_BARRIER.engines
    STATE: ClassVar = (SHARED_HBM,)


class Exchange(Meeting, ABC):
    """dst = the src of the other core, at its meeting of the same number."""

    dst = destination(memories=(Memory.SBUF,))
    src = source(memories=(Memory.SBUF,))
    pipe = prop_def(IntegerAttr)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        if (dst := refs["dst"].dtype) is not (src := refs["src"].dtype):
            raise InvalidIR(f"{self.name} cannot turn {src} into {dst}", "bad-dtype")
