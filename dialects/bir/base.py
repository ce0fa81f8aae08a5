"""What the ops of the `bir` dialect share."""

from abc import ABC
from typing import ClassVar

from xdsl.dialects.builtin import IntegerAttr
from xdsl.irdl import opt_prop_def

from neuron_mlir.dialects.bir.attributes import PhysicalAttr, TemplatesAttr, WaitsAttr
from neuron_mlir.dialects.instructions.base import ChipInstruction
from neuron_mlir.dialects.neuron import TileAttr
from neuron_mlir.dialects.neuron.errors import InvalidIR


class BirOp(ChipInstruction, ABC):
    """It issues once its `wait` holds, and posts to the semaphore `signal` when it completes."""

    PATTERNS: ClassVar = (TileAttr, PhysicalAttr)

    templates = opt_prop_def(TemplatesAttr)
    wait = opt_prop_def(WaitsAttr)
    signal = opt_prop_def(IntegerAttr)

    def verify_(self) -> None:
        super().verify_()
        if self.engine is None and len(self.ENGINES) > 1 and not self.takes_registers:
            raise InvalidIR(f"{self.name} can run on several engines, so it must name one")
