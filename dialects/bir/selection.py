"""Ramps, selects and predicated copies."""

from typing import ClassVar

from xdsl.irdl import irdl_op_definition

from neuron_mlir.chip.selection import (
    AFFINE_SELECT,
    COPY_PREDICATED,
    COPY_PREDICATED_SCALAR,
    IOTA,
    RANGE_SELECT,
    SELECT_REDUCE,
)
from neuron_mlir.dialects.bir.base import BirOp, slots
from neuron_mlir.dialects.neuron import forms


@irdl_op_definition
class IotaOp(BirOp, forms.Iota):
    """`bir.iota %dst, counts = [16], steps = [1], channel_multiplier = 16`"""

    name = "bir.iota"
    SLOTS: ClassVar = slots(IOTA, dst="dst")


@irdl_op_definition
class AffineSelectOp(BirOp, forms.AffineSelect):
    """`bir.affine_select %y, %x, counts = [8], steps = [1], cmp_op = less,
    on_false_value = 0.0`
    """

    name = "bir.affine_select"
    SLOTS: ClassVar = slots(AFFINE_SELECT, dst="dst", on_true_tile="src")


@irdl_op_definition
class RangeSelectOp(BirOp, forms.RangeSelect):
    """`bir.range_select %dst, %x, %low, %high, comp_op0 = greater, comp_op1 = less`"""

    name = "bir.range_select"
    SLOTS: ClassVar = slots(RANGE_SELECT, dst="dst", on_true_tile="src")


@irdl_op_definition
class SelectReduceOp(BirOp, forms.SelectReduce):
    """`bir.select_reduce %dst, %predicate, %x, reduce_cmd = reduce, on_false = -1.0`"""

    name = "bir.select_reduce"
    SLOTS: ClassVar = slots(SELECT_REDUCE, dst="dst", predicate="src0", on_true="src1")


@irdl_op_definition
class CopyPredicatedOp(BirOp, forms.CopyPredicated):
    """`bir.copy_predicated %dst, %predicate, %src`"""

    name = "bir.copy_predicated"
    SLOTS: ClassVar = slots(COPY_PREDICATED, dst="dst", predicate="src0", src="src1")


@irdl_op_definition
class MemsetPredicatedOp(BirOp, forms.FillPredicated):
    """`bir.memset_predicated %dst, %predicate, value = 1.0`"""

    name = "bir.memset_predicated"
    SLOTS: ClassVar = slots(COPY_PREDICATED_SCALAR, dst="dst", predicate="pred")
