"""What the function of an ATen op gets ahead of the op's own arguments, and how it is written."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from neuron_mlir.diagnostics import Error
from neuron_mlir.numerics.views import Shape
from neuron_mlir.passes.linalg.building.values import Value

NUMBER_FROM_DATA = "no Python number can come from a tensor; index with i[None] for a scalar i"


class Result(NamedTuple):
    """The op's first, as PyTorch has worked it out. The importer converts to this dtype."""

    shape: Shape
    dtype: str

    @property
    def working(self) -> str:
        """The dtype that PyTorch computes it in."""
        return "float32" if "float" in self.dtype and self.dtype != "float64" else self.dtype


Table = Mapping[str, Callable[..., Any]]
"""By an op's name. A function gives a value, or a list of them or of functions that make them."""


def unsupported(what: str) -> Error:
    return Error(f"neuron-mlir does not support {what}", "unsupported")


def axis_of(x: Value, dim: int) -> int:
    return dim % max(x.rank, 1)


def axes_of(x: Value, dims: int | Sequence[int] | None) -> list[int]:
    """None of them stands for all."""
    listed = [dims] if isinstance(dims, int) else dims or range(x.rank)
    return sorted(dim % x.rank for dim in listed) if x.rank else []


def per_axis(given: int | Sequence[int], rank: int) -> list[int]:
    listed = [given] if isinstance(given, int) else list(given)
    return listed * rank if len(listed) == 1 else listed
