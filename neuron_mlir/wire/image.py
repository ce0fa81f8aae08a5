"""A compiled program as plain data: everything that a `.nprog` holds."""

from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple

from neuron_mlir.arch import Arch, EngineType
from neuron_mlir.diagnostics import Stack
from neuron_mlir.numerics.casts import Bits
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import Shape, View
from neuron_mlir.wire.transfers import Transfer


class Variable(NamedTuple):
    """A tensor in HBM."""

    name: str
    dtype: DType
    shape: Shape

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.dtype.size


class Result(NamedTuple):
    """A returned tensor: a view of the variable with this id."""

    variable: int
    view: View


@dataclass(frozen=True)
class Interface:
    """What a kernel looks like from the host."""

    name: str
    variables: dict[int, Variable]
    """By id. Ids start at 1, since DMA uses 0 for SBUF."""
    arguments: tuple[int, ...]
    results: tuple[Result, ...]
    structure: Any
    """How the results nest in the kernel's return value; see `structure.py`."""
    constants: dict[int, Bits]
    prints: dict[int, str] = field(default_factory=dict)
    """The variables that the host prints after a run, in order, with the heading of each."""


@dataclass(frozen=True)
class Queue:
    """Transfers that DMA_TRIGGER starts. Transfer k posts to `semaphores[k % len]`."""

    semaphores: tuple[int, ...]
    transfers: tuple[Transfer, ...]


@dataclass(frozen=True)
class CoreImage:
    """The program of one core."""

    streams: dict[EngineType, bytes]
    queues: dict[str, Queue]
    activation_sets: tuple[int, ...]
    """Catalogue numbers, in the order that ACTIVATION_TABLE_LOAD indexes."""
    sources: dict[EngineType, list[Stack]] = field(default_factory=dict)
    """The source of each bundle. It serves reports and never affects results."""
    variables: tuple[int, ...] = ()
    """The interface's id for each of this core's variables, from 1. Empty if they are the same."""

    def source(self, engine: EngineType, index: int) -> Stack:
        stacks = self.sources.get(engine, ())
        return stacks[index] if index < len(stacks) else ()


@dataclass(frozen=True)
class Image:
    arch: Arch
    interface: Interface
    fp8_form: DType
    """What the wire's one e4m3 tag means in this program."""
    cores: tuple[CoreImage, ...]
