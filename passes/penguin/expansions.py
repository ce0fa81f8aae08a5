"""Ops that take more than one instruction, whatever their strides."""

from neuron_mlir.arch import Arch
from neuron_mlir.dialects import penguin
from neuron_mlir.dialects.neuron import AluOpAttr
from neuron_mlir.dialects.neuron.attributes import immediate
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.passes.base import replace
from neuron_mlir.passes.penguin.staging import Moves, stage_in_tile


def expand(op: penguin.PenguinOp, arch: Arch) -> Moves:
    """The ops that now stand in the place of `op`, or none if it stays as it is."""
    if isinstance(op, penguin.CopyPredicatedOp) and op.reverse_pred:
        return _invert_predicate(op, arch)
    return []


def _invert_predicate(op: penguin.CopyPredicatedOp, arch: Arch) -> Moves:
    """The bundle that copies a tile has no field for the predicate's sense."""
    (copy,) = stage_in_tile(op, "predicate", arch)
    is_zero = penguin.ScalarOp.of(
        op.location,
        dst=copy.ref("dst"),
        data=copy.ref("src"),
        op0=AluOpAttr.of(AluOp.equal),
        operand0=immediate(0.0),
        engine=copy.engine,
    )
    replace(copy, [is_zero])
    op.reverse_pred = None
    return [is_zero, op]
