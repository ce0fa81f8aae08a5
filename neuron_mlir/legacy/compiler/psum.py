"""`nki.compiler.psum`: what `buffer=` takes to place blocks in PSUM."""

from collections.abc import Callable
from typing import Any

from neuron_mlir.legacy import placements
from neuron_mlir.legacy.placements import Placement, modulo
from neuron_mlir.numerics.views import Shape
from neuron_mlir.tracing.memory import MemoryRegion

__all__ = ["alloc", "auto_alloc", "mod_alloc"]


def alloc(func: Callable[..., Any]) -> Placement:
    """`func(idx, pdim_size, fdim_size)` gives each block's (bank, partition, byte)."""
    return placements.by_function(MemoryRegion.psum, func)


def mod_alloc(
    *,
    base_bank: int,
    base_addr: int = 0,
    base_partition: int = 0,
    num_bank_tiles: Any = (),
    num_par_tiles: Any = (),
    num_free_tiles: Any = (),
) -> Placement:
    """Blocks take turns in so many banks, which follow each other from the base."""

    def rule(idx: Shape, pdim_size: int, fdim_size: int) -> Shape:
        return (
            modulo(base_bank, num_bank_tiles, idx, 1),
            modulo(base_partition, num_par_tiles, idx, pdim_size),
            modulo(base_addr, num_free_tiles, idx, fdim_size),
        )

    return alloc(rule)


def auto_alloc() -> MemoryRegion:
    """The same as `nl.psum`."""
    return MemoryRegion.psum
