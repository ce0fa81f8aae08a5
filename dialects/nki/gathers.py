"""GpSimd's gathers."""

from xdsl.irdl import irdl_op_definition

from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.nki.base import NkiOp


@irdl_op_definition
class GatherOp(NkiOp, forms.Gather):
    """`nki.gather %dst, %data, %indices`"""

    name = "nki.gather"


@irdl_op_definition
class LocalGatherOp(NkiOp, forms.LocalGather):
    """`nki.local_gather %dst, %src_buffer, %index, num_elem_per_idx = 1`"""

    name = "nki.local_gather"
