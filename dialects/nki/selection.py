"""Ramps, selects and predicated copies."""

from xdsl.irdl import irdl_op_definition, opt_prop_def

from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.neuron.instruction import Role, Shape
from neuron_mlir.dialects.nki.base import NkiOp


@irdl_op_definition
class IotaOp(NkiOp, forms.Iota):
    """`nki.iota %dst, counts = [16], steps = [1], channel_multiplier = 16`"""

    name = "nki.iota"


@irdl_op_definition
class AffineSelectOp(NkiOp, forms.AffineSelect):
    """`nki.affine_select %y, %x, counts = [8], steps = [1], cmp_op = less,
    on_false_value = 0.0`
    """

    name = "nki.affine_select"


@irdl_op_definition
class RangeSelectOp(NkiOp, forms.RangeSelect):
    """`nki.range_select %dst, %x, %low, %high, comp_op0 = greater, comp_op1 = less`"""

    name = "nki.range_select"
    reduce_res = opt_prop_def(Role(writes=True, shape=Shape.COLUMN))


@irdl_op_definition
class SelectReduceOp(NkiOp, forms.SelectReduce):
    """`nki.select_reduce %dst, %predicate, %x, reduce_cmd = reduce, on_false = -1.0`"""

    name = "nki.select_reduce"
    reduce_res = opt_prop_def(Role(writes=True, shape=Shape.COLUMN))


@irdl_op_definition
class TensorCopyPredicatedOp(NkiOp, forms.CopyPredicated):
    """`nki.tensor_copy_predicated %dst, %predicate, %src`"""

    name = "nki.tensor_copy_predicated"


@irdl_op_definition
class MemsetPredicatedOp(NkiOp, forms.FillPredicated):
    """`nki.memset_predicated %dst, %predicate, value = 1.0`"""

    name = "nki.memset_predicated"
