"""Tracing a kernel's function for each instance of its grid that one core runs."""

from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from typing import Any

from neuron_mlir.diagnostics import Error
from neuron_mlir.legacy import assignment, language, moves
from neuron_mlir.legacy.context import Instance, Launch, Syntax, running
from neuron_mlir.legacy.dtypes import as_numpy
from neuron_mlir.legacy.edits import ops_after
from neuron_mlir.legacy.grids import LaunchGrid
from neuron_mlir.legacy.loops import with_returns_hoisted
from neuron_mlir.legacy.tensors import Tensor
from neuron_mlir.nki import isa
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.nki.verify_target import TargetCheck
from neuron_mlir.tracing.arguments import map_leaves
from neuron_mlir.tracing.memory import MemoryRegion
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import active_trace

_SYNTAX = Syntax(assignment.assign, assignment.update, language)


def run_instances(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    *,
    grid: LaunchGrid,
    places_by_hand: bool,
    may_return_tiles: bool,
) -> Any:
    """Returns what the first instance does, as tensors of the tracer."""
    trace, function = active_trace(), with_returns_hoisted(function)
    launch = Launch(_SYNTAX, grid.shape, TargetCheck(trace.arch), places_by_hand)
    args, kwargs = map_leaves((args, kwargs), "", _as_legacy)
    instances, ends, results = [Instance(launch, ids) for ids in grid.ids_on(trace.core)], [], None
    for each in instances:
        with running(each):
            returned = function(*args, **kwargs)
            if each is instances[0]:
                results = _results(returned, each, may_return_tiles)
        ends.append(trace.block.last_op)
    if any(each.meetings for each in instances):
        _interleave(instances, ends)
    return results


def _as_legacy(value: Any, name: str) -> Any:
    if isinstance(value, DType):
        return as_numpy(value)
    return Tensor.over(value) if isinstance(value, NkiTensor) else value


def _results(returned: Any, first: Instance, may_return_tiles: bool) -> Any:
    """A tensor that is returned is one for all instances, even if it was declared private."""

    def result(value: Any, name: str) -> Any:
        if not isinstance(value, Tensor):
            return value
        for key, private in first.private.items():
            if private.storage is value.storage:
                first.launch.shared[key] = private
        if not (value.on_chip and may_return_tiles):
            return value.read()
        moves.move(copy := NkiTensor(value.shape, value.element, MemoryRegion.hbm), value.read())
        return copy

    return map_leaves(returned, "", result)


def _interleave(instances: Sequence[Instance], ends: Sequence[Any]) -> None:
    """Let every instance come to an `all_reduce` before any goes on from it."""
    trace = active_trace()
    if len({len(each.meetings) for each in instances}) > 1:
        raise Error(
            "every instance of the grid must call nl.all_reduce equally often", "bad-result"
        )
    rounds: list[list[Any]] = [[] for _ in instances[0].meetings]
    for each, end in zip(instances, ends, strict=True):
        starts = [op for op, _ in each.meetings]
        for ops, start, last in zip(rounds, starts, [*starts[1:], end], strict=True):
            ops += takewhile(lambda op, stop=last.next_op: op is not stop, ops_after(start))  # type: ignore[misc]
    for op in (op for ops in rounds for op in ops):
        op.detach()
    for ops, (_, slots) in zip(rounds, instances[0].meetings, strict=True):
        if trace.cores > 1:
            isa.core_barrier(slots, tuple(range(trace.cores)))
        trace.block.add_ops(ops)
