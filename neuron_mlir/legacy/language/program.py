"""Loops, indices, and what an instance can ask about its grid."""

import sys
from collections.abc import Callable
from math import prod
from typing import Any

from neuron_mlir.diagnostics import Error
from neuron_mlir.legacy.context import instance
from neuron_mlir.legacy.indices import Grid, Index
from neuron_mlir.legacy.loops import require_no_return
from neuron_mlir.legacy.subscripts import Shifted
from neuron_mlir.legacy.tensors import Tensor
from neuron_mlir.nki import language as current
from neuron_mlir.tracing.views import whole_number, whole_numbers

__all__ = [
    "affine_range",
    "arange",
    "ds",
    "gemm_grid",
    "gemm_stationary_grid",
    "mgrid",
    "num_programs",
    "program_id",
    "program_ndim",
    "sequential_range",
    "static_range",
]


def _loop(name: str) -> Callable[..., range]:
    def loop(*args: int, **hints: Any) -> range:
        """A `range` whose passes run in order. Keywords such as `directives` have no effect."""
        require_no_return(sys._getframe(1))
        return static_range(*args)

    loop.__name__ = loop.__qualname__ = name
    return loop


affine_range, sequential_range = _loop("affine_range"), _loop("sequential_range")


def static_range(*args: int) -> range:
    """A `range`."""
    if not 1 <= len(args) <= 3:
        raise Error(f"a range takes 1 to 3 integers, not {len(args)}", "bad-argument")
    return current.static_range(*args)


def arange(*args: int) -> Index:
    """An index of one axis, which `[:, None]` and the like put in its place."""
    return Index.along(0, span := static_range(*args), (len(span),))


class _MeshGrid:
    def __getitem__(self, key: Any) -> Grid | Index:
        entries = key if isinstance(key, tuple) else (key,)
        if not all(isinstance(each, slice) and each.stop is not None for each in entries):
            raise Error("nl.mgrid takes slices that say where they end", "bad-argument")
        spans = [static_range(each.start or 0, each.stop, each.step or 1) for each in entries]
        shape = tuple(map(len, spans))
        grid = Grid(Index.along(axis, span, shape) for axis, span in enumerate(spans))
        return grid if isinstance(key, tuple) else grid[0]


mgrid = _MeshGrid()


def gemm_grid() -> Grid | Index:
    """The indices of the largest moving operand of a matmul, and of its result."""
    return mgrid[: current.tile_size.pmax, : current.tile_size.gemm_moving_fmax]


def gemm_stationary_grid() -> Grid | Index:
    """The indices of the largest stationary operand of a matmul."""
    return mgrid[: current.tile_size.pmax, : current.tile_size.gemm_stationary_fmax]


def ds(start: Any, size: int) -> slice | Index | Shifted:
    """`size` entries from `start`, which may be a tile and never counts from the end."""
    count = whole_number(size, "the size of nl.ds")
    if isinstance(start, Tensor):
        return Shifted(start, slice(0, count))
    first = whole_number(start, "the start of nl.ds")
    return slice(first, first + count) if first >= 0 else arange(first, first + count)


def program_id(axis: int) -> int:
    """This instance's place along an axis of the grid, or 0 if the grid has no such axis."""
    return dict(enumerate(instance().ids)).get(whole_number(axis, "axis"), 0)


def num_programs(axes: Any = None) -> int:
    """How many instances the grid has along these axes; with None, along all."""
    grid = dict(enumerate(instance().launch.grid))
    return prod(grid.get(a, 1) for a in (grid if axes is None else whole_numbers(axes, "axes")))


def program_ndim() -> int:
    """The rank of the grid, which is 0 without one."""
    return len(instance().ids)
