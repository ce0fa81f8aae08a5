"""What the chips, and the vendor's verifier, allow of a collective."""

from math import prod

from xdsl.dialects.func import ReturnOp
from xdsl.ir import BlockArgument, SSAValue

from neuron_mlir.arch import Arch, Feature, Memory
from neuron_mlir.diagnostics import Error, warn
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import ResultOp, forms
from neuron_mlir.dialects.neuron.aliases import storage_of
from neuron_mlir.dialects.neuron.locations import stack_of
from neuron_mlir.dialects.neuron.loops import loops_around
from neuron_mlir.numerics.dtypes import Kind
from neuron_mlir.passes.nki.rules.base import Refs, require, rule
from neuron_mlir.passes.nki.rules.movement import check_priority
from neuron_mlir.wire.enums import CollectiveType


@rule(*nki.COLLECTIVES)
def _collective(op: forms.Collective, refs: Refs, arch: Arch) -> None:
    name = op.ctype.name
    if any(loops_around(op)):
        message = f"{name} cannot be in a dynamic loop, since the runtime plans it when it loads"
        raise Error(f"{message}; use a Python loop", "bad-collective")
    for role, ref in refs.items():
        if ref.memory is Memory.SBUF:
            require(arch, Feature.SBUF_COLLECTIVES, "go through a tensor in HBM")
        elif role != "metadata" and (what := _interface_role(storage_of(ref.buffer))):
            message = f"{ref.describe(role)} is {what} of the kernel, which {name} cannot reach"
            fix = "go through another tensor in HBM with nisa.dma_copy"
            raise Error(f"{message}; {fix}", "bad-collective")
    if op.op and refs["src"].dtype.kind is Kind.PACKED:
        raise Error(f"{name} cannot reduce {refs['src'].dtype}", "bad-dtype")
    if op.has_rdispls and op.ctype is CollectiveType.all_gather_v:
        raise Error(f"{name} does not support has_rdispls", "bad-collective")
    if op.has_rdispls:
        require(arch, Feature.RECEIVE_OFFSETS)
    check_priority(op.priority, arch)
    if op.ctype in (CollectiveType.all_gather, CollectiveType.reduce_scatter):
        _warn_of_another_axis(op, refs)


def _warn_of_another_axis(op: forms.Collective, refs: Refs) -> None:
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
