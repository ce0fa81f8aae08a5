"""The `nki` dialect: one op for each `nki.isa` call, as its author wrote it.

An operand is a buffer and an n-D strided view. Nothing is decided yet.
"""

from xdsl.ir import Dialect

from neuron_mlir.dialects.nki.base import NkiOp
from neuron_mlir.dialects.nki.compute import (
    ActivationOp,
    ExponentialOp,
    ReciprocalOp,
    TensorReduceOp,
    TensorScalarCumulativeOp,
    TensorScalarOp,
    TensorScalarReduceOp,
    TensorTensorOp,
    TensorTensorScanOp,
)
from neuron_mlir.dialects.nki.cores import CoreBarrierOp, SendRecvOp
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

__all__ = [
    "DIALECT",
    "ActivationOp",
    "CoreBarrierOp",
    "DmaCopyOp",
    "DmaTransposeOp",
    "ExponentialOp",
    "MatmulMxOp",
    "MatmulOp",
    "MatmulSparseOp",
    "MemsetOp",
    "NkiOp",
    "QuantizeMxOp",
    "ReciprocalOp",
    "RegisterLoadOp",
    "RegisterMoveOp",
    "RegisterStoreOp",
    "SendRecvOp",
    "StreamShuffleOp",
    "TensorCopyOp",
    "TensorReduceOp",
    "TensorScalarCumulativeOp",
    "TensorScalarOp",
    "TensorScalarReduceOp",
    "TensorTensorOp",
    "TensorTensorScanOp",
    "TransposeOp",
]

DIALECT = Dialect("nki", [*NkiOp.__subclasses__()], [])
