"""What the optimising passes share. None of them changes a rounding."""

from abc import abstractmethod
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue
from xdsl.transforms.dead_code_elimination import is_trivially_dead

from neuron_mlir.arch import Arch
from neuron_mlir.dialects import penguin
from neuron_mlir.dialects.neuron import AllocOp, Instruction, Memory, Ref
from neuron_mlir.dialects.neuron.kernels import may_optimize
from neuron_mlir.dialects.neuron.loops import in_order
from neuron_mlir.passes.analysis import Liveness
from neuron_mlir.passes.base import KernelPass, replace


@dataclass(frozen=True)
class OptimizingPass(KernelPass):
    marked_only: bool = False
    """Leave alone the kernels without `neuron.optimize`, as `neuron-pipeline` does."""

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        is_wanted = may_optimize(kernel) or not self.marked_only
        if is_wanted and self.ops_of(kernel, "penguin", penguin.PenguinOp):
            self.optimize(Liveness(kernel), arch)
            for op in in_order(kernel.body.block):
                if isinstance(op, AllocOp) and is_trivially_dead(op):
                    replace(op, [])

    @abstractmethod
    def optimize(self, liveness: Liveness, arch: Arch) -> None: ...


def is_whole_tile(ref: Ref) -> bool:
    """All of a tile in SBUF, in order."""
    whole = ref.whole.tile
    is_same = ref.tile[:2] == whole[:2] and ref.tile.free.folded() == whole.free.folded()
    return ref.memory is Memory.SBUF and is_same and (ref.tile.step == 1 or whole.partitions == 1)


def take_twin(liveness: Liveness, op: Instruction, twin: SSAValue, since: int) -> bool:
    """Erase `op`, which fills a tile with what `twin` has held since that position, if it can.

    The tile's readers then take `twin`. That needs `op` to be the tile's first use and its only
    write, and `twin` to stay as it is for as long as the tile would live.
    """
    dst, at = op.ref("dst"), liveness.position[op]
    tile, lives = dst.buffer, liveness.live_range(dst.buffer)
    if not (
        is_whole_tile(dst)
        and tile.type == twin.type
        and liveness.is_private(tile)
        and liveness.writes[tile] == [at]
        and lives.start == at
        and not liveness.is_written_within(twin, since, lives[-1])
    ):
        return False
    replace(op, [])
    tile.replace_all_uses_with(twin)
    return True
