"""The `bir` dialect: machine instructions, in one list for all engines.

An operand is a symbolic pattern, relative to its buffer, or a physical one. This level decides
addresses, accumulation flags, activation tables, waits and descriptor templates.
"""

from xdsl.ir import Dialect

from neuron_mlir.dialects.bir.attributes import GroupAttr, PhysicalAttr, TemplatesAttr, WaitsAttr
from neuron_mlir.dialects.bir.base import BirOp
from neuron_mlir.dialects.bir.compute import (
    ActivationOp,
    LoadActivationTableOp,
    ReadAccumulatorOp,
    ReciprocalOp,
    TensorReduceOp,
    TensorScalarOp,
    TensorTensorOp,
    TensorTensorScanOp,
)
from neuron_mlir.dialects.bir.matmul import MatmultOp
from neuron_mlir.dialects.bir.movement import (
    DmaCopyOp,
    DrainOp,
    MemsetOp,
    StreamShuffleOp,
    StreamTransposeOp,
    TensorCopyOp,
)

__all__ = [
    "DIALECT",
    "ActivationOp",
    "BirOp",
    "DmaCopyOp",
    "DrainOp",
    "GroupAttr",
    "LoadActivationTableOp",
    "MatmultOp",
    "MemsetOp",
    "PhysicalAttr",
    "ReadAccumulatorOp",
    "ReciprocalOp",
    "StreamShuffleOp",
    "StreamTransposeOp",
    "TemplatesAttr",
    "TensorCopyOp",
    "TensorReduceOp",
    "TensorScalarOp",
    "TensorTensorOp",
    "TensorTensorScanOp",
    "WaitsAttr",
]

DIALECT = Dialect(
    "bir", [*BirOp.__subclasses__()], [GroupAttr, PhysicalAttr, TemplatesAttr, WaitsAttr]
)
