"""Races: two accesses to the same bytes, one a write, where neither ends before the other issues.

Engines overlap their own instructions, so that holds within an engine too. The exceptions are
matmuls, which reach PSUM in order, a bundle that only writes out what the last one left, and
instructions that are a reorder window apart.

Between cores, a write of what the bytes hold already gets only a warning. Production kernels
often compute one result on both cores, and both store it. Twins, which run the same bundles, may
also write the same bytes several times over: whichever is last leaves the final value. Until
they meet at a barrier, though, a read of those bytes may find any of the values.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.arch import Core, EngineType, Memory
from neuron_mlir.diagnostics import Error, KernelWarning
from neuron_mlir.machine.checks.clocks import Event
from neuron_mlir.machine.checks.findings import Findings
from neuron_mlir.machine.checks.spaces import Footprint, Space, tile_at
from neuron_mlir.numerics.operand import Operand

MOST_ACCESSES = 512
"""How many reads, and how many writes, are remembered for each stretch of a memory."""

_MOST_PAIRS = 1 << 16


class Access(NamedTuple):
    footprint: Footprint
    writes: bool
    event: Event
    is_echo: bool = False
    """A write that changed nothing, or that the other core has repeated."""


class Change(NamedTuple):
    """Which cells of an operand a write to HBM has changed."""

    operand: Operand
    cells: NDArray[np.bool_]

    def reaches(self, other: Footprint) -> bool:
        firsts = self.operand.addresses(other.space.memory).ravel()[self.cells.ravel()]
        return bool(other.holds(firsts, firsts + 1).any())


_Entries = dict[tuple[int, object], Access]
"""Of accesses on one timeline to the same bytes, only the latest can race."""


class _History:
    """The accesses to each stretch of a space that no later write has covered."""

    def __init__(self) -> None:
        self._starts = [0]
        self._stretches: list[tuple[_Entries, _Entries]] = [({}, {})]

    def unordered(self, access: Access) -> Iterator[Access]:
        """The earlier accesses whose boxes conflict with it and which it does not follow."""
        box, clock = access.footprint, access.event.clock
        first, end = bisect_right(self._starts, box.low) - 1, bisect_left(self._starts, box.high)
        for writes, reads in self._stretches[first:end]:
            for entries in (writes, reads) if access.writes else (writes,):
                for other in entries.values():
                    event = other.event
                    if other.footprint.mask & box.mask and clock[event.timeline] < event.number:
                        yield other

    def record(self, access: Access) -> None:
        box, core = access.footprint, access.event.site.core
        first, end = self._split(box.low), self._split(box.high)
        key = access.event.timeline, box.mask if box.is_solid else box
        stretches = self._stretches[first:end]
        for stretch in stretches:
            if access.is_echo:  # what it repeats stays, since a different write would race with it
                for k, a in stretch[0].items():
                    is_news = a.event.site.core != core and not a.is_echo
                    if is_news and box.holds(*a.footprint.runs).all():
                        stretch[0][k] = a._replace(is_echo=True)
            elif access.writes and box.is_solid:
                for entries in stretch:
                    for covered in [
                        k for k, a in entries.items() if not a.footprint.mask & ~box.mask
                    ]:
                        del entries[covered]
            entries = stretch[not access.writes]
            # An echo does not make this core's own earlier write harmless.
            hides_news = access.is_echo and key in entries and not entries[key].is_echo
            entries[key] = access._replace(is_echo=False) if hides_news else access
            if len(entries) > MOST_ACCESSES:
                del entries[next(iter(entries))]
        if access.writes and all(len(w) + len(r) == 1 for w, r in stretches):
            del self._starts[first + 1 : end], self._stretches[first + 1 : end]

    def _split(self, at: int) -> int:
        index = bisect_right(self._starts, at)
        if self._starts[index - 1] == at:
            return index - 1
        writes, reads = self._stretches[index - 1]
        self._starts.insert(index, at)
        self._stretches.insert(index, (writes.copy(), reads.copy()))
        return index


class Races:
    def __init__(self, model: Core, findings: Findings, *, are_twins: bool) -> None:
        self._model, self._findings, self._are_twins = model, findings, are_twins
        self._histories: defaultdict[Space, _History] = defaultdict(_History)
        self._last_users: dict[tuple[Space, EngineType, bool], Event] = {}
        self._sharing: dict[object, bool] = {}
        self._contests: deque[tuple[Access, Footprint]] = deque(maxlen=MOST_ACCESSES)
        """A twin's write, and where the other twin has put something else in no set order."""

    def add(self, access: Access, change: Change | None, *, follows_engine: bool) -> None:
        """Report its races. With `follows_engine`, it comes after its own timeline's events."""
        footprint, event = access.footprint, access.event
        if footprint.low == footprint.high:
            return
        history = self._histories[footprint.space]
        for other in history.unordered(access):
            is_behind = other.event.timeline == event.timeline and (
                follows_engine or other.event.number == event.number
            )
            overlaps = not is_behind and (
                (footprint.is_solid and other.footprint.is_solid)
                or self._share_bytes(footprint, other.footprint)
            )
            if overlaps and not self._is_harmless(access, change, other):
                self._report(access, other)
            elif overlaps and access.writes and other.writes:
                self._findings.add(
                    "duplicate-write", event.site, partial(_duplicate, access, other)
                )
                if self._are_twins and change and change.reaches(other.footprint):
                    self._contests.append((other, footprint))
        if footprint.space.kind is Memory.HBM and not access.writes:
            self._require_settled(access)
        history.record(access)

    def _share_bytes(self, one: Footprint, other: Footprint) -> bool:
        """Unrolled loops interleave the same two patterns, at the same distances, many times."""
        if one.pattern is None or other.pattern is None:
            return bool(len(one.shared_with(other)))
        key = one.pattern[0], other.pattern[0], one.pattern[1] - other.pattern[1]
        if (shares := self._sharing.get(key)) is None:
            if len(self._sharing) == _MOST_PAIRS:
                self._sharing.clear()
            shares = self._sharing[key] = bool(len(one.shared_with(other)))
        return shares

    def _require_settled(self, read: Access) -> None:
        """The history may hold only the twins' last writes, which agree and so look harmless."""
        box, event = read.footprint, read.event
        for write, rival in self._contests:
            if (
                rival.space is box.space
                and max(rival.low, box.low) < min(rival.high, box.high)
                and rival.mask & box.mask
                and write.event.site.core != event.site.core
                and not write.event.precedes(event)
                and all(len(box.shared_with(each)) for each in (write.footprint, rival))
            ):
                self._report(read, write)

    def _report(self, access: Access, other: Access) -> None:
        self._findings.add("race", access.event.site, partial(_race, access, other))

    def _is_harmless(self, access: Access, change: Change | None, other: Access) -> bool:
        if access.event.site.core == other.event.site.core:
            return False
        if change is None:
            return other.is_echo
        if access.is_echo or (self._are_twins and other.writes):
            return True
        return not change.reaches(other.footprint)

    def take_turn(self, space: Space, event: Event, *, writes: bool) -> None:
        """Report an engine that computes in `space` while one that shares its port may.

        The vendor's programs let one engine write while the other reads.
        """
        engine = event.site.engine
        if rival := self._model.rival(engine, space.kind):
            other = self._last_users.get((space, rival, writes))
            if other and not other.precedes(event):
                message = (
                    f"{event.site} uses {space.kind.name} while {other.site} may, but on this chip "
                    f"the {engine.external_name} and {rival.external_name} engines must take "
                    "turns there, whatever the addresses"
                )
                error = Error(message, "engine-conflict", event.site.source)
                error.noting("make it wait for this", other.site.source)
                self._findings.add(error.code, event.site, lambda: error)
            self._last_users[space, engine, writes] = event


def _place(access: Access, other: Access) -> str:
    footprint = access.footprint
    if footprint.space.kind is Memory.PSUM:
        return f"bank {max(footprint.low, other.footprint.low)} of PSUM"
    tile = tile_at(access.event.site, footprint, writes=access.writes)
    return footprint.space.describe(footprint.shared_with(other.footprint), tile)


def _duplicate(access: Access, other: Access) -> KernelWarning:
    message = (
        f"both cores write {_place(access, other)}, in no set order; that is harmless only "
        "while they write the same, so give each a part by nl.program_id(0)"
    )
    warning = KernelWarning(message, "duplicate-write", access.event.site.source)
    return warning.noting(f"core {other.event.site.core} does that here", other.event.site.source)


def _race(access: Access, other: Access) -> Error:
    writes, site, rival = access.writes, access.event.site, other.event.site
    place, verb = _place(access, other), "writes" if writes else "reads"
    doing = "writing" if other.writes else "reading"
    if site.core == rival.core:
        message = f"{site} {verb} {place} while {rival} may be {doing} there; no wait orders them"
        return Error(message, "race", site.source).noting(f"{rival} is here", rival.source)
    message = f"core {site.core} {verb} {place} while core {rival.core} may be {doing} there"
    error = Error(message, "core-race", site.source)
    error.noting(f"core {rival.core} does that here", rival.source)
    if writes and other.writes:
        return error.noting(
            "give each core a part of its own by nl.program_id(0), or let one write"
        )
    return error.noting("call nisa.core_barrier on both cores, between the write and the read")
