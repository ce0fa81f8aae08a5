"""The runtime's `enc_context`: one core's communicators, and the ops that it has posted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from hashlib import md5
from typing import NamedTuple

import numpy as np

from neuron_mlir.collectives.entry import entries
from neuron_mlir.collectives.planning import channels_of
from neuron_mlir.collectives.requests import OpType, Ranks, Request, require_supported, show_ranks
from neuron_mlir.collectives.selection import Choice, Stage, choose
from neuron_mlir.collectives.settings import Algorithm
from neuron_mlir.collectives.topology import Group, Topology, holding
from neuron_mlir.diagnostics import Error
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.sources import Stack
from neuron_mlir.wire.collectives import MAX_COMMUNICATORS, MAX_STREAMS, Region
from neuron_mlir.wire.enums import Chaining


class State(IntEnum):
    parse = 0
    load = 1
    start = 2
    stop = 3


@dataclass(frozen=True)
class Communicator:
    """A group, as one of its members sees it. `rank` is that member's place in it."""

    id: int
    stream_id: int
    members: Ranks
    rank: int
    local_rank_n: int
    local_rack_rank_n: int
    node: int
    node_n: int
    enable_pod: bool
    use_net: bool
    peers: Ranks

    @property
    def rank_n(self) -> int:
        return len(self.members)


class Op(NamedTuple):
    """What is handed to `Context.post`."""

    request: Request
    chaining: Chaining = Chaining.none
    priority_class: int = 0
    is_in_place: bool = False
    source: Stack = ()


@dataclass(frozen=True)
class Operation:
    """A posted op."""

    op: Op
    comm: Communicator
    choice: Choice
    op_slot_idx: int
    channels: range
    chain_bytes: int

    @property
    def entries(self) -> bytes:
        """Its `cc_op_entry`, or one for each stage of a hierarchy."""
        stages: Sequence[Stage] = self.choice.stages
        if self.choice.algorithm is Algorithm.hierarchical:
            within, across = stages
            before = [within] * (self.op.request.op is not OpType.all_gather)
            stages = [
                *before,
                across,
                *[within] * (self.op.request.op is not OpType.reduce_scatter),
            ]
        return entries(stages, self.channels, self.op.chaining, not self.op.is_in_place)

    def __str__(self) -> str:
        """All that the members must agree on."""
        is_chained = self.op.chaining is not Chaining.none
        chain = f", {self.op.chaining.name} in a chain of {self.chain_bytes} bytes" * is_chained
        return f"{self.op.request}{chain}"

    @property
    def signed(self) -> str:
        """What the signature hashes. A receive counts as the send that it answers."""
        return f"{self} by {self.choice}".replace(OpType.recv.name, OpType.send.name, 1)


@dataclass
class Context:
    rank: int
    topology: Topology
    state: State = State.parse
    comms: list[Communicator] = field(default_factory=list)
    all_posted_ops: list[Operation] = field(default_factory=list)
    posted_ops: list[list[Operation]] = field(
        default_factory=lambda: [[] for _ in range(MAX_STREAMS)]
    )
    """By stream. An op's slot is its place in its list."""

    def bind(self, members: Ranks, stream_id: int = 0) -> int:
        """Make a communicator, and return its id. Bind them all before posting."""
        if len(self.comms) == MAX_COMMUNICATORS:
            message = f"a core has {MAX_COMMUNICATORS} communicators, and this needs one more"
            raise Error(f"{message}; use fewer distinct replica groups", "bad-group")
        if self.rank not in members or len(set(members)) != len(members) or min(members) < 0:
            message = f"a group of rank {self.rank} must hold it, and no rank twice"
            raise Error(f"{message}, unlike {list(members)}", "bad-group")
        if stream_id not in range(MAX_STREAMS):
            raise Error(f"the streams are 0 to {MAX_STREAMS - 1}, not {stream_id}", "bad-group")
        group = Group(members, self.topology)
        node = holding(self.rank, group.nodes)
        comm = Communicator(
            id=len(self.comms),
            stream_id=stream_id,
            members=members,
            rank=members.index(self.rank),
            local_rank_n=len(node),
            local_rack_rank_n=len(holding(self.rank, group.pods)),
            node=group.nodes.index(node),
            node_n=len(group.nodes),
            enable_pod=group.spans_pod,
            use_net=len(group.pods) > 1,
            peers=group.peers_of(self.rank),
        )
        self.comms.append(comm)
        return comm.id

    def post(self, group_id: int, ops: Sequence[Op]) -> None:
        """Post one op, or a chain, which resolves as one op of its whole size. All or none."""
        if self.state is not State.parse:
            raise Error(f"a context takes no ops in the state {self.state.name}", "bad-collective")
        if group_id not in range(len(self.comms)):
            raise Error(f"there are {len(self.comms)} groups, so no group {group_id}", "bad-group")
        comm, streams = self.comms[group_id], len({comm.stream_id for comm in self.comms})
        for request, *_ in ops:
            require_supported(request.op)
            if request.members != comm.members:
                message = f"group {group_id} is {show_ranks(comm.members)}"
                raise Error(f"{message}, not {show_ranks(request.members)}", "bad-group")
        nbytes = sum(op.request.nbytes for op in ops)
        choices = [choose(op.request, self.topology, nbytes=nbytes, streams=streams) for op in ops]
        stream = self.posted_ops[comm.stream_id]
        for op, choice in zip(ops, choices, strict=True):
            channels = channels_of(op.request, self.topology, choice)
            stream.append(Operation(op, comm, choice, len(stream), channels, nbytes))
            self.all_posted_ops.append(stream[-1])

    def ops_by_group(self) -> dict[Ranks, list[Operation]]:
        groups: dict[Ranks, list[Operation]] = {}
        for operation in self.all_posted_ops:
            groups.setdefault(operation.comm.members, []).append(operation)
        return groups

    def digests(self) -> dict[Ranks, str]:
        """For each group, the MD5 of its members and its ops."""
        groups = self.ops_by_group().items()
        return {ranks: _md5([str(ranks), *(op.signed for op in ops)]) for ranks, ops in groups}

    @property
    def signature(self) -> str:
        return _md5(self.digests().values())


def _md5(lines: Iterable[str]) -> str:
    return md5("\n".join(lines).encode(), usedforsecurity=False).hexdigest()


def is_in_place(src: Region, dst: Region) -> bool:
    """Whether an op's input and output share a byte. Strided tiles may interleave, and not."""
    (src_low, src_high), (dst_low, dst_high) = src.view.byte_extent(), dst.view.byte_extent()
    if src.variable != dst.variable or src_high <= dst_low or dst_high <= src_low:
        return False
    untouched = np.empty(max(src_high, dst_high), np.uint8)
    one, other = (Operand.over(untouched, region.view).cells for region in (src, dst))
    return bool(np.shares_memory(one, other))
