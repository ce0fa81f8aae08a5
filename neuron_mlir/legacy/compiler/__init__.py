"""`neuronxcc.nki.compiler`: direct allocation, and directives that change no result."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from neuron_mlir.legacy.compiler import psum, sbuf
from neuron_mlir.legacy.kernel import changed
from neuron_mlir.nki.measuring import Measured
from neuron_mlir.nki.unknown_names import fallback

__all__ = [
    "allocation_scope",
    "enable_stack_allocator",
    "force_auto_alloc",
    "multi_buffer",
    "no_reorder",
    "psum",
    "sbuf",
    "skip_middle_end_transformations",
]


def force_auto_alloc(func: Any = None) -> Any:
    """A kernel whose addresses are discarded, so that the compiler places every tile."""
    if isinstance(func, Measured):
        return func.around(force_auto_alloc(func.kernel))
    return force_auto_alloc if func is None else changed(func, places_by_hand=False)


def skip_middle_end_transformations(func: Any = None) -> Any:
    """A decorator without effect."""
    return skip_middle_end_transformations if func is None else func


def enable_stack_allocator(func: Any = None, log_level: int = 50) -> Any:
    """A decorator without effect."""
    return enable_stack_allocator if func is None else func


def allocation_scope() -> AbstractContextManager[None]:
    """A block without effect: a tile takes up room only while it is live."""
    return nullcontext()


def multi_buffer(factor: int = 2) -> AbstractContextManager[None]:
    """A directive without effect: the allocator rotates addresses by itself."""
    return nullcontext()


def no_reorder() -> AbstractContextManager[None]:
    """A directive without effect: the scheduler keeps every dependence."""
    return nullcontext()


__getattr__ = fallback("neuronxcc.nki.compiler", known=__all__)
