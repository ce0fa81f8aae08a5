"""Where a job's ranks run. `World` has them all in this process."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeVar

from neuron_mlir.collectives.exchange import Exchange
from neuron_mlir.collectives.signatures import with_stances
from neuron_mlir.diagnostics import Error
from neuron_mlir.limits import Limit
from neuron_mlir.sources import Stack

_T = TypeVar("_T")

Stalls = Mapping[int, list[tuple[str, Stack]]]
"""For each rank that has not ended, what it waits for and where."""


class World:
    def __init__(self, size: int) -> None:
        if size < 1:
            raise Error(f"a job has at least one rank, not {size}", "usage")
        Limit.ranks.require(size, "this job has the size")
        self.size = size
        self.ranks: Sequence[int] = range(size)
        """Those of this process."""
        self.exchange = Exchange()

    @contextmanager
    def job(self) -> Iterator[None]:
        """Holds all that the ranks do together, so that none waits for one that has failed."""
        yield

    def gather(self, values: Mapping[int, _T]) -> dict[int, _T]:
        """The value of every rank, from those of this process."""
        return dict(values)

    def wait(self, has_news: Callable[[], bool], stalls: Callable[[], Stalls]) -> None:
        """Move the collectives on until one has finished. Raises if none ever will."""
        self.exchange.advance()
        if not has_news():
            raise deadlock(stalls(), self.size)


def deadlock(stalls: Stalls, size: int) -> Error:
    stalls = {rank: own for rank, own in stalls.items() if own}  # the rest have run to their end
    stances: dict[tuple[str, Stack], list[int]] = {}
    for rank in sorted(stalls):
        for stall in stalls[rank]:
            stances.setdefault(stall, []).append(rank)
    message = f"deadlock: {len(stalls)} of {size} ranks wait for each other in collectives"
    error = Error(message, "deadlock", next(iter(stances))[1])
    error = with_stances(error, stances, "{ranks} wait{s} {text}")
    return error.noting("ranks must call the collectives that they share in the same order")
