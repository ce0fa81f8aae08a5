"""What the ops of the `bir` dialect share."""

from abc import ABC
from collections.abc import Iterator
from typing import ClassVar

from xdsl.dialects.builtin import IntegerAttr
from xdsl.irdl import opt_prop_def
from xdsl.traits import EffectInstance

from neuron_mlir.dialects.bir.attributes import PhysicalAttr, TemplatesAttr, WaitsAttr
from neuron_mlir.dialects.instructions.base import ChipInstruction
from neuron_mlir.dialects.neuron import TileAttr
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.instruction import READ, WRITE, EngineState

SEMAPHORES = EngineState("the semaphores")


class BirOp(ChipInstruction, ABC):
    """It issues once its `wait` holds, and posts to the semaphore `signal` when it completes."""

    PATTERNS: ClassVar = (TileAttr, PhysicalAttr)

    templates = opt_prop_def(TemplatesAttr)
    wait = opt_prop_def(WaitsAttr)
    signal = opt_prop_def(IntegerAttr)

    @property
    def only_stores(self) -> bool:
        return super().only_stores and self.wait is None and self.signal is None

    def effects(self) -> Iterator[EffectInstance]:
        yield from super().effects()
        if self.wait is not None or self.signal is not None:
            yield from (EffectInstance(kind, resource=SEMAPHORES) for kind in (READ, WRITE))

    def verify_(self) -> None:
        super().verify_()
        if self.engine is None and len(self.ENGINES) > 1 and not self.takes_registers:
            raise InvalidIR(f"{self.name} can run on several engines, so it must name one")
