"""Where each buffer is read and written, and so where its contents still matter."""

from bisect import bisect_right, insort
from collections import defaultdict

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from neuron_mlir.dialects.neuron import AllocOp, Instruction
from neuron_mlir.dialects.neuron.loops import LoopOp, in_order, loops_around
from neuron_mlir.dialects.neuron.ops import is_seen_elsewhere


class Liveness:
    """Of one kernel as it was then. Ops count in the order in which they are written."""

    def __init__(self, kernel: FuncOp) -> None:
        self.ops = in_order(kernel.body.block)
        self.position = {op: index for index, op in enumerate(self.ops)}
        self.reads: defaultdict[SSAValue, list[int]] = defaultdict(list)
        self.writes: defaultdict[SSAValue, list[int]] = defaultdict(list)
        self._escaping: set[SSAValue] = set()
        self._loops = [self._spans_around(op) for op in self.ops]
        for index, op in enumerate(self.ops):
            if isinstance(op, Instruction):
                for ref, writes in op.accesses():
                    (self.writes if writes else self.reads)[ref.buffer].append(index)
                continue
            for inner in [op] if isinstance(op, LoopOp) else op.walk():
                self._escaping.update(inner.operands)

    def note_reads(self, op: Instruction, position: int) -> None:
        """For a rewrite: `op` stands at this position now, and may read more than the old one."""
        for ref, writes in op.accesses():
            if not writes:
                insort(self.reads[ref.buffer], position)

    def is_private(self, buffer: SSAValue) -> bool:
        """Whether the kernel makes it, and only instructions reach it, and by no other name."""
        is_plain = isinstance(buffer.owner, AllocOp) and not is_seen_elsewhere(buffer)
        return is_plain and buffer not in self._escaping

    def live_range(self, buffer: SSAValue) -> range:
        """From its first use to its last, and through every loop whose iterations share it."""
        uses = [
            each
            for found in (self.reads, self.writes)
            for each in (*found[buffer][:1], *found[buffer][-1:])
        ]
        alloc = buffer.owner
        if (
            not isinstance(alloc, AllocOp)
            or alloc.properties.keys() & {"address", "prefix"}
            or buffer in self._escaping
        ):
            return range(len(self.ops))
        if not uses:
            return range(0)
        depth = len(self._loops[self.position[alloc]])
        first, last = (
            [*self._loops[use][depth:], range(use, use + 1)][0] for use in (min(uses), max(uses))
        )
        return range(first.start, last.stop)

    def is_live_after(self, buffer: SSAValue, op: Operation) -> bool:
        """Whether anything that runs after `op` may use it."""
        is_hidden = op not in self.position  # in a loop or a branch of upstream's
        return is_hidden or self.position[op] + 1 < self.live_range(buffer).stop

    def is_written_within(self, buffer: SSAValue, after: int, through: int) -> bool:
        """Whether it may change after the one op, up to and including the other."""
        writes = self.writes[buffer]
        return is_seen_elsewhere(buffer) or bisect_right(writes, after) != bisect_right(
            writes, through
        )

    def is_read_within(self, buffer: SSAValue, after: int, through: int) -> bool:
        reads = self.reads[buffer]
        return not self.is_private(buffer) or bisect_right(reads, after) != bisect_right(
            reads, through
        )

    def _spans_around(self, op: Operation) -> list[range]:
        """The positions of each loop around it, outermost first."""
        ends = ((loop, loop.body.block.last_op or loop) for loop in loops_around(op))
        return [range(self.position[loop], self.position[end] + 1) for loop, end in ends][::-1]
