"""The forms of the sequencers' instructions."""

from abc import ABC
from math import prod
from typing import ClassVar

from xdsl.dialects.builtin import IntegerAttr
from xdsl.irdl import opt_prop_def

from neuron_mlir.arch import DATAPATH_ENGINES, EngineType, Memory
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.instruction import (
    Instruction,
    Ref,
    Shape,
    destination,
    source,
)
from neuron_mlir.wire.fields import I32, U32

_MEMORIES = (Memory.SBUF, Memory.HBM)


class Sequenced(Instruction, ABC):
    """It works on registers. Without an engine, it runs on each engine that needs its result."""

    ENGINES: ClassVar = tuple(sorted(DATAPATH_ENGINES, key=lambda e: e is not EngineType.SP))
    REGISTERS: ClassVar[tuple[int, ...]] = (1,)
    SETS_REGISTER: ClassVar[bool] = True
    """Whether it writes its first register. It reads the others."""

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        for role, ref in refs.items():
            if prod(ref.shape) != 1:
                message = f"{ref.describe(role)} of {self.name} has the shape {ref.shape}"
                raise InvalidIR(f"{message}, but a register holds one element", "shape-mismatch")
            if not ref.dtype.is_integer:
                message = f"{ref.describe(role)} is {ref.dtype}, but a register holds an integer"
                raise InvalidIR(message, "bad-dtype")


class Assignment(Sequenced, ABC):
    """Its last input is a register, or else the constant `value`."""

    value = opt_prop_def(IntegerAttr)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        if (self.value is None) != (len(self.registers) == max(self.REGISTERS)):
            raise InvalidIR(f"the last input of {self.name} is either a register or a value")
        if self.value is not None and not I32.low <= self.value.value.data <= U32.high:
            raise InvalidIR(f"{self.value.value.data} does not fit a register", "bad-argument")


class RegisterMove(Assignment, ABC):
    """The first register = the second, or `value`."""

    REGISTERS: ClassVar[tuple[int, ...]] = (1, 2)


class RegisterLoad(Sequenced, ABC):
    """The register = src, extended to 32 bits as its dtype is signed or not."""

    src = source(Shape.OWN, _MEMORIES)


class RegisterStore(Sequenced, ABC):
    """dst = the low bits of the register."""

    SETS_REGISTER: ClassVar[bool] = False
    dst = destination(Shape.OWN, _MEMORIES)
