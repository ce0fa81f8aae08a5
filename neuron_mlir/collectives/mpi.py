"""A world of one rank in each process of `mpiexec`.

All traffic is point to point, under a tag for each job. Every process ends a job by telling all
others, with its error if it has one, so a failure reaches whoever waits. A process that has waited
a while says how many messages it has sent and received. When all have said so or ended, and the
counts match for every pair, nothing is under way and they are deadlocked (Mattern's channel
counting).
"""

import atexit
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

from neuron_mlir.collectives.exchange import Exchange, Message
from neuron_mlir.collectives.worlds import Stalls, World, deadlock
from neuron_mlir.diagnostics import Error

_T = TypeVar("_T")

_SHORTEST_SLEEP, _LONGEST_SLEEP, _PATIENCE = 1e-5, 5e-3, 0.1  # seconds


class _Value(NamedTuple):
    value: Any


class _Idle(NamedTuple):
    sent: Counter[int]
    received: Counter[int]
    stalls: Stalls


class _End(NamedTuple):
    sent: Counter[int]
    error: Error | None
    can_report: bool = True
    has_exited: bool = False


class _PeerFailedError(Exception):
    pass


class MpiWorld(World):
    def __init__(self, mpi: Any, comm: Any) -> None:
        super().__init__(comm.size)
        self._mpi, self._comm = mpi, comm
        self.rank: int = comm.rank
        self.ranks = [self.rank]
        self._peers = [rank for rank in range(self.size) if rank != self.rank]
        self._tag = 0
        self._exited: Error | None = None
        self.echo: Error | None = None
        """The last job's error, if another process is the one to report it."""

    @contextmanager
    def job(self) -> Iterator[None]:
        if self._exited:
            raise self._exited
        self._begin()
        try:
            yield
        except _PeerFailedError:
            self._end(_End(self._sent, None))
        except Error as error:
            self._end(_End(self._sent, error))
        except BaseException as failure:
            notice = Error(f"rank {self.rank} fails with {failure!r}", "unmatched-ranks")
            self._end(_End(self._sent, notice, can_report=False))
            raise
        else:
            self._end(_End(self._sent, None))
        ends = [self._ends[rank] for rank in range(self.size)]
        if first := next((end.error for end in ends if end.error), None):
            reporter = next(rank for rank, end in enumerate(ends) if end.can_report)
            self.echo = None if reporter == self.rank else first
            raise first

    def leave(self) -> None:
        """Answer a job that others may yet begin."""
        if not self._exited:
            self._begin()
            message = f"the process of rank {self.rank} ends without joining this job"
            error = Error(message, "unmatched-ranks")
            self._end(_End(self._sent, error, can_report=False, has_exited=True))

    def gather(self, values: Mapping[int, _T]) -> dict[int, _T]:
        self._values[self.rank] = values[self.rank]
        self._tell_all(_Value(values[self.rank]))
        for _ in self._until(lambda: len(self._values) == self.size):
            self._require_no_failure()
        return dict(sorted(self._values.items()))

    def wait(self, has_news: Callable[[], bool], stalls: Callable[[], Stalls]) -> None:
        def is_over() -> bool:
            self.exchange.advance()
            return has_news()

        for waited in self._until(is_over):
            self._require_no_failure()
            told = self._idle.get(self.rank)
            if told and told[:2] == (self._sent, self._received):
                self._require_no_deadlock()
            elif waited > _PATIENCE:
                self._idle[self.rank] = _Idle(self._sent.copy(), self._received.copy(), stalls())
                self._tell_all(self._idle[self.rank])

    def _begin(self) -> None:
        self._tag = (self._tag + 1) % 32768  # the least that MPI guarantees
        self.exchange = Exchange(self._forward)
        self._sent: Counter[int] = Counter()
        self._received: Counter[int] = Counter()
        self._values: dict[int, Any] = {}
        self._idle: dict[int, _Idle] = {}
        self._ends: dict[int, _End] = {}
        self._requests: list[Any] = []

    def _end(self, end: _End) -> None:
        self._ends[self.rank] = end
        self._tell_all(end)
        for _ in self._until(lambda: len(self._ends) == self.size and not self._requests):
            pass
        self._exited = next((end.error for end in self._ends.values() if end.has_exited), None)

    def _forward(self, message: Message) -> None:
        if message.target == self.rank:
            self.exchange.deliver(message)
        else:
            self._sent[message.target] += 1
            self._requests.append(self._comm.isend(message, message.target, self._tag))

    def _tell_all(self, notice: object) -> None:
        self._requests += [self._comm.isend(notice, peer, self._tag) for peer in self._peers]

    def _until(self, is_over: Callable[[], bool]) -> Iterator[float]:
        """Take in messages. Whenever none is there, yield the seconds since the last, and sleep.

        MPI's own waits spin, which starves the other ranks on a small machine.
        """
        since = time.monotonic()
        while not is_over():
            if self._take():
                since = time.monotonic()
                continue
            self._requests = [request for request in self._requests if not request.test()[0]]
            yield (waited := time.monotonic() - since)
            time.sleep(min(max(waited / 4, _SHORTEST_SLEEP), _LONGEST_SLEEP))

    def _take(self) -> bool:
        status = self._mpi.Status()
        if not self._comm.iprobe(self._mpi.ANY_SOURCE, self._tag, status):
            return False
        match item := self._comm.recv(source=(peer := status.source), tag=self._tag):
            case Message():
                self._received[peer] += 1
                self.exchange.deliver(item)
            case _Value():
                self._values[peer] = item.value
            case _Idle():
                self._idle[peer] = item
            case _End():
                self._ends[peer] = item
        return True

    def _require_no_failure(self) -> None:
        if any(end.error for end in self._ends.values()):
            raise _PeerFailedError

    def _require_no_deadlock(self) -> None:
        idle = {rank: state for rank, state in self._idle.items() if rank not in self._ends}
        sent = {rank: state.sent for rank, state in idle.items()}
        sent |= {rank: end.sent for rank, end in self._ends.items()}
        if len(sent) == self.size and all(
            sent[source][target] == state.received[source]
            for target, state in idle.items()
            for source in sent
        ):
            raise deadlock({rank: state.stalls[rank] for rank, state in idle.items()}, self.size)


@cache
def mpi_world() -> MpiWorld:
    try:
        mpi, pkl5 = import_module("mpi4py.MPI"), import_module("mpi4py.util.pkl5")
    except (ImportError, RuntimeError) as reason:
        problem = str(reason).partition("\n")[0]
        fix = 'install neuron-mlir[mpi], and an MPI library such as "mpich"'
        raise Error(f"MPI is not available ({problem}); {fix}", "usage") from None
    world = MpiWorld(mpi, pkl5.Intracomm(mpi.COMM_WORLD.Dup()))
    atexit.register(world.leave)
    return world
