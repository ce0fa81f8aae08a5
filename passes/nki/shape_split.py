"""shape-split: the partition and free shape of every operand."""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import Arch
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import TileAttr
from neuron_mlir.dialects.neuron.attributes import integers
from neuron_mlir.passes.base import KernelPass

_MATMULS = (nki.MatmulOp, nki.MatmulMxOp, nki.MatmulSparseOp)


@dataclass(frozen=True)
class ShapeSplitPass(KernelPass):
    """Turn each view into a tile, and record each matmul's SBUF and PSUM shapes."""

    name = "shape-split"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        for op in self.ops_of(kernel, "nki", nki.NkiOp):
            refs = dict(op.refs())
            for role, ref in refs.items():
                op.properties[role] = TileAttr.of(ref.tile)
            if isinstance(op, _MATMULS):
                result = op.result_shape(refs)
                op.sbuf_shape = integers((refs["stationary"].pattern.partitions, *result))
                op.psum_shape = integers(result)
