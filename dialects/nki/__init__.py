"""The `nki` dialect: one op for each `nki.isa` call, as its author wrote it.

An operand is a buffer and an n-D strided view. Nothing is decided yet.
"""

from xdsl.ir import Dialect

from neuron_mlir.dialects.neuron.forms import Collective
from neuron_mlir.dialects.nki.base import NkiOp
from neuron_mlir.dialects.nki.collectives import (
    AllGatherOp,
    AllGatherVOp,
    AllReduceOp,
    AllToAllOp,
    AllToAllVOp,
    PermuteImplicitOp,
    PermuteImplicitReduceOp,
    PermuteOp,
    RankIdOp,
    ReduceScatterOp,
    RingRankOp,
)
from neuron_mlir.dialects.nki.compute import (
    Activate2Op,
    ActivationOp,
    ExponentialOp,
    ReciprocalOp,
    ScalarTensorTensorOp,
    TensorReduceOp,
    TensorScalarCumulativeOp,
    TensorScalarOp,
    TensorScalarReduceOp,
    TensorTensorOp,
    TensorTensorScanOp,
)
from neuron_mlir.dialects.nki.cores import CoreBarrierOp, SendRecvOp
from neuron_mlir.dialects.nki.gathers import GatherOp, LocalGatherOp
from neuron_mlir.dialects.nki.matmul import (
    MatmulMxOp,
    MatmulOp,
    MatmulSparseOp,
    QuantizeMxOp,
    TransposeOp,
)
from neuron_mlir.dialects.nki.movement import (
    DmaCopyOp,
    DmaTransposeOp,
    MemsetOp,
    StreamShuffleOp,
    TensorCopyOp,
)
from neuron_mlir.dialects.nki.random import (
    DropoutOp,
    Rand2Op,
    RandGetStateOp,
    RandSetStateOp,
    RngOp,
    SetRngSeedOp,
)
from neuron_mlir.dialects.nki.registers import RegisterLoadOp, RegisterMoveOp, RegisterStoreOp
from neuron_mlir.dialects.nki.search import (
    FindIndex8Op,
    MatchReplace8Op,
    Max8Op,
    NonzeroWithCountOp,
    SequenceBoundsOp,
    TopkOp,
)
from neuron_mlir.dialects.nki.selection import (
    AffineSelectOp,
    IotaOp,
    MemsetPredicatedOp,
    RangeSelectOp,
    SelectReduceOp,
    TensorCopyPredicatedOp,
)
from neuron_mlir.dialects.nki.statistics import BnAggrOp, BnStatsOp, TensorPartitionReduceOp

__all__ = [
    "COLLECTIVES",
    "DIALECT",
    "Activate2Op",
    "ActivationOp",
    "AffineSelectOp",
    "AllGatherOp",
    "AllGatherVOp",
    "AllReduceOp",
    "AllToAllOp",
    "AllToAllVOp",
    "BnAggrOp",
    "BnStatsOp",
    "CoreBarrierOp",
    "DmaCopyOp",
    "DmaTransposeOp",
    "DropoutOp",
    "ExponentialOp",
    "FindIndex8Op",
    "GatherOp",
    "IotaOp",
    "LocalGatherOp",
    "MatchReplace8Op",
    "MatmulMxOp",
    "MatmulOp",
    "MatmulSparseOp",
    "Max8Op",
    "MemsetOp",
    "MemsetPredicatedOp",
    "NkiOp",
    "NonzeroWithCountOp",
    "PermuteImplicitOp",
    "PermuteImplicitReduceOp",
    "PermuteOp",
    "QuantizeMxOp",
    "Rand2Op",
    "RandGetStateOp",
    "RandSetStateOp",
    "RangeSelectOp",
    "RankIdOp",
    "ReciprocalOp",
    "ReduceScatterOp",
    "RegisterLoadOp",
    "RegisterMoveOp",
    "RegisterStoreOp",
    "RingRankOp",
    "RngOp",
    "ScalarTensorTensorOp",
    "SelectReduceOp",
    "SendRecvOp",
    "SequenceBoundsOp",
    "SetRngSeedOp",
    "StreamShuffleOp",
    "TensorCopyOp",
    "TensorCopyPredicatedOp",
    "TensorPartitionReduceOp",
    "TensorReduceOp",
    "TensorScalarCumulativeOp",
    "TensorScalarOp",
    "TensorScalarReduceOp",
    "TensorTensorOp",
    "TensorTensorScanOp",
    "TopkOp",
    "TransposeOp",
]

COLLECTIVES = tuple(op for op in NkiOp.__subclasses__() if issubclass(op, Collective))

DIALECT = Dialect("nki", [*NkiOp.__subclasses__()], [])
