"""fuse-scalars: one instruction for two steps of arithmetic on a tile.

A `penguin.scalar` has two ALU stages, with a float32 between them. So an op that uses one stage can
take over the next op, if that updates the same float32 tile in place with one stage too. The pass
belongs before `select-engines`, and leaves alone the ops that have an engine.
"""

from dataclasses import dataclass

from neuron_mlir.dialects import penguin
from neuron_mlir.dialects.neuron import AluOp, DType
from neuron_mlir.passes.base import KernelPass, replace

ARITHMETIC = (AluOp.add, AluOp.subtract, AluOp.multiply, AluOp.maximum, AluOp.minimum)


@dataclass(frozen=True)
class FuseScalarsPass(KernelPass):
    name = "fuse-scalars"

    def run(self, kernel, arch):
        for second in self.ops_of(kernel, "penguin", penguin.ScalarOp):
            first = second.prev_op
            if has_one_stage(first) and has_one_stage(second) and updates(second, first):
                stage = {
                    "op1": second.op0,
                    "operand1": second.operand0,
                    "reverse1": second.reverse0,
                }
                replace(first, [penguin.ScalarOp.of(first.location, **first.parts() | stage)])
                replace(second, [])


def has_one_stage(op):
    return (
        isinstance(op, penguin.ScalarOp)
        and op.op0.data in ARITHMETIC
        and op.op1 is None
        and op.engine is None
        and op.ref("dst").dtype is op.ref("data").dtype is DType.float32
    )


def updates(second, first):
    """Whether it works in place on the other's result, and on no other tensor."""
    result = first.ref("dst")
    return result.alias is None and dict(second.refs()) == {"dst": result, "data": result}
