"""From a request and its algorithm to each rank's part of the schedule."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import pairwise

from neuron_mlir.arch import GEN2
from neuron_mlir.collectives import phases
from neuron_mlir.collectives.phases import Phases, Shares, owned
from neuron_mlir.collectives.requests import ALL_TO_ALL, IMPLICIT, PHASED, OpType, Ranks, Request
from neuron_mlir.collectives.schedule import Chunk, Part, Schedule, Steps
from neuron_mlir.collectives.selection import Choice, Stage, choose
from neuron_mlir.collectives.settings import Algorithm
from neuron_mlir.collectives.topology import Group, Topology, holding

_PRIMARIES_PER_CHIP = 2
RINGS = (Algorithm.ring, Algorithm.kangaring, Algorithm.single_cycle_ring)


def schedule_of(request: Request, topology: Topology, choice: Choice | None = None) -> Schedule:
    """The steps of every member, under `choice` or else the algorithm that the runtime picks.

    The counts of an all_to_all_v are known only when it runs, so here they are even.
    """
    choice = choice or choose(request, topology)
    parts = {rank: part_of(request, topology, choice, rank) for rank in request.members}
    return Schedule(choice.algorithm, parts)


def ring_order(members: Ranks, channel: int) -> Ranks:
    """Two cycles through the members, each in both directions."""
    cycle = members[::2] + members[1::2] if channel & 2 else members
    return cycle[::-1] if channel & 1 else cycle


def ring_rank(members: Ranks, channel: int, rank: int, hops: int) -> int:
    """The member that lies `hops` ahead of `rank` on a channel's ring."""
    ring = ring_order(members, channel)
    return ring[(ring.index(rank) + hops) % len(ring)]


def channels_of(request: Request, topology: Topology, choice: Choice) -> range:
    """Those on which an op's rings run."""
    if request.op not in PHASED:
        return range(request.channel, request.channel + 1)
    has_ring = any(stage.algorithm in RINGS for stage in choice.stages)
    return range(topology.settings.channels if has_ring else 1)


@lru_cache(1024)
def part_of(request: Request, topology: Topology, choice: Choice, rank: int) -> Part:
    if request.op in PHASED:
        return _phased(request, topology, choice, rank)
    if request.op not in ALL_TO_ALL:
        return _permute(request, rank)
    shares = dict(zip(request.members, _cut(0, request.size, len(request.members)), strict=True))
    landings = {peer: Chunk(c.start, c.start + shares[rank].size) for peer, c in shares.items()}
    return all_to_all(request, rank, shares, landings)


def all_to_all(
    request: Request, rank: int, sent: Mapping[int, Chunk], received: Mapping[int, Chunk]
) -> Part:
    """Each peer gets a chunk of this rank's input, and fills a chunk of its output."""
    steps = Steps(rank, request.dtype.size)
    for peer, chunk in sent.items():
        steps.send(peer, [chunk])
    for peer, chunk in received.items():
        steps.receive(peer, [chunk.of(peer)])
    gives = ((sent[rank] if r == rank else c.of(r), c.start) for r, c in received.items() if c.size)
    return Part(tuple((c, c.start) for c in sent.values()), tuple(steps.taken), tuple(gives))


def _permute(request: Request, rank: int) -> Part:
    """With a reduction, the input is the first operand and then the second."""
    steps, whole = Steps(rank, request.dtype.size), Chunk(0, request.size)
    takes, pairs = [(whole, 0)], request.pairs
    if request.op in IMPLICIT:
        behind, ahead = (ring_rank(request.members, request.channel, rank, n) for n in (-1, 1))
        pairs = ((behind, rank), (rank, ahead))
    if request.op is OpType.permute_implicit_reduce:
        takes.append((whole.of(rank), request.size))
        steps.fold((whole, whole.of(rank)))
    for source, target in pairs:
        if source == rank:
            steps.send(target, [whole])
    sources = [source for source, target in pairs if target == rank]
    for source in sources:
        steps.receive(source, [whole])
    return Part(tuple(takes), tuple(steps.taken), ((whole, 0),) if sources else ())


def _phased(request: Request, topology: Topology, choice: Choice, rank: int) -> Part:
    steps, group = Steps(rank, request.dtype.size), Group(request.members, topology)
    channels = channels_of(request, topology, choice)
    by_channel = [_phases(choice, group, rank, channel) for channel in channels]
    everything: list[tuple[Chunk, int]] = []
    own: list[tuple[Chunk, int]] = []
    base = request.members.index(rank) * request.size
    for number, shares in enumerate(_slices(request, topology, choice, len(channels))):
        getattr(by_channel[number % len(channels)], request.op.name)(steps, shares)
        everything += ((chunk, chunk.start) for chunk in owned(shares, shares) if chunk.size)
        own += ((chunk, chunk.start - base) for chunk in shares[rank] if chunk.size)
    takes = own if request.op is OpType.all_gather else everything
    gives = own if request.op is OpType.reduce_scatter else everything
    return Part(tuple(takes), tuple(steps.taken), tuple(gives))


def _slices(
    request: Request, topology: Topology, choice: Choice, channels: int
) -> Iterator[Shares]:
    """For each pass and each of its channels, every member's chunk. Only rings take passes."""
    members, size = request.members, request.size
    is_whole = request.op is OpType.all_reduce
    span = size
    if any(stage.algorithm in RINGS for stage in choice.stages):
        chunk = max(topology.settings.chunk_bytes // request.dtype.size, 1)
        span = chunk * channels * (len(members) if is_whole else 1)
    for first in range(0, size, span):
        for start, stop, _ in _cut(first, min(first + span, size), channels):
            if is_whole:
                chunks = _cut(start, stop, len(members))
            else:
                chunks = [Chunk(i * size + start, i * size + stop) for i in range(len(members))]
            yield {member: (chunk,) for member, chunk in zip(members, chunks, strict=True)}


def _cut(start: int, stop: int, count: int) -> list[Chunk]:
    """Chunks whose sizes differ by one element at most."""
    edges = (start + (stop - start) * index // count for index in range(count + 1))
    return [Chunk(*pair) for pair in pairwise(edges)]


def _phases(choice: Choice, group: Group, rank: int, channel: int) -> Phases:
    if choice.algorithm is not Algorithm.hierarchical:
        return _stage_phases(choice.stages[0], group, rank, channel)
    within, across = (
        _stage_phases(stage, Group(members, group.topology), rank, channel)
        for stage, members in zip(choice.stages, _row_and_column(group.nodes, rank), strict=True)
    )
    return phases.Hierarchy(group.nodes, within, across)


def _row_and_column(teams: list[Ranks], rank: int) -> tuple[Ranks, Ranks]:
    own = holding(rank, teams)
    return own, tuple(team[own.index(rank)] for team in teams)


def _stage_phases(stage: Stage, group: Group, rank: int, channel: int) -> Phases:
    match stage.algorithm:
        case Algorithm.kangaring:
            return phases.Ring(_kangaring_teams(group, channel))
        case Algorithm.inter_rdh:
            return phases.Rdh(group.members)
        case Algorithm.intra_rdh:
            chip, column = _row_and_column(group.chips, rank)
            return phases.TwoLevels(group.chips, phases.Direct(chip), phases.Rdh(column))
        case Algorithm.mesh if stage.is_single_step:
            return phases.SingleStep(group.members)
        case Algorithm.mesh if group.has_whole_chips and group.topology.arch is not GEN2:
            chip, column = _row_and_column(group.chips, rank)
            return phases.ChipMesh(group.chips, phases.Direct(chip), phases.Direct(column))
        case Algorithm.mesh:
            return phases.Direct(group.members)
    kind = phases.Ring if stage.algorithm is Algorithm.ring else phases.SingleCycleRing
    return kind([(member,) for member in ring_order(group.members, channel)])


def _kangaring_teams(group: Group, channel: int) -> list[Ranks]:
    """The role of primary moves on by one rank with each channel."""
    size = group.topology.ranks_per_chip // _PRIMARIES_PER_CHIP
    path, turn = sorted(group.members), channel % size
    teams = [tuple(path[first : first + size]) for first in range(0, len(path), size)]
    order = ring_order(tuple(range(len(teams))), channel)
    return [teams[index][turn:] + teams[index][:turn] for index in order]
