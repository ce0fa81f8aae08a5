"""The `penguin` dialect: tile operations from a small orthogonal set.

An operand is a range of partitions times free dimensions. This level decides the engine, how
transposes are done, and shapes that fit one instruction. Buffers still have no addresses.
"""

from xdsl.ir import Dialect

from neuron_mlir.dialects.penguin.base import PenguinOp
from neuron_mlir.dialects.penguin.compute import (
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
from neuron_mlir.dialects.penguin.matmul import (
    MatmulMxOp,
    MatmulOp,
    MatmulSparseOp,
    QuantizeMxOp,
    TransposeOp,
)
from neuron_mlir.dialects.penguin.movement import CopyOp, DmaOp, DmaTransposeOp, FillOp, ShuffleOp
from neuron_mlir.dialects.penguin.registers import RegisterLoadOp, RegisterMoveOp, RegisterStoreOp
from neuron_mlir.dialects.penguin.selection import (
    AffineSelectOp,
    CopyPredicatedOp,
    FillPredicatedOp,
    IotaOp,
    RangeSelectOp,
    SelectReduceOp,
)

__all__ = [
    "DIALECT",
    "ActivateOp",
    "AffineSelectOp",
    "BinaryOp",
    "CopyOp",
    "CopyPredicatedOp",
    "DmaOp",
    "DmaTransposeOp",
    "ExponentialOp",
    "FillOp",
    "FillPredicatedOp",
    "IotaOp",
    "MatmulMxOp",
    "MatmulOp",
    "MatmulSparseOp",
    "PenguinOp",
    "QuantizeMxOp",
    "RangeSelectOp",
    "ReadAccumulatorOp",
    "ReciprocalOp",
    "ReduceOp",
    "RegisterLoadOp",
    "RegisterMoveOp",
    "RegisterStoreOp",
    "ScalarBinaryOp",
    "ScalarOp",
    "ScalarReduceOp",
    "ScalarScanOp",
    "ScanOp",
    "SelectReduceOp",
    "ShuffleOp",
    "TransposeOp",
]

DIALECT = Dialect("penguin", [*PenguinOp.__subclasses__()], [])
