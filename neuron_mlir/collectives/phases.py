"""Each algorithm's reduce-scatter and all-gather, from one rank's point of view.

`shares` gives the chunks that each member owns. A reduce-scatter starts with every member holding
all chunks, and ends with each holding the reduction of its own. An all-gather spreads them again.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from neuron_mlir.collectives.requests import Ranks
from neuron_mlir.collectives.schedule import Chunks, Steps
from neuron_mlir.collectives.topology import holding

Shares = Mapping[int, Chunks]


def owned(shares: Shares, ranks: Iterable[int]) -> Chunks:
    return tuple(chain.from_iterable(shares[rank] for rank in ranks))


class Phases(ABC):
    @abstractmethod
    def reduce_scatter(self, steps: Steps, shares: Shares) -> None: ...

    @abstractmethod
    def all_gather(self, steps: Steps, shares: Shares) -> None: ...

    def all_reduce(self, steps: Steps, shares: Shares) -> None:
        self.reduce_scatter(steps, shares)
        self.all_gather(steps, shares)


@dataclass(frozen=True)
class Ring(Phases):
    """A chunk is folded around the ring, from its owner's successor to its owner.

    Each stop on the ring is a team. In a plain ring that is one rank. In a kangaring it is a
    primary, which does the work, and then its secondaries on the same chip.
    """

    teams: Sequence[Ranks]

    def _rotated(self, rank: int) -> list[Ranks]:
        """The rank's team, then its successor, and so on."""
        own = self.teams.index(holding(rank, self.teams))
        return [*self.teams[own:], *self.teams[:own]]

    def reduce_scatter(self, steps: Steps, shares: Shares) -> None:
        ring = self._rotated(steps.rank)
        own, successor, predecessor = ring[0], ring[1 % len(ring)][0], ring[-1][0]
        if steps.rank != own[0]:
            for team in reversed(ring):
                steps.send(own[0], owned(shares, team))
            steps.receive(own[0], shares[steps.rank])
            return
        for hop, team in enumerate(reversed(ring)):
            steps.reduce((predecessor, *own) if hop else own, owned(shares, team))
            if team != own:
                steps.send(successor, owned(shares, team))
        for secondary in own[1:]:
            steps.send(secondary, shares[secondary])

    def all_gather(self, steps: Steps, shares: Shares) -> None:
        own, *others = ring = self._rotated(steps.rank)
        primary, *secondaries = own
        if steps.rank != primary:
            steps.send(primary, shares[steps.rank])
            steps.receive(primary, owned(shares, (rank for rank in own if rank != steps.rank)))
            for team in reversed(others):
                steps.receive(primary, owned(shares, team))
            return
        for secondary in secondaries:
            steps.receive(secondary, shares[secondary])
        for secondary in secondaries:
            steps.send(secondary, owned(shares, (rank for rank in own if rank != secondary)))
        held = owned(shares, own)
        for team in reversed(others):
            steps.send(ring[1][0], held)
            steps.receive(ring[-1][0], held := owned(shares, team))
            for secondary in secondaries:
                steps.send(secondary, held)


class SingleCycleRing(Ring):
    """Whole inputs go once around the ring, and every rank folds them all in rank order."""

    def all_reduce(self, steps: Steps, shares: Shares) -> None:
        ring = [rank for (rank,) in self._rotated(steps.rank)]
        held = whole = owned(shares, shares)
        for origin in reversed(ring[1:]):
            steps.send(ring[1], held)
            steps.receive(ring[-1], held := tuple(chunk.of(origin) for chunk in whole))
        steps.fold_received(sorted(ring), whole)


@dataclass(frozen=True)
class Direct(Phases):
    """A full mesh: everyone writes to everyone, and a chunk is folded at once, in rank order."""

    members: Ranks

    def reduce_scatter(self, steps: Steps, shares: Shares) -> None:
        for peer in self.members:
            steps.send(peer, shares[peer])
        steps.reduce(sorted(self.members), shares[steps.rank])

    def all_gather(self, steps: Steps, shares: Shares) -> None:
        for peer in self.members:
            steps.send(peer, shares[steps.rank])
        for peer in self.members:
            steps.receive(peer, shares[peer])


class SingleStep(Direct):
    """An all-reduce in which every rank gets every whole input."""

    def all_reduce(self, steps: Steps, shares: Shares) -> None:
        self.reduce_scatter(steps, dict.fromkeys(shares, owned(shares, shares)))


@dataclass(frozen=True)
class Rdh(Phases):
    """Recursive halving, then doubling. A chunk is folded in a balanced tree."""

    members: Ranks

    def _rounds(self, rank: int, shares: Shares) -> list[tuple[int, Chunks, Chunks]]:
        """From the lowest bit up: the partner, what the rank keeps, and what the partner keeps."""
        own, rounds = self.members.index(rank), []
        for bit in range(len(self.members).bit_length() - 1):
            other, period = own ^ 1 << bit, 2 << bit
            kept, given = (owned(shares, self.members[i % period :: period]) for i in (own, other))
            rounds.append((self.members[other], kept, given))
        return rounds

    def reduce_scatter(self, steps: Steps, shares: Shares) -> None:
        for partner, kept, given in self._rounds(steps.rank, shares):
            steps.send(partner, given)
            steps.reduce(sorted((steps.rank, partner)), kept)

    def all_gather(self, steps: Steps, shares: Shares) -> None:
        for partner, kept, given in reversed(self._rounds(steps.rank, shares)):
            steps.send(partner, kept)
            steps.receive(partner, given)


@dataclass(frozen=True)
class TwoLevels(Phases):
    """One algorithm within each team, and another across the ranks of equal place in theirs.

    Within a team, a rank stands for its whole column, so chunks reach their owners in any group.
    """

    teams: Sequence[Ranks]
    within: Phases
    across: Phases

    def _levels(self, rank: int, shares: Shares) -> tuple[Shares, Shares]:
        team, columns = holding(rank, self.teams), list(zip(*self.teams, strict=True))
        within = {r: owned(shares, column) for r, column in zip(team, columns, strict=True)}
        return within, {peer: shares[peer] for peer in columns[team.index(rank)]}

    def reduce_scatter(self, steps: Steps, shares: Shares) -> None:
        within, across = self._levels(steps.rank, shares)
        self.within.reduce_scatter(steps, within)
        self.across.reduce_scatter(steps, across)

    def all_gather(self, steps: Steps, shares: Shares) -> None:
        within, across = self._levels(steps.rank, shares)
        self.across.all_gather(steps, across)
        self.within.all_gather(steps, within)


class Hierarchy(TwoLevels):
    """Its teams are nodes, and the middle of an all-reduce is an all-reduce across them."""

    def all_reduce(self, steps: Steps, shares: Shares) -> None:
        within, across = self._levels(steps.rank, shares)
        self.within.reduce_scatter(steps, within)
        self.across.all_reduce(steps, across)
        self.within.all_gather(steps, within)


class ChipMesh(TwoLevels):
    """A mesh of whole chips. In an all-gather, one link carries all that a chip has for another."""

    def all_gather(self, steps: Steps, shares: Shares) -> None:
        chip = holding(steps.rank, self.teams)
        own, place = self.teams.index(chip), chip.index(steps.rank)

        def served_from(index: int) -> list[Ranks]:
            """The other chips that the rank at this place of its chip deals with."""
            others = (pair for pair in enumerate(self.teams) if pair[0] != own)
            return [team for number, team in others if (number + own) % len(chip) == index]

        self.within.all_gather(steps, shares)
        for team in served_from(place):
            steps.send(team[place], owned(shares, chip))
        for team in served_from(place):
            steps.receive(team[place], owned(shares, team))
        fetched = {r: owned(shares, chain(*served_from(i))) for i, r in enumerate(chip)}
        self.within.all_gather(steps, fetched)
