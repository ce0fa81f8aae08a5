"""check-hbm-usage: a core's tensors in HBM fit the window that its chip gives it.

Every tensor counts for the whole run, since we do not reuse the addresses of scratch.
"""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from neuron_mlir.arch import Arch
from neuron_mlir.dialects.neuron import buffer_of
from neuron_mlir.dialects.neuron.kernels import hbm_buffers
from neuron_mlir.dialects.neuron.locations import error_at
from neuron_mlir.dialects.neuron.names import display_name
from neuron_mlir.passes.base import KernelPass

_GIB = 1 << 30


@dataclass(frozen=True)
class CheckHbmUsagePass(KernelPass):
    """Refuse a kernel whose arguments, results and scratch exceed one core's HBM."""

    name = "check-hbm-usage"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        sizes = {value: buffer_of(value).partition_bytes for value in hbm_buffers(kernel)}
        if (total := sum(sizes.values())) <= arch.core.dram_size_gb * _GIB:
            return
        largest = max(sizes, key=sizes.__getitem__)
        buffer, name, owner = buffer_of(largest), display_name(largest), largest.owner
        message = (
            f"the tensors in HBM take {total / _GIB:,.2f} GiB, but a core of {arch} has "
            f"{arch.core.dram_size_gb} GiB; the largest{f', {name!r},' * bool(name)} is "
            f"{buffer.dtype}{list(buffer.shape)}. Work on a part at a time, or shard over ranks"
        )
        raise error_at(owner if isinstance(owner, Operation) else kernel, message, "hbm-budget")
