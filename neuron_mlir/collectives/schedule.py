"""A schedule: what each rank sends, receives and reduces, as plain data.

A rank takes its steps in order. A send never waits. A receive waits for the next message from its
peer, and messages between two ranks keep their order.
"""

from collections.abc import Iterable, Sequence
from enum import StrEnum, auto
from typing import NamedTuple

from neuron_mlir.collectives.settings import Algorithm


class Chunk(NamedTuple):
    """Elements [start, stop) of a tensor. It names something that a rank holds."""

    start: int
    stop: int
    origin: int | None = None
    """None for the rank's working copy; else the rank whose contribution this is."""

    @property
    def size(self) -> int:
        return self.stop - self.start

    def of(self, origin: int | None) -> "Chunk":
        return Chunk(self.start, self.stop, origin)


Chunks = tuple[Chunk, ...]


class Action(StrEnum):
    send = auto()
    """Send the chunks to the peer, as one message."""
    receive = auto()
    """Hold the peer's next message as these chunks."""
    reduce = auto()
    """Fold the chunks from left to right into the working copy, rounding once."""


class Step(NamedTuple):
    action: Action
    peer: int
    """For a reduce, the rank itself."""
    chunks: Chunks
    nbytes: int
    """The message, or all that a reduce reads."""


class Part(NamedTuple):
    """One rank's share of a schedule."""

    takes: tuple[tuple[Chunk, int], ...]
    """What it holds at first, and the element of its input at which each starts."""
    steps: tuple[Step, ...]
    gives: tuple[tuple[Chunk, int], ...]
    """What it stores at the end, and the element of its output at which each starts."""

    @property
    def bytes_sent(self) -> int:
        return sum(step.nbytes for step in self.steps if step.action is Action.send)


class Schedule(NamedTuple):
    algorithm: Algorithm
    parts: dict[int, Part]
    """By rank."""


class Steps:
    """Collects the steps of one rank. Empty chunks, and messages to itself, take none."""

    def __init__(self, rank: int, element_bytes: int) -> None:
        self.rank, self._element_bytes = rank, element_bytes
        self.taken: list[Step] = []

    def send(self, peer: int, chunks: Iterable[Chunk]) -> None:
        self._add(Action.send, peer, chunks)

    def receive(self, peer: int, chunks: Iterable[Chunk]) -> None:
        self._add(Action.receive, peer, chunks)

    def fold(self, operands: Chunks) -> None:
        if len(operands) > 1:
            self._add(Action.reduce, self.rank, operands)

    def reduce(self, sources: Sequence[int], chunks: Chunks) -> None:
        """Receive `chunks` from the other `sources`, and fold them with its own in that order."""
        for source in sources:
            self.receive(source, (chunk.of(source) for chunk in chunks))
        self.fold_received(sources, chunks)

    def fold_received(self, sources: Sequence[int], chunks: Chunks) -> None:
        for chunk in chunks:
            self.fold(tuple(chunk if r == self.rank else chunk.of(r) for r in sources))

    def _add(self, action: Action, peer: int, chunks: Iterable[Chunk]) -> None:
        if peer != self.rank or action is Action.reduce:
            kept = tuple(chunk for chunk in chunks if chunk.stop > chunk.start)
            if size := sum(chunk.stop - chunk.start for chunk in kept):
                self.taken.append(Step(action, peer, kept, size * self._element_bytes))
