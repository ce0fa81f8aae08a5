"""Ops that move data."""

from xdsl.irdl import irdl_op_definition

from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.nki.base import NkiOp


@irdl_op_definition
class DmaCopyOp(NkiOp, forms.Dma):
    """`nki.dma_copy %tile, %a[0:128, 0:512]`"""

    name = "nki.dma_copy"


@irdl_op_definition
class TensorCopyOp(NkiOp, forms.Copy):
    """`nki.tensor_copy %dst, %src, engine = scalar`"""

    name = "nki.tensor_copy"


@irdl_op_definition
class MemsetOp(NkiOp, forms.Fill):
    """`nki.memset %dst, value = 0.0`"""

    name = "nki.memset"


@irdl_op_definition
class StreamShuffleOp(NkiOp, forms.Shuffle):
    """`nki.nc_stream_shuffle %dst, %src, mask = [0, 0, ...]`

    The two tiles may have any numbers of partitions. A lane whose source is missing stays as it is.
    """

    name = "nki.nc_stream_shuffle"


@irdl_op_definition
class DmaTransposeOp(NkiOp, forms.DmaTranspose):
    """`nki.dma_transpose %tile, %a[0:64, 0:128]`"""

    name = "nki.dma_transpose"
