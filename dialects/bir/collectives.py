"""Collectives across ranks."""

from xdsl.irdl import irdl_op_definition

from neuron_mlir.dialects.bir.base import BirOp
from neuron_mlir.dialects.neuron import forms


@irdl_op_definition
class CollectiveOp(BirOp, forms.TypedCollective):
    """`bir.collective %dst, %src, groups = [[0, 1]], op = add, kind = all_reduce`

    The engine only starts it. `signal` gains 1 when dst is complete.
    """

    name = "bir.collective"


@irdl_op_definition
class RankIdOp(BirOp, forms.RankId):
    """`bir.rank_id(%r)`"""

    name = "bir.rank_id"


@irdl_op_definition
class RingRankOp(BirOp, forms.RingRank):
    """`bir.ring_rank(%r), groups = [[0, 1]], iteration = 1`"""

    name = "bir.ring_rank"
