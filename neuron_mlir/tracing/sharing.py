"""Telling which of two cores' allocations in shared HBM are one buffer."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from xdsl.dialects.builtin import StringAttr, SymbolRefAttr
from xdsl.rewriter import Rewriter

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.neuron import AllocOp, GetSharedOp, ResultOp, SharedOp
from neuron_mlir.dialects.neuron.locations import stack_of
from neuron_mlir.dialects.neuron.names import display_name, name_hint
from neuron_mlir.tracing.trace import Trace

Group = list[AllocOp]


def share(traces: Sequence[Trace]) -> list[SharedOp]:
    """Declare each shared buffer once, and make the finished traces refer to that.

    What the cores return is the same, even from `nl.hbm`. The rest pair up in order: first those
    from one line with one name and type, then those with only the name and type.
    """
    groups = _returned(traces)
    taken = {alloc for group in groups for alloc in group}
    keys: list[Callable[[AllocOp], Hashable]] = [
        lambda alloc: (alloc.label, alloc.result.type, stack_of(alloc)),
        lambda alloc: (alloc.label, alloc.result.type),
    ]
    for key in keys:
        alike: defaultdict[Hashable, list[Group]] = defaultdict(lambda: [[] for _ in traces])
        for trace in traces:
            for alloc in trace.shared:
                if alloc not in taken:
                    alike[key(alloc)][trace.core].append(alloc)
        found = [list(group) for lists in alike.values() for group in zip(*lists, strict=False)]
        groups += found
        taken.update(alloc for group in found for alloc in group)
    return [_declare(number, group) for number, group in enumerate(groups)]


def _returned(traces: Sequence[Trace]) -> list[Group]:
    def owners(trace: Trace) -> list[object]:
        assert trace.block.last_op is not None
        ops = (value.owner for value in trace.block.last_op.operands)
        return [op.source.owner if isinstance(op, ResultOp) else op for op in ops]

    groups: dict[object, Group] = {}
    for first, *others in zip(*map(owners, traces), strict=False):
        allocs = [op for op in (first, *others) if isinstance(op, AllocOp)]
        if len({alloc.result.type for alloc in allocs}) > 1:
            types = " and ".join(str(alloc.result.type) for alloc in allocs)
            message = f"the cores return {types} in the same place"
            raise Error(message, "unmatched-cores", stack_of(allocs[0]))
        if len(allocs) == len(traces) and groups.keys().isdisjoint(allocs):
            groups.update(dict.fromkeys(allocs, allocs))
    return list({id(group): group for group in groups.values()}.values())


def _declare(number: int, group: Group) -> SharedOp:
    hint = name_hint(display_name(group[0].result))
    type = group[0].result.type
    name = f"{hint or 'shared'}.{number}"
    for alloc in group:
        get = GetSharedOp.create(
            result_types=[type], properties={"symbol": SymbolRefAttr(name)}, location=alloc.location
        )
        Rewriter.replace_op(alloc, get)
        get.result.name_hint = hint
    properties = {"sym_name": StringAttr(name), "type": type}
    return SharedOp.create(properties=properties, location=group[0].location)
