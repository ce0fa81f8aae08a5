"""Finding out whether foreign data matters, by running again with other bytes in its place.

Kernels compute on unwritten data and then mask or drop it, which is legal. No shadow bit can tell
that from a fault without a rule for every operator, but a replay can: if the outputs and every
index and branch come out the same for NaN, a huge number and zero, the data did not matter. If
they differ, bisection finds the read that made the difference. Its line is then set aside, as
zeros, and the search goes on among the others.

Collectives carry such data to other ranks, so the ranks of a job replay together. A rank that has
failed cannot wait for the others, and replays alone with what its collectives first gave it.
"""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from neuron_mlir.arch import COMMON, Memory
from neuron_mlir.collectives.replays import Council
from neuron_mlir.diagnostics import Error, Errors, KernelWarning
from neuron_mlir.machine.checks.checked import Checker
from neuron_mlir.machine.checks.events import ClockedExecution, EpochExecution
from neuron_mlir.machine.checks.observed_run import (
    ObservedCore,
    ObservedExecution,
    Poison,
    RunObserver,
    Streams,
)
from neuron_mlir.machine.checks.ownership import Foreign, Origin, bytes_of_cells
from neuron_mlir.machine.collectives import Link, cores_of_job
from neuron_mlir.machine.execution import Execution
from neuron_mlir.machine.hbm import Hbm, describe_region
from neuron_mlir.machine.schedules import Branches, run_with_pauses
from neuron_mlir.sources import Stack, past_returns
from neuron_mlir.wire.image import Image, TileInfo

_D = TypeVar("_D", Error, KernelWarning)


class _Read(NamedTuple):
    rank: int
    number: int
    line: object


_Reads = list[_Read]

_HUGE = 0x7B
"""As every byte of a number of any type, it makes that large, finite and positive."""


class _Effect(NamedTuple):
    """What foreign data changed, and where."""

    what: str
    source: Stack = ()
    extent: str = ""


class _Diverged(Exception):
    pass


def run_checked(
    image: Image,
    streams: Sequence[Streams],
    links: Sequence[Link],
    hbm: Hbm,
    schedule: int | None,
    *,
    is_strict: bool,
) -> Generator[None, None, Branches]:
    """Run on `hbm`. Races and foreign data that matters are errors if it `is_strict`.

    Only then does it doubt waits that the compiler has just made.
    """
    trusts_waits, failure = image.is_ordered and not is_strict, None
    hbm.keep_start()
    checker = Checker(image, streams, hbm, trusts_waits=trusts_waits)
    cores: list[Execution] = []
    for number, engines in enumerate(streams):
        core = ObservedCore(image, number, checker, cores_of_job(links))
        if not trusts_waits:
            cores.append(ClockedExecution(core, engines, checker))
        elif len(streams) > 1:
            cores.append(EpochExecution(core, engines, checker))
        else:
            cores.append(ObservedExecution(core, engines))
    for link in links:
        link.port.records = True
    try:
        branches = yield from run_with_pauses(cores, links, schedule)
    except Error as error:
        failure = error
    del cores
    yield from _Replays(image, streams, links, schedule, checker, failure).judge()
    checker.findings.report(failure, is_strict=is_strict)
    return branches


class _Replay(RunObserver):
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
    first: Checker
    failure: Error | None

    def __post_init__(self) -> None:
        ports = [link.port for link in self.links]
        self._council = Council(ports, is_alone=self.failure is not None)

    def judge(self) -> Generator[None, None, None]:
        """Add to the first run's findings: foreign data that matters, and its own odd values."""
        own = [
            (number, tuple(read.site.source) or str(read.site), read.origin is Origin.inherited)
            for number, read in self.first.foreign.items()
        ]
        inherited: _Reads = []
        unowned: _Reads = []
        for rank, reads in (yield from self._council.poll(own)).items():
            for number, line, is_inherited in reads:
                (inherited if is_inherited else unowned).append(_Read(rank, number, line))
        for reads_, describe in ((unowned, _error), (inherited, _inheritance)):
            for read, effect in (yield from self._culprits(reads_, screens=reads_ is unowned)):
                self.first.findings.add("foreign", read.site, partial(describe, read, effect))
        self.first.findings.found |= self.first.values.found

    def _culprits(
        self, reads: _Reads, *, screens: bool
    ) -> Generator[None, None, list[tuple[Foreign, _Effect]]]:
        """For each line whose reads matter, the first of them, if it is this rank's."""
        if not reads:
            return []
        huge, _ = yield from self._effect(dict.fromkeys(reads, _HUGE), self.first.hbm, screens)
        zero, calm = yield from self._effect(
            zeros := dict.fromkeys(reads, 0), self.first.hbm, screens
        )
        # A NaN hides all others, so they are tried among zeros, unless those take another path.
        usual, rest, tries = (
            (calm, zeros, (None, _HUGE)) if calm else (self.first.hbm, {}, (_HUGE, 0))
        )
        culprits = []

        def effect_of(some: _Reads, byte: int | None) -> Generator[None, None, _Effect | None]:
            return (yield from self._effect(rest | dict.fromkeys(some, byte), usual))[0]

        for _ in range(Errors.MOST if huge or zero else 0):
            for byte in tries if reads else ():
                if effect := (yield from effect_of(reads, byte)):
                    break
            else:
                break
            harmless, enough = 0, len(reads)
            while enough - harmless > 1:
                middle = (harmless + enough) // 2
                if found := (yield from effect_of(reads[:middle], byte)):
                    enough, effect = middle, found
                else:
                    harmless = middle
            rank, number, line = reads[enough - 1]
            if rank == self._council.rank:
                culprits.append((self.first.foreign[number], effect))
            reads = [read for read in reads if read.line != line]
        return culprits

    def _effect(
        self, bytes_: Mapping[_Read, int | None], usual: Hbm, screens: bool = False
    ) -> Generator[None, None, tuple[_Effect | None, Hbm | None]]:
        """What changes from `usual` when reads find these bytes; None stands for what they did.

        Also the memory that it leaves, if every rank has kept to its first path. If it `screens`,
        the warnings about values must recur.
        """
        poison = dict(self.first.poison)
        for (rank, number, _), byte in bytes_.items():
            if rank == self._council.rank and byte is not None:
                poison[number] = self.first.foreign[number], byte
        replay = _Replay(self.first.hbm.as_at_start(), poison, self.first)
        detour = yield from self._replay(replay)
        if screens and not detour:
            found = self.first.values.found
            self.first.values.found = {
                key: found[key] for key in found if key in replay.values.found
            }
        own = detour or (None if self.failure else _changed_output(usual, replay.hbm))
        outcomes = yield from self._council.poll((own, detour))
        others = (e._replace(what=f"{e.what} on rank {r}") for r, (e, _) in outcomes.items() if e)
        has_strayed = any(detour for _, detour in outcomes.values())
        return own or next(others, None), None if has_strayed else replay.hbm

    def _replay(self, replay: _Replay) -> Generator[None, None, _Effect | None]:
        """Where it leaves the first run's path, if it does."""
        cores = [
            ObservedExecution(
                ObservedCore(self.image, number, replay, cores_of_job(self.links)), engines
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
        if (failure and failure.code) != (self.failure and self.failure.code):
            error_ = failure or self.failure
            return _Effect("an index", error_.stack if error_ else ())
        return None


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
