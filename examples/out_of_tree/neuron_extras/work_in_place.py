"""work-in-place: an element-wise op overwrites an operand that nothing needs afterwards.

It is an ordinary xDSL `RewritePattern`, which asks the public analyses whether that is safe.
"""

from dataclasses import dataclass

from xdsl.pattern_rewriter import PatternRewriteWalker, RewritePattern, op_type_rewrite_pattern

from neuron_mlir.dialects import penguin
from neuron_mlir.passes.analysis import Liveness, may_alias
from neuron_mlir.passes.base import KernelPass


class OverwriteDeadOperand(RewritePattern):
    def __init__(self, kernel):
        self.liveness = Liveness(kernel)
        self.reused = set()

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: penguin.BinaryOp, rewriter):
        dst, first, second = (op.ref(role) for role in ("dst", "data1", "data2"))
        lives = self.liveness.live_range(dst.buffer)
        if (
            (dst.pattern, dst.buffer.type) == (first.pattern, first.buffer.type)
            and self.liveness.is_private(dst.buffer)
            and lives.start == self.liveness.position[op]
            and first.buffer not in self.reused  # it would live longer than `liveness` knows
            and not self.liveness.is_live_after(first.buffer, op)
            and not may_alias(first.buffer, second)
        ):
            self.reused.add(first.buffer)
            rewriter.replace_all_uses_with(dst.buffer, first.buffer)


@dataclass(frozen=True)
class WorkInPlacePass(KernelPass):
    name = "work-in-place"

    def run(self, kernel, arch):
        pattern = OverwriteDeadOperand(kernel)
        PatternRewriteWalker(pattern, apply_recursively=False).rewrite_region(kernel.body)
