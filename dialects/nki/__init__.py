"""The `nki` dialect: one op for each `nki.isa` call, as its author wrote it.

An operand is a buffer and an n-D strided view. Nothing is decided yet.
"""

from typing import TYPE_CHECKING

from xdsl.ir import Dialect

from neuron_mlir.dialects.instructions.collectives import Collective
from neuron_mlir.dialects.instructions.level import Level
from neuron_mlir.dialects.nki import ops
from neuron_mlir.dialects.nki.base import NkiOp
from neuron_mlir.dialects.nki.ops import (
    Activate2Op,
    ActivationOp,
    AllGatherOp,
    AllGatherVOp,
    AllReduceOp,
    AllToAllOp,
    AllToAllVOp,
    ExponentialOp,
    MatchReplace8Op,
    MatmulMxOp,
    MatmulOp,
    MatmulSparseOp,
    PermuteImplicitOp,
    PermuteImplicitReduceOp,
    PermuteOp,
    RangeSelectOp,
    ReduceScatterOp,
    SelectReduceOp,
    SendRecvOp,
    TensorScalarReduceOp,
)

__all__ = [
    "COLLECTIVES",
    "DIALECT",
    "OPS",
    "Activate2Op",
    "ActivationOp",
    "AllGatherOp",
    "AllGatherVOp",
    "AllReduceOp",
    "AllToAllOp",
    "AllToAllVOp",
    "ExponentialOp",
    "MatchReplace8Op",
    "MatmulMxOp",
    "MatmulOp",
    "MatmulSparseOp",
    "NkiOp",
    "PermuteImplicitOp",
    "PermuteImplicitReduceOp",
    "PermuteOp",
    "RangeSelectOp",
    "ReduceScatterOp",
    "SelectReduceOp",
    "SendRecvOp",
    "TensorScalarReduceOp",
]

OPS = Level("nki", NkiOp, ops)
COLLECTIVES = tuple(op for op in OPS.ops.values() if issubclass(op, Collective))
DIALECT = Dialect("nki", [*OPS.ops.values()], [])

globals().update(OPS.classes())
if TYPE_CHECKING:

    def __getattr__(name: str) -> type[NkiOp]: ...
