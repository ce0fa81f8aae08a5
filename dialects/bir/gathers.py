"""GpSimd's gathers."""

from typing import ClassVar

from xdsl.irdl import irdl_op_definition

from neuron_mlir.dialects.bir.base import BirOp, slots
from neuron_mlir.dialects.neuron import forms
from neuron_mlir.wire import opcodes


@irdl_op_definition
class GatherOp(BirOp, forms.Gather):
    """`bir.gather %dst, %data, %indices`"""

    name = "bir.gather"
    SLOTS: ClassVar = slots(opcodes.GATHER, dst="dst", indices="src") | slots(
        opcodes.POOL_BUFFER_LOAD, data="src"
    )


@irdl_op_definition
class IndirectCopyOp(BirOp, forms.LocalGather):
    """`bir.indirect_copy %dst, %src_buffer, %index, num_elem_per_idx = 1`"""

    name = "bir.indirect_copy"
    SLOTS: ClassVar = slots(opcodes.INDIRECT_COPY, dst="dst")
    DENSE: ClassVar = ("src_buffer", "index")
