"""Ramps, selects and predicated copies."""

from xdsl.irdl import irdl_op_definition

from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.penguin.base import PenguinOp


@irdl_op_definition
class IotaOp(PenguinOp, forms.Iota):
    """`penguin.iota %dst, counts = [16], steps = [1], channel_multiplier = 16`"""

    name = "penguin.iota"


@irdl_op_definition
class AffineSelectOp(PenguinOp, forms.AffineSelect):
    """`penguin.affine_select %y, %x, counts = [8], steps = [1], cmp_op = less,
    on_false_value = 0.0`
    """

    name = "penguin.affine_select"


@irdl_op_definition
class RangeSelectOp(PenguinOp, forms.RangeSelect):
    """`penguin.range_select %dst, %x, %low, %high, comp_op0 = greater, comp_op1 = less`"""

    name = "penguin.range_select"


@irdl_op_definition
class SelectReduceOp(PenguinOp, forms.SelectReduce):
    """`penguin.select_reduce %dst, %predicate, %x, reduce_cmd = reduce, on_false = -1.0`"""

    name = "penguin.select_reduce"


@irdl_op_definition
class CopyPredicatedOp(PenguinOp, forms.CopyPredicated):
    """`penguin.copy_predicated %dst, %predicate, %src`"""

    name = "penguin.copy_predicated"


@irdl_op_definition
class FillPredicatedOp(PenguinOp, forms.FillPredicated):
    """`penguin.fill_predicated %dst, %predicate, value = 1.0`"""

    name = "penguin.fill_predicated"
