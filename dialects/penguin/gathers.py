"""GpSimd's gathers."""

from xdsl.irdl import irdl_op_definition

from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.penguin.base import PenguinOp


@irdl_op_definition
class GatherOp(PenguinOp, forms.Gather):
    """`penguin.gather %dst, %data, %indices`"""

    name = "penguin.gather"


@irdl_op_definition
class LocalGatherOp(PenguinOp, forms.LocalGather):
    """`penguin.local_gather %dst, %src_buffer, %index, num_elem_per_idx = 1`"""

    name = "penguin.local_gather"
