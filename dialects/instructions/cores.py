"""The instructions at which two cores meet."""

from typing import ClassVar

from xdsl.dialects.builtin import IntegerAttr
from xdsl.irdl import prop_def

from neuron_mlir.arch import Arch, Memory
from neuron_mlir.dialects.instructions.base import ChipInstruction, Restrictions, named
from neuron_mlir.dialects.instructions.restrictions import partition_steps
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.instruction import EngineState
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.dialects.neuron.roles import destination, source
from neuron_mlir.portability import API_REFERENCE, Restriction
from neuron_mlir.wire import opcodes

SHARED_HBM = EngineState("the HBM that the cores share")


class Meeting(ChipInstruction):
    """Neither core goes on until both are here, and then each sees what the other wrote to HBM."""

    ENGINES: ClassVar = opcodes.CORE_BARRIER.engines
    STATE: ClassVar = (SHARED_HBM,)


class CoreBarrier(Meeting):
    """It only meets."""

    NAMES: ClassVar = named("core_barrier")


class Exchange(Meeting):
    """dst = the src of the other core, at its meeting of the same number."""

    NAMES: ClassVar = named("sendrecv", penguin="exchange")
    RESTRICTIONS: ClassVar = (partition_steps,)
    dst = destination(memories=(Memory.SBUF,))
    src = source(memories=(Memory.SBUF,))
    pipe = prop_def(IntegerAttr)

    def verify_operands(self, refs: Refs) -> None:
        if (dst := refs["dst"].dtype) is not (src := refs["src"].dtype):
            raise InvalidIR(f"{self.name} cannot turn {src} into {dst}", "bad-dtype")

    def restrictions(self, refs: Refs, arch: Arch) -> Restrictions:
        yield from super().restrictions(refs, arch)
        if (dst := refs["dst"].shape) != (src := refs["src"].shape):
            problem = f"{self.name} needs one shape, but src has {src} and dst {dst}"
            yield Restriction(problem, API_REFERENCE, "reshape one of them")
