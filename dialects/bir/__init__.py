"""The `bir` dialect: machine instructions, in one list for all engines.

An operand is a symbolic pattern, relative to its buffer, or a physical one, whose address may
come from a register. This level decides addresses, registers, accumulation flags, activation
tables, waits and descriptor templates.
"""

from typing import TYPE_CHECKING

from xdsl.ir import Dialect

from neuron_mlir.dialects.bir import matmul, ops
from neuron_mlir.dialects.bir.attributes import GroupAttr, PhysicalAttr, TemplatesAttr, WaitsAttr
from neuron_mlir.dialects.bir.base import BirOp
from neuron_mlir.dialects.bir.matmul import MatmultMxOp, MatmultOp, MatmultSparseOp, MultiplyOp
from neuron_mlir.dialects.bir.ops import (
    AtRegisterOp,
    DmaCopyOp,
    DmaTransposeOp,
    DrainOp,
    FenceOp,
    LoadActivationTableOp,
    RegisterAluOp,
    SendRecvOp,
    StreamTransposeOp,
    TensorTensorOp,
    TransferOp,
)
from neuron_mlir.dialects.level import Level

__all__ = [
    "DIALECT",
    "OPS",
    "AtRegisterOp",
    "BirOp",
    "DmaCopyOp",
    "DmaTransposeOp",
    "DrainOp",
    "FenceOp",
    "GroupAttr",
    "LoadActivationTableOp",
    "MatmultMxOp",
    "MatmultOp",
    "MatmultSparseOp",
    "MultiplyOp",
    "PhysicalAttr",
    "RegisterAluOp",
    "SendRecvOp",
    "StreamTransposeOp",
    "TemplatesAttr",
    "TensorTensorOp",
    "TransferOp",
    "WaitsAttr",
]

OPS = Level("bir", BirOp, [*vars(ops).values(), *vars(matmul).values()])
DIALECT = Dialect(
    "bir",
    [*OPS.ops.values(), AtRegisterOp],
    [GroupAttr, PhysicalAttr, TemplatesAttr, WaitsAttr],
)

globals().update(OPS.classes())
if TYPE_CHECKING:

    def __getattr__(name: str) -> type[BirOp]: ...
