"""The `neuron` dialect: buffers, attributes and operand forms that the levels share."""

from xdsl.ir import Dialect

from neuron_mlir.dialects.neuron.attributes import (
    ActivationAttr,
    AluOpAttr,
    CommandAttr,
    DgeMode,
    DgeModeAttr,
    EngineAttr,
)
from neuron_mlir.dialects.neuron.buffers import Buffer, buffer_of, buffer_type
from neuron_mlir.dialects.neuron.instruction import Instruction, Ref
from neuron_mlir.dialects.neuron.ops import AllocOp, IdentityOp, ResultOp
from neuron_mlir.dialects.neuron.patterns import Tile, TileAttr, ViewAttr

__all__ = [
    "DIALECT",
    "ActivationAttr",
    "AllocOp",
    "AluOpAttr",
    "Buffer",
    "CommandAttr",
    "DgeMode",
    "DgeModeAttr",
    "EngineAttr",
    "IdentityOp",
    "Instruction",
    "Ref",
    "ResultOp",
    "Tile",
    "TileAttr",
    "ViewAttr",
    "buffer_of",
    "buffer_type",
]

DIALECT = Dialect(
    "neuron",
    [AllocOp, IdentityOp, ResultOp],
    [ActivationAttr, AluOpAttr, CommandAttr, DgeModeAttr, EngineAttr, TileAttr, ViewAttr],
)
