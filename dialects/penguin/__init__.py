"""The `penguin` dialect: tile operations from a small orthogonal set.

An operand is a range of partitions times free dimensions. This level decides the engine, how
transposes are done, and shapes that fit one instruction. Buffers still have no addresses.
"""

from xdsl.ir import Dialect

from neuron_mlir.dialects.penguin.base import PenguinOp
from neuron_mlir.dialects.penguin.collectives import CollectiveOp, RankIdOp, RingRankOp
from neuron_mlir.dialects.penguin.compute import (
    Activate2Op,
    ActivateOp,
    BinaryOp,
    ExponentialOp,
    ReadAccumulatorOp,
    ReciprocalOp,
    ReduceOp,
    ScalarBinaryOp,
    ScalarOp,
    ScalarReduceOp,
    ScalarScanOp,
    ScanOp,
)
from neuron_mlir.dialects.penguin.cores import CoreBarrierOp, ExchangeOp
from neuron_mlir.dialects.penguin.gathers import GatherOp, LocalGatherOp
from neuron_mlir.dialects.penguin.matmul import (
    MatmulMxOp,
    MatmulOp,
    MatmulSparseOp,
    QuantizeMxOp,
    TransposeOp,
)
from neuron_mlir.dialects.penguin.movement import CopyOp, DmaOp, DmaTransposeOp, FillOp, ShuffleOp
from neuron_mlir.dialects.penguin.random import (
    DropoutOp,
    Rand2Op,
    RandGetStateOp,
    RandSetStateOp,
    RngOp,
    SetRngSeedOp,
)
from neuron_mlir.dialects.penguin.registers import RegisterLoadOp, RegisterMoveOp, RegisterStoreOp
from neuron_mlir.dialects.penguin.search import (
    FindIndex8Op,
    MatchReplace8Op,
    Max8Op,
    NonzeroWithCountOp,
    ReadIndicesOp,
    SequenceBoundsOp,
    TopkOp,
)
from neuron_mlir.dialects.penguin.selection import (
    AffineSelectOp,
    CopyPredicatedOp,
    FillPredicatedOp,
    IotaOp,
    RangeSelectOp,
    SelectReduceOp,
)
from neuron_mlir.dialects.penguin.statistics import BnAggrOp, BnStatsOp, PartitionReduceOp

__all__ = [
    "DIALECT",
    "Activate2Op",
    "ActivateOp",
    "AffineSelectOp",
    "BinaryOp",
    "BnAggrOp",
    "BnStatsOp",
    "CollectiveOp",
    "CopyOp",
    "CopyPredicatedOp",
    "CoreBarrierOp",
    "DmaOp",
    "DmaTransposeOp",
    "DropoutOp",
    "ExchangeOp",
    "ExponentialOp",
    "FillOp",
    "FillPredicatedOp",
    "FindIndex8Op",
    "GatherOp",
    "IotaOp",
    "LocalGatherOp",
    "MatchReplace8Op",
    "MatmulMxOp",
    "MatmulOp",
    "MatmulSparseOp",
    "Max8Op",
    "NonzeroWithCountOp",
    "PartitionReduceOp",
    "PenguinOp",
    "QuantizeMxOp",
    "Rand2Op",
    "RandGetStateOp",
    "RandSetStateOp",
    "RangeSelectOp",
    "RankIdOp",
    "ReadAccumulatorOp",
    "ReadIndicesOp",
    "ReciprocalOp",
    "ReduceOp",
    "RegisterLoadOp",
    "RegisterMoveOp",
    "RegisterStoreOp",
    "RingRankOp",
    "RngOp",
    "ScalarBinaryOp",
    "ScalarOp",
    "ScalarReduceOp",
    "ScalarScanOp",
    "ScanOp",
    "SelectReduceOp",
    "SequenceBoundsOp",
    "SetRngSeedOp",
    "ShuffleOp",
    "TopkOp",
    "TransposeOp",
]

DIALECT = Dialect("penguin", [*PenguinOp.__subclasses__()], [])
