"""Running a rank again after its end, as `--check` does, either with all other ranks or alone."""

from collections.abc import Generator, Hashable, Iterator, Sequence
from typing import Any, TypeVar

from neuron_mlir.collectives.exchange import Pieces, Routine, Task
from neuron_mlir.collectives.ports import Flight, Port
from neuron_mlir.diagnostics import Error

_T = TypeVar("_T")


class Replay(Port):
    """Each op lands at the pause at which it first did, so that the run takes the same steps."""

    def __init__(self, first: Port, number: int, *, is_alone: bool) -> None:
        super().__init__(first.context, first.calls, first.core, first.world, first.exchange)
        self._first, self._number, self._is_alone = first, number, is_alone

    def name_of(self, index: int) -> Hashable:
        return self._number, super().name_of(index)

    def start(self, flight: Flight) -> None:
        if (recorded := self._first.flights.get(flight.index)) is None:
            return
        if self._is_alone:
            flight.pieces, flight.table = recorded.pieces, recorded.table
        else:
            super().start(flight)

    def is_done(self, flight: Flight) -> bool:
        done_at = self._first.flights.get(flight.index, flight).done_at
        return done_at is not None and done_at <= self.pauses

    def catch_up(self) -> Iterator[None]:
        """Yield until the ops that are due at this pause have finished."""
        if self.pauses > self._first.pauses:
            raise Error("this waits for a collective that the first run did not finish", "deadlock")
        while any(self.is_done(self.flights[index]) for index in self._tasks):
            yield

    def serve_the_rest(self) -> None:
        """A replay that stops early still owes its peers the other ops, on their first inputs."""
        for index, recorded in () if self._is_alone else self._first.flights.items():
            if index not in self.flights:
                super().start(Flight(index, recorded.source, recorded.table.copy()))

    def _finish(self, flight: Flight, pieces: Pieces) -> None:
        super()._finish(flight, pieces)
        self._first.has_news = True


class Council:
    """The ranks that replay together. All of them must make the same calls in the same order."""

    def __init__(self, ports: Sequence[Port], *, is_alone: bool) -> None:
        self._ports, self._is_alone, self._count = ports, is_alone, 0
        self.rank = ports[0].rank

    def replay_ports(self) -> list[Replay]:
        self._count += 1
        return [Replay(port, self._count, is_alone=self._is_alone) for port in self._ports]

    def poll(self, value: _T) -> Generator[None, None, dict[int, _T]]:
        """Every rank's value that is not empty. It yields until they have all come."""
        port, values = self._ports[0], {self.rank: value} if value else {}
        if self._is_alone or port.world == 1:
            return values
        self._count += 1
        send = port.exchange.sender(self._count, self.rank)
        finished: list[Any] = []

        def through_rank_0() -> Routine:
            if self.rank:
                send(0, value)
                values.update((yield 0))
                return []
            for peer in range(1, port.world):
                if given := (yield peer):
                    values[peer] = given
            for peer in range(1, port.world):
                send(peer, values)
            return []

        def finish(pieces: Pieces) -> None:
            finished.append(pieces)
            port.has_news = True

        port.exchange.start(Task(self._count, self.rank, through_rank_0(), finish))
        while not finished:
            yield
        return dict(sorted(values.items()))
