"""Collectives across ranks, and the instructions that ask for a rank."""

from abc import abstractmethod
from math import prod
from typing import ClassVar

from xdsl.dialects.builtin import IntegerAttr, UnitAttr
from xdsl.dialects.func import ReturnOp
from xdsl.ir import BlockArgument, SSAValue
from xdsl.irdl import opt_prop_def, prop_def

from neuron_mlir.arch import Arch, EngineType, Feature, Memory
from neuron_mlir.diagnostics import Error, one_of, warn
from neuron_mlir.dialects.instructions.base import ChipInstruction, Restrictions, named
from neuron_mlir.dialects.instructions.dma import check_priority
from neuron_mlir.dialects.instructions.encode import Bundles, register_id
from neuron_mlir.dialects.instructions.registers import Sequenced
from neuron_mlir.dialects.instructions.rules import require
from neuron_mlir.dialects.neuron.aliases import storage_of
from neuron_mlir.dialects.neuron.attributes import (
    AluOpAttr,
    ChainingAttr,
    CollectiveTypeAttr,
    RankListsAttr,
)
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.instruction import EngineState, Instruction
from neuron_mlir.dialects.neuron.locations import stack_of
from neuron_mlir.dialects.neuron.loops import loops_around
from neuron_mlir.dialects.neuron.ops import ResultOp
from neuron_mlir.dialects.neuron.refs import Ref, Refs
from neuron_mlir.dialects.neuron.roles import SBUF_OR_HBM, Role, Shape, destination, source
from neuron_mlir.numerics.dtypes import Kind
from neuron_mlir.portability import API_REFERENCE, REPORTS, Restriction
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.collectives import MAX_RING_CHANNELS, METADATA_DTYPE, rank_lists_problem
from neuron_mlir.wire.enums import COLLECTIVE_REDUCTIONS, CollectiveType, RankTarget
from neuron_mlir.wire.fields import U16

_IMPLICIT = (CollectiveType.permute_implicit, CollectiveType.permute_implicit_reduce)
_HBM_ONLY = (CollectiveType.all_to_all, CollectiveType.permute)

_RINGS = (CollectiveType.permute_implicit, CollectiveType.permute_implicit_reduce)
"""nki-library gives each of their channels a part of one buffer."""


class Collective(ChipInstruction):
    """Every rank of one of the `groups` contributes its src, and gets its dst.

    The groups of a `collective_permute` are (source, target) pairs.

    `dim` 1 gathers along the free axis. `chain` ties together the ops of one call. `src1` is the
    second operand of a reducing permute. `metadata` holds rows of counts and offsets, of which it
    writes the receive counts unless `counts_known`. `fenced` is left by `fence-collectives`.
    """

    ENGINES: ClassVar = (EngineType.POOL,)
    STATE: ClassVar = (EngineState("the traffic between ranks"),)
    PARTIAL: ClassVar = ("dst", "metadata")

    dst = destination(Shape.OWN, SBUF_OR_HBM)
    src = source(Shape.OWN, SBUF_OR_HBM)
    src1 = opt_prop_def(Role(shape=Shape.OWN, memories=SBUF_OR_HBM))
    metadata = opt_prop_def(Role(writes=True, shape=Shape.OWN, memories=SBUF_OR_HBM))
    groups = prop_def(RankListsAttr)
    op = opt_prop_def(AluOpAttr)
    dim = opt_prop_def(IntegerAttr)
    channel = opt_prop_def(IntegerAttr)
    counts_known = opt_prop_def(UnitAttr)
    has_rdispls = opt_prop_def(UnitAttr)
    chain = opt_prop_def(ChainingAttr)
    priority = opt_prop_def(IntegerAttr)
    fenced = opt_prop_def(UnitAttr)

    @property
    @abstractmethod
    def ctype(self) -> CollectiveType: ...

    def number(self, name: str) -> int:
        """An integer property, which is 0 if it is left out."""
        return _number(self, name)

    def verify_operands(self, refs: Refs) -> None:
        kind = self.ctype
        _verify_groups(self, self.groups, are_pairs=kind is CollectiveType.permute)
        self._verify_settings(kind)
        src = refs["src"]
        for role in sorted(refs.keys() & {"dst", "src1"}):
            self.require_same_dtype(refs, "src" if role == "dst" else role)
            if refs[role].memory is not src.memory:
                message = f"src of {kind.name} is in {src.memory.name}"
                where = f"{role} in {refs[role].memory.name}; keep them in one memory"
                raise InvalidIR(f"{message} and {where}", "wrong-memory")
            for ranks in () if kind.has_metadata else self.groups.data:
                self._verify_sizes(role, refs[role], src, len(ranks))
        if src.memory is Memory.SBUF and (kind in _HBM_ONLY or kind.has_metadata):
            raise InvalidIR(f"{kind.name} takes tensors in HBM, not SBUF", "wrong-memory")
        if kind.has_metadata:
            self._verify_metadata(refs["metadata"])

    def _verify_settings(self, kind: CollectiveType) -> None:
        needed = {
            "op": kind.reduces,
            "src1": kind is CollectiveType.permute_implicit_reduce,
            "metadata": kind.has_metadata,
        }
        optional = {"channel": kind in _IMPLICIT, "dim": True}
        optional |= dict.fromkeys(("counts_known", "has_rdispls"), kind.has_metadata)
        for name, applies in (needed | optional).items():
            if applies != (name in self.properties) and (name in needed or not applies):
                raise InvalidIR(f"{kind.name} {'needs' if applies else 'takes no'} {name}")
        reductions = [f"nl.{alu.name}" for alu in COLLECTIVE_REDUCTIONS]
        if self.op and (found := f"nl.{self.op.data}") not in reductions:
            raise InvalidIR(f"op is {one_of(reductions)}, not {found}", "bad-operator")
        memory = self.ref("src").memory
        dims = [0, 1] if kind is CollectiveType.all_gather and memory is Memory.SBUF else [0]
        if (dim := self.number("dim")) not in dims:
            message = f"{kind.name} in {memory.name} works along dimension {one_of(dims)}"
            raise InvalidIR(f"{message}, not {dim}", "bad-axis")

    def _verify_sizes(self, role: str, ref: Ref, src: Ref, count: int) -> None:
        kind, axis = self.ctype, self.number("dim")
        found, given = list(_sizes(ref)), list(_sizes(src))
        among = f"{kind.name} among {count} ranks"
        if kind in (CollectiveType.reduce_scatter, CollectiveType.all_to_all) and given[0] % count:
            message = f"{among} cannot split {src.describe('src')}, of {_show(given)}, evenly"
            raise InvalidIR(message, "shape-mismatch")
        wanted = given.copy()
        if kind is CollectiveType.all_gather:
            wanted[axis] *= count
        elif kind is CollectiveType.reduce_scatter:
            wanted[axis] //= count
        if found != wanted:
            message = f"{ref.describe(role)} has {_show(found)}, but {among} needs {_show(wanted)}"
            raise InvalidIR(f"{message} for a src of {_show(given)}", "shape-mismatch")

    def _verify_metadata(self, metadata: Ref) -> None:
        name = metadata.describe("metadata")
        if metadata.dtype is not METADATA_DTYPE:
            raise InvalidIR(f"{name} is {metadata.dtype}, not {METADATA_DTYPE}", "bad-dtype")
        if metadata.alias or not metadata.tile.free.is_dense:
            raise InvalidIR(f"{name} must be contiguous, at a fixed place", "bad-view")
        lead = (1,) * (metadata.memory is Memory.SBUF)
        for ranks in self.groups.data:
            shapes = [(*lead, rows, len(ranks)) for rows in ([4] if self.has_rdispls else [3, 4])]
            if metadata.shape not in shapes:
                message = f"{name} has the shape {metadata.shape}, not {one_of(shapes)}"
                raise InvalidIR(message, "shape-mismatch")

    def check_target(self, refs: Refs, arch: Arch) -> None:
        name = self.ctype.name
        if any(loops_around(self)):
            message = (
                f"{name} cannot be in a dynamic loop, since the runtime plans it when it loads"
            )
            raise Error(f"{message}; use a Python loop", "bad-collective")
        for role, ref in refs.items():
            if ref.memory is Memory.SBUF:
                require(arch, Feature.SBUF_COLLECTIVES, "go through a tensor in HBM")
            elif role != "metadata" and (what := _interface_role(storage_of(ref.buffer))):
                message = f"{ref.describe(role)} is {what} of the kernel, which {name} cannot reach"
                fix = "go through another tensor in HBM with nisa.dma_copy"
                raise Error(f"{message}; {fix}", "bad-collective")
        if self.op and refs["src"].dtype.kind is Kind.PACKED:
            raise Error(f"{name} cannot reduce {refs['src'].dtype}", "bad-dtype")
        if self.has_rdispls and self.ctype is CollectiveType.all_gather_v:
            raise Error(f"{name} does not support has_rdispls", "bad-collective")
        if self.has_rdispls:
            require(arch, Feature.RECEIVE_OFFSETS)
        check_priority(self.priority, arch)
        if self.ctype in (CollectiveType.all_gather, CollectiveType.reduce_scatter):
            _warn_of_another_axis(self, refs)

    def restrictions(self, refs: Refs, arch: Arch) -> Restrictions:
        for role in ("src", "dst") if self.ctype not in _RINGS else ():
            ref = refs[role]
            if ref.memory is Memory.HBM and ref.tile.free.size < ref.whole.tile.free.size:
                problem = f"{ref.describe(role)} of {self.ctype.name} is part of a larger tensor"
                yield Restriction(
                    f"{problem}, on which the vendor's compiler fails",
                    REPORTS,
                    f"give {role} a tensor of its own, and copy with nisa.dma_copy",
                )
        for role in ("src", "dst") if self.ctype not in _RINGS else ():
            if (ref := refs[role]).memory is Memory.SBUF and len(ref.shape) > 2:
                problem = f"{ref.describe(role)} has the shape {ref.shape}"
                yield Restriction(
                    f"{problem}, but a collective in SBUF takes one free dimension",
                    API_REFERENCE,
                    f"reshape {role} to two dimensions",
                )


class TypedCollective(Collective):
    """Any collective, as `kind` says. Its engine only starts it."""

    NAMES: ClassVar = named("collective", nki=None)
    kind = prop_def(CollectiveTypeAttr)

    @property
    def ctype(self) -> CollectiveType:
        return self.kind.data


class RankId(Sequenced):
    """The register = this rank's number in the job."""

    NAMES: ClassVar = named("rank_id")

    def bundles(self, refs: Refs, arch: Arch) -> Bundles:
        fields = {"target": RankTarget.register, "register": register_id(self, self.registers[0])}
        return [(opcodes.RANK_ID, fields)]


class RingRank(Sequenced):
    """The register = the rank that lies `iteration` places behind this one, on a channel's ring."""

    NAMES: ClassVar = named("ring_rank")
    groups = prop_def(RankListsAttr)
    iteration = prop_def(IntegerAttr)
    channel = opt_prop_def(IntegerAttr)

    def verify_operands(self, refs: Refs) -> None:
        _verify_groups(self, self.groups, are_pairs=False)
        if not 0 <= (iteration := _number(self, "iteration")) <= U16.high:
            raise InvalidIR(f"the iteration is 0 to {U16.high}, not {iteration}", "bad-argument")


def _number(op: Instruction, name: str) -> int:
    value = op.properties.get(name)
    return value.value.data if isinstance(value, IntegerAttr) else 0


def _verify_groups(op: Instruction, groups: RankListsAttr, *, are_pairs: bool) -> None:
    if problem := rank_lists_problem(groups.data, are_pairs=are_pairs):
        what = "pairs" if are_pairs else "replica groups"
        raise InvalidIR(f"the {what} {groups.inline()} {problem}", "bad-group")
    if (channel := _number(op, "channel")) not in range(MAX_RING_CHANNELS):
        message = f"a group has channels 0 to {MAX_RING_CHANNELS - 1} at most, not {channel}"
        raise InvalidIR(message, "bad-group")


def _sizes(ref: Ref) -> tuple[int, ...]:
    """In HBM only the count of elements matters."""
    if ref.memory is Memory.HBM:
        return (prod(ref.shape),)
    return ref.pattern.partitions, ref.pattern.elements


def _show(sizes: list[int]) -> str:
    return f"{' partitions of '.join(map(str, sizes))} elements"


def _warn_of_another_axis(op: Collective, refs: Refs) -> None:
    """In HBM only the sizes must fit, so shapes meant for a later axis give scrambled rows."""
    src, dst = refs["src"].shape, refs["dst"].shape
    if refs["src"].memory is not Memory.HBM or len(src) != len(dst):
        return
    scaled = [axis for axis in range(len(src)) if src[axis] != dst[axis]]
    if len(scaled) == 1 and prod(src[: scaled[0]]) > 1:
        message = f"src {src} and dst {dst} differ in dimension {scaled[0]}"
        fact = f"but {op.ctype.name} in HBM works along dimension 0, on the elements in their order"
        warn(f"{message}, {fact}; make that dimension the first", "collective-axis", stack_of(op))


def _interface_role(buffer: SSAValue) -> str | None:
    if isinstance(buffer, BlockArgument):
        return "an argument"
    is_returned = any(isinstance(use.operation, ReturnOp | ResultOp) for use in buffer.uses)
    return "a result" if is_returned else None
