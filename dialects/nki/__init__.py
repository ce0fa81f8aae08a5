"""The `nki` dialect: one op for each `nki.isa` call, as its author wrote it.

An operand is a buffer and an n-D strided view. Nothing is decided yet.
"""

from xdsl.ir import Dialect

from neuron_mlir.dialects.nki.base import NkiOp
from neuron_mlir.dialects.nki.compute import (
    ActivationOp,
    ReciprocalOp,
    TensorReduceOp,
    TensorScalarOp,
    TensorTensorOp,
    TensorTensorScanOp,
)
from neuron_mlir.dialects.nki.matmul import MatmulOp, TransposeOp
from neuron_mlir.dialects.nki.movement import DmaCopyOp, MemsetOp, StreamShuffleOp, TensorCopyOp

__all__ = [
    "DIALECT",
    "ActivationOp",
    "DmaCopyOp",
    "MatmulOp",
    "MemsetOp",
    "NkiOp",
    "ReciprocalOp",
    "StreamShuffleOp",
    "TensorCopyOp",
    "TensorReduceOp",
    "TensorScalarOp",
    "TensorTensorOp",
    "TensorTensorScanOp",
    "TransposeOp",
]

DIALECT = Dialect("nki", [*NkiOp.__subclasses__()], [])
