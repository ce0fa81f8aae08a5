"""convert-penguin-to-bir: from tile operations to machine instructions."""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from neuron_mlir.arch import Arch, EngineType, Feature, Memory
from neuron_mlir.dialects import bir, penguin
from neuron_mlir.dialects.instructions.activation import Activate
from neuron_mlir.dialects.instructions.dma import Transfer
from neuron_mlir.dialects.instructions.movement import Transpose
from neuron_mlir.dialects.neuron import Buffer, EngineAttr, Ref
from neuron_mlir.dialects.neuron.attributes import immediate, immediate_value
from neuron_mlir.dialects.neuron.locations import error_at
from neuron_mlir.dialects.neuron.loops import outside_loops
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.base import KernelPass, consumed, insert_before, new_buffer, replace
from neuron_mlir.passes.rewriting import rewrite_by_form


@dataclass(frozen=True)
class ConvertPenguinToBirPass(KernelPass):
    """Lower `penguin` ops, adding the operands that this chip's instructions cannot go without."""

    name = "convert-penguin-to-bir"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        zeros: Ref | None = None

        def lower(op: penguin.PenguinOp) -> None:
            nonlocal zeros
            parts = op.parts()
            needs_pointer = isinstance(op, Activate) and not arch.has(Feature.INLINE_BIAS)
            if needs_pointer and not isinstance(parts.get("bias"), Ref):
                if "bias" in parts and immediate_value(op.properties["bias"]) != 0:
                    message = f"{arch} lacks {Feature.INLINE_BIAS.description}"
                    raise error_at(op, message, "unsupported-on-target")
                zeros = zeros or _zero_column(outside_loops(op), arch)
                partitions = op.ref("dst").pattern.partitions
                parts["bias"] = zeros.with_tile(zeros.tile._replace(partitions=partitions))
            replace(op, [bir.OPS.op_for(op).of(op.location, **parts)])

        rewrite_by_form(consumed(placed_ops(self, kernel)), lower)


def placed_ops(user: KernelPass, kernel: FuncOp) -> list[penguin.PenguinOp]:
    """The kernel's `penguin` ops, for a pass that needs each to be one engine's instruction."""
    ops = user.ops_of(kernel, "penguin", penguin.PenguinOp)
    for op in ops:
        properties = op.properties
        if "engine" not in properties or (
            isinstance(op, Transfer) and "dge_mode" not in properties
        ):
            if not op.takes_registers:
                raise user.not_ready(op, "has no engine", "select-engines")
        elif isinstance(op, Transpose) and op.runs_on is EngineType.PE:
            raise user.not_ready(op, "is on the Tensor engine", "transpose-via-identity")
    return ops


def _zero_column(before: Operation, arch: Arch) -> Ref:
    shape = (arch.core.statebuf.num_partitions, 1)
    column = new_buffer(before, Buffer(Memory.SBUF, DType.float32, shape), "zeros")
    engine = EngineAttr.of(EngineType.DVE)
    fill = bir.MemsetOp.of(before.location, dst=column, value=immediate(0.0), engine=engine)
    insert_before(before, [fill])
    return column
