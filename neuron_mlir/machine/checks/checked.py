"""The first run of a check: it keeps the owners and the accesses, and logs each foreign read."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from neuron_mlir.arch import HBM
from neuron_mlir.machine.checks.clocks import Event
from neuron_mlir.machine.checks.findings import Findings
from neuron_mlir.machine.checks.observed_operands import Chosen, ObservedOperand
from neuron_mlir.machine.checks.observed_run import RunObserver, Streams
from neuron_mlir.machine.checks.ownership import Foreign, Origin, Ownership
from neuron_mlir.machine.checks.races import Access, Change, Races
from neuron_mlir.machine.checks.spaces import Footprint, Rows
from neuron_mlir.machine.hbm import Hbm
from neuron_mlir.numerics.casts import Bits
from neuron_mlir.numerics.operand import FRESH
from neuron_mlir.wire.image import Image

_UNAWAITED = 0
"""The timeline of transfers that no bundle waits for."""


class Checker(RunObserver):
    def __init__(
        self, image: Image, streams: Sequence[Streams], hbm: Hbm, *, trusts_waits: bool
    ) -> None:
        """If it `trusts_waits`, it looks for races only between cores."""
        self.foreign: dict[int, Foreign] = {}
        """By the number of the read."""
        self._poison: dict[int, tuple[Foreign, int]] = {}
        super().__init__(hbm, self._poison)
        first, last = image.cores[0], image.cores[-1]
        are_twins = (first.streams, first.queues) == (last.streams, last.queues)
        self.findings, self._ownership = Findings(), Ownership()
        self.races = Races(image.arch.core, self.findings, are_twins=are_twins)
        self.accesses: list[tuple[Footprint, bool, Change | None]] = []
        """Those of the bundle at work, whose event may not be known yet."""
        self._has_two_cores, self._trusts_waits = len(streams) > 1, trusts_waits
        self._replaced: Bits | None = None
        names = [
            (core, name)
            for core, engines in enumerate(streams)
            for name in (
                *((engine, part) for engine in engines for part in ("compute", "sequencer")),
                *image.cores[core].queues,
                *{wait.semaphore for steps in engines.values() for s in steps for wait in s.waits},
            )
        ]
        self.timelines = {name: number for number, name in enumerate(names, _UNAWAITED + 1)}
        self.events: Counter[int] = Counter()

    def read(self, operand: ObservedOperand, rows: Rows | None) -> Bits:
        if self._may_race(operand):
            self.accesses.append((operand.footprint_of(rows), False, None))
        if foreign := self._ownership.read(self.site, operand, rows):
            self.foreign[self.reads + 1] = foreign
            if foreign.origin is Origin.unwritten:  # whatever an earlier tile has left there
                self._poison[self.reads + 1] = foreign, FRESH
        return super().read(operand, rows)

    def before_write(self, operand: ObservedOperand) -> None:
        is_shared = self._has_two_cores and operand.space.kind is HBM
        self._replaced = operand.inner.cells.copy() if is_shared else None

    def write(self, operand: ObservedOperand, rows: Rows | None, chosen: Chosen | None) -> None:
        if self._may_race(operand):
            old, cells = self._replaced, operand.inner
            change = None if old is None else Change(cells, np.asarray(old != cells.cells))
            self.accesses.append((operand.footprint_of(rows), True, change))
        self._ownership.write(self.site, operand, rows, chosen)
        super().write(operand, rows, chosen)

    def _may_race(self, operand: ObservedOperand) -> bool:
        return not self._trusts_waits or (self._has_two_cores and operand.space.kind is HBM)

    def timeline_of(self, core: int, name: object) -> int:
        return self.timelines.get((core, name), _UNAWAITED)

    def look_for_races(self, event: Event, *, follows_engine: bool = False) -> None:
        """Among the accesses of the bundle at work, which it then forgets."""
        for footprint, writes, change in self.accesses:
            is_echo = change is not None and not change.cells.any()
            access = Access(footprint, writes, event, is_echo)
            self.races.add(access, change, follows_engine=follows_engine)
        self.accesses.clear()
