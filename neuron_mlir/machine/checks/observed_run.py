"""A run in which every access passes a listener, which may change what foreign data reads as."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from neuron_mlir.arch import EngineType, Memory
from neuron_mlir.diagnostics import KernelWarning
from neuron_mlir.machine.checks import values
from neuron_mlir.machine.checks.findings import Findings
from neuron_mlir.machine.checks.observed_operands import Chosen, ObservedOperand
from neuron_mlir.machine.checks.ownership import Foreign, bytes_of_cells
from neuron_mlir.machine.checks.spaces import Rows, Site, Space
from neuron_mlir.machine.core import Core
from neuron_mlir.machine.execution import Engine, Execution, Work
from neuron_mlir.machine.hbm import Hbm
from neuron_mlir.machine.streams import Step
from neuron_mlir.numerics import operations
from neuron_mlir.numerics.activation import Activation
from neuron_mlir.numerics.casts import Bits, Floats
from neuron_mlir.numerics.operand import Bytes, Locate, Operand
from neuron_mlir.wire.guards import Guard
from neuron_mlir.wire.image import Image
from neuron_mlir.wire.opcode import Decoded

Streams = dict[EngineType, list[Step]]

Poison = Mapping[int, tuple[Foreign, int]]
"""For the reads with these numbers, the byte that their foreign data is to consist of."""


_new_site = partial(tuple.__new__, Site)  # twice as fast as its constructor, twice for each bundle


class _Misses(NamedTuple):
    site: Site
    offsets: Bits
    missed: Chosen


class RunObserver:
    """Numbers the reads of a run, and keeps what the run decides and what it deserves a word on."""

    site: Site

    def __init__(self, hbm: Hbm, poison: Poison) -> None:
        self.hbm, self.poison = hbm, poison
        self.reads = 0
        self.decisions: list[tuple[str, Site, int]] = []
        self.values = Findings()
        """What only this run's values give cause for."""
        self._rounded: dict[object, values.Finding] = {}
        """For each line, a result that matters if it is stored as an integer."""
        self._misses: dict[int, _Misses] = {}
        """For each core, what its last gather has not found so far."""
        self.spaces: dict[int, Space] = {}
        """By the identity of their bytes."""
        interface = hbm.interface
        given = {*interface.constants, *interface.arguments}
        for number, variable in interface.variables.items():
            pitch = variable.dtype.size * (variable.shape[-1] if len(variable.shape) > 1 else 1)
            is_given = number in given
            source = interface.sources.get(number, ())
            self.add(Space(hbm.variables[number], Memory.HBM, pitch, variable, source, is_given))

    def add(self, space: Space) -> None:
        self.spaces[id(space.memory)] = space

    def read(self, operand: ObservedOperand, rows: Rows | None) -> Bits:
        self.reads += 1
        cells = operand.inner.cells
        if entry := self.poison.get(self.reads):
            cells, (foreign, byte) = cells.copy(), entry
            np.copyto(bytes_of_cells(cells), np.uint8(byte), where=foreign.mask(cells.shape))
        return cells

    def before_write(self, operand: ObservedOperand) -> None:
        pass

    def write(self, operand: ObservedOperand, rows: Rows | None, chosen: Chosen | None) -> None:
        if self._rounded and operand.dtype.is_integer:
            self.warn(self._rounded.pop(self.site.source, None))

    def widened(self, operand: ObservedOperand, bits: Bits, floats: Floats) -> Floats:
        if operand.dtype.size == floats.itemsize:
            self.warn(values.rounded_integer(bits, operand.dtype, floats))
        return floats.view(self._integers)

    @cached_property
    def _integers(self) -> type[values.Integers]:
        def on_rounding(finding: values.Finding) -> None:
            self._rounded.setdefault(self.site.source, finding)

        return values.Integers.reporting_to(on_rounding)

    def gather(self, offsets: Bits, hits: Chosen, *, is_continued: bool) -> None:
        earlier = self._misses.get(self.site.core)
        if is_continued and earlier and earlier.missed.shape == hits.shape:
            earlier.missed[hits] = False
            return
        self.settle_gathers(self.site.core)
        if not is_continued:  # by itself, a gather that skips is meant to
            self._misses[self.site.core] = _Misses(self.site, offsets, ~hits)

    def settle_gathers(self, core: int | None = None) -> None:
        for own in list(self._misses) if core is None else self._misses.keys() & {core}:
            site, offsets, missed = self._misses.pop(own)
            self.warn(values.stray_index(offsets, missed), site)

    def decide(self, what: str, value: object) -> None:
        digest = hash(value.tobytes() if isinstance(value, np.ndarray) else value)
        self.decisions.append((what, self.site, digest))

    def warn(self, finding: values.Finding | None, site: Site | None = None) -> None:
        if finding:
            site = site or self.site
            self.values.add(finding[1], site, partial(KernelWarning, *finding, site.source))


class ObservedCore(Core):
    def __init__(self, image: Image, number: int, observer: RunObserver, among: int) -> None:
        super().__init__(image, image.cores[number], observer.hbm, among)
        self.number, self.observer = number, observer
        for kind, memory in self.memories.items():
            pitch = self.model.on_chip(kind).partition_step
            observer.add(Space(memory.bytes, kind, pitch, core=number))

    def bind(self, memory: Bytes, locate: Locate) -> Operand:
        return ObservedOperand(self.observer, self.observer.spaces[id(memory)], locate)

    def note_decision(self, what: str, value: object) -> None:
        self.observer.decide(what, value)

    def note_counts(self, guard: Guard, counts: Bits | int) -> None:
        if problem := guard.broken_by(counts):
            self.observer.warn((f"{problem}; it reaches another part of the tensor", "stray-index"))

    def note_gather(self, offsets: Bits, hits: Chosen, *, is_continued: bool) -> None:
        self.observer.gather(offsets, hits, is_continued=is_continued)

    def note_rows(self, i: Decoded, side: str, indices: Bits, rows: Operand) -> None:
        self.observer.warn(values.picked_rows(i, side, indices, rows))

    def note_activation(
        self, function: Activation, src: Operand, stages: list[operations.Stage]
    ) -> None:
        if function.accurate_range:
            self.observer.warn(values.activation_range(function, operations.staged(src, stages)))


class ObservedExecution(Execution):
    """Tells the observer which bundle is at work."""

    core: ObservedCore

    def site(self, engine: Engine, index: int) -> Site:
        core, iterations = self.core, engine.open_iterations and engine.iterations_at(index)
        return _new_site((core.number, core.program, engine.type, index, iterations))

    def finish(self) -> None:
        super().finish()
        self.core.observer.settle_gathers()

    def issue(self, engine: Engine) -> None:
        self.core.observer.site = self.site(engine, engine.next)
        super().issue(engine)

    def _finish(self, work: Work) -> None:
        observer = self.core.observer
        issuing, observer.site = observer.site, self.site(work.engine, work.index)
        super()._finish(work)
        observer.site = issuing
