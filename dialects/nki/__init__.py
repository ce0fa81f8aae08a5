"""The `nki` dialect: one op for each `nki.isa` call, as its author wrote it.

An operand is a buffer and an n-D strided view. Nothing is decided yet.
"""

from xdsl.ir import Dialect

from neuron_mlir.dialects.nki.base import NkiOp
from neuron_mlir.dialects.nki.compute import (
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
from neuron_mlir.dialects.nki.registers import RegisterLoadOp, RegisterMoveOp, RegisterStoreOp
from neuron_mlir.dialects.nki.selection import (
    AffineSelectOp,
    IotaOp,
    MemsetPredicatedOp,
    RangeSelectOp,
    SelectReduceOp,
    TensorCopyPredicatedOp,
)

__all__ = [
    "DIALECT",
    "ActivationOp",
    "AffineSelectOp",
    "DmaCopyOp",
    "DmaTransposeOp",
    "ExponentialOp",
    "IotaOp",
    "MatmulMxOp",
    "MatmulOp",
    "MatmulSparseOp",
    "MemsetOp",
    "MemsetPredicatedOp",
    "NkiOp",
    "QuantizeMxOp",
    "RangeSelectOp",
    "ReciprocalOp",
    "RegisterLoadOp",
    "RegisterMoveOp",
    "RegisterStoreOp",
    "ScalarTensorTensorOp",
    "SelectReduceOp",
    "StreamShuffleOp",
    "TensorCopyOp",
    "TensorCopyPredicatedOp",
    "TensorReduceOp",
    "TensorScalarCumulativeOp",
    "TensorScalarOp",
    "TensorScalarReduceOp",
    "TensorTensorOp",
    "TensorTensorScanOp",
    "TransposeOp",
]

DIALECT = Dialect("nki", [*NkiOp.__subclasses__()], [])
