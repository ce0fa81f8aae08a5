"""The instance of a launch grid that is being traced."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from xdsl.ir import Operation

from neuron_mlir.diagnostics import Error
from neuron_mlir.numerics.views import Shape
from neuron_mlir.passes.nki.verify_target import TargetCheck
from neuron_mlir.tracing.trace import active_trace


class Syntax(NamedTuple):
    """What Python's operators mean on tensors. It is made of the API's own functions."""

    assign: Callable[[Any, Any], None]
    """`tensor[...] = value`"""
    update: Callable[[str, Any, Any], None]
    """`tensor += value` and the like, by the name of the function in `nl`."""
    language: Any


@dataclass
class Launch:
    """What the instances on one core have in common."""

    syntax: Syntax
    grid: Shape
    check: TargetCheck
    """For instructions that are only being considered."""
    places_by_hand: bool
    considered: list[Operation] = field(default_factory=list)
    """Kept, since `check` knows their parts by identity."""
    shared: dict[Hashable, Any] = field(default_factory=dict)
    """Tensors in HBM, by the `occurrence` that allocates them."""
    placements: dict[Hashable, Any] = field(default_factory=dict)


@dataclass
class Instance:
    launch: Launch
    ids: Shape
    private: dict[Hashable, Any] = field(default_factory=dict)
    accumulators: dict[Hashable, Any] = field(default_factory=dict)
    meetings: list[tuple[Operation, Any]] = field(default_factory=list)
    """For each `all_reduce`, the last op before it needs the others, and what they all write."""
    _counts: Counter[Hashable] = field(default_factory=Counter)

    def occurrence(self, during: Hashable = ()) -> Hashable:
        """The running line, and how often this instance has come to it `during` something."""
        stack = active_trace().stack()
        self._counts[stack, during] += 1
        return stack, self._counts[stack, during]


_active: ContextVar[Instance | None] = ContextVar("instance", default=None)


def instance() -> Instance:
    if (found := _active.get()) is None:
        active_trace()
        message = "this operation belongs to neuronxcc.nki, but the kernel was not made by its jit"
        raise Error(f"{message}; a kernel takes its operations from one API", "legacy-api")
    return found


@contextmanager
def running(each: Instance) -> Iterator[None]:
    token = _active.set(each)
    try:
        yield
    finally:
        _active.reset(token)
