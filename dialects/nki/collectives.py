"""Collectives across ranks. A call on several tensors is a chain of ops."""

from abc import ABC
from typing import ClassVar

from xdsl.irdl import irdl_op_definition

from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.nki.base import NkiOp
from neuron_mlir.wire.enums import CollectiveType


class _Call(forms.Collective, ABC):
    TYPE: ClassVar[CollectiveType]

    @property
    def ctype(self) -> CollectiveType:
        return self.TYPE


@irdl_op_definition
class AllReduceOp(NkiOp, _Call):
    """`nki.all_reduce %d, %a, groups = [[0, 1]], op = add`"""

    name = "nki.all_reduce"
    TYPE: ClassVar = CollectiveType.all_reduce


@irdl_op_definition
class AllGatherOp(NkiOp, _Call):
    """`nki.all_gather %d, %a, groups = [[0, 1]], dim = 1`"""

    name = "nki.all_gather"
    TYPE: ClassVar = CollectiveType.all_gather


@irdl_op_definition
class ReduceScatterOp(NkiOp, _Call):
    """`nki.reduce_scatter %d, %a, groups = [[0, 1]], op = add`"""

    name = "nki.reduce_scatter"
    TYPE: ClassVar = CollectiveType.reduce_scatter


@irdl_op_definition
class AllToAllOp(NkiOp, _Call):
    """`nki.all_to_all %d, %a, groups = [[0, 1]]`"""

    name = "nki.all_to_all"
    TYPE: ClassVar = CollectiveType.all_to_all


@irdl_op_definition
class AllToAllVOp(NkiOp, _Call):
    """`nki.all_to_all_v %d, %a, metadata = %m, groups = [[0, 1]]`"""

    name = "nki.all_to_all_v"
    TYPE: ClassVar = CollectiveType.all_to_all_v


@irdl_op_definition
class AllGatherVOp(NkiOp, _Call):
    """`nki.all_gather_v %d, %a, metadata = %m, groups = [[0, 1]]`"""

    name = "nki.all_gather_v"
    TYPE: ClassVar = CollectiveType.all_gather_v


@irdl_op_definition
class PermuteOp(NkiOp, _Call):
    """`nki.collective_permute %d, %a, groups = [[0, 1], [1, 0]]`: (source, target) pairs."""

    name = "nki.collective_permute"
    TYPE: ClassVar = CollectiveType.permute


@irdl_op_definition
class PermuteImplicitOp(NkiOp, _Call):
    """`nki.collective_permute_implicit %d, %a, groups = [[0, 1]], channel = 1`"""

    name = "nki.collective_permute_implicit"
    TYPE: ClassVar = CollectiveType.permute_implicit


@irdl_op_definition
class PermuteImplicitReduceOp(NkiOp, _Call):
    """`nki.collective_permute_implicit_reduce %d, %a, src1 = %b, groups = [[0, 1]], op = add`"""

    name = "nki.collective_permute_implicit_reduce"
    TYPE: ClassVar = CollectiveType.permute_implicit_reduce


@irdl_op_definition
class RankIdOp(NkiOp, forms.RankId):
    """`nki.rank_id(%r)`"""

    name = "nki.rank_id"


@irdl_op_definition
class RingRankOp(NkiOp, forms.RingRank):
    """`nki.ring_rank(%r), groups = [[0, 1]], iteration = 1`"""

    name = "nki.ring_rank"
