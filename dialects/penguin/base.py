"""What the ops of the `penguin` dialect share."""

from abc import ABC
from typing import ClassVar

from neuron_mlir.dialects.instructions.base import ChipInstruction
from neuron_mlir.dialects.neuron import TileAttr


class PenguinOp(ChipInstruction, ABC):
    """It has one result: a tile, a register, or values with their scales or indices."""

    PATTERNS: ClassVar = (TileAttr,)
