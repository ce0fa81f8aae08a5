"""`nki.compiler.sbuf`: what `buffer=` takes to place blocks in SBUF."""

from collections.abc import Callable
from typing import Any

from neuron_mlir.legacy.placements import Placement, by_function, modulo
from neuron_mlir.numerics.views import Shape
from neuron_mlir.tracing.memory import MemoryRegion

__all__ = ["alloc", "auto_alloc", "mod_alloc"]


def auto_alloc() -> MemoryRegion:
    """The same as `nl.sbuf`."""
    return MemoryRegion.sbuf


def alloc(func: Callable[..., Any]) -> Placement:
    """`func(idx, pdim_size, fdim_size)` gives each block's (partition, byte)."""
    return by_function(MemoryRegion.sbuf, func)


def mod_alloc(
    *, base_addr: int, base_partition: int = 0, num_par_tiles: Any = (), num_free_tiles: Any = ()
) -> Placement:
    """Blocks take turns in so many slots, which follow each other from the base."""

    def rule(idx: Shape, pdim_size: int, fdim_size: int) -> Shape:
        partition = modulo(base_partition, num_par_tiles, idx, pdim_size)
        return partition, modulo(base_addr, num_free_tiles, idx, fdim_size)

    return alloc(rule)
