"""Ops at which two cores meet."""

from xdsl.irdl import irdl_op_definition

from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.nki.base import NkiOp


@irdl_op_definition
class CoreBarrierOp(NkiOp, forms.Meeting):
    """`nki.core_barrier`"""

    name = "nki.core_barrier"


@irdl_op_definition
class SendRecvOp(NkiOp, forms.Exchange):
    """`nki.sendrecv %dst, %src, pipe = 0`"""

    name = "nki.sendrecv"
