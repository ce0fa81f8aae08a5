"""The `nki` dialect: one op for each `nki.isa` call, as its author wrote it.

An operand is a buffer and an n-D strided view. Nothing is decided yet.
"""

from typing import TYPE_CHECKING

from xdsl.ir import Dialect

from neuron_mlir.dialects.level import Level
from neuron_mlir.dialects.nki import ops
from neuron_mlir.dialects.nki.base import NkiOp
from neuron_mlir.dialects.nki.ops import COLLECTIVES, MatmulMxOp, MatmulOp, MatmulSparseOp

__all__ = ["COLLECTIVES", "DIALECT", "OPS", "MatmulMxOp", "MatmulOp", "MatmulSparseOp", "NkiOp"]

OPS = Level("nki", NkiOp, [*vars(ops).values(), *COLLECTIVES])

DIALECT = Dialect("nki", [*OPS.ops.values()], [])

globals().update(OPS.classes())
if TYPE_CHECKING:

    def __getattr__(name: str) -> type[NkiOp]: ...
