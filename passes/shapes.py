"""Fitting strided patterns into descriptors, and cutting up those that do not fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, product
from math import isqrt, lcm
from operator import mul
from typing import NamedTuple

from neuron_mlir.arch import Memory
from neuron_mlir.dialects.neuron import DgeMode, Ref, Tile
from neuron_mlir.numerics.mx import LANES
from neuron_mlir.numerics.views import View, fold
from neuron_mlir.wire.collective_formats import OPERAND_RANK
from neuron_mlir.wire.descriptors import MAX_COUNT, MAX_STEP
from neuron_mlir.wire.fields import I32, U32
from neuron_mlir.wire.formats import DMA_RANK
from neuron_mlir.wire.transfers import MAX_RUN, QUEUED_RANK

Dims = list[tuple[int, int]]

PITCH = 1 << 40
"""A distance between partitions that no free dimension can reach, so none folds with them."""


@dataclass(frozen=True)
class Room:
    """A view, and the largest count that a descriptor takes in each dimension, innermost first.

    Dimensions beyond the list have no place in the descriptor.
    """

    view: View
    caps: tuple[int, ...]

    @cached_property
    def fits(self) -> bool:
        counts = self.view.shape[::-1]
        return len(counts) <= len(self.caps) and all(map(int.__le__, counts, self.caps))


def _factored(dim: tuple[int, int], cap: int) -> Dims:
    """A count over `cap` as two dimensions, the inner as long as it can be."""
    count, stride = dim
    if count <= cap:
        return [dim]
    small = [d for d in range(1, isqrt(count) + 1) if count % d == 0]
    inner = max(d for d in (*small, *(count // d for d in small)) if d <= max(cap, 1))
    return [(count // inner, stride * inner), (inner, stride)]


def descriptor_dims(dims: Dims) -> Dims:
    """The dimensions as a compute descriptor would hold them; at least one."""
    result: Dims = []
    for count, stride in fold(dims):
        parts = _factored((count, stride), MAX_STEP // (abs(stride) or 1))
        result += parts if count > MAX_COUNT >= parts[0][0] else [(count, stride)]
    return result or [(1, 1)]


@lru_cache(65536)
def compute_room(free: View, rank: int) -> Room:
    return room_as_it_is(free.with_dims(descriptor_dims(free.dims)), rank)


@lru_cache(65536)
def room_as_it_is(view: View, rank: int) -> Room:
    caps = (MAX_COUNT if abs(step) <= MAX_STEP else 1 for step in view.strides[::-1][:rank])
    return Room(view, tuple(caps))


def mx_room(free: View, *, is_indirect: bool) -> Room:
    """MX containers and scales lie in one row, unless an index picks them."""
    view = free.with_dims(fold(free.dims) or [(1, 1)])
    return Room(view, (MAX_COUNT // LANES if is_indirect or view.strides[-1] == 1 else 1,))


@lru_cache(65536)
def dma_runs(tile: Tile) -> View:
    """One side of a transfer: repeat dimensions around a last one that is a contiguous run."""
    flat = tile.flatten(PITCH)
    dims = fold(flat.dims)
    if not dims or dims[-1][1] != 1:
        dims.append((1, 1))
    return flat.with_dims([*dims[:-1], *_factored(dims[-1], MAX_RUN // flat.dtype.size)])


@lru_cache(65536)
def dma_room(tile: Tile, mode: DgeMode) -> Room:
    view = dma_runs(tile)
    *repeats, (run, _) = view.dims
    if mode is DgeMode.none:
        return Room(view, (run, *(count for count, _ in repeats[::-1][:QUEUED_RANK])))
    steps = (0 if s % PITCH == 0 else s * view.dtype.size for _, s in repeats[::-1][:DMA_RANK])
    return Room(view, (run, *(MAX_COUNT if abs(step) <= I32.high else 1 for step in steps)))


@lru_cache(65536)
def fits_a_bundle(tile: Tile) -> bool:
    """Whether this side of a transfer can travel in one direct DMA bundle."""
    return dma_room(tile, DgeMode.hwdge).fits and tile.free.byte_extent()[1] <= U32.high


def fits_a_trigger(ref: Ref) -> bool:
    """Whether a collective can take this operand. In SBUF the partitions take one dimension."""
    dims = fold(ref.tile.free.dims)
    fits = len(dims) <= OPERAND_RANK - (ref.memory is not Memory.HBM)
    return fits and ref.alias is None and all(abs(step) <= I32.high for _, step in dims)


def row_of(ref: Ref) -> View:
    """What lies within one entry of an operand's first dimension."""
    free = ref.tile.free
    return free.with_dims(free.dims[ref.memory is Memory.HBM :])


def _runs(row: View, run: int | None = None) -> View | None:
    """A row as [repeats, a contiguous run], of its longest run or of `run`, if it has that form."""
    *outer, (longest, _) = dma_runs(Tile(0, 1, row)).dims
    run = run or longest
    repeats = fold([*outer, (longest // run, run)]) or [(1, 1)]
    fits = len(repeats) == 1 and longest % run == 0 and repeats[0][0] <= MAX_COUNT
    return row.with_dims([*repeats, (run, 1)]) if fits else None


def common_runs(dst: View, src: View) -> tuple[View, View] | None:
    """The rows of an indexed transfer as its bundle takes them, if it does."""
    if not ((first := _runs(dst)) and (second := _runs(src))):
        return None
    run = min(first.shape[1], second.shape[1])
    first, second = _runs(dst, run), _runs(src, run)
    return (first, second) if first and second else None


def row_runs(dst: Ref, src: Ref) -> tuple[View, View] | None:
    return common_runs(row_of(dst), row_of(src))


def cut_rows(dst: View, src: View) -> Iterator[list[View]]:
    """Cut the rows of an indexed transfer into pieces that have `common_runs`."""

    def rooms(rows: Sequence[View], repeats: tuple[int, ...]) -> list[Room]:
        runs = (dma_runs(Tile(0, 1, row)) for row in rows)
        return [Room(view, (view.shape[-1], *repeats)) for view in runs]

    for piece in cut(rooms([dst, src], (MAX_COUNT,))):
        yield from [piece] if common_runs(*piece) else cut(rooms(piece, ()))


def unflatten(view: View) -> Tile:
    """The inverse of `Tile.flatten(PITCH)`, for a view that may have lost its partition axis."""
    start, offset = divmod(view.offset, PITCH)
    free = view._replace(offset=offset)
    if view.shape and view.strides[0] and view.strides[0] % PITCH == 0:
        return Tile(start, view.shape[0], free.with_dims(view.dims[1:]), view.strides[0] // PITCH)
    return Tile(start, 1, free)


def cut(rooms: Sequence[Room]) -> Iterator[list[View]]:
    """Cut views of equal size into pieces that correspond, element for element, and that fit.

    The views may have unrelated shapes. Each piece is the longest stretch from the current
    position that is a box in all of them; a single element always is.
    """
    position, size = 0, rooms[0].view.size
    while position < size:
        length, levels = 0, tuple[_Level, ...]()
        for choice in product(*(_levels(room, position) for room in rooms)):
            unit = lcm(*(level.unit for level in choice))
            if (reach := min(level.reach for level in choice) // unit * unit) > length:
                length, levels = reach, choice
        yield [_box(r.view, position, length, lv) for r, lv in zip(rooms, levels, strict=True)]
        position += length


class _Level(NamedTuple):
    """A way to form a box: `depth` whole inner dimensions of `unit` elements, and part of one."""

    depth: int
    unit: int
    reach: int


def _units(view: View) -> list[int]:
    return list(accumulate(view.shape[::-1], mul, initial=1))


def _levels(room: Room, position: int) -> list[_Level]:
    levels = []
    rows = zip(room.view.shape[::-1], room.caps, _units(room.view), strict=False)
    for depth, (count, cap, unit) in enumerate(rows):
        if position % unit:
            break
        levels.append(_Level(depth, unit, unit * min(cap, count - position // unit % count)))
        if count > cap:
            break
    return levels


def _box(view: View, position: int, length: int, level: _Level) -> View:
    inward = view.dims[::-1]
    shift = sum(position // u % n * s for (n, s), u in zip(inward, _units(view), strict=False))
    dims = [(length // level.unit, inward[level.depth][1]), *inward[: level.depth][::-1]]
    return view.with_dims([dim for dim in dims if dim[0] > 1] or [(1, 1)], shift)
