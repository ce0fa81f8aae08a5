"""The `neuron` dialect: buffers, attributes and operand forms that the levels share."""

from xdsl.ir import Dialect

from neuron_mlir.dialects.neuron.aliases import AliasOp, IndirectOp, OffsetOp, RowsOp
from neuron_mlir.dialects.neuron.attributes import (
    ActivationAttr,
    AluOpAttr,
    ChainingAttr,
    CollectiveTypeAttr,
    CommandAttr,
    DgeMode,
    DgeModeAttr,
    EngineAttr,
    PerfMode,
    PerfModeAttr,
    RankListsAttr,
)
from neuron_mlir.dialects.neuron.buffers import Buffer, buffer_of, buffer_type
from neuron_mlir.dialects.neuron.instruction import Instruction, Ref
from neuron_mlir.dialects.neuron.loops import LoopOp, NextOp
from neuron_mlir.dialects.neuron.ops import AllocOp, ConstantOp, IdentityOp, ResultOp
from neuron_mlir.dialects.neuron.patterns import Tile, TileAttr, ViewAttr
from neuron_mlir.dialects.neuron.registers import RegisterOp, RegisterType
from neuron_mlir.dialects.neuron.shared import GetSharedOp, SharedOp

__all__ = [
    "DIALECT",
    "ActivationAttr",
    "AliasOp",
    "AllocOp",
    "AluOpAttr",
    "Buffer",
    "ChainingAttr",
    "CollectiveTypeAttr",
    "CommandAttr",
    "ConstantOp",
    "DgeMode",
    "DgeModeAttr",
    "EngineAttr",
    "GetSharedOp",
    "IdentityOp",
    "IndirectOp",
    "Instruction",
    "LoopOp",
    "NextOp",
    "OffsetOp",
    "PerfMode",
    "PerfModeAttr",
    "RankListsAttr",
    "Ref",
    "RegisterOp",
    "RegisterType",
    "ResultOp",
    "RowsOp",
    "SharedOp",
    "Tile",
    "TileAttr",
    "ViewAttr",
    "buffer_of",
    "buffer_type",
]

DIALECT = Dialect(
    "neuron",
    [
        AllocOp,
        ConstantOp,
        IdentityOp,
        ResultOp,
        RegisterOp,
        OffsetOp,
        IndirectOp,
        RowsOp,
        LoopOp,
        NextOp,
        SharedOp,
        GetSharedOp,
    ],
    [
        ActivationAttr,
        AluOpAttr,
        ChainingAttr,
        CollectiveTypeAttr,
        CommandAttr,
        DgeModeAttr,
        EngineAttr,
        PerfModeAttr,
        RankListsAttr,
        RegisterType,
        TileAttr,
        ViewAttr,
    ],
)
