"""The tensor operands of an instruction.

An op declares a `Role` for each tensor operand: whether it is read or written, where it may lie
and how its shape relates to the destination's. The role's property holds the access pattern, or
for some roles a constant. The op's SSA operands are the buffers of the roles that hold patterns,
in order, and then any registers. Analyses ask the roles, so they need no list of ops.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Self

from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import Attribute
from xdsl.irdl import AttrConstraint, VerificationContext, opt_prop_def, prop_def

from neuron_mlir.arch import Memory
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.patterns import PatternAttr

ON_CHIP = (Memory.SBUF, Memory.PSUM)
SBUF_ONLY = (Memory.SBUF,)
SBUF_OR_HBM = (Memory.SBUF, Memory.HBM)


class Shape(Enum):
    """How an operand's shape relates to that of `dst`."""

    SAME = auto()
    """As many partitions, and as many elements in each. Elements pair up in order."""
    COLUMN = auto()
    """As many partitions, with one element in each."""
    TALL = auto()
    """As many partitions as the first operand, with `elements` in each if that is given."""
    OWN = auto()
    """The op checks it."""


@dataclass(frozen=True)
class Role(AttrConstraint[Attribute]):
    writes: bool = False
    shape: Shape = Shape.SAME
    memories: tuple[Memory, ...] = ON_CHIP
    may_be_constant: bool = False
    elements: int | None = None

    def verify(self, attr: Attribute, constraint_context: VerificationContext) -> None:
        is_constant = isinstance(attr, IntegerAttr | FloatAttr)
        if not (self.may_be_constant if is_constant else isinstance(attr, PatternAttr)):
            raise InvalidIR(f"expected an access pattern, not {attr}")

    def mapping_type_vars(self, type_var_mapping: Mapping[Any, Any]) -> Self:
        return self


def destination(
    shape: Shape | int = Shape.SAME, memories: tuple[Memory, ...] = ON_CHIP
) -> Attribute:
    """A number for a shape is the elements in each partition."""
    return prop_def(_role(True, shape, memories))


def source(shape: Shape | int = Shape.SAME, memories: tuple[Memory, ...] = ON_CHIP) -> Attribute:
    return prop_def(_role(False, shape, memories))


def _role(writes: bool, shape: Shape | int, memories: tuple[Memory, ...]) -> Role:
    if isinstance(shape, Shape):
        return Role(writes, shape, memories)
    return Role(writes, Shape.TALL, memories, elements=shape)


def scalar() -> Attribute | None:
    """An optional constant, or one value per partition."""
    return opt_prop_def(Role(shape=Shape.COLUMN, may_be_constant=True))
