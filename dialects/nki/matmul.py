"""Matmuls and transposes."""

from xdsl.dialects.builtin import DenseArrayBase
from xdsl.irdl import irdl_op_definition, opt_prop_def

from neuron_mlir.dialects.neuron import Ref, forms
from neuron_mlir.dialects.nki.base import NkiOp


@irdl_op_definition
class MatmulOp(NkiOp, forms.Matmul):
    """`nki.nc_matmul %psum, %stationary, %moving, accumulate = false`

    `shape-split` records what it reads from SBUF, [K, M, N], and writes to PSUM, [M, N].
    """

    name = "nki.nc_matmul"
    sbuf_shape = opt_prop_def(DenseArrayBase)
    psum_shape = opt_prop_def(DenseArrayBase)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        if self.perf_mode:  # where the pair lies depends on the chip, which check-double-row knows
            self.verify_tile(refs)
        else:
            super().verify_operands(refs)


@irdl_op_definition
class MatmulMxOp(NkiOp, forms.MatmulMx):
    """`nki.nc_matmul_mx %psum, %stationary, %moving, %stationary_scale, %moving_scale`"""

    name = "nki.nc_matmul_mx"
    sbuf_shape = opt_prop_def(DenseArrayBase)
    psum_shape = opt_prop_def(DenseArrayBase)


@irdl_op_definition
class MatmulSparseOp(NkiOp, forms.MatmulSparse):
    """`nki.nc_matmul_sparse %psum, %stationary, %moving, %tags, compress_ratio = 2`"""

    name = "nki.nc_matmul_sparse"
    sbuf_shape = opt_prop_def(DenseArrayBase)
    psum_shape = opt_prop_def(DenseArrayBase)


@irdl_op_definition
class QuantizeMxOp(NkiOp, forms.QuantizeMx):
    """`nki.quantize_mx %dst, %src, %dst_scale`"""

    name = "nki.quantize_mx"


@irdl_op_definition
class TransposeOp(NkiOp, forms.Transpose):
    """`nki.nc_transpose %dst, %x, engine = tensor`"""

    name = "nki.nc_transpose"
