"""Restrictions that are data: the dtypes and the rank of an operand."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from neuron_mlir.arch import Arch
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import Ref, buffer_of
from neuron_mlir.dialects.neuron.ops import manual_address
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.nki.rules.base import Refs
from neuron_mlir.portability import API_REFERENCE, Restriction

Restrictions = Iterator[Restriction]
Check = Callable[[Any, Refs, Arch], Iterable[Restriction]]


@dataclass(frozen=True)
class Dtypes:
    roles: tuple[str, ...]
    without: dict[DType, DType]
    """The dtypes that the vendor leaves out for these roles, each with one that it takes."""

    def __call__(self, op: nki.NkiOp, refs: Refs, arch: Arch) -> Restrictions:
        for role in self.roles:
            if (ref := refs.get(role)) and (substitute := self.without.get(ref.dtype)):
                problem = f"{ref.describe(role)} of {op.name} is {ref.dtype}"
                yield Restriction(
                    f"{problem}, which the vendor does not take there",
                    API_REFERENCE,
                    f"make {role} {substitute}",
                )


@dataclass(frozen=True)
class Rank:
    role: str
    most: int

    def __call__(self, op: nki.NkiOp, refs: Refs, arch: Arch) -> Restrictions:
        if len((ref := refs[self.role]).shape) > self.most:
            problem = f"{ref.describe(self.role)} of {op.name} has the shape {ref.shape}"
            yield Restriction(
                f"{problem}, but the vendor takes at most {self.most} dimensions",
                API_REFERENCE,
                f"reshape {self.role}, or use a contiguous tile in its place",
            )


def is_pinned(ref: Ref, arch: Arch) -> bool:
    """Whether the vendor's allocator has no choice of partitions for it."""
    starts = arch.core.start_partitions(buffer_of(ref.buffer).partitions)
    return manual_address(ref.buffer) is not None or len(starts) == 1
