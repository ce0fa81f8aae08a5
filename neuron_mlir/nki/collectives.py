"""`nki.collectives`. Run a kernel that uses it with `neuron_mlir.simulate_ranks`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from neuron_mlir.arch import Memory
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import Instruction
from neuron_mlir.dialects.neuron.attributes import ChainingAttr, RankListsAttr, flag
from neuron_mlir.dialects.neuron.instruction import Part, Registers
from neuron_mlir.nki.unknown_names import fallback
from neuron_mlir.portability import REPORTS, Restriction
from neuron_mlir.tracing.arguments import NKIObject
from neuron_mlir.tracing.memory import MemoryRegion, is_hbm
from neuron_mlir.tracing.operands import alu, ref, whole
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import active_trace, emit, nameable
from neuron_mlir.tracing.values import VirtualRegister
from neuron_mlir.tracing.views import whole_number, whole_numbers
from neuron_mlir.wire.collectives import RankLists
from neuron_mlir.wire.enums import Chaining

__all__ = [
    "ReplicaGroup",
    "all_gather",
    "all_gather_v",
    "all_reduce",
    "all_to_all",
    "all_to_all_v",
    "collective_permute",
    "collective_permute_implicit",
    "collective_permute_implicit_current_processing_rank_id",
    "collective_permute_implicit_reduce",
    "rank_id",
    "reduce_scatter",
]

__getattr__ = fallback("nki.collectives", known=__all__)

Tensors = Sequence[NkiTensor]
_Parts = dict[str, Part | None]


@dataclass(unsafe_hash=True)
class ReplicaGroup(NKIObject):
    """Disjoint lists of ranks. Each list carries out the collective among itself."""

    groups: Sequence[Sequence[int]]

    def __post_init__(self) -> None:
        self.groups = _rank_lists(self.groups, "a ReplicaGroup")


@nameable
def all_reduce(
    srcs: Tensors,
    dsts: Tensors,
    replica_group: ReplicaGroup,
    op: Any,
    priority: int | None = None,
    name: str | None = None,
) -> None:
    """Each dst = the fold of all ranks' src, by nl.add, nl.maximum or nl.minimum."""
    _coalesced(nki.AllReduceOp, srcs, dsts, _settings(replica_group, priority, op=alu(op, "op")))


@nameable
def all_gather(
    srcs: Tensors,
    dsts: Tensors,
    replica_group: ReplicaGroup,
    collective_dim: int,
    priority: int | None = None,
    name: str | None = None,
) -> None:
    """Each dst = all ranks' src, one after another along `collective_dim`."""
    _coalesced(nki.AllGatherOp, srcs, dsts, _settings(replica_group, priority, collective_dim))


@nameable
def reduce_scatter(
    srcs: Tensors,
    dsts: Tensors,
    replica_group: ReplicaGroup,
    collective_dim: int,
    op: Any,
    priority: int | None = None,
    name: str | None = None,
) -> None:
    """Each dst = this rank's share of the fold of all ranks' src."""
    settings = _settings(replica_group, priority, collective_dim, op=alu(op, "op"))
    _coalesced(nki.ReduceScatterOp, srcs, dsts, settings)


@nameable
def all_to_all(
    srcs: Tensors,
    dsts: Tensors,
    replica_group: ReplicaGroup,
    collective_dim: int,
    priority: int | None = None,
    name: str | None = None,
) -> None:
    """Share i of each dst = this rank's share of the src of member i."""
    _coalesced(nki.AllToAllOp, srcs, dsts, _settings(replica_group, priority, collective_dim))


@nameable
def all_to_all_v(
    srcs: Tensors,
    dsts: Tensors,
    replica_group: ReplicaGroup,
    metadata_tensor: NkiTensor,
    recv_counts_known: bool = False,
    has_rdispls: bool = False,
    priority: int | None = None,
    name: str | None = None,
) -> None:
    """`all_to_all` of flat tensors, with counts and offsets that a tensor holds when it runs."""
    settings = _settings(replica_group, priority)
    _counted(nki.AllToAllVOp, srcs, dsts, metadata_tensor, recv_counts_known, has_rdispls, settings)


@nameable
def all_gather_v(
    srcs: Tensors,
    dsts: Tensors,
    replica_group: ReplicaGroup,
    metadata_tensor: NkiTensor,
    recv_counts_known: bool = False,
    has_rdispls: bool = False,
    priority: int | None = None,
    name: str | None = None,
) -> None:
    """`all_to_all_v` in which every member gets the chunk that column 0 describes."""
    parts = _settings(replica_group, priority)
    _counted(nki.AllGatherVOp, srcs, dsts, metadata_tensor, recv_counts_known, has_rdispls, parts)


@nameable
def collective_permute(
    srcs: Tensors,
    dsts: Tensors,
    source_target_pairs: Sequence[tuple[int, int]],
    priority: int | None = None,
    name: str | None = None,
) -> None:
    """The dst of each target = the src of its source. On other ranks dst stays as it was."""
    pairs = _rank_lists(source_target_pairs, "source_target_pairs")
    settings = _settings(pairs, priority)
    _emit_chain(nki.PermuteOp, [{"dst": _only(dsts, "dsts"), "src": _only(srcs, "srcs")}], settings)
    _check_buffers([*srcs, *dsts])


@nameable
def collective_permute_implicit(
    srcs_by_channel: Sequence[Tensors],
    dsts_by_channel: Sequence[Tensors],
    replica_group: ReplicaGroup,
    channel_ids: Sequence[int] = (0,),
    priority: int | None = None,
    name: str | None = None,
) -> None:
    """On each channel, dst = the src of the rank before this one on that channel's ring."""
    links = _by_channel(channel_ids, dst=dsts_by_channel, src=srcs_by_channel)
    _emit_chain(nki.PermuteImplicitOp, links, _settings(replica_group, priority))


@nameable
def collective_permute_implicit_reduce(
    srcs0_by_channel: Sequence[Tensors],
    srcs1_by_channel: Sequence[Tensors],
    dsts_by_channel: Sequence[Tensors],
    replica_group: ReplicaGroup,
    op: Any,
    channel_ids: Sequence[int] = (0,),
    priority: int | None = None,
    name: str | None = None,
) -> None:
    """On each channel, dst = src0 op src1 of the rank before this one."""
    links = _by_channel(
        channel_ids, dst=dsts_by_channel, src=srcs0_by_channel, src1=srcs1_by_channel
    )
    settings = _settings(replica_group, priority, op=alu(op, "op"))
    _emit_chain(nki.PermuteImplicitReduceOp, links, settings)


@nameable
def collective_permute_implicit_current_processing_rank_id(
    iteration_id: int, replica_group: ReplicaGroup, channel_id: int = 0, name: str | None = None
) -> VirtualRegister:
    """A register with the rank whose data is here after so many implicit permutes."""
    return _asked(
        nki.RingRankOp,
        groups=_groups(replica_group),
        iteration=whole(iteration_id, "iteration_id"),
        channel=_unless_zero(channel_id, "channel_id"),
    )


@nameable
def rank_id(name: str | None = None) -> VirtualRegister:
    """A register with this rank's number in the job."""
    return _asked(nki.RankIdOp)


def _asked(kind: type[Instruction], **parts: Part | None) -> VirtualRegister:
    answer = VirtualRegister()
    emit(kind, registers=Registers([answer.as_value()]), **parts)
    return answer


def _rank_lists(value: Any, role: str) -> RankLists:
    lists = list(value) if isinstance(value, Iterable) else [value]
    if isinstance(value, NkiTensor) or not all(isinstance(ranks, Iterable) for ranks in lists):
        raise Error(f"{role} is made of lists of ranks, as in [[0, 1]], not {value!r}", "bad-group")
    return tuple(whole_numbers(tuple(ranks), "a list of ranks") for ranks in lists)


def _groups(group: Any) -> RankListsAttr:
    lists = group.groups if isinstance(group, ReplicaGroup) else group
    return RankListsAttr.of(_rank_lists(lists, "replica_group"))


def _unless_zero(value: Any, role: str) -> Part | None:
    return whole(value, role) if whole_number(value, role) else None


def _settings(group: Any, priority: Any, dim: Any = 0, **more: Part) -> _Parts:
    return {
        "groups": _groups(group),
        "dim": _unless_zero(dim, "collective_dim"),
        "priority": None if priority is None else whole(priority, "priority"),
        **more,
    }


def _listed(value: Any, role: str, count: int | None = None) -> Sequence[Any]:
    if not isinstance(value, list | tuple) or not value:
        found = "an empty one" if isinstance(value, list | tuple) else f"a {type(value).__name__}"
        raise Error(f"{role} must be a list, as in [tensor], not {found}", "bad-argument")
    if count not in (None, len(value)):
        raise Error(f"{role} must have the length {count}, not {len(value)}", "bad-argument")
    return value


def _only(tensors: Any, role: str) -> Part:
    return ref(_listed(tensors, role, 1)[0], f"each of {role}")


def _coalesced(kind: type[Instruction], srcs: Any, dsts: Any, settings: _Parts) -> None:
    sources = [ref(src, "each of srcs") for src in _listed(srcs, "srcs")]
    targets = [ref(dst, "each of dsts") for dst in _listed(dsts, "dsts", len(sources))]
    if len(sources) > 1 and any(source.memory is not Memory.HBM for source in sources):
        raise Error("one call takes several tensors only if all are in HBM", "wrong-memory")
    _emit_chain(
        kind, [{"dst": d, "src": s} for d, s in zip(targets, sources, strict=True)], settings
    )
    _check_buffers([*srcs, *dsts])


def _counted(
    kind: type[Instruction],
    srcs: Any,
    dsts: Any,
    metadata: Any,
    counts_known: bool,
    has_rdispls: bool,
    settings: _Parts,
) -> None:
    tensors = {"dst": _only(dsts, "dsts"), "src": _only(srcs, "srcs")}
    flags = {"counts_known": flag(counts_known), "has_rdispls": flag(has_rdispls)}
    emit(kind, **tensors, metadata=ref(metadata, "metadata_tensor"), **flags, **settings)
    _check_buffers([*srcs, *dsts])


def _by_channel(channel_ids: Any, **tensors: Any) -> list[_Parts]:
    channels = whole_numbers(channel_ids, "channel_ids")
    if not channels or channels != tuple(range(len(channels))):
        raise Error(f"channel_ids must count up from 0, unlike {list(channels)}", "bad-group")
    links: list[_Parts] = [{"channel": _unless_zero(id, "channel_ids")} for id in channels]
    for role, lists in tensors.items():
        listed = _listed(lists, f"the list of channels for {role}", len(links))
        for link, one in zip(links, listed, strict=True):
            link[role] = _only(one, f"a channel's {role}")
    _check_buffers([one[0] for lists in tensors.values() for one in lists])
    return links


def _check_buffers(tensors: Tensors) -> None:
    """The IR tells neither the kinds of HBM apart, nor a `name=` from a variable's name."""
    trace, in_hbm = active_trace(), [each for each in tensors if is_hbm(each.buffer)]
    if not all(each.name for each in in_hbm):
        problem = "the vendor's compiler fails on a collective's tensor in HBM that has no name"
        trace.warn_of(Restriction(problem, "nki-library's tests", "allocate each with name="))
    if len({each.buffer is MemoryRegion.shared_hbm for each in in_hbm}) > 1:
        problem = "the vendor's compiler fails on a collective that mixes private and shared HBM"
        trace.warn_of(Restriction(problem, REPORTS, "allocate all in nl.shared_hbm"))


def _emit_chain(kind: type[Instruction], links: Sequence[_Parts], settings: _Parts) -> None:
    places = [Chaining.initial, *[Chaining.body] * (len(links) - 2), Chaining.final]
    for link, place in zip(links, places, strict=False):
        emit(kind, **link, **settings, chain=ChainingAttr.of(place) if len(links) > 1 else None)
