"""What the ops of the `nki` dialect share."""

from abc import ABC
from typing import ClassVar

from neuron_mlir.dialects.instructions.base import ChipInstruction
from neuron_mlir.dialects.neuron import TileAttr, ViewAttr


class NkiOp(ChipInstruction, ABC):
    """Its operands are views until `shape-split` turns them into tiles."""

    PATTERNS: ClassVar = (ViewAttr, TileAttr)
