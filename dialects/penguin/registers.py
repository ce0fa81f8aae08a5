"""Ops of the sequencers."""

from xdsl.irdl import irdl_op_definition

from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.penguin.base import PenguinOp


@irdl_op_definition
class RegisterMoveOp(PenguinOp, forms.RegisterMove):
    """`penguin.register_move(%r), value = 3`, or `penguin.register_move(%r, %other)`"""

    name = "penguin.register_move"


@irdl_op_definition
class RegisterLoadOp(PenguinOp, forms.RegisterLoad):
    """`penguin.register_load(%r), %t[0:1, 0:1]`"""

    name = "penguin.register_load"


@irdl_op_definition
class RegisterStoreOp(PenguinOp, forms.RegisterStore):
    """`penguin.register_store(%r), %t[0:1, 0:1]`"""

    name = "penguin.register_store"
