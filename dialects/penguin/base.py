"""What the ops of the `penguin` dialect share."""

from abc import ABC
from typing import ClassVar

from neuron_mlir.dialects.neuron import Instruction, TileAttr


class PenguinOp(Instruction, ABC):
    """It has one result: a tile, a register, or values with their scales or indices."""

    PATTERNS: ClassVar = (TileAttr,)
