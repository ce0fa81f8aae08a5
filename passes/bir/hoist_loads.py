"""hoist-loads: start each load ahead of the stores that would hold it up.

An engine starts its transfers in order. A store waits for its data, so a load behind it would
start only when the previous tile is finished, and nothing would overlap. Each load therefore moves
up past the other work of its engine. It stays behind the last access to the bytes that it fills,
the last write to the tensor that it reads, any meeting of the cores, and the loads before it.
One that its author has ordered after something stays where it is.

At most eight loads pass any one instruction: enough to hide the latency of DMA, and too few to
starve a store.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from neuron_mlir.arch import HBM, SBUF, Arch, EngineType
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.instructions.cores import SHARED_HBM
from neuron_mlir.dialects.neuron.loops import in_order
from neuron_mlir.dialects.neuron.refs import Touch
from neuron_mlir.passes.base import KernelPass, insert_before, segments
from neuron_mlir.passes.bir.addresses import physical_pattern

_DEPTH = 8
_GRAIN = 8  # bytes, to which tiles are aligned


@dataclass
class _Stream:
    """Places count ops in their first order: place i is just before op i."""

    others: list[int] = field(default_factory=list)
    loads: list[int] = field(default_factory=list)
    floor: int = 0
    """Where the latest load went."""

    def place_load(self, index: int, earliest: int) -> int:
        reach = self.loads[-_DEPTH] if len(self.loads) >= _DEPTH else 0
        first_passed = bisect_left(self.others, max(earliest, reach, self.floor))
        self.floor = self.others[first_passed] if first_passed < len(self.others) else index
        self.loads.append(index)
        return self.floor


@dataclass(frozen=True)
class HoistLoadsPass(KernelPass):
    """Move loads from HBM up past the other instructions of the engine that starts them.

    A kernel that already has its waits is left as it is.
    """

    name = "hoist-loads"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        steps = self.steps_of(kernel)
        if bir.DrainOp not in map(type, steps):
            order = {op: number for number, op in enumerate(in_order(kernel.body.block))}
            for ops, _ in segments(steps):
                while ops and not _is_static_load(ops[-1]):  # nothing moves behind the last load
                    ops.pop()
                self._hoist(ops, order, arch)

    def _hoist(self, ops: Sequence[bir.BirOp], order: dict[Operation, int], arch: Arch) -> None:
        # The earliest place for a load into each grain of SBUF, from each tensor, and at all.
        into = np.zeros(arch.core.statebuf.partition_step // _GRAIN, np.int32)
        out_of: dict[SSAValue, int] = {}
        after_meeting = 0
        streams: defaultdict[EngineType, _Stream] = defaultdict(_Stream)
        for index, op in enumerate(ops):
            touches = op.touches
            if op.STATE and SHARED_HBM in op.STATE:
                after_meeting = index + 1
            if _is_static_load(op):
                grains = into[self._grains(op, touches[0])]
                earliest = max(
                    int(np.maximum.reduce(grains, initial=0)),
                    out_of.get(touches[1].buffer, 0),
                    after_meeting,
                )
                place = streams[op.runs_on].place_load(index, earliest)
                grains.fill(place)
                if place < index:
                    _move(op, ops[place], order)
                continue
            if touches:
                streams[op.runs_on].others.append(index)
            for touch in touches:
                if touch.memory is SBUF:
                    into[self._grains(op, touch)] = index + 1
                elif touch.memory is HBM and touch.writes:
                    out_of[touch.buffer] = index + 1

    def _grains(self, op: bir.BirOp, touch: Touch) -> slice:
        pattern = physical_pattern(self, op, touch)
        return slice(pattern.low // _GRAIN, -(-pattern.high // _GRAIN))


def _is_static_load(op: Operation) -> bool:
    if not isinstance(op, bir.TransferOp) or op.has_alias or op.after is not None:
        return False
    dst, src = op.touches
    return dst.memory is SBUF and src.memory is HBM


def _move(load: Operation, anchor: Operation, order: dict[Operation, int]) -> None:
    """Put `load` before `anchor`, and with it those definitions of its buffers that come later."""
    owners = [value.owner for value in load.operands]
    for op in (*(owner for owner in owners if isinstance(owner, Operation)), load):
        if order.get(op, 0) > order[anchor]:
            order[op] = order[anchor]
            op.detach()
            insert_before(anchor, [op])
