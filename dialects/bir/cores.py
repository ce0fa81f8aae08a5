"""Ops at which two cores meet."""

from xdsl.dialects.builtin import DenseArrayBase
from xdsl.irdl import irdl_op_definition, opt_prop_def

from neuron_mlir.dialects.bir.base import BirOp
from neuron_mlir.dialects.neuron import forms


@irdl_op_definition
class CoreBarrierOp(BirOp, forms.Meeting):
    """`bir.core_barrier`"""

    name = "bir.core_barrier"


@irdl_op_definition
class SendRecvOp(BirOp, forms.Exchange):
    """`bir.sendrecv %dst, %src, pipe = 0`

    dst is dense. `link-cores` gives the (partition, byte) of the other core's as `remote`.
    """

    name = "bir.sendrecv"
    remote = opt_prop_def(DenseArrayBase)
