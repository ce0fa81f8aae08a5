"""Kernels that unroll too far: which loop does it, and a refusal long before the limit is reached.

Tracing up to the limit takes minutes. So at each checkpoint, a loop over a range that has advanced
since the last one gives a rate, and that rate gives the size at its end.
"""

import ast
from collections import Counter
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import NamedTuple

from xdsl.ir import Block

from neuron_mlir.diagnostics import KernelWarning
from neuron_mlir.dialects.neuron import Instruction
from neuron_mlir.dialects.neuron.locations import stack_of
from neuron_mlir.dialects.neuron.loops import in_order
from neuron_mlir.limits import Limit
from neuron_mlir.progress import Status
from neuron_mlir.sources import SourceLine, Stack
from neuron_mlir.tracing.source_loops import Loop, statements_around

_STRIDE = 4096
_MARGIN = 3
"""The rate may fall by this factor over a loop, as it does when inner bounds shrink."""
_FIX = "static loops unroll; use nl.fori_loop or nl.dynamic_range, or larger tiles"
_PURE = ast.Name | ast.Constant | ast.Attribute | ast.Subscript | ast.BinOp | ast.UnaryOp


class _Progress(NamedTuple):
    where: SourceLine
    done: int
    left: int
    """Iterations, the running one included."""


class Growth:
    def __init__(self, block: Block) -> None:
        self.count, self._block = 0, block
        self._shown = 0
        self._most = Limit.instructions.most
        self.checkpoint = min(_STRIDE, self._most + 1)
        self._last: dict[object, tuple[int, int]] = {}
        """For each running loop, its iteration and the count when it was last seen to advance."""

    def status(self) -> Status | None:
        """None while nothing is added, as at a breakpoint, whose prompt must stay clear."""
        shown, self._shown = self._shown, self.count
        return Status(f"tracing: {self.count:,} instructions") if self.count > shown else None

    def check(self, frames: Iterable[tuple[FrameType, int]]) -> None:
        """Call this when `count` reaches `checkpoint`, with the kernel's frames."""
        self.checkpoint = min(self.count + _STRIDE, self._most + 1)
        if self.count > self._most:
            problem, stack = self._largest_loop()
            raise Limit.instructions.exceeded(problem).at(stack).noting(_FIX)
        last, self._last, size = self._last, {}, 0
        for key, progress in _running_loops(frames):
            done, count = last.get(key, (progress.done, self.count))
            self._last[key] = progress.done, count if done == progress.done else self.count
            if size:
                size *= progress.left
            elif progress.done > done:
                size = (self.count - count) * progress.left // (progress.done - done)
        if size > _MARGIN * self._most:
            problem = f"this loop is on course for about {float(f'{size:.2g}'):,.0f} instructions"
            raise Limit.instructions.exceeded(problem).at((progress.where,)).noting(_FIX)

    def warning(self) -> KernelWarning | None:
        if self.count <= self._most // 4:
            return None
        problem, stack = self._largest_loop()
        return KernelWarning(f"{problem}, which compile slowly", "large-program", stack).noting(
            _FIX
        )

    def _largest_loop(self) -> tuple[str, Stack]:
        """The innermost loop that holds at least half of the instructions."""
        ops = (op for op in in_order(self._block) if isinstance(op, Instruction))
        by_loop: Counter[SourceLine] = Counter()
        for stack, count in Counter(map(stack_of, ops)).items():
            loops = (
                SourceLine(where.file, node.lineno)
                for where in stack
                for node in statements_around(where)
                if isinstance(node, Loop)
            )
            by_loop.update(dict.fromkeys(loops, count))
        large = [(where, n) for where, n in by_loop.items() if 2 * n >= self.count]
        for where, count in sorted(large, key=lambda entry: entry[1])[:1] or by_loop.most_common(1):
            return f"this loop makes {count:,} of the kernel's {self.count:,} instructions", (
                where,
            )
        return f"the kernel has {self.count:,} instructions", ()


def _running_loops(frames: Iterable[tuple[FrameType, int]]) -> Iterator[tuple[object, _Progress]]:
    """Innermost first, up to a branch or a loop of unknown length. A key tells each run apart."""
    for frame, line in frames:
        nodes = statements_around(SourceLine(frame.f_code.co_filename, line))
        loops = {node: _progress(frame, node) for node in nodes if isinstance(node, Loop)}
        known = [progress for progress in loops.values() if progress]
        for depth, node in enumerate(nodes):
            if len(known) < len(loops) or node not in loops:
                return
            yield (frame, node, *(outer.done for outer in known[depth + 1 :])), known[depth]


def _progress(frame: FrameType, loop: Loop) -> _Progress | None:
    if isinstance(loop, ast.While):
        return None
    call, inside = loop.iter, ast.walk(loop)
    if (
        not (isinstance(call, ast.Call) and ast.unparse(call.func).endswith("range"))
        or not all(
            isinstance(n, _PURE)
            for n in ast.walk(call)
            if isinstance(n, ast.expr) and n is not call
        )
        or ast.unparse(call.func).endswith("dynamic_range")
        or any(isinstance(node, ast.Break | ast.Continue | ast.Return) for node in inside)
    ):
        return None
    try:
        bounds = (eval(ast.unparse(bound), frame.f_globals, frame.f_locals) for bound in call.args)
        steps = range(*bounds)
        done = steps.index(int(frame.f_locals[ast.unparse(loop.target)]))
    except Exception:  # the body has changed those variables
        return None
    return _Progress(SourceLine(frame.f_code.co_filename, loop.lineno), done, len(steps) - done)
