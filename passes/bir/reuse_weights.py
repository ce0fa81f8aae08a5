"""reuse-weights: skip loading a stationary operand that the array holds already."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from xdsl.dialects.builtin import UnitAttr
from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import Arch, Memory
from neuron_mlir.dialects import bir
from neuron_mlir.numerics.matmul import stationary_passes
from neuron_mlir.passes.base import KernelPass, segments
from neuron_mlir.passes.bir.addresses import physical_pattern, require_physical

_REUSES = UnitAttr()
_SHAPE_THE_LOAD = ("stationary", "tile_size", "perf_mode", "is_transpose")


@dataclass(frozen=True)
class ReuseWeightsPass(KernelPass):
    """Mark each matmul whose weights the one before it loaded, if nothing has changed them."""

    name = "reuse-weights"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        for ops, _ in segments(self.steps_of(kernel)):
            self._mark(ops)

    def _mark(self, ops: Sequence[bir.BirOp]) -> None:
        matmuls = [index for index, op in enumerate(ops) if isinstance(op, bir.MultiplyOp)]
        for earlier, later in pairwise(matmuls):
            first, second = ops[earlier], ops[later]
            if not (type(first) is type(second) is bir.MatmultOp) or not _load_alike(first, second):
                continue
            if not self._is_overwritten(second, ops[earlier + 1 : later]):
                second.properties["reuses_weights"] = _REUSES

    def _is_overwritten(self, matmul: bir.BirOp, between: Sequence[bir.BirOp]) -> bool:
        low, high = require_physical(self, matmul, matmul.ref("stationary")).free.byte_extent()
        written = (
            physical_pattern(self, op, touch)
            for op in between
            for touch in op.touches
            if touch.writes and touch.memory is Memory.SBUF
        )
        return any(each.low < high and low < each.high for each in written)


def _load_alike(first: bir.BirOp, second: bir.BirOp) -> bool:
    if any(first.properties.get(name) != second.properties.get(name) for name in _SHAPE_THE_LOAD):
        return False
    (dst, weights, _), (other_dst, other_weights, _) = (
        [ref for _, ref in op.refs()] for op in (first, second)
    )
    return (
        dst.tile.start == other_dst.tile.start
        and dst.dtype is other_dst.dtype
        and len(stationary_passes(weights.dtype)) == 1
        and not (weights.alias or other_weights.alias)
    )
