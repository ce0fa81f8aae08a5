"""Memories as the checks see them, and the bytes that an operand covers in one."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.arch import COMMON, HBM, PSUM, EngineType, Memory
from neuron_mlir.numerics.operand import Bytes, Operand, start_of
from neuron_mlir.numerics.views import Shape, View, covered_bits, fold
from neuron_mlir.sources import Stack
from neuron_mlir.wire.image import CoreImage, TileInfo, Variable

Addresses = NDArray[np.int64]
Rows = NDArray[np.intp]

_COLUMN_BUCKETS = 128


class Site(NamedTuple):
    """A bundle of one core."""

    core: int
    program: CoreImage
    engine: EngineType
    bundle: int
    iterations: tuple[int, ...] = ()
    """Of the dynamic loops around it."""

    @property
    def source(self) -> Stack:
        return self.program.source(self.engine, self.bundle)

    def __str__(self) -> str:
        return f"{self.engine.internal_name} bundle {self.bundle}"


@dataclass(eq=False)
class Space:
    """SBUF or PSUM of a core, or a variable. A row is a partition, or the last dimension."""

    memory: Bytes
    kind: Memory
    pitch: int
    """The bytes from one row to the next."""
    variable: Variable | None = None
    source: Stack = ()
    is_given: bool = False
    """Whether the host fills it."""
    core: int | None = None

    def describe(self, addresses: Addresses, tile: TileInfo | None) -> str:
        """The box around these bytes, in the terms of whatever holds them."""
        if self.variable:
            name, dtype, shape = self.variable
            return f"{name}{_box(np.unravel_index(addresses // dtype.size, shape or (1,)))}"
        rows, columns = np.divmod(addresses, self.pitch)
        if tile is None:
            return f"{self.kind.name}{_box((rows, columns))} (partitions and bytes)"
        elements = (columns - tile.origin) // tile.dtype.size
        return f"{_box((rows - tile.partitions.start, elements))} of {tile}"


def _box(coordinates: tuple[NDArray[np.intp], ...]) -> str:
    return f"[{', '.join(f'{axis.min()}:{axis.max() + 1}' for axis in coordinates)}]"


class Box(NamedTuple):
    """The rows and the bytes within them that a strided operand reaches."""

    rows: range
    columns: range
    is_solid: bool
    bytes: int
    """A bit for each of those bytes that it covers in all of those rows, or 0 if rows differ."""


def box_of(view: View, space: Space) -> Box:
    (dtype, offset, shape, strides), pitch = view, space.pitch
    below, above, width, is_solid, bits = _reach(shape, strides, dtype.size, pitch, space.kind)
    top, left = divmod((start := offset * dtype.size) + below, pitch)
    rows = range(top, (start + above - 1) // pitch + 1)
    if left + width > pitch:
        return Box(rows, range(pitch), False, 0)
    return Box(rows, range(left, left + width), is_solid, bits)


class Footprint:
    """A box around an operand, and on demand its exact bytes.

    The box is an interval with a mask across it: bytes and partitions in SBUF, rows and buckets
    of columns in HBM. In PSUM it is whole banks, which admit no reader beside a writer.
    """

    def __init__(self, space: Space, operand: Operand, box: Box | None, rows: Rows | None = None):
        """`box` is that of a strided operand. `rows` restricts it to some of its partitions."""
        self.space, self._operand, self._rows = space, operand, rows
        if box and rows is None:
            self.rows, self.columns, is_solid, _ = box
        else:
            self.rows, self.columns, is_solid = *self._bounds(), False
            self._operand = None  # type: ignore[assignment]  # its table of addresses is large
        interval, across = self.columns, self.rows
        if space.kind is PSUM:
            bank = COMMON.psumbuf.bank_size
            interval, across = range(interval.start // bank, -(-interval.stop // bank)), range(1)
        elif space.kind is HBM:
            first, end = (edge * _COLUMN_BUCKETS for edge in (interval.start, interval.stop))
            is_solid &= not (first % space.pitch or end % space.pitch)
            interval, across = across, range(first // space.pitch, -(-end // space.pitch))
        self.low, self.high = interval.start, interval.stop
        self.mask = (1 << len(across)) - 1 << across.start
        self.is_solid = is_solid or space.kind is PSUM
        """Whether it counts as covering all of its box."""

    def _bounds(self) -> tuple[range, range]:
        (starts, ends), pitch = self.runs, self.space.pitch
        if not len(starts):
            return range(0), range(0)
        rows = range(int(starts[0]) // pitch, (int(ends[-1]) - 1) // pitch + 1)
        lefts = starts % pitch
        right = int((lefts + ends - starts).max())
        return rows, range(int(lefts.min()), right) if right <= pitch else range(pitch)

    @cached_property
    def runs(self) -> tuple[Addresses, Addresses]:
        """The starts and the ends of its stretches of bytes, in order and apart."""
        operand, size = self._operand, self._operand.dtype.size
        if type(operand) is Operand and operand.cells.ndim > 1:
            cells = operand.cells
            if cells.strides[-1] == size:
                operand, size = Operand(cells[..., :1], operand.dtype), size * cells.shape[-1]
        starts = operand.addresses(self.space.memory)
        if self._rows is not None:
            starts = starts[self._rows]
        elif operand.inside is not None:
            starts = starts[operand.inside]
        starts = np.sort(starts, axis=None, kind="stable")
        is_first = np.diff(starts, prepend=-2 * size) > size
        return starts[is_first], starts[np.roll(is_first, -1)] + size

    @cached_property
    def pattern(self) -> tuple[object, int] | None:
        """If it is plainly strided, all of that but its place, and then its place."""
        if type(self._operand) is not Operand or self._rows is not None:
            return None
        cells = self._operand.cells
        return (cells.shape, cells.strides, cells.itemsize), start_of(cells)

    def holds(self, starts: Addresses, ends: Addresses) -> NDArray[np.bool_]:
        """For each of these stretches of bytes, whether it covers all of it."""
        run = np.searchsorted(self.runs[0], starts, "right") - 1
        return (run >= 0) & (self.runs[1][run] >= ends)

    def shared_with(self, other: "Footprint") -> Addresses:
        """The first and the last byte of some stretches that both cover; none if there are none."""
        (starts, ends), (other_starts, other_ends) = self.runs, other.runs
        before = np.searchsorted(starts, other_ends) - 1
        (hits,) = np.nonzero((before >= 0) & (ends[before] > other_starts))
        firsts = np.maximum(
            starts[np.searchsorted(ends, other_starts[hits], "right")], other_starts[hits]
        )
        return np.concatenate([firsts, np.minimum(ends[before[hits]], other_ends[hits]) - 1])


@lru_cache(1024)
def _reach(
    shape: Shape, strides: Shape, size: int, pitch: int, kind: Memory
) -> tuple[int, int, int, bool, int]:
    """A pattern's ends from its first cell, its width in a row, and what it fills."""
    dims = [(n, step * size) for n, step in zip(shape, strides, strict=True) if step and n > 1]
    within = [(count, abs(step)) for count, step in dims if step % pitch]
    across = [(count, abs(step)) for count, step in dims if not step % pitch]
    width, is_tall = (
        sum((count - 1) * step for count, step in within) + size,
        _is_dense(across, pitch),
    )
    return (
        sum((count - 1) * step for count, step in dims if step < 0),
        sum((count - 1) * step for count, step in dims if step > 0) + size,
        width,
        is_tall and _is_dense(within, size),
        covered_bits(size, within) if is_tall and kind is not HBM and width <= pitch else 0,
    )


def _is_dense(dims: list[tuple[int, int]], unit: int) -> bool:
    return [step for _, step in fold(sorted(dims, key=lambda dim: -dim[1]))] in ([], [unit])


def tiles_around(site: Site, space: Space, box: Box | Footprint, *, writes: bool) -> list[int]:
    """The numbers of the bundle's tiles that hold an operand, those that it uses so first."""
    core, program, engine, bundle, _ = site
    found: list[int] = []
    if space.core != core:
        return found
    column, rows = box.columns.start, box.rows
    for number, is_written in program.tiles_of(engine, bundle):
        tile = program.tiles[number]
        if (
            column in tile.span
            and tile.memory is space.kind
            and rows.start < tile.partitions.stop
            and tile.partitions.start < rows.stop
        ):
            found.insert(0 if is_written == writes else len(found), number)
    return found


def tile_at(site: Site, footprint: Footprint, *, writes: bool) -> TileInfo | None:
    numbers = tiles_around(site, footprint.space, footprint, writes=writes)
    return site.program.tiles[numbers[0]] if numbers else None
