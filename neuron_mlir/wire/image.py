"""A compiled program as plain data: everything that a `.nprog` holds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

from neuron_mlir.arch import Arch, EngineType, Memory
from neuron_mlir.diagnostics import tile_title
from neuron_mlir.numerics.casts import Bits
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.segments import SegmentTables
from neuron_mlir.numerics.views import Shape, View
from neuron_mlir.sources import Stack
from neuron_mlir.wire.collectives import RankLists
from neuron_mlir.wire.guards import Guard
from neuron_mlir.wire.instruction_set import InstructionSet
from neuron_mlir.wire.transfers import Block


class Variable(NamedTuple):
    """A tensor in HBM."""

    name: str
    dtype: DType
    shape: Shape

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.dtype.size


class Result(NamedTuple):
    """A returned tensor: a view of the variable with this id."""

    variable: int
    view: View


@dataclass(frozen=True)
class Interface:
    """What a kernel looks like from the host."""

    name: str
    variables: dict[int, Variable]
    """By id. Ids start at 1, since DMA uses 0 for SBUF."""
    arguments: tuple[int, ...]
    results: tuple[Result, ...]
    structure: Any
    """How the results nest in the kernel's return value; see `structure.py`."""
    constants: dict[int, Bits]
    prints: dict[int, str] = field(default_factory=dict)
    """The variables that the host prints after a run, in order, with the heading of each."""
    sources: dict[int, Stack] = field(default_factory=dict)
    """Where each variable is allocated, for reports."""
    host_arguments: dict[int, str] = field(default_factory=dict)
    host_results: dict[int, str] = field(default_factory=dict)
    """By position, the NumPy type that each has outside, if that may be wider or differ in sign."""


@dataclass(frozen=True)
class Queue:
    """What DMA_TRIGGER starts. Transfers land in order, and k posts to `semaphores[k % len]`."""

    semaphores: tuple[int, ...]
    transfers: tuple[Block, ...]


Use = tuple[EngineType, int]
"""A bundle, by its engine and its place in the stream."""


class TileInfo(NamedTuple):
    """Where the compiler put a tile, and which bundles touch it."""

    name: str
    source: Stack
    memory: Memory
    partitions: range
    span: range
    """The bytes of each partition that are used."""
    origin: int
    """The byte of its first element."""
    dtype: DType
    is_manual: bool
    packed_reads: tuple[int, ...]
    packed_writes: tuple[int, ...]

    @property
    def reads(self) -> tuple[Use, ...]:
        return _unpack_uses(self.packed_reads)

    @property
    def writes(self) -> tuple[Use, ...]:
        return _unpack_uses(self.packed_writes)

    def __str__(self) -> str:
        return tile_title(self.name, self.source)


def pack_uses(engine: EngineType, indices: range) -> range:
    """Each of these bundles as one number."""
    step = len(_ENGINES)
    return range(indices.start * step + engine, indices.stop * step, step)


def _unpack_uses(numbers: Iterable[int]) -> tuple[Use, ...]:
    return tuple((_ENGINES[n % len(_ENGINES)], n // len(_ENGINES)) for n in numbers)


_ENGINES = tuple(EngineType)


@dataclass(frozen=True)
class CoreImage:
    """The program of one core."""

    streams: dict[EngineType, bytes]
    queues: dict[str, Queue]
    activation_sets: tuple[int, ...]
    """Catalogue numbers, in the order that ACTIVATION_TABLE_LOAD indexes."""
    sources: dict[EngineType, list[Stack]] = field(default_factory=dict)
    """The source of each bundle. It serves reports and never affects results."""
    variables: tuple[int, ...] = ()
    """The interface's id for each of this core's variables, from 1. Empty if they are the same."""
    tiles: tuple[TileInfo, ...] = ()
    """Like `sources`, they serve only reports."""
    replica_groups: tuple[RankLists, ...] = ()
    """What each `group_id` names."""
    guards: dict[int, tuple[Guard, ...]] = field(default_factory=dict)
    """By the packed number of the bundle that reads the counts."""
    table: tuple[int, ...] = ()
    """The variable that each entry of a transfer's table address names."""
    activation_tables: dict[int, SegmentTables] = field(default_factory=dict)
    """Those that a NEFF carries, by catalogue number. They are the vendor's, and never saved."""

    def guards_at(self, engine: EngineType, index: int) -> tuple[Guard, ...]:
        return self.guards.get(index * len(_ENGINES) + engine, ())

    @cached_property
    def _users(self) -> dict[int, list[tuple[int, bool]]]:
        touched: dict[int, list[tuple[int, bool]]] = {}
        for number, tile in enumerate(self.tiles):
            for writes, uses in ((True, tile.packed_writes), (False, tile.packed_reads)):
                entry = number, writes
                for use in uses:
                    touched.setdefault(use, []).append(entry)
        return touched

    def tiles_of(self, engine: EngineType, index: int) -> Sequence[tuple[int, bool]]:
        """The numbers of a bundle's tiles, and whether it writes them."""
        return self._users.get(index * len(_ENGINES) + engine, ())

    def tiles_at(self, engine: EngineType, index: int) -> list[TileInfo]:
        return [self.tiles[number] for number, _ in self.tiles_of(engine, index)]

    def source(self, engine: EngineType, index: int) -> Stack:
        stacks = self.sources.get(engine, ())
        return stacks[index] if index < len(stacks) else ()


@dataclass(frozen=True)
class Image:
    arch: Arch
    instruction_set: InstructionSet
    interface: Interface
    fp8_form: DType
    """What the wire's one e4m3 tag means in this program."""
    cores: tuple[CoreImage, ...]
    is_ordered: bool = field(default=False, compare=False)
    """Whether `insert-semaphores` has just made all its waits. A file never claims that."""
