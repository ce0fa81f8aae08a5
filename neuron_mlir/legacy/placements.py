"""Direct allocation: rules that give each block of a tensor its address."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from neuron_mlir.diagnostics import Error
from neuron_mlir.numerics.views import Shape
from neuron_mlir.tracing.memory import MemoryRegion, is_psum
from neuron_mlir.tracing.trace import current_target
from neuron_mlir.tracing.views import whole_number, whole_numbers


class Placement(NamedTuple):
    """What `buffer=` takes from `nki.compiler`."""

    region: MemoryRegion
    rule: Callable[..., Any]

    def address(self, block: Shape, partitions: int, size: int) -> Shape:
        found = self.rule(idx=block, pdim_size=partitions, fdim_size=size)
        place = whole_numbers(found, "what an allocation function returns")
        parts = ["bank"] * is_psum(self.region) + ["partition", "byte"]
        if len(place) != len(parts):
            message = f"an allocation function for {self.region} returns ({', '.join(parts)})"
            raise Error(f"{message}, not {found}", "bad-address")
        *bank, partition, byte = place
        return partition, byte + sum(bank) * current_target().core.psumbuf.bank_size


def by_function(region: MemoryRegion, function: Callable[..., Any]) -> Placement:
    """Kernels bind other parameters by keyword in front of these, or give these other names."""

    def rule(**given: Any) -> Any:
        return function(**given) if _takes(function, given) else function(*given.values())

    return Placement(region, rule)


def _takes(function: Callable[..., Any], keywords: dict[str, Any]) -> bool:
    try:
        inspect.signature(function).bind(**keywords)
    except TypeError:
        return False
    return True


def modulo(base: Any, counts: Any, block: Shape, step: int) -> int:
    """`base`, and a step for each slot before that of `block` among `counts`."""
    slot = 0
    for position, count in zip(block, whole_numbers(counts, "a count of tiles"), strict=False):
        if count < 1:
            raise Error(f"a count of tiles is at least 1, unlike those of {counts}", "bad-address")
        slot = slot * count + position % count
    return whole_number(base, "the base of an allocation") + slot * step
