"""order-column-tiles: matmuls that share the array side by side run from column 0 upwards.

Consecutive matmuls on different column tiles write different partitions and read only SBUF, so
their order changes no result. It does not decide which of them starts an accumulation group.
"""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import Arch
from neuron_mlir.dialects import bir
from neuron_mlir.passes.base import KernelPass, Step, insert_before


@dataclass(frozen=True)
class OrderColumnTilesPass(KernelPass):
    """Sort each run of matmuls on distinct column tiles by column."""

    name = "order-column-tiles"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        run: list[bir.MatmultOp] = []
        taken: set[int] = set()
        for op in self.steps_of(kernel):
            columns = _columns(op)
            if run and not (columns and taken.isdisjoint(columns)):
                _sort(run)
                run, taken = [], set()
            if columns:
                assert isinstance(op, bir.MatmultOp)
                run.append(op)
                taken.update(columns)
        _sort(run)


def _columns(op: Step) -> range:
    """The column tile of a matmul whose place in the stream is still open; else nothing."""
    if type(op) is not bir.MatmultOp or not op.is_column_tiled or op.group or op.orderings:
        return range(0)
    return op.tile_at(0, op.ref("dst").first_partition)[1]


def _sort(run: list[bir.MatmultOp]) -> None:
    ordered = sorted(run, key=lambda op: _columns(op).start)
    if ordered != run:
        anchor = run[-1].next_op
        assert anchor is not None and anchor.parent is not None
        for op in run:
            anchor.parent.detach_op(op)
        insert_before(anchor, ordered)
