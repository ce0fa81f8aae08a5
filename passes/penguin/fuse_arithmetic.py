"""fuse-arithmetic: a `penguin.scalar` moves into the one instruction that reads its result.

A second `penguin.scalar` has a spare stage, and an activation can scale and add a bias. Both keep
a float32 between their stages, so only a float32 tile is fused away, and no rounding changes. Nor
does the sign of a zero: an activation always adds its bias, which would turn -0 into +0.
"""

from dataclasses import dataclass

from xdsl.ir import Attribute

from neuron_mlir.arch import Arch, Feature
from neuron_mlir.dialects.instructions.activation import Activate
from neuron_mlir.dialects.instructions.compute import TensorScalar
from neuron_mlir.dialects.neuron import Activation, AluOp, DType, Instruction, LoopOp, NextOp, Ref
from neuron_mlir.dialects.neuron.attributes import immediate_value
from neuron_mlir.dialects.neuron.instruction import Part, Parts
from neuron_mlir.passes.analysis import Liveness, may_alias
from neuron_mlir.passes.base import replace
from neuron_mlir.passes.penguin.optimizing import OptimizingPass
from neuron_mlir.wire.enums import GENERAL_OPS, Alu

_UNSIGNED_ZERO = (Activation.exp, Activation.sigmoid, Activation.square)
"""Functions that give the same for -0 and for +0."""


@dataclass(frozen=True)
class FuseArithmeticPass(OptimizingPass):
    """Fuse scalar arithmetic into the `penguin.scalar` or the activation that follows it."""

    name = "fuse-arithmetic"

    def optimize(self, liveness: Liveness, arch: Arch) -> None:
        producers: dict[Ref, tuple[TensorScalar, int]] = {}
        for at, op in enumerate(liveness.ops):
            if isinstance(op, LoopOp | NextOp):
                producers.clear()
            if not isinstance(op, TensorScalar | Activate) or not _is_free(op):
                continue
            first, since = producers.pop(op.ref("data"), (None, 0))
            is_movable = first is not None and _may_move(liveness, first, since, op, at)
            if first is not None and is_movable and (parts := _fused(first, op, arch)):
                replace(op, [fused := type(op).of(op.location, **parts)])
                replace(first, [])
                liveness.note_reads(fused, at)
                op = fused
            if isinstance(op, TensorScalar) and op.ref("dst").dtype is DType.float32:
                producers[op.ref("dst")] = op, at


def _is_free(op: TensorScalar | Activate) -> bool:
    """Whether it is plain arithmetic that its author has not tied to an engine or an order."""
    if op.orderings or any(ref.alias for _, ref in op.refs()):
        return False
    if isinstance(op, Activate):
        return True
    stages = [stage.data for stage in (op.op0, op.op1) if stage]
    is_general = all(Alu[each] in GENERAL_OPS and each is not AluOp.bypass for each in stages)
    return is_general and op.engine is None


def _may_move(
    liveness: Liveness, first: TensorScalar, since: int, second: Instruction, at: int
) -> bool:
    """Whether `first` can run where `second` does, and leave its own result unwritten."""
    (_, between), *sources = first.refs()
    (_, dst), _, *others = second.refs()
    tile = between.buffer
    return (
        liveness.is_private(tile)
        and not liveness.is_read_within(tile, since, at - 1)
        and not liveness.is_written_within(tile, since, at - 1)
        and not any(ref.buffer is tile for _, ref in others)
        and (dst == between or not liveness.is_live_after(tile, liveness.ops[at]))
        and not any(liveness.is_written_within(ref.buffer, since, at - 1) for _, ref in sources)
        and not any(may_alias(dst, ref) and (role, ref) != ("data", dst) for role, ref in sources)
    )


def _fused(first: TensorScalar, second: TensorScalar | Activate, arch: Arch) -> Parts | None:
    own, parts = first.parts(), second.parts()
    if isinstance(second, TensorScalar):
        if first.op1 or second.op1:
            return None
        stage = {
            f"{name}1": parts[key]
            for name in ("op", "operand", "reverse")
            if (key := f"{name}0") in parts
        }
        return own | stage | {"dst": parts["dst"]}
    operators = [stage.data for stage in (first.op0, first.op1) if stage]
    roles = [{AluOp.multiply: "scale", AluOp.add: "bias"}.get(each, "") for each in operators]
    if roles not in (["scale"], ["bias"], ["scale", "bias"]):
        return None
    taken = {role: own[f"operand{number}"] for number, role in enumerate(roles)}
    if "scale" in parts or (
        "bias" in taken and ("bias" in parts or not _takes(second, taken["bias"], arch))
    ):
        return None
    return parts | taken | {"data": own["data"]}


def _takes(op: Activate, bias: Part, arch: Arch) -> bool:
    if op.op.data in (Activation.copy, Activation.reciprocal) and not arch.has(
        Feature.BIAS_BEFORE_ANY_FUNCTION
    ):
        return False
    if isinstance(bias, Ref):
        return op.op.data in _UNSIGNED_ZERO
    assert isinstance(bias, Attribute)
    return arch.has(Feature.INLINE_BIAS) and immediate_value(bias) != 0
