"""From the subscripts of a tensor to an index for each of its dimensions."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from neuron_mlir.diagnostics import Error
from neuron_mlir.legacy.context import instance
from neuron_mlir.legacy.indices import Grid, Index, common_shape, spelled_out
from neuron_mlir.numerics.views import Shape
from neuron_mlir.tracing.values import RunTimeValue
from neuron_mlir.tracing.views import whole_number


class Shifted:
    """A subscript that counts from the value of a tile: `tile + index`, or `nl.ds(tile, n)`."""

    def __init__(self, tile: Any, rest: Any) -> None:
        self.tile, self.rest = tile, rest

    def __add__(self, other: Any) -> Any:
        if isinstance(other, Index | numbers.Integral):
            return Shifted(self.tile, self.rest + other)
        return self.summed() + other

    def __sub__(self, other: Any) -> Any:
        if isinstance(other, Index | numbers.Integral):
            return Shifted(self.tile, self.rest - other)
        return self.summed() - other

    __radd__ = __add__

    def summed(self) -> Any:
        """The tile that it stands for anywhere but in a subscript."""
        return instance().launch.syntax.language.add(self.tile, self.rest)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.summed(), name)


def _of_the_sum(name: str) -> Callable[..., Any]:
    return lambda self, *args: getattr(self.summed(), name)(*args)


for _name in (
    *("rsub", "mul", "rmul", "truediv", "rtruediv", "mod", "pow", "neg", "and", "or", "xor"),
    *("lshift", "rshift", "lt", "le", "eq", "ne", "gt", "ge", "getitem"),
):
    setattr(Shifted, f"__{_name}__", _of_the_sum(f"__{_name}__"))


class Selection(NamedTuple):
    shape: Shape
    positions: list[Index]
    """For each old dimension, over the new shape."""
    blocks: int
    """The new axes that come before the partition axis."""
    tiles: dict[int, Any]
    """What is added to a position at run time."""


def select(shape: Shape, key: Any, partition_axis: int | None) -> Selection:
    """On chip, the result has a partition axis and at least one free axis. In HBM it has one."""
    given = key if isinstance(key, tuple) else (key,)
    given = tuple(e for entry in given for e in (entry if isinstance(entry, Grid) else [entry]))
    entries, tiles, old = spelled_out(given, shape), dict[int, Any](), -1
    rank = max(map(_rank, entries), default=0)
    for at, entry in enumerate(entries):
        old += entry is not None
        if isinstance(entry, RunTimeValue | Shifted):
            tiles[old], entries[at] = _split(entry, max(rank, 2))
    is_advanced, sizes_left = any(_rank(entry) > 1 for entry in entries), iter(shape)
    entries = [e if e is None else _plain(e, next(sizes_left), is_advanced) for e in entries]
    arrange = _by_position if is_advanced else _in_order
    sizes, positions, blocks = arrange(entries, partition_axis)
    sizes += (1,) * ((1 if partition_axis is None else blocks + 2) - len(sizes))
    return Selection(sizes, [_padded(each, sizes) for each in positions], blocks, tiles)


def _rank(entry: Any) -> int:
    entry = entry.rest if isinstance(entry, Shifted) else entry
    return entry.ndim if isinstance(entry, Index) else 0


def _split(entry: Any, rank: int) -> tuple[Any, Any]:
    """A column of indices lies along axis 0, and a tile of one element has no axis."""
    tile, rest = (entry.tile, entry.rest) if isinstance(entry, Shifted) else (entry, 0)
    if tile.size == 1:
        return tile, rest
    tile = tile.collapsed(1)
    if tile.size != tile.shape[0] or isinstance(rest, slice):
        message = f"a tile that is a subscript has one column, unlike one of shape {tile.shape}"
        raise Error(f"{message}; make one transfer for each column", "bad-index")
    return tile, Index(0, (0,) * rank, (tile.size, *[1] * (rank - 1))) + rest


def _plain(entry: Any, size: int, is_advanced: bool) -> int | range | Index:
    if isinstance(entry, slice):
        return _span(entry, size)
    if not isinstance(entry, Index):
        position = whole_number(entry, "a subscript that is no slice, index or tile")
        return position + size if -size <= position < 0 else position
    if entry.ndim == 1 and not is_advanced and (step := entry.steps[0]):
        return range(entry.constant, entry.constant + step * entry.shape[0], step)
    if entry.ndim == 1 and not is_advanced:
        return range(entry.constant, entry.constant + 1)
    return entry if entry.ndim else entry.constant


def _span(entry: slice, size: int) -> range:
    """It is never cut short, since that may be a mask's job."""
    start, stop, step = (
        None if part is None else whole_number(part, "each part of a slice")
        for part in (entry.start, entry.stop, entry.step)
    )
    if step == 0:
        raise Error("the step of a slice cannot be 0", "bad-argument")
    if (step or 1) < 0:
        return range(size)[start:stop:step]
    start = start or 0
    if start < 0 and (stop is None or stop < 0):
        start += size
    return range(start, size if stop is None else stop + size * (stop < 0), step or 1)


def _in_order(entries: Sequence[Any], partition_axis: int | None) -> tuple[Shape, list[Index], int]:
    sizes: list[int] = []
    positions: list[Index] = []
    blocks = 0
    for entry in entries:
        if entry is not None and len(positions) == partition_axis:
            blocks = len(sizes)
            entry = entry if isinstance(entry, range) else range(entry, entry + 1)
        if isinstance(entry, int):
            positions.append(Index(entry))
            continue
        sizes.append(1 if entry is None else len(entry))
        if entry is not None:
            positions.append(Index.along(len(sizes) - 1, entry, tuple(sizes)))
    return tuple(sizes), positions, blocks


def _by_position(
    entries: Sequence[Any], partition_axis: int | None
) -> tuple[Shape, list[Index], int]:
    """A slice among indices takes the axis of its own place, if they leave that one alone."""
    indices = [entry for entry in entries if isinstance(entry, Index)]
    shape = common_shape(indices)
    sizes, positions, axis = list(shape), list[Index](), 0
    taken = {a for index in indices for a, step in enumerate(index.spread(shape).steps) if step}
    for entry in entries:
        if isinstance(entry, int):
            positions.append(Index(entry))
            axis += len(positions) - 1 == partition_axis
            continue
        if entry is None or (isinstance(entry, range) and axis in taken):
            message = f"it is not clear which axis of the shape {shape} this slice should take"
            raise Error(f"{message}; use either slices or indices", "bad-index")
        if isinstance(entry, range):
            sizes += [1] * (axis + 1 - len(sizes))
            sizes[axis] = len(entry)
            entry = Index.along(axis, entry, tuple(sizes))
        else:
            entry = entry.spread(shape)
        positions.append(entry)
        axis += 1
    block_axes = (a for p in positions[: partition_axis or 0] for a, s in enumerate(p.steps) if s)
    return tuple(sizes), positions, max(block_axes, default=-1) + 1


def _padded(index: Index, shape: Shape) -> Index:
    return Index(index.constant, index.steps + (0,) * (len(shape) - index.ndim), shape)
