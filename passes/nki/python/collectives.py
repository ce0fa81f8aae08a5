"""The `nki.collectives` call for each collective or chain, and for each query of a rank."""

from collections.abc import Callable

from neuron_mlir.dialects.instructions.collectives import Collective, RankId, RingRank
from neuron_mlir.dialects.neuron import Ref
from neuron_mlir.passes.nki.python.calls import Arguments, Call, inexpressible
from neuron_mlir.passes.nki.python.text import Code, call
from neuron_mlir.wire.enums import Chaining, CollectiveType

_WITH_DIM = (CollectiveType.all_gather, CollectiveType.reduce_scatter, CollectiveType.all_to_all)
_COALESCED = (CollectiveType.all_reduce, *_WITH_DIM)
_BY_CHANNEL = {
    CollectiveType.permute_implicit: {"src": "srcs"},
    CollectiveType.permute_implicit_reduce: {"src": "srcs0", "src1": "srcs1"},
}


def chain_from(first: Collective) -> list[Collective]:
    """The ops of one call, which differ only in their tensors and channels."""
    links = [first]
    if _place(first) is Chaining.none:
        return links
    while _place(links[-1]) is not Chaining.final:
        op = links[-1].next_op
        if not isinstance(op, type(first)) or _place(op) not in (Chaining.body, Chaining.final):
            raise inexpressible("a chain whose ops are not of one kind, or not next to each other")
        links.append(op)
    if _place(first) is not Chaining.initial or any(_common(op) != _common(first) for op in links):
        raise inexpressible("a chain that has no initial op, or whose ops differ in a setting")
    return links


def collective_call(links: list[Collective], operand: Callable[[Ref], Code]) -> Call:
    first, kind = links[0], links[0].ctype
    named: Arguments = {}
    for role, name in (_BY_CHANNEL.get(kind, {"src": "srcs"}) | {"dst": "dsts"}).items():
        tensors = [operand(op.ref(role)) for op in links]
        if kind in _BY_CHANNEL:
            named[f"{name}_by_channel"] = [[tensor] for tensor in tensors]
        else:
            named[name] = tensors
    if kind is CollectiveType.permute:
        named["source_target_pairs"] = list(first.groups.data)
    else:
        named["replica_group"] = _group(first)
    if kind in _BY_CHANNEL:
        named["channel_ids"] = [op.number("channel") for op in links]
        if named["channel_ids"] != list(range(len(links))):
            raise inexpressible("a permute whose channels do not count up from 0")
    elif len(links) > 1 and kind not in _COALESCED:
        raise inexpressible(f"a chain of {kind.name}")
    if kind in _WITH_DIM:
        named["collective_dim"] = first.number("dim")
    if first.op:
        named["op"] = Code(f"nl.{first.op.inline()}")
    if kind.has_metadata:
        named["metadata_tensor"] = operand(first.ref("metadata"))
        named["recv_counts_known"] = first.counts_known is not None
        named["has_rdispls"] = first.has_rdispls is not None
    if first.priority is not None:
        named["priority"] = first.number("priority")
    return Call(f"ncc.{first.name.partition('.')[2]}", named)


def rank_query(op: RankId | RingRank) -> Code:
    """An expression whose value is a new register."""
    if isinstance(op, RankId):
        return call("ncc.rank_id")
    function = "ncc.collective_permute_implicit_current_processing_rank_id"
    channel = op.channel.value.data if op.channel else 0
    return call(function, op.iteration.value.data, _group(op), channel)


def _group(op: Collective | RingRank) -> Code:
    return call("ncc.ReplicaGroup", list(map(list, op.groups.data)))


def _place(op: Collective) -> Chaining:
    return op.chain.data if op.chain else Chaining.none


def _common(op: Collective) -> object:
    return op.groups, op.op, op.dim, op.priority
