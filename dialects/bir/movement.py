"""Ops that move data."""

from abc import ABC
from typing import ClassVar

from xdsl.irdl import irdl_op_definition, prop_def

from neuron_mlir.arch import EngineType
from neuron_mlir.chip.movement import COPY, MEMSET, STREAM_SHUFFLE, STREAM_TRANSPOSE
from neuron_mlir.dialects.bir.base import BirOp, slots
from neuron_mlir.dialects.neuron import DgeModeAttr, forms
from neuron_mlir.dialects.neuron.instruction import EngineState


class TransferOp(BirOp, forms.Transfer, ABC):
    """The engine only starts the transfer. `signal` gains 16 when it lands."""

    dge_mode = prop_def(DgeModeAttr)


@irdl_op_definition
class DmaCopyOp(TransferOp, forms.Dma):
    """`bir.dma_copy %tile, %a, dge_mode = hwdge, engine = sync`"""

    name = "bir.dma_copy"


@irdl_op_definition
class DmaTransposeOp(TransferOp, forms.DmaTranspose):
    """`bir.dma_transpose %tile, %a, dge_mode = none, engine = sync`: queued, unless it gathers."""

    name = "bir.dma_transpose"


@irdl_op_definition
class DrainOp(BirOp):
    """`bir.drain wait = [8 reaches 16]`: ends the program once the last transfers have landed."""

    name = "bir.drain"
    ENGINES: ClassVar = (EngineType.SP,)
    STATE: ClassVar = (EngineState("the transfers in flight"),)


@irdl_op_definition
class FenceOp(BirOp):
    """`bir.fence wait = [8 reaches 16]`: every engine finishes, and the semaphores return to 0."""

    name = "bir.fence"
    ENGINES: ClassVar = DrainOp.ENGINES
    STATE: ClassVar = DrainOp.STATE


@irdl_op_definition
class TensorCopyOp(BirOp, forms.Copy):
    """`bir.tensor_copy %dst, %src, engine = vector`"""

    name = "bir.tensor_copy"
    SLOTS: ClassVar = slots(COPY, dst="dst", src="src")


@irdl_op_definition
class MemsetOp(BirOp, forms.Fill):
    """`bir.memset %dst, value = 0.0, engine = vector`"""

    name = "bir.memset"
    SLOTS: ClassVar = slots(MEMSET, dst="dst")


@irdl_op_definition
class StreamShuffleOp(BirOp, forms.Shuffle):
    """`bir.stream_shuffle %dst, %src, mask = [0, 0, ...]`

    It runs on whole quadrants; the patterns cover only the partitions that matter.
    """

    name = "bir.stream_shuffle"
    SLOTS: ClassVar = slots(STREAM_SHUFFLE, dst="dst", src="src")


@irdl_op_definition
class StreamTransposeOp(BirOp, forms.Transpose):
    """`bir.stream_transpose %dst, %x`: at most a quadrant each way."""

    name = "bir.stream_transpose"
    ENGINES: ClassVar[tuple[EngineType, ...]] = STREAM_TRANSPOSE.engines
    SLOTS: ClassVar = slots(STREAM_TRANSPOSE, dst="dst", data="src")
