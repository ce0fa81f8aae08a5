"""Ops at which two cores meet."""

from xdsl.irdl import irdl_op_definition

from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.penguin.base import PenguinOp


@irdl_op_definition
class CoreBarrierOp(PenguinOp, forms.Meeting):
    """`penguin.core_barrier`"""

    name = "penguin.core_barrier"


@irdl_op_definition
class ExchangeOp(PenguinOp, forms.Exchange):
    """`penguin.exchange %dst, %src, pipe = 0`"""

    name = "penguin.exchange"
