"""propagate-copies: the readers of a copy take the original, and the copy goes.

That holds for a whole tile of SBUF that only the copy writes, while the original stays as it is.
"""

from dataclasses import dataclass

from neuron_mlir.arch import Arch
from neuron_mlir.dialects import penguin
from neuron_mlir.dialects.neuron import Memory
from neuron_mlir.passes.analysis import Liveness
from neuron_mlir.passes.base import replace
from neuron_mlir.passes.penguin.optimizing import OptimizingPass, is_whole_tile, take_twin


@dataclass(frozen=True)
class PropagateCopiesPass(OptimizingPass):
    """Erase the copies of whole tiles that the original can stand in for."""

    name = "propagate-copies"

    def optimize(self, liveness: Liveness, arch: Arch) -> None:
        for at, op in enumerate(liveness.ops):
            if isinstance(op, penguin.PenguinOp) and op.only_stores and (src := op.copied()):
                if src == op.ref("dst") and src.memory is not Memory.PSUM:
                    replace(op, [])
                elif is_whole_tile(src):
                    take_twin(liveness, op, src.buffer, since=at)
