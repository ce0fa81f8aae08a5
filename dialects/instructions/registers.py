"""Instructions on registers."""

from math import prod
from typing import ClassVar

from xdsl.dialects.builtin import IntegerAttr, UnitAttr
from xdsl.irdl import opt_prop_def, prop_def

from neuron_mlir.arch import DATAPATH_ENGINES, Arch, EngineType
from neuron_mlir.dialects.instructions.base import ChipInstruction, named
from neuron_mlir.dialects.instructions.encode import (
    Bundles,
    Fields,
    move_constant,
    move_register,
    register_id,
)
from neuron_mlir.dialects.instructions.restrictions import Rank
from neuron_mlir.dialects.neuron import AluOpAttr
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.dialects.neuron.roles import SBUF_OR_HBM, Shape, destination, source
from neuron_mlir.numerics.casts import scalar_bits
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.enums import Alu, OperandSource, Tag
from neuron_mlir.wire.fields import I32, U32


class Sequenced(ChipInstruction):
    """It works on registers. Without an engine, it runs on each engine that needs its result."""

    ENGINES: ClassVar = tuple(sorted(DATAPATH_ENGINES, key=lambda e: e is not EngineType.SP))
    REGISTERS: ClassVar[tuple[int, ...]] = (1,)
    SETS_REGISTER: ClassVar[bool] = True
    """Whether it writes its first register. It reads the others."""

    def verify_operands(self, refs: Refs) -> None:
        for role, ref in refs.items():
            if prod(ref.shape) != 1:
                message = f"{ref.describe(role)} of {self.name} has the shape {ref.shape}"
                raise InvalidIR(f"{message}, but a register holds one element", "shape-mismatch")
            if not ref.dtype.is_integer:
                message = f"{ref.describe(role)} is {ref.dtype}, but a register holds an integer"
                raise InvalidIR(message, "bad-dtype")


class Assignment(Sequenced):
    """Its last input is a register, or else the constant `value`."""

    value = opt_prop_def(IntegerAttr)

    def verify_operands(self, refs: Refs) -> None:
        if (self.value is None) != (len(self.registers) == max(self.REGISTERS)):
            raise InvalidIR(f"the last input of {self.name} is either a register or a value")
        if self.value is not None and not I32.low <= self.value.value.data <= U32.high:
            raise InvalidIR(f"{self.value.value.data} does not fit a register", "bad-argument")


class RegisterMove(Assignment):
    """The first register = the second, or `value`."""

    NAMES: ClassVar = named("register_move")
    REGISTERS: ClassVar[tuple[int, ...]] = (1, 2)

    def bundles(self, refs: Refs, arch: Arch) -> Bundles:
        dst, *sources = (register_id(self, register) for register in self.registers)
        if self.value is not None:
            return [move_constant(dst, scalar_bits(self.value.value.data, DType.uint32))]
        if sources == [dst]:  # the hardware refuses a move onto itself
            return [(opcodes.NOP, {})]
        return [move_register(dst, sources[0])]


class RegisterAlu(Assignment):
    """The first register = the second op the third or `value`, in uint32 or `signed` in int32."""

    NAMES: ClassVar = named("register_alu", nki=None)
    REGISTERS: ClassVar[tuple[int, ...]] = (2, 3)
    op = prop_def(AluOpAttr)
    signed = opt_prop_def(UnitAttr)

    def bundles(self, refs: Refs, arch: Arch) -> Bundles:
        numbers = (register_id(self, register) for register in self.registers)
        fields: Fields = dict(zip(("dst_lo", "src0_lo", "src1_lo"), numbers, strict=False))
        tag = Tag.int32 if self.signed else Tag.uint32
        fields |= {"op": Alu[self.op.data], "dtype": tag}
        if self.value is not None:
            fields["src1_datasrc"] = OperandSource.immediate
            fields["immediate"] = scalar_bits(self.value.value.data, DType.uint32)
        return [(opcodes.ALU_OP, fields)]


class RegisterLoad(Sequenced):
    """The register = src, extended to 32 bits as its dtype is signed or not."""

    NAMES: ClassVar = named("register_load")
    RESTRICTIONS: ClassVar = (Rank("src", 2),)
    src = source(Shape.OWN, SBUF_OR_HBM)


class RegisterStore(Sequenced):
    """dst = the low bits of the register."""

    NAMES: ClassVar = named("register_store")
    RESTRICTIONS: ClassVar = (Rank("dst", 2),)
    SETS_REGISTER: ClassVar[bool] = False
    dst = destination(Shape.OWN, SBUF_OR_HBM)
