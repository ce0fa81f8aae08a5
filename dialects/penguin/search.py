"""Searches."""

from xdsl.irdl import irdl_op_definition

from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.penguin.base import PenguinOp


@irdl_op_definition
class Max8Op(PenguinOp, forms.Max8):
    """`penguin.max8 %dst, %src`"""

    name = "penguin.max8"


@irdl_op_definition
class FindIndex8Op(PenguinOp, forms.FindIndex8):
    """`penguin.find_index8 %dst, %data, %vals`"""

    name = "penguin.find_index8"


@irdl_op_definition
class MatchReplace8Op(PenguinOp, forms.MatchReplace8):
    """`penguin.match_replace8 %dst, %data, %vals, imm = -inf`"""

    name = "penguin.match_replace8"


@irdl_op_definition
class ReadIndicesOp(PenguinOp, forms.ReadIndices):
    """`penguin.read_indices %dst`"""

    name = "penguin.read_indices"


@irdl_op_definition
class NonzeroWithCountOp(PenguinOp, forms.NonzeroWithCount):
    """`penguin.nonzero_with_count %dst, %src, index_offset = 0, padding_val = -1`"""

    name = "penguin.nonzero_with_count"


@irdl_op_definition
class SequenceBoundsOp(PenguinOp, forms.SequenceBounds):
    """`penguin.sequence_bounds %dst, %segment_ids`"""

    name = "penguin.sequence_bounds"


@irdl_op_definition
class TopkOp(PenguinOp, forms.Topk):
    """`penguin.topk %values, %indices, %src, n = 100`"""

    name = "penguin.topk"
