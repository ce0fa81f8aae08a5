"""What the ops of the `nki` dialect share."""

from abc import ABC
from typing import ClassVar

from neuron_mlir.dialects.neuron import Instruction, TileAttr, ViewAttr


class NkiOp(Instruction, ABC):
    """Its operands are views until `shape-split` turns them into tiles."""

    PATTERNS: ClassVar = (ViewAttr, TileAttr)
