"""load-activation-tables: the fewest table loads that cover the activations in order.

A load is slow and one set is resident at a time. Each load takes the set that serves the longest
run of the activations ahead; for covering a sequence with runs, that greedy choice is optimal.
"""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import Arch
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.neuron import LoopOp, NextOp, forms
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
        for op in self.steps_of(kernel):
            if type(op) in (LoopOp, NextOp):  # two paths meet here
                load = None
            elif isinstance(op, bir.LoadActivationTableOp):
                load, candidates = op, frozenset({op.set.value.data})
            elif isinstance(op, forms.Activating):
                candidates &= SETS[op.op.data]
                if load is None or not candidates:
                    load, candidates = bir.LoadActivationTableOp.of(op.location), SETS[op.op.data]
                    insert_before(op, [load])
                load.set = integer(min(candidates))
