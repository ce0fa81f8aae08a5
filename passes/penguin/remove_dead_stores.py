"""remove-dead-stores: an instruction goes if nothing reads what it writes, and so do unused tiles.

One walk goes backwards. A store is dead if its buffer is not read later, or if the same elements
are overwritten before any read. What a loop reads may be read in its next iteration. In PSUM only
the first holds, since a matmul also leaves marks that later ones go by.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.ir import Operation, SSAValue

from neuron_mlir.arch import Arch
from neuron_mlir.dialects import penguin
from neuron_mlir.dialects.neuron import Instruction, LoopOp, Memory, NextOp, Ref, Tile
from neuron_mlir.dialects.neuron.loops import in_order
from neuron_mlir.passes.analysis import Liveness
from neuron_mlir.passes.base import replace
from neuron_mlir.passes.penguin.optimizing import OptimizingPass


@dataclass(frozen=True)
class RemoveDeadStoresPass(OptimizingPass):
    """Erase the instructions whose results nothing reads."""

    name = "remove-dead-stores"

    def optimize(self, liveness: Liveness, arch: Arch) -> None:
        needed: set[SSAValue] = set()
        overwritten: defaultdict[SSAValue, set[Tile]] = defaultdict(set)

        def is_dead(dst: Ref) -> bool:
            is_covered = not overwritten[dst.buffer].isdisjoint((dst.tile, dst.whole.tile))
            return liveness.is_private(dst.buffer) and (dst.buffer not in needed or is_covered)

        for op in reversed(liveness.ops):
            if isinstance(op, LoopOp | NextOp):
                overwritten.clear()
                needed.update(_carried(op.parent_op()) if isinstance(op, NextOp) else ())
            if not isinstance(op, Instruction):
                continue
            accesses = op.accesses()
            written = [ref for ref, writes in accesses if writes]
            if isinstance(op, penguin.PenguinOp) and op.only_stores and all(map(is_dead, written)):
                replace(op, [])
                continue
            for ref in written:
                if ref.memory is not Memory.PSUM:
                    overwritten[ref.buffer].add(ref.tile)
            for ref in (ref for ref, writes in accesses if not writes):
                needed.add(ref.buffer)
                overwritten.pop(ref.buffer, None)


def _carried(loop: Operation | None) -> Iterator[SSAValue]:
    """The buffers from outside that it reads."""
    assert isinstance(loop, LoopOp)
    for op in in_order(loop.body.block):
        for ref, writes in op.accesses() if isinstance(op, Instruction) else ():
            if not writes and not loop.is_ancestor(ref.buffer.owner):
                yield ref.buffer
