"""The `penguin` dialect: tile operations from a small orthogonal set.

An operand is a range of partitions times free dimensions. This level decides the engine, how
transposes are done, and shapes that fit one instruction. Buffers still have no addresses.
"""

from xdsl.ir import Dialect

from neuron_mlir.dialects.penguin.base import PenguinOp
from neuron_mlir.dialects.penguin.compute import (
    ActivateOp,
    BinaryOp,
    ReadAccumulatorOp,
    ReciprocalOp,
    ReduceOp,
    ScalarOp,
    ScanOp,
)
from neuron_mlir.dialects.penguin.matmul import MatmulOp, TransposeOp
from neuron_mlir.dialects.penguin.movement import CopyOp, DmaOp, FillOp, ShuffleOp

__all__ = [
    "DIALECT",
    "ActivateOp",
    "BinaryOp",
    "CopyOp",
    "DmaOp",
    "FillOp",
    "MatmulOp",
    "PenguinOp",
    "ReadAccumulatorOp",
    "ReciprocalOp",
    "ReduceOp",
    "ScalarOp",
    "ScanOp",
    "ShuffleOp",
    "TransposeOp",
]

DIALECT = Dialect("penguin", [*PenguinOp.__subclasses__()], [])
