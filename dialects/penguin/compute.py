"""Ops of the Vector, Scalar and GpSimd engines."""

from xdsl.dialects.builtin import UnitAttr
from xdsl.irdl import irdl_op_definition, opt_prop_def

from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.penguin.base import PenguinOp


@irdl_op_definition
class BinaryOp(PenguinOp, forms.TensorTensor):
    """`penguin.binary %dst, %a, %b, op = add`

    It computes in float32 or on bits, as `op` says, or with `exact` in wrapping integers.
    """

    name = "penguin.binary"
    exact = opt_prop_def(UnitAttr)


@irdl_op_definition
class ScalarOp(PenguinOp, forms.TensorScalar):
    """`penguin.scalar %dst, %x, op0 = multiply, operand0 = 2.0`"""

    name = "penguin.scalar"


@irdl_op_definition
class ScanOp(PenguinOp, forms.Scan):
    """`penguin.scan %dst, %a, %b, initial = 0.0, op0 = multiply, op1 = add`"""

    name = "penguin.scan"


@irdl_op_definition
class ReduceOp(PenguinOp, forms.Reduce):
    """`penguin.reduce %dst, %x, op = add, axes = 1`"""

    name = "penguin.reduce"


@irdl_op_definition
class ReciprocalOp(PenguinOp, forms.Reciprocal):
    """`penguin.reciprocal %dst, %x`"""

    name = "penguin.reciprocal"


@irdl_op_definition
class ActivateOp(PenguinOp, forms.Activate):
    """`penguin.activate %dst, %x, op = exp, reduce_cmd = reset_reduce`"""

    name = "penguin.activate"


@irdl_op_definition
class ReadAccumulatorOp(PenguinOp, forms.ReadAccumulator):
    """`penguin.read_accumulator %sum, engine = scalar`"""

    name = "penguin.read_accumulator"


@irdl_op_definition
class ScalarScanOp(PenguinOp, forms.ScalarScan):
    """`penguin.scalar_scan %dst, %x, reduce_cmd = reduce, op0 = bypass, op1 = add`"""

    name = "penguin.scalar_scan"


@irdl_op_definition
class ScalarReduceOp(PenguinOp, forms.ScalarReduce):
    """`penguin.scalar_reduce %dst, %x, reduce_cmd = reduce, op0 = bypass, op1 = add`"""

    name = "penguin.scalar_reduce"


@irdl_op_definition
class ExponentialOp(PenguinOp, forms.Exponential):
    """`penguin.exponential %dst, %x, max_value = %m`"""

    name = "penguin.exponential"


@irdl_op_definition
class ScalarBinaryOp(PenguinOp, forms.ScalarTensorTensor):
    """`penguin.scalar_binary %dst, %x, %y, op0 = multiply, operand0 = 2.0, op1 = add`"""

    name = "penguin.scalar_binary"


@irdl_op_definition
class Activate2Op(PenguinOp, forms.Activate2):
    """`penguin.activate2 %dst, %x, op = gelu, op0 = subtract, imm0 = %mean`"""

    name = "penguin.activate2"
