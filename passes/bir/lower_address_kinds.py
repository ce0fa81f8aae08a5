"""lower-address-kinds: symbolic patterns become physical."""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import Arch
from neuron_mlir.dialects import bir
from neuron_mlir.passes.base import KernelPass
from neuron_mlir.passes.bir.addresses import physical_tile


@dataclass(frozen=True)
class LowerAddressKindsPass(KernelPass):
    """Add each buffer's base to the patterns that use it. The encoder takes nothing else."""

    name = "lower-address-kinds"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        for op in self.ops_of(kernel, "bir", bir.BirOp):
            for role, ref in op.refs():
                op.properties[role] = bir.PhysicalAttr.of(physical_tile(self, op, ref))
