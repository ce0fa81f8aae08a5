"""Ops of the sequencers."""

from xdsl.irdl import irdl_op_definition

from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.nki.base import NkiOp


@irdl_op_definition
class RegisterMoveOp(NkiOp, forms.RegisterMove):
    """`nki.register_move(%r), value = 3`, or `nki.register_move(%r, %other)`"""

    name = "nki.register_move"


@irdl_op_definition
class RegisterLoadOp(NkiOp, forms.RegisterLoad):
    """`nki.register_load(%r), %t[0:1, 0:1]`"""

    name = "nki.register_load"


@irdl_op_definition
class RegisterStoreOp(NkiOp, forms.RegisterStore):
    """`nki.register_store(%r), %t[0:1, 0:1]`"""

    name = "nki.register_store"
