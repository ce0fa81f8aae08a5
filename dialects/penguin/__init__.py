"""The `penguin` dialect: tile operations from a small orthogonal set.

An operand is a range of partitions times free dimensions. This level decides the engine, how
transposes are done, and shapes that fit one instruction. Buffers still have no addresses.
"""

from typing import TYPE_CHECKING

from xdsl.ir import Dialect

from neuron_mlir.dialects.level import Level
from neuron_mlir.dialects.penguin import ops
from neuron_mlir.dialects.penguin.base import PenguinOp
from neuron_mlir.dialects.penguin.ops import BinaryOp

__all__ = ["DIALECT", "OPS", "BinaryOp", "PenguinOp"]

OPS = Level("penguin", PenguinOp, vars(ops).values())
DIALECT = Dialect("penguin", [*OPS.ops.values()], [])

globals().update(OPS.classes())
if TYPE_CHECKING:

    def __getattr__(name: str) -> type[PenguinOp]: ...
