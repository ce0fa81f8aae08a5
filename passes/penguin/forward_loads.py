"""forward-loads: a load goes if a tile still holds the same part of HBM.

Its readers take that tile, which so lives longer. To keep that from causing spills, it is done only
while less than half of SBUF is live. Nothing is carried into or out of a loop, or past a meeting
with the other core.
"""

from dataclasses import dataclass

import numpy as np
from xdsl.ir import SSAValue

from neuron_mlir.arch import Arch
from neuron_mlir.dialects.instructions.collectives import Collective
from neuron_mlir.dialects.instructions.cores import Meeting
from neuron_mlir.dialects.instructions.dma import Dma
from neuron_mlir.dialects.neuron import LoopOp, Memory, NextOp, Ref, buffer_of
from neuron_mlir.passes.analysis import Liveness
from neuron_mlir.passes.base import replace
from neuron_mlir.passes.penguin.optimizing import OptimizingPass, is_whole_tile, take_twin

_MOST_APART = 4096
"""In ops, which keeps the pass linear."""


@dataclass(frozen=True)
class ForwardLoadsPass(OptimizingPass):
    """Erase the loads of data that an earlier load has left in SBUF."""

    name = "forward-loads"

    def optimize(self, liveness: Liveness, arch: Arch) -> None:
        pressure = _Pressure(liveness, arch)
        loaded: dict[Ref, tuple[Ref, int]] = {}
        for at, op in enumerate(liveness.ops):
            if isinstance(op, LoopOp | NextOp | Meeting | Collective):
                loaded.clear()
            if not (isinstance(op, Dma) and op.only_stores and (src := op.copied())):
                continue
            if src.memory is not Memory.HBM or (dst := op.ref("dst")).memory is not Memory.SBUF:
                continue
            if src in loaded and not liveness.is_written_within(src.buffer, loaded[src][1], at):
                held, since = loaded[src]
                if held == dst and not liveness.is_written_within(dst.buffer, since, at - 1):
                    replace(op, [])
                    loaded[src] = dst, at
                    continue
                has_room = is_whole_tile(held) and pressure.has_room(held.buffer, at)
                if has_room and take_twin(liveness, op, held.buffer, since):
                    pressure.extend(held.buffer, at, liveness.live_range(dst.buffer).stop)
                    continue
            loaded[src] = dst, at


class _Pressure:
    """The bytes of each partition of SBUF that are live at each op."""

    def __init__(self, liveness: Liveness, arch: Arch) -> None:
        self._most = arch.core.statebuf.partition_size // 2
        self._ends: dict[SSAValue, int] = {}
        changes = np.zeros(len(liveness.ops) + 1, np.int64)
        for tile in [each for each in liveness.writes if buffer_of(each).memory is Memory.SBUF]:
            lives = liveness.live_range(tile)
            changes[lives.start] += buffer_of(tile).partition_bytes
            changes[lives.stop] -= buffer_of(tile).partition_bytes
            self._ends[tile] = lives.stop
        self._bytes = np.cumsum(changes)

    def has_room(self, tile: SSAValue, until: int) -> bool:
        gap = self._bytes[self._ends[tile] : until]
        is_near = len(gap) <= _MOST_APART
        return is_near and gap.max(initial=0) + buffer_of(tile).partition_bytes <= self._most

    def extend(self, tile: SSAValue, until: int, end: int) -> None:
        """From `until` on, it takes the room of the tile that it stands in for."""
        self._bytes[self._ends[tile] : until] += buffer_of(tile).partition_bytes
        self._ends[tile] = max(self._ends[tile], end)
