"""Registers: 32-bit variables in the engines' sequencers."""

from typing import Self

from xdsl.dialects.builtin import IntegerAttr, LocationAttr
from xdsl.ir import Attribute, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition, irdl_op_definition, opt_prop_def, result_def, traits_def
from xdsl.parser import Parser

from neuron_mlir.arch import COMMON
from neuron_mlir.dialects.neuron.attributes import EngineAttr
from neuron_mlir.dialects.neuron.effects import Allocates
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.settings import SettingsOp


@irdl_attr_definition
class RegisterType(ParametrizedAttribute, TypeAttribute):
    """A register. Like a buffer, it is a place that instructions read and write."""

    name = "neuron.register"


REGISTER = RegisterType()


@irdl_op_definition
class RegisterOp(SettingsOp):
    """`%r = neuron.register engine = vector, id = 3`: a register that is not set yet.

    Without an `engine` it is virtual, and `lower-address-kinds` gives each engine that needs it
    a copy. `allocate-registers` decides the `id`.
    """

    name = "neuron.register"
    result = result_def(RegisterType)
    engine = opt_prop_def(EngineAttr)
    id = opt_prop_def(IntegerAttr)
    traits = traits_def(Allocates())

    @classmethod
    def of(cls, location: LocationAttr | None = None, engine: EngineAttr | None = None) -> Self:
        properties: dict[str, Attribute] = {"engine": engine} if engine else {}
        return cls.create(result_types=[REGISTER], properties=properties, location=location)

    def verify_(self) -> None:
        count = COMMON.max_registers_per_engine
        if self.id is not None and not (self.engine and 0 <= self.id.value.data < count):
            raise InvalidIR(f"a register's id goes with an engine, and is 0 to {count - 1}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties, attributes = cls.parse_settings(parser), parser.parse_optional_attr_dict()
        return cls.create(result_types=[REGISTER], properties=properties, attributes=attributes)


def register_of(value: SSAValue) -> RegisterOp:
    if not isinstance(value.owner, RegisterOp):
        raise InvalidIR(f"expected the result of a neuron.register, not a value of {value.type}")
    return value.owner
