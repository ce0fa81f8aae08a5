"""Ops of the sequencers."""

from typing import ClassVar

from xdsl.dialects.builtin import MemRefType, UnitAttr
from xdsl.irdl import irdl_op_definition, operand_def, opt_prop_def, prop_def

from neuron_mlir.dialects.bir.base import BirOp
from neuron_mlir.dialects.neuron import AliasOp, AluOpAttr, GuardsAttr, RegisterType, forms
from neuron_mlir.dialects.neuron.registers import register_of


@irdl_op_definition
class RegisterMoveOp(BirOp, forms.RegisterMove):
    """`bir.register_move(%r), value = 3`, or `bir.register_move(%r, %other)`"""

    name = "bir.register_move"


@irdl_op_definition
class RegisterLoadOp(BirOp, forms.RegisterLoad):
    """`bir.register_load(%r), %t[0:1, 0:1]`"""

    name = "bir.register_load"


@irdl_op_definition
class RegisterStoreOp(BirOp, forms.RegisterStore):
    """`bir.register_store(%r), %t[0:1, 0:1]`"""

    name = "bir.register_store"


@irdl_op_definition
class RegisterAluOp(BirOp, forms.Assignment):
    """`bir.register_alu(%r, %a), value = 4, op = multiply`: %r = %a op value, in wrapping uint32.

    A third register takes the place of `value`. With `signed`, it works in int32. The `guards` are
    on %a.
    """

    name = "bir.register_alu"
    REGISTERS: ClassVar[tuple[int, ...]] = (2, 3)
    op = prop_def(AluOpAttr)
    signed = opt_prop_def(UnitAttr)
    guards = opt_prop_def(GuardsAttr)


@irdl_op_definition
class AtRegisterOp(AliasOp):
    """`%here = bir.at_register %t, %r`

    A pattern on it starts at the address that the register holds when the instruction issues.
    The pattern's own address only says where that would be without any offset.
    """

    name = "bir.at_register"
    buffer = operand_def(MemRefType)
    register = operand_def(RegisterType)

    def verify_(self) -> None:
        super().verify_()
        register_of(self.register)
