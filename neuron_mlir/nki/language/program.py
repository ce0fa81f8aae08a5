"""Loops, slices, and what a kernel can ask about its launch and its chip."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from math import prod
from typing import Any

from neuron_mlir.arch import Core
from neuron_mlir.diagnostics import Error
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.tracing.tensor import DynamicSlice
from neuron_mlir.tracing.trace import active_trace, current_target
from neuron_mlir.tracing.values import RunTimeValue
from neuron_mlir.tracing.views import whole_number, whole_numbers

__all__ = [
    "affine_range",
    "ds",
    "no_reorder",
    "num_programs",
    "program_id",
    "program_ndim",
    "sequential_range",
    "static_range",
    "tile_size",
]


def _unrolled(name: str) -> Callable[..., range]:
    def loop(start: int, stop: int | None = None, step: int = 1) -> range:
        """A loop that unrolls while tracing, as one over Python's `range` does."""
        bounds = (0, start) if stop is None else (start, stop)
        start, stop, step = whole_numbers((*bounds, step), "a range")
        if step == 0:
            raise Error("the step of a range cannot be 0", "bad-argument")
        return range(start, stop, step)

    loop.__name__ = loop.__qualname__ = name  # a bad call reports it
    return loop


static_range = _unrolled("static_range")
affine_range = _unrolled("affine_range")
sequential_range = _unrolled("sequential_range")


def ds(start: Any, size: int) -> slice | DynamicSlice:
    """The slice of `size` entries from `start`, which may be a register or a (1, 1) tile."""
    if isinstance(start, RunTimeValue):
        return DynamicSlice(start, whole_number(size, "the size of nl.ds"))
    start = whole_number(start, "the start of nl.ds")
    end = start + whole_number(size, "the size of nl.ds")
    if end < start:
        raise Error(f"the size of nl.ds must be 0 or more, not {size}", "bad-argument")
    if start < 0 < end:  # as a slice, it would count its two ends from opposite sides
        message = f"nl.ds({start}, {size}) starts {-start} from the end, and so runs past it"
        raise Error(message, "out-of-bounds")
    return slice(start, None if start < 0 and end == 0 else end)


def no_reorder() -> AbstractContextManager[None]:
    """A block in which each instruction starts only once the one before it has completed."""
    return active_trace().orderings.in_order()


def program_id(axis: int = 0) -> int:
    """This core's place along an axis of the launch grid."""
    return active_trace().core if num_programs(axis) > 1 else 0


def num_programs(axes: Any = 0) -> int:
    """How many cores the launch grid has along these axes; with None, along all."""
    grid = active_trace().grid
    chosen = range(len(grid)) if axes is None else whole_numbers(axes, "axes")
    return prod(size for axis, size in enumerate(grid) if axis in chosen)


def program_ndim() -> int:
    return len(active_trace().grid)


class TileSize:
    """The target's limits. They follow the chip of the call, and can be read at import time."""

    @property
    def _core(self) -> Core:
        return current_target().core

    @property
    def pmax(self) -> int:
        return self._core.statebuf.num_partitions

    @property
    def psum_bank_fmax(self) -> int:
        return self._core.psumbuf.buf_len32

    psum_fmax = gemm_moving_fmax = psum_bank_fmax

    @property
    def psum_bank_fmax_bytes(self) -> int:
        return self._core.psumbuf.bank_size

    @property
    def psum_num_banks(self) -> int:
        return self._core.psumbuf.num_banks

    @property
    def psum_min_align(self) -> int:
        return self._core.psumbuf.min_align

    @property
    def gemm_stationary_fmax(self) -> int:
        return self._core.pe.dimensions.num_cols

    @property
    def bn_stats_fmax(self) -> int:
        return self._core.dve.bn_stats_max_elements

    @property
    def sbuf_min_align(self) -> int:
        return self._core.statebuf.min_align

    @property
    def sbuf_fmax_bytes(self) -> int:
        return self._core.statebuf.usable_size

    total_available_sbuf_size = sbuf_fmax_bytes

    @property
    def sbuf_fmax(self) -> int:
        return self.sbuf_fmax_bytes // DType.float32.size

    @property
    def sbuf_size_bytes(self) -> int:
        return self.pmax * self._core.statebuf.partition_size


tile_size = TileSize()
