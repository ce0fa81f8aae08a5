"""Emitting ops somewhere other than at the end of the trace, or for another line."""

from collections.abc import Iterator
from contextlib import contextmanager

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Operation

from neuron_mlir.tracing import printing
from neuron_mlir.tracing.trace import active_trace


def ops_after(op: Operation) -> Iterator[Operation]:
    while (following := op.next_op) is not None:
        yield (op := following)


@contextmanager
def emitting_after(anchor: Operation, location: LocationAttr) -> Iterator[None]:
    block = active_trace().block
    last = block.last_op
    assert last is not None
    yield
    for op in list(ops_after(last)):
        op.location = location
        if anchor is not last:
            op.detach()
            block.insert_op_after(op, anchor)
            anchor = op
            printing.start_over()


def erase(op: Operation) -> None:
    op.detach()
    op.erase()
    printing.start_over()
