"""The ops that have something of their own at this level. Declarations make the others."""

from abc import ABC
from typing import ClassVar

from xdsl.dialects.builtin import DenseArrayBase, IntegerAttr, MemRefType, UnitAttr
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, opt_prop_def, prop_def

from neuron_mlir.arch import Arch, EngineType
from neuron_mlir.chip.activation import ACTIVATION_TABLE_LOAD
from neuron_mlir.chip.movement import STREAM_TRANSPOSE
from neuron_mlir.dialects.bir.base import BirOp
from neuron_mlir.dialects.instructions.activation import ACTIVATION_TABLE
from neuron_mlir.dialects.instructions.compute import TensorTensor
from neuron_mlir.dialects.instructions.cores import Exchange
from neuron_mlir.dialects.instructions.dma import Dma, DmaTranspose, Transfer
from neuron_mlir.dialects.instructions.encode import Bundles
from neuron_mlir.dialects.instructions.movement import Transpose
from neuron_mlir.dialects.instructions.registers import RegisterAlu
from neuron_mlir.dialects.neuron.aliases import AliasOp
from neuron_mlir.dialects.neuron.attributes import DgeModeAttr, GuardsAttr
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.instruction import EngineState
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.dialects.neuron.registers import RegisterType, register_of
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.activation_tables import ALL_SETS


@irdl_op_definition
class TensorTensorOp(BirOp, TensorTensor):
    """`bir.tensor_tensor %dst, %a, %b, op = add, exact, engine = gpsimd`"""

    name = "bir.tensor_tensor"
    exact = opt_prop_def(UnitAttr)


@irdl_op_definition
class LoadActivationTableOp(BirOp):
    """`bir.load_activation_table set = 6`: makes that set of the catalogue the resident one."""

    name = "bir.load_activation_table"
    ENGINES: ClassVar = ACTIVATION_TABLE_LOAD.engines
    STATE: ClassVar = (ACTIVATION_TABLE,)
    set = prop_def(IntegerAttr)

    def verify_operands(self, refs: Refs) -> None:
        if self.set.value.data not in ALL_SETS:
            raise InvalidIR(f"activation sets are 0 to {max(ALL_SETS)}, not {self.set.value.data}")


@irdl_op_definition
class StreamTransposeOp(BirOp, Transpose):
    """`bir.stream_transpose %dst, %x`: at most a quadrant each way."""

    name = "bir.stream_transpose"
    ENGINES: ClassVar[tuple[EngineType, ...]] = STREAM_TRANSPOSE.engines


class TransferOp(BirOp, Transfer, ABC):
    """The engine only starts the transfer. `signal` gains 16 when it lands."""

    dge_mode = prop_def(DgeModeAttr)


@irdl_op_definition
class DmaCopyOp(TransferOp, Dma):
    """`bir.dma_copy %tile, %a, dge_mode = hwdge, engine = sync`"""

    name = "bir.dma_copy"


@irdl_op_definition
class DmaTransposeOp(TransferOp, DmaTranspose):
    """`bir.dma_transpose %tile, %a, dge_mode = none, engine = sync`: queued, unless it gathers."""

    name = "bir.dma_transpose"


@irdl_op_definition
class DrainOp(BirOp):
    """`bir.drain wait = [8 reaches 16]`: ends the program once the last transfers have landed."""

    name = "bir.drain"
    ENGINES: ClassVar = (EngineType.SP,)
    STATE: ClassVar = (EngineState("the transfers in flight"),)

    def bundles(self, refs: Refs, arch: Arch) -> Bundles:
        return [(opcodes.NOP, {})]


@irdl_op_definition
class FenceOp(BirOp):
    """`bir.fence wait = [8 reaches 16]`: every engine finishes, and the semaphores return to 0."""

    name = "bir.fence"
    ENGINES: ClassVar = DrainOp.ENGINES
    STATE: ClassVar = DrainOp.STATE

    def bundles(self, refs: Refs, arch: Arch) -> Bundles:
        return []


@irdl_op_definition
class SendRecvOp(BirOp, Exchange):
    """`bir.sendrecv %dst, %src, pipe = 0`

    dst is dense. `link-cores` gives the (partition, byte) of the other core's as `remote`.
    """

    name = "bir.sendrecv"
    remote = opt_prop_def(DenseArrayBase)


@irdl_op_definition
class RegisterAluOp(BirOp, RegisterAlu):
    """`bir.register_alu(%r, %a), value = 4, op = multiply`: %r = %a op value, in wrapping uint32.

    A third register takes the place of `value`. With `signed`, it works in int32. The `guards` are
    on %a.
    """

    name = "bir.register_alu"
    guards = opt_prop_def(GuardsAttr)


@irdl_op_definition
class AtRegisterOp(AliasOp):
    """`%here = bir.at_register %t, %r`

    A pattern on it starts at the address that the register holds when the instruction issues.
    The pattern's own address only says where that would be without any offset.
    """

    name = "bir.at_register"
    buffer = operand_def(MemRefType)
    register = operand_def(RegisterType)

    @property
    def address_register(self) -> SSAValue:
        return self.register

    def verify_(self) -> None:
        super().verify_()
        register_of(self.register)
