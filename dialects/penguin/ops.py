"""The ops that have something of their own at this level. Declarations make the others."""

from xdsl.dialects.builtin import UnitAttr
from xdsl.irdl import irdl_op_definition, opt_prop_def

from neuron_mlir.dialects.instructions.compute import TensorTensor
from neuron_mlir.dialects.penguin.base import PenguinOp


@irdl_op_definition
class BinaryOp(PenguinOp, TensorTensor):
    """`penguin.binary %dst, %a, %b, op = add`

    It computes in float32 or on bits, as `op` says, or with `exact` in wrapping integers.
    """

    name = "penguin.binary"
    exact = opt_prop_def(UnitAttr)
