"""shape-split: the partition and free shape of every operand."""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute

from neuron_mlir.arch import Arch
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.instructions.matmul import Multiply
from neuron_mlir.dialects.neuron import TileAttr
from neuron_mlir.dialects.neuron.attributes import integers
from neuron_mlir.dialects.neuron.forms import per_form
from neuron_mlir.passes.base import KernelPass


@dataclass(frozen=True)
class ShapeSplitPass(KernelPass):
    """Turn each view into a tile, and record each matmul's SBUF and PSUM shapes."""

    name = "shape-split"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        for op in self.ops_of(kernel, "nki", nki.NkiOp):
            if op.has_alias:
                op.properties.update({role: TileAttr.of(ref.tile) for role, ref in op.refs()})
            else:
                for touch in op.touches:
                    op.properties[touch.role] = touch.pattern
            if isinstance(op, Multiply):
                op.properties.update(_shapes(op))


@per_form
def _shapes(op: Multiply) -> dict[str, Attribute]:
    refs = dict(op.refs())
    rows, result = refs["stationary"].pattern.partitions, op.result_shape(refs)
    return {"sbuf_shape": integers((rows, *result)), "psum_shape": integers(result)}
