"""The six gates, and the precedence that picks an op's algorithm among those that they admit.

A gate gives two kinds of reason. An obstacle means that the algorithm cannot run there. An
objection means that the runtime would not pick it, and forcing the algorithm overrules that.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from neuron_mlir.arch import GEN2
from neuron_mlir.collectives.requests import ALL_TO_ALL, PHASED, OpType, Request, show_ranks
from neuron_mlir.collectives.settings import MIB, PRECEDENCE, Algorithm, Settings
from neuron_mlir.collectives.topology import Group, Topology, are_equal
from neuron_mlir.diagnostics import Error, one_of

_KIB = 1 << 10
_MESH_BUFFER, _INTER_RDH_BUFFER = 8 * MIB, 32 * MIB
_RDH_CHIPS, _RDH_RANKS = (1, 2, 4, 16), (4, 8, 16, 64, 128)
_SINGLE_STEP, _SINGLE_STEP_OF_TWO = 32 * _KIB, 256 * MIB
_SINGLE_STEP_ON_SWITCH = {4: 128 * _KIB, 8: 32 * _KIB, 16: 16 * _KIB, 64: 8 * _KIB}
_INTRA_STAGE = (Algorithm.intra_rdh, Algorithm.mesh, Algorithm.kangaring, Algorithm.ring)
_INTER_STAGE = (Algorithm.mesh, Algorithm.inter_rdh, Algorithm.single_cycle_ring, Algorithm.ring)


class MeshType(IntEnum):
    full = 0
    grouped = 1
    trn2 = 2
    switch = 3
    invalid = 4


class Stage(NamedTuple):
    """An algorithm, with what it needs to know beyond the group."""

    algorithm: Algorithm
    mesh_type: MeshType = MeshType.invalid
    is_single_step: bool = False

    def __str__(self) -> str:
        if self.algorithm is not Algorithm.mesh:
            return self.algorithm.name
        return f"mesh ({self.mesh_type.name}{', single step' * self.is_single_step})"


class Choice(NamedTuple):
    algorithm: Algorithm
    stages: tuple[Stage, ...]
    """The one stage or, for a hierarchy, the one within nodes and the one across them."""
    reasons: tuple[tuple[Algorithm, str], ...]
    """Why each of the others was not chosen."""

    def __str__(self) -> str:
        if len(self.stages) == 1:
            return str(self.stages[0])
        return "hierarchical: {} within nodes, {} across them".format(*self.stages)


@dataclass(frozen=True)
class _Case:
    op: OpType
    group: Group
    nbytes: int
    in_sbuf: bool
    streams: int

    @property
    def settings(self) -> Settings:
        return self.group.topology.settings


class _Objection(str):
    """A reason that forcing the algorithm overrules."""


_Reasons = Iterator[str]


def _unless(holds: bool, reason: str) -> _Reasons:
    if not holds:
        yield reason


def _at_most(case: _Case, limit: int) -> _Reasons:
    if case.nbytes > limit:
        yield _Objection(f"{case.nbytes:,} bytes are over its {limit:,}")


def _phased(case: _Case) -> _Reasons:
    yield from _unless(case.op in PHASED, f"it has no schedule for {case.op.name}")
    yield from _unless(not case.in_sbuf, "tensors in SBUF need mesh")


def _within_a_node(case: _Case) -> _Reasons:
    yield from _phased(case)
    nodes, topology = len(case.group.nodes), case.group.topology
    yield from _unless(topology.arch is not GEN2, f"{topology.arch} lacks it")
    yield from _unless(nodes == 1, f"it needs one node, and the group has {nodes}")
    yield from _unless(case.streams == 1, f"it needs one stream, not {case.streams}")


def _one_rank_per_node(case: _Case) -> _Reasons:
    yield from _phased(case)
    yield from _unless(case.group.has_one_rank_per_node, "it needs several nodes of one rank each")


def _hierarchical(case: _Case) -> _Reasons:
    yield from _phased(case)
    nodes = case.group.nodes
    yield from _unless(len(nodes) > 1, "it needs several nodes")
    yield from _unless(are_equal(nodes), "it needs equally many ranks on every node")
    yield from _unless(len(nodes[0]) > 1, "it needs several ranks on each node")
    if not _refusal(Algorithm.mesh, case):
        yield _Objection("it yields to mesh")
    if case.group.topology.arch is GEN2 and case.nbytes > (most := case.settings.flat_ring_bytes):
        yield _Objection(f"over {most:,} bytes, {GEN2} builds a flat ring")


def _intra_rdh(case: _Case) -> _Reasons:
    yield from _within_a_node(case)
    group, least = case.group, min(case.settings.mesh_bytes, _MESH_BUFFER)
    yield from _unless(len(group) in _RDH_RANKS, f"it needs {one_of(_RDH_RANKS)} ranks")
    fits = len(group.chips) in _RDH_CHIPS and are_equal(group.chips)
    yield from _unless(fits, f"it needs equal shares of {one_of(_RDH_CHIPS)} chips")
    if case.nbytes <= least:
        yield _Objection(f"it starts above {least:,} bytes, and this has {case.nbytes:,}")
    yield from _at_most(case, min(case.settings.rdh_bytes, group.topology.system.rdh_buffer))


def _mesh(case: _Case) -> _Reasons:
    group, most = case.group, case.settings.mesh_nodes
    yield from _unless(case.op in PHASED + ALL_TO_ALL, f"it has no schedule for {case.op.name}")
    fits = case.streams == 1 or case.settings.mesh_with_streams
    yield from _unless(fits, f"it needs one stream, not {case.streams}")
    is_linked = _mesh_type(group) is not MeshType.invalid
    yield from _unless(is_linked, "it needs one node, one switch, or one rank on each node")
    yield from _unless(len(group.nodes) <= most, f"it spans at most {most} nodes")
    yield from _unless(len(group.nodes) == 1 or not case.in_sbuf, "tensors in SBUF need one node")
    if case.op in PHASED and not case.in_sbuf:  # the others have nothing to fall back on
        yield from _at_most(case, min(case.settings.mesh_bytes, _MESH_BUFFER))


def _kangaring(case: _Case) -> _Reasons:
    yield from _within_a_node(case)
    fits = case.group.has_whole_chips and len(case.group.chips) > 1
    each = case.group.topology.ranks_per_chip
    yield from _unless(fits, f"it needs two or more whole chips, of {each} ranks each")


def _single_cycle_ring(case: _Case) -> _Reasons:
    yield from _one_rank_per_node(case)
    yield from _unless(case.op is OpType.all_reduce, "it serves all_reduce only")
    if not case.settings.single_cycle_ring:
        yield _Objection("it is off by default")


def _inter_rdh(case: _Case) -> _Reasons:
    yield from _one_rank_per_node(case)
    count = len(case.group)
    yield from _unless(count >= 8 and count.bit_count() == 1, "it needs 8, 16, 32, ... ranks")
    yield from _unless(not case.group.spans_pod, "it does not run within a pod")
    yield from _at_most(case, _INTER_RDH_BUFFER)


def _ring(case: _Case) -> _Reasons:
    yield from _unless(case.op not in ALL_TO_ALL, f"{case.op.name} needs mesh")
    yield from _phased(case) if case.op in PHASED else ()


_GATES: dict[Algorithm, Callable[[_Case], _Reasons]] = {
    Algorithm.hierarchical: _hierarchical,
    Algorithm.intra_rdh: _intra_rdh,
    Algorithm.mesh: _mesh,
    Algorithm.kangaring: _kangaring,
    Algorithm.single_cycle_ring: _single_cycle_ring,
    Algorithm.inter_rdh: _inter_rdh,
    Algorithm.ring: _ring,
}


def _refusal(algorithm: Algorithm, case: _Case) -> str | None:
    """The gate's first reason. Its obstacles come before its objections."""
    reason = next(_GATES[algorithm](case), None)
    is_allowed = case.settings.allows(algorithm, across_nodes=len(case.group.nodes) > 1)
    return reason or (None if is_allowed else _Objection("allow_mask rules it out"))


@lru_cache(1024)
def choose(
    request: Request, topology: Topology, *, nbytes: int | None = None, streams: int = 1
) -> Choice:
    """`nbytes` is the size of the op's whole chain, and `streams` how many its core uses."""
    group = Group(request.members, topology)
    case = _Case(request.op, group, nbytes or request.nbytes, request.in_sbuf, streams)
    refusals = {algorithm: _refusal(algorithm, case) for algorithm in PRECEDENCE}
    subject = f"{request} among {show_ranks(request.members)}"
    if (chosen := dict(topology.settings.forced).get(request.op)) is not None:
        if (reason := refusals[chosen]) and not isinstance(reason, _Objection):
            able = [a.name for a, r in refusals.items() if not r or isinstance(r, _Objection)]
            error = Error(f"{chosen.name} cannot run {subject}: {reason}", "no-algorithm")
            error.noting(f"this op can take {one_of(able or ['no algorithm'])}")
            if request.op not in PHASED:
                ways = f"algorithm={{OP: {chosen.name!r}}} or --algorithm OP={chosen.name}"
                error.noting(f"to force it on another type of op only, use {ways}")
            raise error
        otherwise = f"{chosen.name} is forced"
    elif (chosen := next((a for a in PRECEDENCE if not refusals[a]), None)) is None:
        error = Error(f"no algorithm can run {subject}", "no-algorithm")
        for algorithm, reason in refusals.items():
            error.noting(f"{algorithm.name}: {reason}")
        raise error
    else:
        otherwise = f"{chosen.name} takes precedence"
    reasons = tuple((a, str(r or otherwise)) for a, r in refusals.items() if a is not chosen)
    return Choice(chosen, _stages(chosen, case), reasons)


def _stages(algorithm: Algorithm, case: _Case) -> tuple[Stage, ...]:
    if algorithm is not Algorithm.hierarchical:
        return (_stage(algorithm, case),)
    nodes, topology = case.group.nodes, case.group.topology
    op = OpType.reduce_scatter if case.op is OpType.all_reduce else case.op
    within = [replace(case, op=op, group=Group(node, topology)) for node in nodes]
    firsts = Group(tuple(node[0] for node in nodes), topology)
    across = replace(case, group=firsts, nbytes=case.nbytes // len(nodes[0]))
    return _first_admitted(_INTRA_STAGE, within), _first_admitted(_INTER_STAGE, [across])


def _first_admitted(order: Sequence[Algorithm], cases: Sequence[_Case]) -> Stage:
    admitted = (a for a in order if not any(_refusal(a, case) for case in cases))
    return _stage(next(admitted, Algorithm.ring), cases[0])


def _stage(algorithm: Algorithm, case: _Case) -> Stage:
    if algorithm is not Algorithm.mesh:
        return Stage(algorithm)
    kind, limit = _mesh_type(case.group), case.settings.single_step_bytes
    if limit is None:
        limit = _single_step_limit(kind, case.group)
    return Stage(algorithm, kind, case.op is OpType.all_reduce and case.nbytes <= limit)


def _mesh_type(group: Group) -> MeshType:
    if group.topology.system.is_switched and len(group.pods) == 1:
        return MeshType.switch
    if len(group.nodes) == 1 and group.has_whole_chips and group.topology.arch is not GEN2:
        return MeshType.trn2
    return MeshType.full if len(group.nodes) in (1, len(group)) else MeshType.invalid


def _single_step_limit(kind: MeshType, group: Group) -> int:
    if kind is MeshType.switch:
        return next((size for n, size in _SINGLE_STEP_ON_SWITCH.items() if len(group) <= n), 0)
    return _SINGLE_STEP_OF_TWO if len(group) == 2 and len(group.nodes) == 1 else _SINGLE_STEP
