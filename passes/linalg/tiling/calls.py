"""Code that runs as a whole, on tensors in HBM: an author's kernel, or a dynamic loop."""

from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import LoopOp, NextOp, Ref, RegisterOp, ResultOp
from neuron_mlir.dialects.neuron.instruction import Registers
from neuron_mlir.dialects.neuron.registers import RegisterType
from neuron_mlir.passes.linalg.outputs import KernelCall, Loop
from neuron_mlir.passes.linalg.tiling.instructions import Builder, seen_as


def inline(b: Builder, call: KernelCall, buffers: Sequence[SSAValue]) -> list[SSAValue]:
    """The buffers of its results."""
    values: dict[SSAValue, SSAValue] = dict(zip(call.kernel.args, buffers, strict=True))
    *body, end = call.kernel.body.block.ops
    b.add_whole([op.clone(values) for op in body if not isinstance(op, ResultOp)])
    results = []
    for value in end.operands:
        if isinstance(view := value.owner, ResultOp):
            results.append(
                b.tensors.new(
                    view.view.data.dtype, view.view.data.shape, call.location, is_scratch=True
                )
            )
            b.emit(
                nki.DmaCopyOp,
                dst=Ref.of(results[-1]),
                src=seen_as(values[view.source], view.view.data),
            )
        else:
            results.append(values[value])
    return results


def repeat(b: Builder, call: Loop, condition: SSAValue, body: Sequence[Operation]) -> None:
    register = RegisterOp.create(result_types=[RegisterType()], location=call.location)
    first, again = (
        nki.RegisterLoadOp.of(
            call.location, registers=Registers(register.results), src=Ref.of(condition)
        )
        for _ in range(2)
    )
    loop = LoopOp.of(call.location, [*register.results], None)
    loop.body.block.add_ops([*body, again, NextOp.create(location=call.location)])
    b.add_whole([register, first, loop])
