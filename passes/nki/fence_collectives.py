"""fence-collectives: two cores are one rank, so a collective on HBM that they share is theirs.

The cores' collectives on shared buffers pair up in order. Both cores meet before a pair, so that
all of its input is there, and after it. If the two are the same op, only core 0 keeps it. A
collective on SBUF or on private HBM is left alone: it joins the cores of one number in all ranks.

Dropping core 1's op must lose nothing. So a pair is refused if a run-time offset picks its dst,
which may differ between the cores, or if core 1 reads receive counts from metadata of its own.
"""

from dataclasses import dataclass
from itertools import dropwhile

from xdsl.dialects.builtin import UnitAttr
from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import Arch
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.instructions.collectives import Collective
from neuron_mlir.dialects.instructions.cores import Meeting
from neuron_mlir.dialects.neuron import Instruction
from neuron_mlir.dialects.neuron.aliases import storage_of
from neuron_mlir.dialects.neuron.cores import cores_beside, shared_name
from neuron_mlir.dialects.neuron.locations import error_at
from neuron_mlir.dialects.neuron.loops import in_order
from neuron_mlir.passes.base import KernelPass, insert_before, replace
from neuron_mlir.wire.enums import Chaining


@dataclass(frozen=True)
class FenceCollectivesPass(KernelPass):
    """Run a collective on shared HBM once for both cores, between two core barriers."""

    name = "fence-collectives"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        cores = cores_beside(kernel)
        if len(cores) == 1 or kernel is not cores[0]:
            return
        first, second = map(_shared_collectives, cores)
        if not (first and second):  # one core acts for both, and the barriers are its author's
            return
        if list(first.values()) != list(second.values()):
            pairs = zip(first.items(), second.values(), strict=False)
            differing = [op for (op, meetings), other in pairs if meetings != other]
            op = (
                differing[0]
                if differing
                else [*(first if len(first) > len(second) else second)][-1]
            )
            message = f"the other core has no collective on shared HBM to go with this {op.name}"
            raise error_at(
                op, f"{message}; call it on both cores, or on one only", "unmatched-cores"
            )
        for own, other in zip(first, second, strict=True):
            is_one = _identity(own) == _identity(other) and None not in _buffers(own)[:2]
            for op in (own, other):
                _fence(op, own.chain.data if own.chain else Chaining.none)
            if is_one:
                _require_redundant(other, cores[1])
                replace(other, [])


def _shared_collectives(kernel: FuncOp) -> dict[Collective, int]:
    """Those that are yet to be fenced, each with the number of meetings before it."""
    found, meetings = {}, 0
    for op in in_order(kernel.body.block):
        meetings += isinstance(op, Meeting)
        if type(op) in nki.COLLECTIVES:
            assert isinstance(op, Collective)
            if not op.fenced and _buffers(op)[:2] != [None, None]:
                found[op] = meetings
    return found


def _buffers(op: Collective) -> list[int | str | None]:
    """The name that both cores know each operand by, dst and src first."""
    return [shared_name(storage_of(ref.buffer)) for _, ref in op.refs()]


def _identity(op: Collective) -> object:
    settings = {name: value for name, value in op.properties.items() if name not in op.orderings}
    return type(op), settings, _buffers(op), [bool(ref.alias) for _, ref in op.refs()]


def _require_redundant(op: Collective, kernel: FuncOp) -> None:
    both = f"both cores call this {op.ctype.name} on the same shared HBM, so it runs once"
    if op.ref("dst").alias:
        message = f"{both}, but a run-time offset may give each core another dst"
        fix = "use a dst at a fixed place, and move the result with nisa.dma_copy"
        raise error_at(op, f"{message}; {fix}", "unmatched-cores")
    if op.metadata and not op.counts_known:
        table = storage_of(op.ref("metadata").buffer)
        if shared_name(table) is None and any(
            not touch.writes and storage_of(touch.buffer) is table
            for later in dropwhile(lambda each: each is not op, in_order(kernel.body.block))
            if isinstance(later, Instruction) and not isinstance(later, Collective)
            for touch in later.touches
        ):
            message = f"{both}, and core 1 reads metadata of its own, which gets no receive counts"
            raise error_at(op, f"{message}; keep the metadata in nl.shared_hbm", "unmatched-cores")


def _fence(op: Collective, chaining: Chaining) -> None:
    assert op.next_op is not None
    op.fenced = UnitAttr()
    if chaining in (Chaining.none, Chaining.initial):
        insert_before(op, [nki.CoreBarrierOp.of(op.location)])
    if chaining in (Chaining.none, Chaining.final):
        insert_before(op.next_op, [nki.CoreBarrierOp.of(op.location)])
