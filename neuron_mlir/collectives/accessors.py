"""Reading a context as the runtime's profiler does: a bad index or no context gives a sentinel."""

from collections.abc import Callable
from typing import TypeVar

from neuron_mlir.collectives.context import Communicator, Context, Operation
from neuron_mlir.collectives.requests import OpType
from neuron_mlir.collectives.settings import Algorithm
from neuron_mlir.wire.enums import Chaining, Tag, output_tag

_T = TypeVar("_T")
Accessor = Callable[[Context | None, int], _T]

NO_SIZE = (1 << 64) - 1


def _of_operation(read: Callable[[Operation], _T], sentinel: _T) -> Accessor[_T]:
    def access(context: Context | None, op_idx: int) -> _T:
        table = context.all_posted_ops if context else []
        return read(table[op_idx]) if 0 <= op_idx < len(table) else sentinel

    return access


def _of_comm(read: Callable[[Communicator], _T], sentinel: _T) -> Accessor[_T]:
    def access(context: Context | None, comm_id: int) -> _T:
        table = context.comms if context else []
        return read(table[comm_id]) if 0 <= comm_id < len(table) else sentinel

    return access


operation_type = _of_operation(lambda posted: posted.op.request.op, OpType.invalid)
operation_algorithm = _of_operation(lambda posted: posted.choice.algorithm, Algorithm.invalid)
operation_data_type = _of_operation(lambda posted: output_tag(posted.op.request.dtype), Tag.invalid)
operation_comm_id = _of_operation(lambda posted: posted.comm.id, -1)
operation_posted_status = _of_operation(lambda p: p.op.chaining <= Chaining.initial, False)
"""Whether an op is the head of its chain."""

comm_id = _of_comm(lambda comm: comm.id, -1)
comm_rank = _of_comm(lambda comm: comm.rank, -1)
comm_rank_n = _of_comm(lambda comm: comm.rank_n, -1)
comm_local_rank_n = _of_comm(lambda comm: comm.local_rank_n, -1)
comm_node_n = _of_comm(lambda comm: comm.node_n, -1)
comm_stream_id = _of_comm(lambda comm: comm.stream_id, -1)


def replica_subgroup_participants(context: Context | None, group_id: int) -> list[int]:
    return _of_comm(lambda comm: list(comm.members), list[int]())(context, group_id)


def operation_num_elements(context: Context | None, op_idx: int) -> int:
    """An op's size or, in a chain, the sum from it through the last."""
    if context is None:
        return 0
    total = 0
    for index in range(op_idx, len(context.all_posted_ops)) if op_idx >= 0 else ():
        request, chaining, *_ = context.all_posted_ops[index].op
        total += request.size
        if chaining is Chaining.final or (chaining is Chaining.none and index == op_idx):
            return total
    return NO_SIZE
