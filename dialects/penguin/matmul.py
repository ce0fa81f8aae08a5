"""Matmuls and transposes."""

from xdsl.irdl import irdl_op_definition

from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.penguin.base import PenguinOp


@irdl_op_definition
class MatmulOp(PenguinOp, forms.Matmul):
    """`penguin.matmul %psum, %stationary, %moving`"""

    name = "penguin.matmul"


@irdl_op_definition
class TransposeOp(PenguinOp, forms.Transpose):
    """`penguin.transpose %dst, %x, engine = vector`

    One on the Tensor engine lasts only until `transpose-via-identity`.
    """

    name = "penguin.transpose"
