"""What the ops of the `bir` dialect share."""

from abc import ABC
from typing import ClassVar

from xdsl.dialects.builtin import IntegerAttr
from xdsl.irdl import opt_prop_def

from neuron_mlir.arch import EngineType
from neuron_mlir.dialects.bir.attributes import PhysicalAttr, TemplatesAttr, WaitsAttr
from neuron_mlir.dialects.neuron import Instruction, TileAttr
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.numerics.views import View
from neuron_mlir.wire.opcode import Opcode
from neuron_mlir.wire.templates import Slot


def slots(opcode: Opcode, **fields: str) -> dict[str, Slot]:
    """The slot of `opcode` that takes each role."""
    return {role: opcode.slots[field] for role, field in fields.items()}


class BirOp(Instruction, ABC):
    """It issues once its `wait` holds, and posts to the semaphore `signal` when it completes."""

    PATTERNS: ClassVar = (TileAttr, PhysicalAttr)
    SLOTS: ClassVar[dict[str, Slot]] = {}
    """The descriptor of each role that has one. Other roles travel as bare addresses."""
    BACKWARDS: ClassVar[tuple[str, ...]] = ()
    """The roles that a descriptor walks from the last element to the first."""
    DENSE: ClassVar[tuple[str, ...]] = ()
    """The roles that its bundles take only as consecutive elements of SBUF, at a fixed address."""

    templates = opt_prop_def(TemplatesAttr)
    wait = opt_prop_def(WaitsAttr)
    signal = opt_prop_def(IntegerAttr)

    @property
    def runs_on(self) -> EngineType:
        engine = self.engine
        return engine.data if engine else self.ENGINES[0]

    def traversal(self, role: str, free: View) -> View:
        """The elements of an operand, in the order in which its descriptor names them."""
        return free.reversed() if role in self.BACKWARDS else free

    def verify_(self) -> None:
        super().verify_()
        if self.engine is None and len(self.ENGINES) > 1 and not self.takes_registers:
            raise InvalidIR(f"{self.name} can run on several engines, so it must name one")
