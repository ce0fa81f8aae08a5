"""The memories that a kernel can allocate in."""

from enum import Enum
from typing import Any

from neuron_mlir.arch import Memory
from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.portability import MIGRATION_GUIDE, Restriction
from neuron_mlir.tracing.trace import active_trace


class MemoryRegion(Enum):
    sbuf = "sbuf"
    psum = "psum"
    private_hbm = "private_hbm"
    shared_hbm = "shared_hbm"
    hbm = "hbm"

    def __init__(self, name: str) -> None:
        self.memory = Memory(name.rpartition("_")[2])

    def __eq__(self, other: object) -> bool:
        """Kernels test `tensor.buffer == nl.hbm` for either kind of HBM."""
        if isinstance(other, MemoryRegion) and "hbm" in (self.value, other.value):
            return self.memory is other.memory
        return self is other

    def __hash__(self) -> int:
        return hash(self.memory)

    def __repr__(self) -> str:
        return self.name

    __str__ = __repr__


def region_of(buffer: Any) -> MemoryRegion:
    """The region that the `buffer=` of a new tensor names."""
    region = _named(buffer)
    if isinstance(buffer, str):
        problem = "since NKI 0.3, buffer takes no string"
        active_trace().warn_of(Restriction(problem, MIGRATION_GUIDE, f"write nl.{region}"))
    return region


def _named(buffer: Any) -> MemoryRegion:
    if isinstance(buffer, MemoryRegion):
        return buffer
    if buffer is None or (isinstance(buffer, str) and buffer in MemoryRegion.__members__):
        return MemoryRegion[buffer or "sbuf"]
    choices = one_of(f"nl.{name}" for name in MemoryRegion.__members__)
    raise Error(f"buffer is {choices}, not {buffer!r}", "bad-argument")


def is_hbm(buffer: Any) -> bool:
    return _named(buffer).memory is Memory.HBM


def is_on_chip(buffer: Any) -> bool:
    return not is_hbm(buffer)


def is_sbuf(buffer: Any) -> bool:
    return _named(buffer) is MemoryRegion.sbuf


def is_psum(buffer: Any) -> bool:
    return _named(buffer) is MemoryRegion.psum
