"""Where ranks lie. They fill a chip, then a node, then a pod, in order."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from neuron_mlir.arch import GEN2, GEN3, GEN4, Arch
from neuron_mlir.collectives.requests import Ranks
from neuron_mlir.collectives.settings import MIB, Settings

OVER_NETWORK, IN_POD = -1, -2
"""What a communicator lists for a peer on another node, in place of its chip."""


class Seat(NamedTuple):
    """A program's place in its job."""

    rank: int = 0
    settings: Settings = Settings()


ALONE = Seat()


class System(NamedTuple):
    """The largest instance of a chip."""

    cores_per_chip: int
    chips_per_node: int
    nodes_per_pod: int
    is_switched: bool
    """Whether a switch joins the chips of a pod. Otherwise a node is a torus."""
    rdh_buffer: int
    """Bytes for intra-node RDH, which trn1 lacks, as it does the kangaring."""


SYSTEMS = {
    GEN2: System(2, 16, 1, is_switched=False, rdh_buffer=0),
    GEN3: System(8, 16, 1, is_switched=False, rdh_buffer=40 * MIB),
    GEN4: System(8, 16, 4, is_switched=True, rdh_buffer=80 * MIB),
}


@dataclass(frozen=True)
class Topology:
    arch: Arch
    cores_per_rank: int
    settings: Settings

    @classmethod
    def of(cls, arch: Arch, cores_per_rank: int = 1, settings: Settings | None = None) -> Self:
        return cls(arch, cores_per_rank, settings or Settings())

    @cached_property
    def system(self) -> System:
        return SYSTEMS[self.arch]

    @cached_property
    def ranks_per_chip(self) -> int:
        return self.system.cores_per_chip // self.cores_per_rank

    @cached_property
    def ranks_per_node(self) -> int:
        return self.settings.ranks_per_node or self.ranks_per_chip * self.system.chips_per_node

    def chip(self, rank: int) -> tuple[int, int]:
        """Its node, and its chip in that."""
        node, local = divmod(rank, self.ranks_per_node)
        return node, local // self.ranks_per_chip

    def node(self, rank: int) -> int:
        return rank // self.ranks_per_node

    def pod(self, rank: int) -> int:
        return self.node(rank) // (self.settings.nodes_per_pod or self.system.nodes_per_pod)


@dataclass(frozen=True)
class Group:
    """Some ranks, as they lie in a topology."""

    members: Ranks
    topology: Topology

    def __len__(self) -> int:
        return len(self.members)

    @cached_property
    def chips(self) -> list[Ranks]:
        return _gathered(self.members, self.topology.chip)

    @cached_property
    def nodes(self) -> list[Ranks]:
        return _gathered(self.members, self.topology.node)

    @cached_property
    def pods(self) -> list[Ranks]:
        return _gathered(self.members, self.topology.pod)

    @property
    def spans_pod(self) -> bool:
        """Whether it has several nodes, all of one pod."""
        return len(self.nodes) > len(self.pods) == 1

    @property
    def has_whole_chips(self) -> bool:
        return len(self) == len(self.chips) * self.topology.ranks_per_chip

    @property
    def has_one_rank_per_node(self) -> bool:
        return len(self) == len(self.nodes) > 1

    def peers_of(self, rank: int) -> Ranks:
        """The chip of each member, if that is on this rank's node, or else how it is reached."""
        where = self.topology

        def reach(peer: int) -> int:
            if where.node(peer) == where.node(rank):
                return where.chip(peer)[1]
            return IN_POD if where.pod(peer) == where.pod(rank) else OVER_NETWORK

        return tuple(map(reach, self.members))


def holding(rank: int, teams: Iterable[Ranks]) -> Ranks:
    return next(team for team in teams if rank in team)


def are_equal(teams: Iterable[Ranks]) -> bool:
    return len(set(map(len, teams))) == 1


def _gathered(ranks: Ranks, place: Callable[[int], object]) -> list[Ranks]:
    teams: dict[object, list[int]] = {}
    for rank in sorted(ranks):
        teams.setdefault(place(rank), []).append(rank)
    return list(map(tuple, teams.values()))
