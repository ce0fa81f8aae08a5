"""link-cores: tell each exchange where the other core's destination lies."""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import Arch
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.neuron.attributes import integers
from neuron_mlir.dialects.neuron.cores import cores_beside
from neuron_mlir.passes.base import KernelPass
from neuron_mlir.passes.bir.addresses import physical_tile
from neuron_mlir.passes.nki.match_cores import paired_meetings


@dataclass(frozen=True)
class LinkCoresPass(KernelPass):
    """Give every `bir.sendrecv` its `remote` address. The cores are allocated separately."""

    name = "link-cores"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        if not self.ops_of(kernel, "bir", bir.SendRecvOp):
            return
        cores = cores_beside(kernel)
        for ops in paired_meetings(cores):
            own, peer = ops[::-1] if cores.index(kernel) else ops
            if isinstance(own, bir.SendRecvOp) and isinstance(peer, bir.SendRecvOp):
                tile = physical_tile(self, peer, peer.ref("dst"))
                own.remote = integers((tile.start, tile.free.offset * tile.free.dtype.size))
