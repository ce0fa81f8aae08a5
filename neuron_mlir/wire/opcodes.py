"""Every opcode: its byte, its format, and the engines and generations that run it."""

from dataclasses import dataclass
from functools import cached_property

from neuron_mlir.arch import DATAPATH_ENGINES, EngineType
from neuron_mlir.wire import formats as f
from neuron_mlir.wire.descriptors import Slot
from neuron_mlir.wire.fields import Format


@dataclass(frozen=True, eq=False, repr=False)
class Opcode:
    code: int
    name: str
    format: Format
    engines: tuple[EngineType, ...]
    summary: str
    generation: int = 2
    """The first generation that has it."""

    def __post_init__(self) -> None:
        OPCODES[self.code] = self

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def slots(self) -> dict[str, Slot]:
        """The operands, in the order of their bytes."""
        fields = sorted(self.format.fields.values(), key=lambda field: field.offset)
        return {field.name: field.kind for field in fields if isinstance(field.kind, Slot)}


OPCODES: dict[int, Opcode] = {}

_PE, _DVE, _SP = (EngineType.PE,), (EngineType.DVE,), (EngineType.SP,)
_ACT, _POOL, _ANY = (EngineType.ACTIVATION,), (EngineType.POOL,), DATAPATH_ENGINES

# fmt: off
LDWEIGHTS = Opcode(
    0x01, "ldweights", f.S3_LW, _PE,
    "Latch the stationary operand. The first element read lands in the last column.")
MATMUL = Opcode(
    0x02, "matmul", f.S3D3_MM, _PE,
    "dst[c, i] = sum over r of W[r, c] * src[r, i], added to cells that are marked as written.")
ACTIVATE = Opcode(
    0x21, "activate", f.S3D3_AC, _ACT,
    "dst = func(src * scale + bias); the accumulator may sum it.")
ACTIVATION_TABLE_LOAD = Opcode(
    0x23, "activation_table_load", f.CTRL_NO, _ACT,
    "Make entry act_tbl_sel of the program's list of activation sets resident.")
ACTIVATION_READ_ACCUMULATOR = Opcode(
    0x24, "activation_read_accumulator", f.D1_RD, _ACT,
    "dst = the Scalar engine's accumulator.")
TENSOR_TENSOR_ARITH = Opcode(
    0x41, "tensor_tensor_arith", f.S3S3D3_TT, _DVE + _POOL,
    "dst = src0 op src1, in float32 or, on GpSimd, in exact integers.")
TENSOR_REDUCE_ARITH = Opcode(
    0x42, "tensor_reduce_arith", f.S4D4_TR, _DVE,
    "Fold the op_dim innermost dimensions of src in float32, then negate if asked.")
TENSOR_SCALAR_ARITH = Opcode(
    0x43, "tensor_scalar_arith", f.S3D3_TS, _DVE + _ACT + _POOL,
    "dst = (src op0 imm0) op1 imm1, in float32.")
COPY = Opcode(
    0x46, "copy", f.S4D4_TR, _DVE + _ACT + _POOL,
    "dst = src, bit for bit.")
CAST = Opcode(
    0x47, "cast", f.S4D4_TR, _DVE + _ACT + _POOL,
    "dst = src, through float32.")
RECIPROCAL = Opcode(
    0x48, "reciprocal", f.S4D4_TR, _DVE,
    "dst = 1 / src, in float32.")
MEMSET = Opcode(
    0x49, "memset", f.D4_MR, _DVE + _POOL,
    "Fill dst with the bits set_value.")
TENSOR_TENSOR_BITVEC = Opcode(
    0x51, "tensor_tensor_bitvec", f.S3S3D3_TT, _DVE + _POOL,
    "dst = src0 op src1, on raw bits.")
TENSOR_REDUCE_BITVEC = Opcode(
    0x52, "tensor_reduce_bitvec", f.S4D4_TR, _DVE,
    "Fold the op_dim innermost dimensions of src, on raw bits.")
TENSOR_SCALAR_BITVEC = Opcode(
    0x53, "tensor_scalar_bitvec", f.S3D3_TS, _DVE,
    "dst = (src op0 imm0) op1 imm1, on raw bits.")
LOAD_MASK_SELECT = Opcode(
    0x69, "load_mask_select", f.CTRL_IM, _DVE,
    "Latch the lane mask that shuffles and masked transposes use.")
STREAM_SHUFFLE = Opcode(
    0x6A, "stream_shuffle", f.S4D4_TR, _DVE,
    "In each quadrant, lane i of dst takes lane mask[i] of src; 255 leaves it alone.")
STREAM_TRANSPOSE = Opcode(
    0x6B, "stream_transpose", f.S4D4_TR, _DVE,
    "Transpose each 32 x 32 block where it lies; with mask_enable, skip lanes masked 255.")
EVENT_SEMAPHORE = Opcode(
    0xA0, "event_semaphore", f.CTRL_ES, _ANY,
    "Two waits and two updates, run by the sequencer ahead of earlier compute.")
NOP = Opcode(
    0xA4, "nop", f.CTRL_NO, _ANY,
    "Nothing but its wait and its update.")
SET_ORDERING_MODE = Opcode(
    0xB1, "set_ordering_mode", f.CTRL_OM, _ANY,
    "Opens every stream. Mode 0 is relaxed.")
DMA_TRIGGER = Opcode(
    0xC1, "dma_trigger", f.PSEUDO_DMA_TRIGGER, _ANY,
    "Start transfer block_id of a queue that the manifest describes.")
DMA_DIRECT2D = Opcode(
    0xD4, "dma_direct2d", f.PSEUDO_DMA_DIRECT2D, _SP + _ACT + _POOL,
    "Start a transfer of two dimensions of runs; on landing it adds sem_increment to semaphore.")
TENSOR_TENSOR_SCAN = Opcode(
    0xE5, "tensor_tensor_scan", f.S2S2D2_STT, _DVE,
    "state = (src0 op0 state) op1 src1, from imm0; dst takes every state.")
# fmt: on
