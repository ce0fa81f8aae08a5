"""Ops that move data."""

from xdsl.irdl import irdl_op_definition

from neuron_mlir.dialects.neuron import forms
from neuron_mlir.dialects.penguin.base import PenguinOp


@irdl_op_definition
class DmaOp(PenguinOp, forms.Dma):
    """`penguin.dma %tile, %a[0:128, 0:512], dge_mode = hwdge, engine = sync`"""

    name = "penguin.dma"


@irdl_op_definition
class CopyOp(PenguinOp, forms.Copy):
    """`penguin.copy %dst, %src`"""

    name = "penguin.copy"


@irdl_op_definition
class FillOp(PenguinOp, forms.Fill):
    """`penguin.fill %dst, value = 0.0`"""

    name = "penguin.fill"


@irdl_op_definition
class ShuffleOp(PenguinOp, forms.Shuffle):
    """`penguin.shuffle %dst, %src, mask = [0, 0, ...]`

    After `legalize-shapes`, the mask by itself keeps every quadrant inside the two tiles.
    """

    name = "penguin.shuffle"


@irdl_op_definition
class DmaTransposeOp(PenguinOp, forms.DmaTranspose):
    """`penguin.dma_transpose %tile, %a, dge_mode = none, engine = sync`"""

    name = "penguin.dma_transpose"
