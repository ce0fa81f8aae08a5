"""Searches."""

from xdsl.irdl import irdl_op_definition, opt_prop_def

from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.neuron.instruction import Role, Shape
from neuron_mlir.dialects.nki.base import NkiOp


@irdl_op_definition
class Max8Op(NkiOp, forms.Max8):
    """`nki.max8 %dst, %src`"""

    name = "nki.max8"


@irdl_op_definition
class FindIndex8Op(NkiOp, forms.FindIndex8):
    """`nki.find_index8 %dst, %data, %vals`"""

    name = "nki.find_index8"


@irdl_op_definition
class MatchReplace8Op(NkiOp, forms.MatchReplace8):
    """`nki.match_replace8 %dst, %data, %vals, imm = -inf, dst_idx = %found`

    `dst_idx` takes the index that each value replaced.
    """

    name = "nki.match_replace8"
    dst_idx = opt_prop_def(Role(writes=True, shape=Shape.OWN))


@irdl_op_definition
class NonzeroWithCountOp(NkiOp, forms.NonzeroWithCount):
    """`nki.nonzero_with_count %dst, %src, index_offset = 0, padding_val = -1`"""

    name = "nki.nonzero_with_count"


@irdl_op_definition
class SequenceBoundsOp(NkiOp, forms.SequenceBounds):
    """`nki.sequence_bounds %dst, %segment_ids`"""

    name = "nki.sequence_bounds"


@irdl_op_definition
class TopkOp(NkiOp, forms.Topk):
    """`nki.topk %values, %indices, %src, n = 100`"""

    name = "nki.topk"
