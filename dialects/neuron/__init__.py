"""The `neuron` dialect: buffers, attributes and operand forms that the levels share."""

from xdsl.ir import Attribute, Dialect, Operation

from neuron_mlir.arch import EngineType, Memory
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
    GuardsAttr,
    PerfMode,
    PerfModeAttr,
    RankListsAttr,
    immediate,
    integer,
)
from neuron_mlir.dialects.neuron.buffers import Buffer, buffer_of, buffer_type
from neuron_mlir.dialects.neuron.instruction import Instruction
from neuron_mlir.dialects.neuron.loops import LoopOp, NextOp
from neuron_mlir.dialects.neuron.ops import AllocOp, ConstantOp, IdentityOp, ResultOp
from neuron_mlir.dialects.neuron.patterns import Tile, TileAttr, ViewAttr
from neuron_mlir.dialects.neuron.refs import Ref
from neuron_mlir.dialects.neuron.registers import RegisterOp, RegisterType
from neuron_mlir.dialects.neuron.roles import destination, scalar, source
from neuron_mlir.dialects.neuron.shared import GetSharedOp, SharedOp
from neuron_mlir.numerics.accumulator import AccumulatorCommand
from neuron_mlir.numerics.activation import Activation
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import View

__all__ = [
    "DIALECT",
    "AccumulatorCommand",
    "Activation",
    "ActivationAttr",
    "AliasOp",
    "AllocOp",
    "AluOp",
    "AluOpAttr",
    "Buffer",
    "ChainingAttr",
    "CollectiveTypeAttr",
    "CommandAttr",
    "ConstantOp",
    "DType",
    "DgeMode",
    "DgeModeAttr",
    "EngineAttr",
    "EngineType",
    "GetSharedOp",
    "GuardsAttr",
    "IdentityOp",
    "IndirectOp",
    "Instruction",
    "LoopOp",
    "Memory",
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
    "View",
    "ViewAttr",
    "buffer_of",
    "buffer_type",
    "destination",
    "immediate",
    "integer",
    "scalar",
    "source",
]

_KINDS = [
    kind for kind in list(globals().values()) if isinstance(kind, type) and "name" in vars(kind)
]
DIALECT = Dialect(
    "neuron",
    [kind for kind in _KINDS if issubclass(kind, Operation)],
    [kind for kind in _KINDS if issubclass(kind, Attribute)],
)
