"""The cost of a collective: its schedule, played on the links between its ranks.

All members start it together. A message takes its sender's DMA engines and the link that it leaves
by, which the members on one chip or node share, and arrives a hop later.
"""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from functools import lru_cache
from heapq import heappop, heappush

from neuron_mlir.arch import COMMON
from neuron_mlir.collectives.loading import Call, load
from neuron_mlir.collectives.planning import schedule_of
from neuron_mlir.collectives.requests import OpType, Request
from neuron_mlir.collectives.schedule import Action, Part
from neuron_mlir.collectives.selection import Choice
from neuron_mlir.collectives.topology import Seat, Topology
from neuron_mlir.limits import Limit
from neuron_mlir.timing.cost import FIRST_STREAM_LANE, Cost, Unit
from neuron_mlir.timing.speeds import SPEEDS
from neuron_mlir.wire.image import Image


def collective_costs(calls: Sequence[Call], image: Image, seat: Seat) -> list[Cost]:
    topology, speeds = Topology(image.arch, len(image.cores), seat.settings), SPEEDS[image.arch]
    context = load(calls, seat.rank, Limit.ranks.most, topology)
    costs = []
    for call, posted in zip(calls, context.all_posted_ops, strict=True):
        request, chip = posted.op.request, topology.chip(seat.rank)
        groups = () if request.pairs else call.lists
        neighbours = sum(chip in map(topology.chip, group) for group in groups) or 1
        times = _finishing_times(request, topology, posted.choice, neighbours)
        cost = Cost(
            f"{request.op.name} by {posted.choice.algorithm.name}",
            Unit.COLLECTIVES,
            issue=speeds.trigger_ns,
            lead=speeds.queued_start_ns - speeds.trigger_ns,
            busy=times[seat.rank],
            tail=speeds.landing_ns,
            lanes=1 << FIRST_STREAM_LANE + call.stream,
            is_guess=request.op is OpType.all_to_all_v,  # its counts are data
        )
        costs.append(cost)
    return costs


@lru_cache(256)
def _finishing_times(
    request: Request, topology: Topology, choice: Choice, groups: int
) -> dict[int, float]:
    """`groups` such groups use a chip's links at once, and so does each core of a rank."""
    fabric = _Fabric(topology, groups * topology.cores_per_rank)
    return _play(schedule_of(request, topology, choice).parts, fabric)


class _Fabric:
    def __init__(self, topology: Topology, sharers: int) -> None:
        self._where, self._sharers, self._speeds = topology, sharers, SPEEDS[topology.arch]
        self.free: defaultdict[object, float] = defaultdict(float)
        """Until when each link, and each rank's DMA, is taken."""

    def move(self, rank: int, nbytes: int, now: float) -> float:
        return self._take(rank, nbytes, COMMON.num_dma_engines * self._speeds.dma_bytes_per_ns, now)

    def send(self, rank: int, peer: int, nbytes: int, now: float) -> float:
        """When the message arrives."""
        where, links, hop = self._where, self._speeds.links, self._speeds.hop_ns
        read, chip = self.move(rank, nbytes, now), where.chip(rank)
        if chip == where.chip(peer):
            return read + hop
        link: object
        if where.node(rank) == where.node(peer):
            link, rate = ("node", chip), links.in_node
        elif where.pod(rank) == where.pod(peer) and links.in_pod:
            link, rate = ("pod", chip), links.in_pod
        else:
            link, rate = ("network", where.node(rank)), links.network
            hop = self._speeds.network_hop_ns
        return max(read, self._take(link, nbytes, rate / self._sharers, now)) + hop

    def _take(self, what: object, nbytes: int, rate: float, now: float) -> float:
        self.free[what] = max(now, self.free[what]) + nbytes / rate
        return self.free[what]


def _play(parts: Mapping[int, Part], fabric: _Fabric) -> dict[int, float]:
    steps = {rank: deque(part.steps) for rank, part in parts.items()}
    arrivals: defaultdict[tuple[int, int], deque[float]] = defaultdict(deque)
    awaited: set[tuple[int, int]] = set()
    clocks = dict.fromkeys(parts, 0.0)
    ready = [(0.0, rank) for rank in sorted(parts)]
    while ready:
        now, rank = heappop(ready)
        if not steps[rank]:
            continue
        action, peer, _, nbytes = steps[rank][0]
        if action is Action.reduce:
            now = fabric.move(rank, nbytes, now)
        elif action is Action.send:
            arrivals[rank, peer].append(fabric.send(rank, peer, nbytes, now))
            if (rank, peer) in awaited:
                awaited.remove((rank, peer))
                heappush(ready, (clocks[peer], peer))
        elif arrivals[peer, rank]:
            now = max(now, arrivals[peer, rank].popleft())
        else:
            awaited.add((peer, rank))
            continue
        steps[rank].popleft()
        clocks[rank] = now
        heappush(ready, (now, rank))
    return {rank: max(clock, fabric.free[rank]) for rank, clock in clocks.items()}
