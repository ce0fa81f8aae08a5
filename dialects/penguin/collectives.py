"""Collectives across ranks."""

from xdsl.irdl import irdl_op_definition

from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.penguin.base import PenguinOp


@irdl_op_definition
class CollectiveOp(PenguinOp, forms.TypedCollective):
    """`penguin.collective %dst, %src, groups = [[0, 1]], op = add, kind = all_reduce`"""

    name = "penguin.collective"


@irdl_op_definition
class RankIdOp(PenguinOp, forms.RankId):
    """`penguin.rank_id(%r)`"""

    name = "penguin.rank_id"


@irdl_op_definition
class RingRankOp(PenguinOp, forms.RingRank):
    """`penguin.ring_rank(%r), groups = [[0, 1]], iteration = 1`"""

    name = "penguin.ring_rank"
