"""Matmuls and transposes."""

from xdsl.dialects.builtin import DenseArrayBase
from xdsl.irdl import irdl_op_definition, opt_prop_def

from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.nki.base import NkiOp


@irdl_op_definition
class MatmulOp(NkiOp, forms.Matmul):
    """`nki.nc_matmul %psum, %stationary, %moving, accumulate = false`

    `shape-split` records what it reads from SBUF, [K, M, N], and writes to PSUM, [M, N].
    """

    name = "nki.nc_matmul"
    sbuf_shape = opt_prop_def(DenseArrayBase)
    psum_shape = opt_prop_def(DenseArrayBase)


@irdl_op_definition
class TransposeOp(NkiOp, forms.Transpose):
    """`nki.nc_transpose %dst, %x, engine = tensor`"""

    name = "nki.nc_transpose"
