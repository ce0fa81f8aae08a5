"""Ops of the Vector, Scalar and GpSimd engines."""

from xdsl.dialects.builtin import UnitAttr
from xdsl.irdl import irdl_op_definition, opt_prop_def

from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.neuron.instruction import Role, Shape
from neuron_mlir.dialects.nki.base import NkiOp


@irdl_op_definition
class TensorTensorOp(NkiOp, forms.TensorTensor):
    """`nki.tensor_tensor %dst, %a, %b, op = add`"""

    name = "nki.tensor_tensor"


@irdl_op_definition
class TensorScalarOp(NkiOp, forms.TensorScalar):
    """`nki.tensor_scalar %dst, %x, op0 = multiply, operand0 = 2.0, op1 = add, operand1 = %b`"""

    name = "nki.tensor_scalar"


@irdl_op_definition
class TensorTensorScanOp(NkiOp, forms.Scan):
    """`nki.tensor_tensor_scan %dst, %a, %b, initial = 0.0, op0 = multiply, op1 = add`"""

    name = "nki.tensor_tensor_scan"


@irdl_op_definition
class TensorReduceOp(NkiOp, forms.Reduce):
    """`nki.tensor_reduce %dst, %x, op = maximum, axes = 1, negate`"""

    name = "nki.tensor_reduce"


@irdl_op_definition
class ReciprocalOp(NkiOp, forms.Reciprocal):
    """`nki.reciprocal %dst, %x`"""

    name = "nki.reciprocal"


@irdl_op_definition
class ActivationOp(NkiOp, forms.Activate):
    """`nki.activation %dst, %x, op = exp, reduce_cmd = reset_reduce, reduce_res = %sum`

    `reduce_res` takes the accumulator as this instruction leaves it.
    """

    name = "nki.activation"
    reduce_res = opt_prop_def(Role(writes=True, shape=Shape.COLUMN))


@irdl_op_definition
class TensorScalarCumulativeOp(NkiOp, forms.ScalarScan):
    """`nki.tensor_scalar_cumulative %dst, %x, reduce_cmd = reduce, op0 = bypass, op1 = add`"""

    name = "nki.tensor_scalar_cumulative"


@irdl_op_definition
class TensorScalarReduceOp(NkiOp, forms.ScalarReduce):
    """`nki.tensor_scalar_reduce %dst, %x, reduce_cmd = reduce, op0 = bypass, op1 = add`

    `reduce_res` takes the accumulator as this instruction leaves it, negated with `negate`.
    """

    name = "nki.tensor_scalar_reduce"
    reduce_res = opt_prop_def(Role(writes=True, shape=Shape.COLUMN))
    negate = opt_prop_def(UnitAttr)


@irdl_op_definition
class ExponentialOp(NkiOp, forms.Exponential):
    """`nki.exponential %dst, %x, reduce_cmd = reset_reduce, max_value = %m, reduce_res = %sum`"""

    name = "nki.exponential"
    reduce_res = opt_prop_def(Role(writes=True, shape=Shape.COLUMN))


@irdl_op_definition
class ScalarTensorTensorOp(NkiOp, forms.ScalarTensorTensor):
    """`nki.scalar_tensor_tensor %dst, %x, %y, op0 = multiply, operand0 = 2.0, op1 = add`"""

    name = "nki.scalar_tensor_tensor"


@irdl_op_definition
class Activate2Op(NkiOp, forms.Activate2):
    """`nki.activate2 %dst, %x, op = gelu, op0 = subtract, imm0 = %mean`"""

    name = "nki.activate2"
    reduce_res = opt_prop_def(Role(writes=True, shape=Shape.COLUMN))
