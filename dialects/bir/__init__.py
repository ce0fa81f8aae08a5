"""The `bir` dialect: machine instructions, in one list for all engines.

An operand is a symbolic pattern, relative to its buffer, or a physical one, whose address may
come from a register. This level decides addresses, registers, accumulation flags, activation
tables, waits and descriptor templates.
"""

from xdsl.ir import Dialect

from neuron_mlir.dialects.bir.attributes import GroupAttr, PhysicalAttr, TemplatesAttr, WaitsAttr
from neuron_mlir.dialects.bir.base import BirOp
from neuron_mlir.dialects.bir.compute import (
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
from neuron_mlir.dialects.bir.matmul import MatmultMxOp, MatmultOp, MatmultSparseOp, MultiplyOp
from neuron_mlir.dialects.bir.movement import (
    DmaCopyOp,
    DmaTransposeOp,
    DrainOp,
    MemsetOp,
    StreamShuffleOp,
    StreamTransposeOp,
    TensorCopyOp,
    TransferOp,
)
from neuron_mlir.dialects.bir.registers import (
    AtRegisterOp,
    RegisterAluOp,
    RegisterLoadOp,
    RegisterMoveOp,
    RegisterStoreOp,
)
from neuron_mlir.dialects.bir.selection import (
    AffineSelectOp,
    CopyPredicatedOp,
    IotaOp,
    MemsetPredicatedOp,
    RangeSelectOp,
    SelectReduceOp,
)

__all__ = [
    "DIALECT",
    "ActivationOp",
    "AffineSelectOp",
    "AtRegisterOp",
    "BirOp",
    "CopyPredicatedOp",
    "DmaCopyOp",
    "DmaTransposeOp",
    "DrainOp",
    "ExponentialOp",
    "GroupAttr",
    "IotaOp",
    "LoadActivationTableOp",
    "MatmultMxOp",
    "MatmultOp",
    "MatmultSparseOp",
    "MemsetOp",
    "MemsetPredicatedOp",
    "MultiplyOp",
    "PhysicalAttr",
    "QuantizeMxOp",
    "RangeSelectOp",
    "ReadAccumulatorOp",
    "ReciprocalOp",
    "RegisterAluOp",
    "RegisterLoadOp",
    "RegisterMoveOp",
    "RegisterStoreOp",
    "ScalarTensorTensorOp",
    "SelectReduceOp",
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
    "TransferOp",
    "WaitsAttr",
]

_OPS = [op for base in (BirOp, MultiplyOp, TransferOp) for op in base.__subclasses__()]

DIALECT = Dialect(
    "bir",
    [*(op for op in _OPS if op not in (MultiplyOp, TransferOp)), AtRegisterOp],
    [GroupAttr, PhysicalAttr, TemplatesAttr, WaitsAttr],
)
