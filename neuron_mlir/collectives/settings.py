"""The algorithms, and the options that stand in for what the runtime does not publish."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from numbers import Integral
from typing import Any, Self

from neuron_mlir.collectives.requests import REFUSED, OpType
from neuron_mlir.diagnostics import Error, one_of

MIB = 1 << 20
MAX_CHANNELS = 32


class Algorithm(IntEnum):
    """The runtime's `enc_alg_type`."""

    ring = 0
    hierarchical = 1
    mesh = 2
    kangaring = 3
    single_cycle_ring = 4
    intra_rdh = 5
    single_step_mesh = 6
    inter_rdh = 7
    two_step_pod_mesh = 8
    latency_opt_mesh = 9
    bw_opt_mesh = 10
    invalid = 11


PRECEDENCE = (
    Algorithm.hierarchical,
    Algorithm.intra_rdh,
    Algorithm.mesh,
    Algorithm.kangaring,
    Algorithm.single_cycle_ring,
    Algorithm.inter_rdh,
    Algorithm.ring,
)
"""Those that an op can resolve to. The first whose gate admits it wins."""


@dataclass(frozen=True)
class Settings:
    """docs/collectives.md describes each. None leaves it to the chip."""

    forced: tuple[tuple[OpType, Algorithm], ...] = ()
    ranks_per_node: int | None = None
    nodes_per_pod: int | None = None
    mesh_bytes: int = MIB
    mesh_nodes: int = 16
    mesh_with_streams: bool = False
    single_step_bytes: int | None = None
    rdh_bytes: int = 56 * MIB
    flat_ring_bytes: int = 56 * MIB
    single_cycle_ring: bool = False
    channels: int = 1
    chunk_bytes: int = 2 * MIB
    allow_mask: int = (1 << 2 * Algorithm.invalid) - 1

    def updated(self, options: Mapping[str, Any]) -> Self:
        """With the user's options. `algorithm` is a name, or a name for each of some op types."""
        changes = dict(options)
        names = ["algorithm", *(field.name for field in fields(self)[1:])]
        algorithm = changes.pop("algorithm", None)
        for name, value in changes.items():
            if name not in names:
                raise Error(f"{name!r} is no option of collectives; use {one_of(names)}", "usage")
            least = int(name in ("ranks_per_node", "nodes_per_pod", "channels", "chunk_bytes"))
            if not isinstance(value, Integral) or int(value) < least:
                raise Error(f"{name} must be a whole number from {least}, not {value!r}", "usage")
            changes[name] = int(value)
        if (channels := changes.get("channels", 1)) > MAX_CHANNELS:
            raise Error(f"a ring has at most {MAX_CHANNELS} channels, not {channels}", "usage")
        if algorithm is not None:
            changes["forced"] = (*self.forced, *_forced(algorithm))
        return replace(self, **changes)

    def allows(self, algorithm: Algorithm, *, across_nodes: bool) -> bool:
        return bool(self.allow_mask >> algorithm + Algorithm.invalid * across_nodes & 1)


def _forced(algorithm: Any) -> list[tuple[OpType, Algorithm]]:
    ops = {op.name: op for op in OpType if op not in REFUSED}
    algorithms = {choice.name: choice for choice in PRECEDENCE}
    wanted = algorithm if isinstance(algorithm, Mapping) else dict.fromkeys(ops, algorithm)
    for op, name in wanted.items():
        if op not in ops:
            raise Error(f"{op!r} is no type of collective; use {one_of(ops)}", "usage")
        if not isinstance(name, str) or name not in algorithms:
            raise Error(f"{name!r} is no algorithm; use {one_of(algorithms)}", "usage")
    return [(ops[op], algorithms[name]) for op, name in wanted.items()]
