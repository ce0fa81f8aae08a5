"""Launch grids. Their instances run in turn on one core, unless `nl.nc` spreads an axis."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

from neuron_mlir.diagnostics import Error, caller, warn
from neuron_mlir.numerics.views import Shape
from neuron_mlir.tracing.views import whole_number


@dataclass(frozen=True)
class Dimension:
    """An axis of a grid, as nested parts from the outermost on. One of them may count cores."""

    parts: tuple[tuple[int, bool], ...]

    def __mul__(self, other: Any) -> "Dimension":
        return spmd_dim(self, other)

    def __rmul__(self, other: Any) -> "Dimension":
        return spmd_dim(other, self)

    def ids_on(self, core: int) -> list[int]:
        ids = [0]
        for size, counts_cores in self.parts:
            ids = [i * size + j for i in ids for j in ([core] if counts_cores else range(size))]
        return ids


def nc(count: int) -> Dimension:
    """An axis of a launch grid whose instances each run on a core of their own."""
    return Dimension(((_size(count), count > 1),))


def spmd_dim(*parts: Any) -> Dimension:
    """An axis of a launch grid that is the product of sizes and an `nl.nc`, outermost first."""
    nested = (
        each.parts if isinstance(each, Dimension) else [(_size(each), False)] for each in parts
    )
    return Dimension(tuple(part for each in nested for part in each))


def _size(value: Any) -> int:
    if (
        size := whole_number(value, "each size of a launch grid")
    ) == 0:  # as one of the vendor's has
        warn(
            "a launch grid cannot be empty, so a size of 0 counts as 1",
            "ignored-argument",
            caller(),
        )
        return 1
    if size < 0:
        raise Error(f"each size of a launch grid is at least 1, unlike {size}", "bad-argument")
    return size


@dataclass(frozen=True)
class LaunchGrid:
    axes: tuple[Dimension, ...] = ()

    @classmethod
    def of(cls, key: Any) -> "LaunchGrid":
        grid = cls(tuple(map(spmd_dim, key if isinstance(key, tuple | list) else [key])))
        if len(grid.cores) > 1:
            raise Error("only one axis of a launch grid can have an nl.nc", "bad-argument")
        return grid

    @property
    def shape(self) -> Shape:
        return tuple(prod(size for size, _ in axis.parts) for axis in self.axes)

    @property
    def cores(self) -> Shape:
        return tuple(size for axis in self.axes for size, is_nc in axis.parts if is_nc)

    def ids_on(self, core: int) -> Iterator[Shape]:
        return product(*(axis.ids_on(core) for axis in self.axes))
