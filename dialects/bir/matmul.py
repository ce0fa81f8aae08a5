"""Ops of the Tensor engine."""

from typing import ClassVar

from xdsl.dialects.builtin import IntegerAttr
from xdsl.irdl import irdl_op_definition, opt_prop_def

from neuron_mlir.dialects.bir.attributes import GroupAttr
from neuron_mlir.dialects.bir.base import BirOp, slots
from neuron_mlir.dialects.neuron import forms
from neuron_mlir.wire import opcodes


@irdl_op_definition
class MatmultOp(BirOp, forms.Matmul):
    """`bir.matmult %psum, %stationary, %moving, group = first`

    `mark-accumulation-groups` replaces `accumulate` by `group`. A group's first matmul clears
    the written marks of an aligned window of 2 ** `zero_region` banks.
    """

    name = "bir.matmult"
    SLOTS: ClassVar = slots(opcodes.MATMUL, dst="dst", moving="src") | slots(
        opcodes.LDWEIGHTS, stationary="src"
    )
    group = opt_prop_def(GroupAttr)
    zero_region = opt_prop_def(IntegerAttr)
