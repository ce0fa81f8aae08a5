"""Searches."""

from typing import ClassVar

from xdsl.irdl import irdl_op_definition

from neuron_mlir.chip.search import (
    DVE_READ_INDICES,
    FIND_INDEX8,
    GET_SEQUENCE_BOUNDS,
    MATCH_REPLACE8,
    MATCH_VALUE_LOAD,
    MAX8,
    NONZERO_WITH_COUNT,
    TOPK,
)
from neuron_mlir.dialects.bir.base import BirOp, slots
from neuron_mlir.dialects.neuron import forms


@irdl_op_definition
class Max8Op(BirOp, forms.Max8):
    """`bir.max8 %dst, %src`"""

    name = "bir.max8"
    SLOTS: ClassVar = slots(MAX8, dst="dst", src="src")
    BACKWARDS: ClassVar = ("dst",)


@irdl_op_definition
class FindIndex8Op(BirOp, forms.FindIndex8):
    """`bir.find_index8 %dst, %data, %vals`"""

    name = "bir.find_index8"
    SLOTS: ClassVar = slots(FIND_INDEX8, dst="dst", data="src") | slots(
        MATCH_VALUE_LOAD, vals="src"
    )
    BACKWARDS: ClassVar = ("vals",)


@irdl_op_definition
class MatchReplace8Op(BirOp, forms.MatchReplace8):
    """`bir.match_replace8 %dst, %data, %vals, imm = -inf`"""

    name = "bir.match_replace8"
    SLOTS: ClassVar = slots(MATCH_REPLACE8, dst="dst", data="src") | slots(
        MATCH_VALUE_LOAD, vals="src"
    )


@irdl_op_definition
class ReadIndicesOp(BirOp, forms.ReadIndices):
    """`bir.read_indices %dst`"""

    name = "bir.read_indices"
    SLOTS: ClassVar = slots(DVE_READ_INDICES, dst="dst")
    BACKWARDS: ClassVar = ("dst",)


@irdl_op_definition
class NonzeroWithCountOp(BirOp, forms.NonzeroWithCount):
    """`bir.nonzero_with_count %dst, %src, index_offset = 0, padding_val = -1`"""

    name = "bir.nonzero_with_count"
    SLOTS: ClassVar = slots(NONZERO_WITH_COUNT, dst="dst", src="src")


@irdl_op_definition
class SequenceBoundsOp(BirOp, forms.SequenceBounds):
    """`bir.sequence_bounds %dst, %segment_ids`"""

    name = "bir.sequence_bounds"
    SLOTS: ClassVar = slots(GET_SEQUENCE_BOUNDS, dst="dst", segment_ids="src")
    DENSE: ClassVar = ("dst",)


@irdl_op_definition
class TopkOp(BirOp, forms.Topk):
    """`bir.topk %values, %indices, %src, n = 100`"""

    name = "bir.topk"
    SLOTS: ClassVar = slots(TOPK, val_dst="dst", idx_dst="index_dst", src="src")
