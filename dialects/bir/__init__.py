"""The `bir` dialect: machine instructions, in one list for all engines.

An operand is a symbolic pattern, relative to its buffer, or a physical one, whose address may
come from a register. This level decides addresses, registers, accumulation flags, activation
tables, waits and descriptor templates.
"""

from xdsl.ir import Dialect

from neuron_mlir.dialects.bir.attributes import GroupAttr, PhysicalAttr, TemplatesAttr, WaitsAttr
from neuron_mlir.dialects.bir.base import BirOp
from neuron_mlir.dialects.bir.collectives import CollectiveOp, RankIdOp, RingRankOp
from neuron_mlir.dialects.bir.compute import (
    Activate2Op,
    ActivationOp,
    ExponentialOp,
    LoadActivationTableOp,
    QuantizeMxOp,
    ReadAccumulatorOp,
    ReciprocalOp,
    ScalarTensorTensorOp,
    TensorReduceOp,
    TensorScalarCumulativeOp,
    TensorScalarOp,
    TensorScalarReduceOp,
    TensorTensorOp,
    TensorTensorScanOp,
)
from neuron_mlir.dialects.bir.cores import CoreBarrierOp, SendRecvOp
from neuron_mlir.dialects.bir.gathers import GatherOp, IndirectCopyOp
from neuron_mlir.dialects.bir.matmul import MatmultMxOp, MatmultOp, MatmultSparseOp, MultiplyOp
from neuron_mlir.dialects.bir.movement import (
    DmaCopyOp,
    DmaTransposeOp,
    DrainOp,
    FenceOp,
    MemsetOp,
    StreamShuffleOp,
    StreamTransposeOp,
    TensorCopyOp,
    TransferOp,
)
from neuron_mlir.dialects.bir.random import (
    DropoutOp,
    Rand2Op,
    RandGetStateOp,
    RandSetStateOp,
    RngOp,
    SetRngSeedOp,
)
from neuron_mlir.dialects.bir.registers import (
    AtRegisterOp,
    RegisterAluOp,
    RegisterLoadOp,
    RegisterMoveOp,
    RegisterStoreOp,
)
from neuron_mlir.dialects.bir.search import (
    FindIndex8Op,
    MatchReplace8Op,
    Max8Op,
    NonzeroWithCountOp,
    ReadIndicesOp,
    SequenceBoundsOp,
    TopkOp,
)
from neuron_mlir.dialects.bir.selection import (
    AffineSelectOp,
    CopyPredicatedOp,
    IotaOp,
    MemsetPredicatedOp,
    RangeSelectOp,
    SelectReduceOp,
)
from neuron_mlir.dialects.bir.statistics import BnAggrOp, BnStatsOp, CrossLaneReduceOp

__all__ = [
    "DIALECT",
    "Activate2Op",
    "ActivationOp",
    "AffineSelectOp",
    "AtRegisterOp",
    "BirOp",
    "BnAggrOp",
    "BnStatsOp",
    "CollectiveOp",
    "CopyPredicatedOp",
    "CoreBarrierOp",
    "CrossLaneReduceOp",
    "DmaCopyOp",
    "DmaTransposeOp",
    "DrainOp",
    "DropoutOp",
    "ExponentialOp",
    "FenceOp",
    "FindIndex8Op",
    "GatherOp",
    "GroupAttr",
    "IndirectCopyOp",
    "IotaOp",
    "LoadActivationTableOp",
    "MatchReplace8Op",
    "MatmultMxOp",
    "MatmultOp",
    "MatmultSparseOp",
    "Max8Op",
    "MemsetOp",
    "MemsetPredicatedOp",
    "MultiplyOp",
    "NonzeroWithCountOp",
    "PhysicalAttr",
    "QuantizeMxOp",
    "Rand2Op",
    "RandGetStateOp",
    "RandSetStateOp",
    "RangeSelectOp",
    "RankIdOp",
    "ReadAccumulatorOp",
    "ReadIndicesOp",
    "ReciprocalOp",
    "RegisterAluOp",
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
    "StreamTransposeOp",
    "TemplatesAttr",
    "TensorCopyOp",
    "TensorReduceOp",
    "TensorScalarCumulativeOp",
    "TensorScalarOp",
    "TensorScalarReduceOp",
    "TensorTensorOp",
    "TensorTensorScanOp",
    "TopkOp",
    "TransferOp",
    "WaitsAttr",
]

_OPS = [op for base in (BirOp, MultiplyOp, TransferOp) for op in base.__subclasses__()]

DIALECT = Dialect(
    "bir",
    [*(op for op in _OPS if op not in (MultiplyOp, TransferOp)), AtRegisterOp],
    [GroupAttr, PhysicalAttr, TemplatesAttr, WaitsAttr],
)
