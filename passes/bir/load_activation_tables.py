"""load-activation-tables: the fewest table loads that cover the activations in order.

A load is slow and one set is resident at a time. Each load takes the set that serves the longest
run of the activations ahead; for covering a sequence with runs, that greedy choice is optimal.
A dynamic loop whose functions fit one set has its load before it, not in each iteration.
"""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from neuron_mlir.arch import Arch
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.instructions.activation import Activating
from neuron_mlir.dialects.neuron import LoopOp, NextOp
from neuron_mlir.dialects.neuron.attributes import integer
from neuron_mlir.passes.base import KernelPass, insert_before
from neuron_mlir.wire.activation_tables import SETS


@dataclass(frozen=True)
class LoadActivationTablesPass(KernelPass):
    """Insert a table load wherever the resident set lacks the next function."""

    name = "load-activation-tables"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        # The sets that the latest load could still be. One that was already there has no choice.
        candidates: frozenset[int] = frozenset()
        load: bir.LoadActivationTableOp | None = None
        changes_tables: list[bool] = []  # for each loop around the op
        for op in self.steps_of(kernel):
            wanted = None
            if type(op) is LoopOp:
                wanted = _sets_for(op)
                changes_tables.append(wanted == frozenset())
                load = None if changes_tables[-1] else load  # two paths meet here
            elif type(op) is NextOp:
                load = None if changes_tables.pop() else load
            elif isinstance(op, bir.LoadActivationTableOp):
                load, candidates = op, frozenset({op.set.value.data})
            elif isinstance(op, Activating):
                wanted = SETS[op.op.data]
            if wanted:
                candidates &= wanted
                if load is None or not candidates:
                    load, candidates = bir.LoadActivationTableOp.of(op.location), wanted
                    insert_before(op, [load])
                load.set = integer(min(candidates))


def loads_tables(loop: Operation | None) -> bool:
    return loop is not None and any(type(op) is bir.LoadActivationTableOp for op in loop.walk())


def _sets_for(loop: LoopOp) -> frozenset[int] | None:
    """Those that serve the whole body, or None if it needs no table."""
    if loads_tables(loop):
        return frozenset()
    wanted = {SETS[op.op.data] for op in loop.walk() if isinstance(op, Activating)}
    return frozenset.intersection(*wanted) if wanted else None
