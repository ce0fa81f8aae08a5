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


@irdl_op_definition
class MatmulMxOp(PenguinOp, forms.MatmulMx):
    """`penguin.matmul_mx %psum, %stationary, %moving, %stationary_scale, %moving_scale`"""

    name = "penguin.matmul_mx"


@irdl_op_definition
class MatmulSparseOp(PenguinOp, forms.MatmulSparse):
    """`penguin.matmul_sparse %psum, %stationary, %moving, %tags, compress_ratio = 2`"""

    name = "penguin.matmul_sparse"


@irdl_op_definition
class QuantizeMxOp(PenguinOp, forms.QuantizeMx):
    """`penguin.quantize_mx %dst, %src, %dst_scale`"""

    name = "penguin.quantize_mx"
