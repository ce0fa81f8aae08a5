"""Loading: the collectives that a core's program states become one rank's context."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from neuron_mlir.collectives.context import Context, Op
from neuron_mlir.collectives.requests import IMPLICIT, OpType, Ranks, Request, show_ranks
from neuron_mlir.collectives.topology import Group, Topology
from neuron_mlir.diagnostics import Error, warn
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.sources import Stack
from neuron_mlir.wire.collectives import RankLists, rank_lists_problem
from neuron_mlir.wire.enums import Chaining, CollectiveType

_CHANNELS_OF_PART_OF_A_NODE = 2


def op_type_of(kind: CollectiveType) -> OpType:
    return OpType.all_to_all_v if kind.has_metadata else OpType[kind.name]


@dataclass(frozen=True)
class Call:
    """A collective as a program states it, which is the same for every rank."""

    op: OpType
    lists: RankLists
    """The groups, the pairs of a permute, or just the peer of a send or a receive."""
    dtype: DType
    elements: int
    """Of its input."""
    room: int | None = None
    """The elements of its output, unless those follow from the input."""
    reduction: AluOp = AluOp.add
    channel: int = 0
    stream: int = 0
    chaining: Chaining = Chaining.none
    priority: int = 0
    in_sbuf: bool = False
    is_in_place: bool = False
    is_gather: bool = False
    """Whether an all_to_all_v sends one chunk to all."""
    has_offsets: bool = False
    """Whether an all_to_all_v is told where each chunk lands."""
    writes_counts: bool = False
    """Whether an all_to_all_v reports how much it got."""
    rows: int = 1
    """Into how many rows an all-gather cuts each share, to lay the shares side by side."""
    source: Stack = ()


def members_of(rank: int, lists: RankLists, world: int, *, are_pairs: bool = False) -> Ranks:
    """The group that holds `rank`. A rank that no pair names is idle, in a group of its own."""
    shown = f"the {'pairs' if are_pairs else 'replica groups'} {list(map(list, lists))}"
    if problem := rank_lists_problem(lists, are_pairs=are_pairs):
        raise Error(f"{shown} {problem}", "bad-group")
    if (last := max(chain(*lists))) >= world:
        message = f"this needs rank {last}, but the job has {world} rank{'s' * (world > 1)}"
        fix = f"run at least {last + 1}, with neuron_mlir.simulate_ranks or neuron-run --ranks"
        raise Error(f"{message}; {fix}", "bad-group")
    groups = [tuple(sorted(set(chain(*lists)))), (rank,)] if are_pairs else lists
    if (members := next((ranks for ranks in groups if rank in ranks), None)) is None:
        raise Error(f"rank {rank} is in none of {shown}", "bad-group")
    return members


def load(calls: Sequence[Call], rank: int, world: int, topology: Topology) -> Context:
    """Call number i becomes the posted op with index i."""
    context, ops = Context(rank, topology), []
    ids: dict[object, int] = {}
    try:
        for call in calls:
            request = _request(call, rank, world)
            if (key := (call.lists, request.members)) not in ids:
                ids[key] = context.bind(request.members, call.stream)
            if (stream := context.comms[ids[key]].stream_id) != call.stream:
                raise Error(f"this group is on stream {stream}, not {call.stream}", "bad-group")
            if limit := _placement_limit(call, Group(request.members, topology)):
                warn(f"on {topology.arch}, {limit}", "unsupported-group", call.source)
            op = Op(request, call.chaining, call.priority, call.is_in_place, call.source)
            ops.append(_Bound(ids[key], op))
    except Error as error:
        raise error.at(call.source) from None
    for links in _chains(ops):
        try:
            context.post(links[0].group_id, [link.op for link in links])
        except Error as error:
            raise error.at(links[0].op.source) from None
    return context


class _Bound(NamedTuple):
    group_id: int
    op: Op


def _chains(ops: Sequence[_Bound]) -> Iterator[list[_Bound]]:
    links: list[_Bound] = []
    for link in ops:
        chaining = link.op.chaining
        if bool(links) != (chaining in (Chaining.body, Chaining.final)):
            place = "within" if links else "outside"
            message = f"an op with the chaining {chaining.name} cannot stand {place} a chain"
            raise Error(message, "bad-collective", link.op.source)
        links.append(link)
        if chaining in (Chaining.none, Chaining.final):
            yield links
            links = []
    if links:
        raise Error("this chain has no final op", "bad-collective", links[0].op.source)


def _request(call: Call, rank: int, world: int) -> Request:
    op, pairs = call.op, call.lists if call.op is OpType.permute else ()
    if op in (OpType.send, OpType.recv):
        if (peer := call.lists[0][0]) == rank:
            raise Error(f"rank {rank} cannot be its own peer", "bad-group")
        pairs = ((rank, peer) if op is OpType.send else (peer, rank),)
    members = members_of(rank, pairs or call.lists, world, are_pairs=bool(pairs))
    shares = len(members) if op in (OpType.reduce_scatter, OpType.all_to_all) else 1
    if call.elements % shares:
        message = f"{op.name} cannot split {call.elements} elements among {shares} ranks"
        raise Error(message, "shape-mismatch")
    size = call.elements // shares if op is OpType.reduce_scatter else call.elements
    request = Request(
        op,
        members,
        size,
        call.dtype,
        call.reduction,
        pairs,
        channel=call.channel if op in IMPLICIT else 0,
        in_sbuf=call.in_sbuf,
        is_gather=call.is_gather,
        rows=call.rows,
    )
    if size % call.rows:
        raise Error(f"{size} elements do not fill {call.rows} rows evenly", "shape-mismatch")
    if op is not OpType.all_to_all_v and call.room not in (None, request.output_size):
        message = f"{request} among {show_ranks(members)} yields {request.output_size} elements"
        raise Error(f"{message}, but dst has {call.room}", "shape-mismatch")
    return request


def _placement_limit(call: Call, group: Group) -> str | None:
    """The vendor's restriction that a group breaks, if its ranks lie as our topology has them."""
    topology = group.topology
    has_pairs, is_whole = topology.cores_per_rank == 2, group.has_whole_chips
    if call.op in IMPLICIT and call.channel >= _CHANNELS_OF_PART_OF_A_NODE:
        chips = topology.chip(topology.ranks_per_node - 1)[1] + 1
        if len(group.chips) < chips * len(group.nodes):
            return f"only a group on every chip of its nodes has a channel {call.channel}"
    if call.op is not OpType.all_to_all_v:
        return None
    if call.is_gather:
        is_fine = has_pairs and is_whole and len(group.chips) == 1
        return None if is_fine else "all_gather_v needs the 4 ranks of a chip, of two cores each"
    if not topology.system.is_switched:
        return None if group.has_one_rank_per_node else "all_to_all_v needs one rank on each node"
    is_run = max(group.members) - min(group.members) + 1 == len(group)
    is_fine = has_pairs and is_whole and is_run and len(group.chips) > 1
    need = "consecutive ranks of two cores each, which fill two or more chips"
    return None if is_fine else f"all_to_all_v needs {need}"
