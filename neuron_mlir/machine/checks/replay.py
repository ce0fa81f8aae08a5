"""Finding out whether foreign data matters, by running again with other bytes in its place.

Kernels compute on unwritten data and then mask or drop it, which is legal. No shadow bit can tell
that from a fault without a rule for every operator, but a replay can: if the outputs and every
index and branch come out the same for NaN, a huge number and zero, the data did not matter. If
they differ, bisection finds the read that made the difference.

Collectives carry such data to other ranks, so the ranks of a job replay together. A rank that has
failed cannot wait for the others, and replays alone with what its collectives first gave it.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from neuron_mlir.arch import COMMON, Memory
from neuron_mlir.collectives.replays import Council
from neuron_mlir.diagnostics import Error, KernelWarning, Stack, past_returns
from neuron_mlir.machine.checks.checked import CheckedExecution, Checker
from neuron_mlir.machine.checks.ownership import Foreign, Origin, bytes_of_cells
from neuron_mlir.machine.checks.watch import Poison, Streams, Watch, WatchedCore, WatchedExecution
from neuron_mlir.machine.collectives import Link, cores_of_job
from neuron_mlir.machine.hbm import Hbm, describe_region
from neuron_mlir.machine.schedules import Branches, run_with_pauses
from neuron_mlir.wire.image import Image, TileInfo

_D = TypeVar("_D", Error, KernelWarning)
_Reads = list[tuple[int, int]]
"""Each is a rank, and the number of one of its reads."""

_OTHER_BYTES = (0x7B, 0x00)
"""The first makes a large, finite, positive number of every type."""
_RACES = ("race", "core-race", "engine-conflict")


class _Effect(NamedTuple):
    """What foreign data changed, and where."""

    what: str
    source: Stack = ()
    extent: str = ""


class _Diverged(Exception):
    pass


def run_checked(
    image: Image, streams: Sequence[Streams], links: Sequence[Link], hbm: Hbm, schedule: int | None
) -> Generator[None, None, Branches]:
    """Run on `hbm`. Raise for a race, or for foreign data that matters; warn of the rest."""
    before, checker, failure = hbm.copy(), Checker(image, streams, hbm), None
    cores = [
        CheckedExecution(WatchedCore(image, number, checker, cores_of_job(links)), engines, checker)
        for number, engines in enumerate(streams)
    ]
    for link in links:
        link.port.records = True
    try:
        branches = yield from run_with_pauses(cores, links, schedule)
    except Error as error:
        if error.code in _RACES:
            raise
        failure = error
    del cores
    replays = _Replays(image, streams, links, schedule, before, checker, failure)
    warnings = yield from replays.judge()
    for warning in (*checker.races.duplicates.values(), *warnings):
        warning.issue()
    if failure:
        raise failure
    return branches


class _Replay(Watch):
    def __init__(self, hbm: Hbm, poison: Poison, first: Checker) -> None:
        super().__init__(hbm, poison)
        self._expected = first.decisions

    def decide(self, what: str, value: object) -> None:
        """Stop at the first other decision, after which the reads would no longer line up."""
        super().decide(what, value)
        count = len(self.decisions)
        if count <= len(self._expected) and self._expected[count - 1][2] != self.decisions[-1][2]:
            raise _Diverged(_Effect(what, self.site.source))


@dataclass
class _Replays:
    image: Image
    streams: Sequence[Streams]
    links: Sequence[Link]
    schedule: int | None
    before: Hbm
    first: Checker
    failure: Error | None

    def __post_init__(self) -> None:
        ports = [link.port for link in self.links]
        self._council = Council(ports, is_alone=self.failure is not None)
        self._warnings = dict(self.first.warnings)

    def judge(self) -> Generator[None, None, list[KernelWarning]]:
        """The warnings that hold whatever the foreign data is. Raises if any of it matters."""
        own = {n: read.origin is Origin.inherited for n, read in self.first.foreign.items()}
        inherited: _Reads = []
        unowned: _Reads = []
        for rank, reads in (yield from self._council.poll(own)).items():
            for number, is_inherited in reads.items():
                (inherited if is_inherited else unowned).append((rank, number))
        if finding := (yield from self._finding(unowned, screens=True)):
            raise _error(*finding)
        warnings = list(self._warnings.values())
        finding = yield from self._finding(inherited, screens=False)
        return [*warnings, _inheritance(*finding)] if finding else warnings

    def _finding(
        self, reads: _Reads, *, screens: bool
    ) -> Generator[None, None, tuple[Foreign, _Effect] | None]:
        """The first read that matters, and its effect, if that read is this rank's."""
        for byte in _OTHER_BYTES if reads else ():
            if effect := (yield from self._effect(reads, byte, screens=screens)):
                break
        else:
            return None
        harmless, enough = 0, len(reads)
        while enough - harmless > 1:
            middle = (harmless + enough) // 2
            if found := (yield from self._effect(reads[:middle], byte)):
                enough, effect = middle, found
            else:
                harmless = middle
        rank, number = reads[enough - 1]
        return (self.first.foreign[number], effect) if rank == self._council.rank else None

    def _effect(
        self, reads: _Reads, byte: int, *, screens: bool = False
    ) -> Generator[None, None, _Effect | None]:
        """What changes when these reads find `byte`. If it `screens`, warnings must recur."""
        own = [number for rank, number in reads if rank == self._council.rank]
        effects = yield from self._council.poll((yield from self._replay(own, byte, screens)))
        if effect := effects[self._council.rank]:
            return effect
        others = (e._replace(what=f"{e.what} on rank {r}") for r, e in effects.items() if e)
        return next(others, None)

    def _replay(
        self, reads: list[int], byte: int, screens: bool
    ) -> Generator[None, None, _Effect | None]:
        poison = {**self.first.poison, **{n: (self.first.foreign[n], byte) for n in reads}}
        replay = _Replay(self.before.copy(), poison, self.first)
        cores = [
            WatchedExecution(
                WatchedCore(self.image, number, replay, cores_of_job(self.links)), engines
            )
            for number, engines in enumerate(self.streams)
        ]
        ports, failure = self._council.replay_ports(), None
        links = [link._replace(port=port) for link, port in zip(self.links, ports, strict=True)]
        try:
            for _ in run_with_pauses(cores, links, self.schedule):
                for port in ports:
                    yield from port.catch_up()
        except _Diverged as divergence:
            effect: _Effect = divergence.args[0]
            return effect
        except Error as error:
            failure = error
        finally:
            for port in ports:
                port.serve_the_rest()
        if screens:
            self._warnings = {k: w for k, w in self._warnings.items() if k in replay.warnings}
        if (failure and failure.code) != (self.failure and self.failure.code):
            error_ = failure or self.failure
            return _Effect("an index", error_.stack if error_ else ())
        return None if failure else _changed_output(self.first.hbm, replay.hbm)


def _changed_output(first: Hbm, second: Hbm) -> _Effect | None:
    others = second.outputs()
    for name, array in first.outputs().items():
        differs = (bytes_of_cells(array) != bytes_of_cells(others[name])).any(axis=-1)
        if differs.any():
            number = name.removeprefix("result")
            what = f"result {number}" if number.isdecimal() else f"the argument {name!r}"
            return _Effect(what, extent=f" ({describe_region(differs)})")
    return None


def _region(read: Foreign) -> str:
    operand = read.operand
    addresses = operand.addresses(operand.space.memory)
    each_byte = np.add.outer(addresses, np.arange(operand.dtype.size))
    return operand.space.describe(each_byte[read.mask(addresses.shape)], read.tile)


def _error(read: Foreign, effect: _Effect) -> Error:
    outcome = f"that data reaches {effect.what}{effect.extent}"
    if read.writer:
        message = f"this reads {_region(read)} after {read.writer[0]} overwrote it, and {outcome}"
        error = Error(message, "overwritten-tile", read.site.source)
        return _placements(error, read, effect).noting("move one of them, or read this one sooner")
    message = f"this reads {_region(read)}, where nothing has written, and {outcome}"
    error = _placements(Error(message, "uninitialised", read.site.source), read, effect)
    return error.noting("write it first, with nisa.memset if need be, or use only the written part")


def _inheritance(read: Foreign, effect: _Effect) -> KernelWarning:
    assert read.writer
    message = (
        f"this reads {_region(read)}, which only {read.writer[0]} at the same address has written, "
        f"and that data reaches {effect.what}; use a view of one tile, so that the compiler sees it"
    )
    return _placements(KernelWarning(message, "inherited-data", read.site.source), read, effect)


def _placements(diagnostic: _D, read: Foreign, effect: _Effect) -> _D:
    def placed(tile: TileInfo) -> str:
        byte = tile.origin - COMMON.statebuf.first_usable * (tile.memory is Memory.SBUF)
        where = f", at address ({tile.partitions.start}, {byte}) of {tile.memory.name}"
        return f"{tile} is allocated here{where * tile.is_manual}"

    if read.tile:
        diagnostic.noting(placed(read.tile), past_returns(read.tile.source))
    else:
        diagnostic.noting("it is allocated here", read.operand.space.source)
    if read.writer:
        tile, site = read.writer
        diagnostic.noting(placed(tile), past_returns(tile.source))
        diagnostic.noting("and it is written here", site.source)
    return diagnostic.noting(f"it becomes {effect.what} here", effect.source)
