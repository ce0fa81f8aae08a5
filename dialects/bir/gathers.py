"""GpSimd's gathers."""

from typing import ClassVar

from xdsl.irdl import irdl_op_definition

from neuron_mlir.chip.gathers import GATHER, INDIRECT_COPY, POOL_BUFFER_LOAD
from neuron_mlir.dialects.bir.base import BirOp, slots
from neuron_mlir.dialects.neuron import forms


@irdl_op_definition
class GatherOp(BirOp, forms.Gather):
    """`bir.gather %dst, %data, %indices`"""

    name = "bir.gather"
    SLOTS: ClassVar = slots(GATHER, dst="dst", indices="src") | slots(POOL_BUFFER_LOAD, data="src")


@irdl_op_definition
class IndirectCopyOp(BirOp, forms.LocalGather):
    """`bir.indirect_copy %dst, %src_buffer, %index, num_elem_per_idx = 1`"""

    name = "bir.indirect_copy"
    SLOTS: ClassVar = slots(INDIRECT_COPY, dst="dst")
    DENSE: ClassVar = ("src_buffer", "index")
