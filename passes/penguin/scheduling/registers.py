"""How far the users of dynamic offsets may trail, without running an engine out of registers.

The work on registers keeps its order. An offset holds a register until its last user has issued,
so that work waits for the earlier users, but for as many as there are spare registers.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import accumulate

from xdsl.ir import Operation, SSAValue

from neuron_mlir.arch import COMMON
from neuron_mlir.dialects.neuron import Instruction, OffsetOp, RegisterOp
from neuron_mlir.dialects.neuron.aliases import names_of


def spare_registers(ops: Sequence[Operation]) -> int:
    """What the author's order leaves of half of them. Loops and addresses need some too."""
    ends: dict[SSAValue, int] = {}
    changes = [0] * (len(ops) + 1)
    for place, op in enumerate(ops):
        for value in op.operands if ends and _may_hold_registers(op) else ():
            ends.update((name, place) for name in names_of(value) if name in ends)
        if type(op) in (RegisterOp, OffsetOp):
            ends[op.results[0]], changes[place] = place, 1
    for end in ends.values():
        changes[end + 1] -= 1
    return max(COMMON.num_registers // 2 - max(accumulate(changes)), 0)


def _may_hold_registers(op: Operation) -> bool:
    return not isinstance(op, Instruction) or op.form is None


def register_edges(tasks: Sequence[Sequence[Operation]], spare: int) -> Iterator[tuple[int, int]]:
    """Each is a task, and an earlier one that must have started."""
    made: dict[SSAValue, int] = {}
    trailing: deque[tuple[int, int]] = deque()  # each user, and how many offsets it has
    held, latest = 0, None
    for place, ops in enumerate(tasks):
        offsets = [
            n for op in ops for v in op.operands if type(v.owner) is OffsetOp for n in names_of(v)
        ]
        yield from ((place, made[offset]) for offset in offsets if offset in made)
        if isinstance(op := ops[0], OffsetOp) or getattr(op, "takes_registers", False):
            while held > spare:
                user, count = trailing.popleft()
                held -= count
                yield place, user
            if latest is not None:
                yield place, latest
            latest = place
            made.update(dict.fromkeys(op.results, place))
        elif count := sum(type(offset.owner) is OffsetOp for offset in offsets):
            trailing.append((place, count))
            held += count
