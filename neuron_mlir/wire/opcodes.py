"""Every opcode: its byte, its format, and the engines and generations that run it."""

from dataclasses import dataclass
from functools import cached_property

from neuron_mlir.arch import DATAPATH_ENGINES, EngineType
from neuron_mlir.wire import collective_formats as cc
from neuron_mlir.wire import compute_formats as c
from neuron_mlir.wire import formats as f
from neuron_mlir.wire.fields import Format
from neuron_mlir.wire.templates import Slot


@dataclass(frozen=True, eq=False, repr=False)
class Opcode:
    code: int
    name: str
    format: Format
    engines: tuple[EngineType, ...]
    summary: str
    generation: int = 2
    """The first generation that has it."""
    resizes: bool = False
    """Whether its operands may differ in their numbers of elements."""
    extends: "Opcode | None" = None
    """If it shares its byte with another opcode, the one that it directly follows."""

    def __post_init__(self) -> None:
        ALL_OPCODES.append(self)
        if self.extends:
            EXTENSIONS[self.extends.code, self.code] = self
        else:
            OPCODES[self.code] = self

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def has_header(self) -> bool:
        """Whether it has a length byte and events, as all but the extensions do."""
        return f.EVENTS[0].name in self.format.fields

    @property
    def is_pseudo(self) -> bool:
        """Whether the vendor's loader rewrites it, so that it may name variables."""
        return 0xC1 <= self.code <= 0xDF

    @cached_property
    def slots(self) -> dict[str, Slot]:
        """The operands, in the order of their bytes."""
        fields = sorted(self.format.fields.values(), key=lambda field: field.offset)
        return {field.name: field.kind for field in fields if isinstance(field.kind, Slot)}


ALL_OPCODES: list[Opcode] = []
OPCODES: dict[int, Opcode] = {}
EXTENSIONS: dict[tuple[int, int], Opcode] = {}
"""By the byte of the bundle before, and their own."""

_PE, _DVE, _SP = (EngineType.PE,), (EngineType.DVE,), (EngineType.SP,)
_ACT, _POOL, _ANY = (EngineType.ACTIVATION,), (EngineType.POOL,), DATAPATH_ENGINES

# fmt: off
LDWEIGHTS = Opcode(
    0x01, "ldweights", f.S3_LW, _PE,
    "Latch the stationary operand: a pattern from the last column back, an index from the first.")
MATMUL = Opcode(
    0x02, "matmul", f.S3D3_MM, _PE,
    "dst[c, i] = sum over r of W[r, c] * src[r, i], added to cells that are marked as written.")
LDTAGS = Opcode(
    0x06, "ldtags", f.S3_LT, _PE,
    "Latch the tags of a sparse stationary operand.",
    generation=3)
MATMUL_SPARSE = Opcode(
    0x07, "matmul_sparse", f.S4D3_MM, _PE,
    "MATMUL in which each weight's tag picks its candidate from dimension 3 of src.",
    generation=3)
LDWEIGHTS_MX = Opcode(
    0x09, "ldweights_mx", f.SMX1_LW, _PE,
    "LDWEIGHTS of packed containers and their scales.",
    generation=4)
MATMUL_MX = Opcode(
    0x0A, "matmul_mx", f.SMX1D3_MM, _PE,
    "MATMUL of scaled values, summed over partitions and over each container's four.",
    generation=4)
ACTIVATE = Opcode(
    0x21, "activate", f.S3D3_AC, _ACT,
    "dst = func(src * scale + bias); the accumulator may sum it.")
ACTIVATION_TABLE_LOAD = Opcode(
    0x23, "activation_table_load", f.CTRL_NO, _ACT,
    "Make entry act_tbl_sel of the program's list of activation sets resident.")
ACTIVATION_READ_ACCUMULATOR = Opcode(
    0x24, "activation_read_accumulator", f.D1_RD, _ACT,
    "dst = the Scalar engine's accumulator.")
ACTIVATE2 = Opcode(
    0x25, "activate2", c.S2D2_AC, _ACT,
    "dst = func((src op0 imm0) op1 imm1); the accumulator may fold it with reduce_op.",
    generation=4)
EXPONENTIAL = Opcode(
    0x30, "exponential", f.S3D3_TS, _DVE,
    "dst = exp(src - imm0); the accumulator may sum it, from imm1.",
    generation=4)
TENSOR_TENSOR_ARITH = Opcode(
    0x41, "tensor_tensor_arith", f.S3S3D3_TT, _DVE + _POOL,
    "dst = src0 op src1, in float32 or, on GpSimd, in exact integers.")
TENSOR_REDUCE_ARITH = Opcode(
    0x42, "tensor_reduce_arith", f.S4D4_TR, _DVE,
    "Fold the op_dim innermost dimensions of src in float32, then negate if asked.",
    resizes=True)
TENSOR_SCALAR_ARITH = Opcode(
    0x43, "tensor_scalar_arith", f.S3D3_TS, _DVE + _ACT + _POOL,
    "dst = (src op0 imm0) op1 imm1, in float32.")
TENSOR_SCALAR_PTR_ARITH = Opcode(
    0x44, "tensor_scalar_ptr_arith", f.S3D3_TS, _DVE,
    "Deprecated: tensor_scalar_arith whose immediates are both pointers.")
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
RNG = Opcode(
    0x4D, "rng", f.D4_MR, _DVE + _POOL,
    "Fill dst with the low bits of random words.")
TENSOR_TENSOR_BITVEC = Opcode(
    0x51, "tensor_tensor_bitvec", f.S3S3D3_TT, _DVE + _POOL,
    "dst = src0 op src1, on raw bits.")
TENSOR_REDUCE_BITVEC = Opcode(
    0x52, "tensor_reduce_bitvec", f.S4D4_TR, _DVE,
    "Fold the op_dim innermost dimensions of src, on raw bits.",
    resizes=True)
TENSOR_SCALAR_BITVEC = Opcode(
    0x53, "tensor_scalar_bitvec", f.S3D3_TS, _DVE,
    "dst = (src op0 imm0) op1 imm1, on raw bits.")
TENSOR_SCALAR_PTR_BITVEC = Opcode(
    0x54, "tensor_scalar_ptr_bitvec", f.S3D3_TS, _DVE,
    "Deprecated: tensor_scalar_bitvec whose immediates are both pointers.")
TOPK = Opcode(
    0x59, "topk", c.S2D2D2_TOPK, _POOL,
    "The largest of count elements that run down each 16 partitions, and their indices.",
    resizes=True)
BATCH_NORM_STATS = Opcode(
    0x61, "batch_norm_stats", f.S4D2_BN, _DVE,
    "dst = even_count, mean and squared deviations of the even elements; then the odd ones'.",
    resizes=True)
BATCH_NORM_AGGREGATE = Opcode(
    0x62, "batch_norm_aggregate", f.S4D2_BN, _DVE,
    "dst = the pooled mean and variance of the triples that batch_norm_stats wrote.",
    resizes=True)
POOL_BUFFER_LOAD = Opcode(
    0x67, "pool_buffer_load", c.S4_PB, _POOL,
    "Latch src, to serve the indices that equal start_index but for the bits of mask.",
    resizes=True)
GATHER = Opcode(
    0x68, "gather", c.S4D4_GT, _POOL,
    "dst = the latched elements that src indexes. A miss writes immediate, or nothing.")
LOAD_MASK_SELECT = Opcode(
    0x69, "load_mask_select", f.CTRL_IM, _DVE,
    "Latch the lane mask that shuffles and masked transposes use.")
STREAM_SHUFFLE = Opcode(
    0x6A, "stream_shuffle", f.S4D4_TR, _DVE,
    "In each quadrant, lane i of dst takes lane mask[i] of src; 255 leaves it alone.")
STREAM_TRANSPOSE = Opcode(
    0x6B, "stream_transpose", f.S4D4_TR, _DVE,
    "Transpose each 32 x 32 block where it lies; with mask_enable, skip lanes masked 255.",
    resizes=True)
MAX8 = Opcode(
    0x6C, "max8", f.S4D2_BN, _DVE,
    "dst = the eight largest elements of src, smallest first.",
    resizes=True)
MATCH_VALUE_LOAD = Opcode(
    0x6D, "match_value_load", c.S2_BN, _DVE,
    "Latch eight keys, from the last slot to the first.",
    resizes=True)
FIND_INDEX8 = Opcode(
    0x6E, "find_index8", f.S4D2_BN, _DVE,
    "Each element of src claims the first free slot that equals it; dst = each slot's index.",
    resizes=True)
MATCH_REPLACE8 = Opcode(
    0x6F, "match_replace8", c.S4D4_MR, _DVE,
    "dst = src, with immediate for each element that claims a slot.")
COPY_PREDICATED = Opcode(
    0x72, "copy_predicated", f.S3S3D3_TT, _DVE,
    "dst = src1 where src0 is not zero. Other elements are left alone.")
RAND_GET_STATE = Opcode(
    0x77, "rand_get_state", c.D4_RAND, _DVE + _POOL,
    "dst = the random state of each lane.",
    generation=3)
RAND_SET_STATE = Opcode(
    0x78, "rand_set_state", c.S1_RAND, _DVE + _POOL,
    "The random state of each lane = src.",
    generation=3, resizes=True)
CROSS_LANE_REDUCE_ARITH = Opcode(
    0x7C, "cross_lane_reduce_arith", c.S4D4_CR, _POOL,
    "Fold the partitions of src into the first of dst, in float32.",
    resizes=True)
CROSS_LANE_REDUCE_BITVEC = Opcode(
    0x7D, "cross_lane_reduce_bitvec", c.S4D4_CR, _POOL,
    "Fold the partitions of src into the first of dst, on raw bits.",
    resizes=True)
IOTA = Opcode(
    0x7E, "iota", c.D4_IOTA, _POOL,
    "dst = ramp_base + partition * channel_multiplier + the sum of index * step, in int32.")
DROPOUT = Opcode(
    0x7F, "dropout", c.S3D3_DROPOUT, _DVE,
    "dst = src or 0, as a random number for each element compares with threshold.")
AFFINE_SELECT = Opcode(
    0x92, "affine_select", c.S2D2_TS_AS, _POOL,
    "dst = src where the ramp passes cmp_op, else the float32 in register fill_reg.")
TRANSPOSE_TENSOR_SCALAR_ARITH = Opcode(
    0x93, "transpose_tensor_scalar_arith", f.S3D3_TS, _DVE,
    "tensor_scalar_arith on src with each 32 x 32 block transposed.")
TENSOR_SCALAR_CACHE_REDUCE = Opcode(
    0x9A, "tensor_scalar_cache_reduce", f.S3D3_TS, _DVE,
    "dst = t = src op0 imm0, and accumulator = t op1 accumulator for each element.")
DVE_READ_ACCUMULATOR = Opcode(
    0x9B, "dve_read_accumulator", f.D1_RD, _DVE,
    "dst = the Vector engine's accumulator, negated if asked.")
SCALAR_TENSOR_TENSOR_ARITH = Opcode(
    0x9D, "scalar_tensor_tensor_arith", f.S2S2D2_STT, _DVE,
    "dst = (src0 op0 imm0) op1 src1, in float32; the accumulator may sum it.")
SCALAR_TENSOR_TENSOR_BITVEC = Opcode(
    0x9E, "scalar_tensor_tensor_bitvec", f.S2S2D2_STT, _DVE,
    "dst = (src0 op0 imm0) op1 src1, on raw bits.")
EVENT_SEMAPHORE = Opcode(
    0xA0, "event_semaphore", f.CTRL_ES, _ANY,
    "Two waits and two updates, run by the sequencer ahead of earlier compute.")
NOP = Opcode(
    0xA4, "nop", f.CTRL_NO, _ANY,
    "Nothing but its wait and its update.")
MOVE = Opcode(
    0xA7, "move", f.CTRL_MV, _ANY,
    "Set up to eight registers, from registers or immediates.")
ALU_OP = Opcode(
    0xA8, "alu_op", f.CTRL_AL, _ANY,
    "Register dst = src0 op src1, or op immediate.")
COMPARE_BRANCH = Opcode(
    0xA9, "compare_branch", f.CTRL_BR, _ANY,
    "Branch if a comparison of registers holds.")
TENSOR_LOAD = Opcode(
    0xAA, "tensor_load", f.MEM_2D, _ANY,
    "Load the registers that data lists, extending each element to 32 bits.")
TENSOR_STORE = Opcode(
    0xAB, "tensor_store", f.MEM_2D, _ANY,
    "Store the registers that data lists, truncated, or data itself.")
EVENT_SEMAPHORE_RANGE_CLEAR = Opcode(
    0xB0, "event_semaphore_range_clear", f.CTRL_ER, _ANY,
    "Clear events, or zero a range or a set of semaphores.")
SET_ORDERING_MODE = Opcode(
    0xB1, "set_ordering_mode", f.CTRL_OM, _ANY,
    "Opens every stream. Mode 0 is relaxed.")
DMAMEMCPY = Opcode(
    0xB8, "dmamemcpy", f.DMA_DIRECT2D, _SP + _ACT + _POOL,
    "What the vendor's loader makes of dma_direct2d, with absolute addresses.")
RANGE_SELECT = Opcode(
    0xBC, "range_select", c.S2D2_RS, _DVE,
    "dst = src where base + index passes both bounds, else fill; it may fold by maximum.",
    generation=3)
GET_SEQUENCE_BOUNDS = Opcode(
    0xBE, "get_sequence_bounds", c.S3D3_SEQ_BOUNDS, _POOL,
    "dst = where each element's run of equal ids starts, then where each one's ends.",
    generation=3, resizes=True)
DMA_TRIGGER = Opcode(
    0xC1, "dma_trigger", f.PSEUDO_DMA_TRIGGER, _ANY,
    "Start transfer block_id of a queue that the manifest describes.")
TRIGGER_COLLECTIVE = Opcode(
    0xC8, "trigger_collective", cc.PSEUDO_TRIGGER_COLLECTIVE, _ANY,
    "Start a collective on num_elements of one variable, into another.")
SEND_RECV = Opcode(
    0xCB, "send_recv", cc.PSEUDO_SEND_RECV, _ANY,
    "Start sending bytes of a variable to another rank, or receiving them.")
BRANCH_LABEL = Opcode(
    0xCC, "branch_label", f.PSEUDO_BRANCH_LABEL, _ANY,
    "The place to which a compare_branch with this label_id as its target goes.")
PSEUDO_TENSOR_STORE = Opcode(
    0xCD, "pseudo_tensor_store", f.PSEUDO_MEM_2D, _ANY,
    "tensor_store into a variable.")
PSEUDO_TENSOR_LOAD = Opcode(
    0xCE, "pseudo_tensor_load", f.PSEUDO_MEM_2D, _ANY,
    "tensor_load from a variable.")
SET_RNG_SEED = Opcode(
    0xD0, "set_rng_seed", c.PSEUDO_SET_RNG_SEED, _DVE,
    "Seed every lane from seed, or from the register that it names.")
DMA_DIRECT2D = Opcode(
    0xD4, "dma_direct2d", f.PSEUDO_DMA_DIRECT2D, _SP + _ACT + _POOL,
    "Start a transfer of two dimensions of runs; on landing it adds sem_increment to semaphore.")
SYNC_BARRIER = Opcode(
    0xD5, "sync_barrier", f.PSEUDO_SYNC_BARRIER, _ANY,
    "Finish this engine's instructions, then wait until all five engines are here.")
CORE_BARRIER = Opcode(
    0xD8, "core_barrier", f.PSEUDO_CORE_BARRIER, _POOL,
    "Add 1 to the other core's semaphore, then wait until it has done as much for ours.",
    generation=3)
TRIGGER_COLLECTIVE2 = Opcode(
    0xD9, "trigger_collective2", cc.PSEUDO_TRIGGER_COLLECTIVE2, _POOL,
    "Start a collective on strided operands. Its update is posted when dst is complete.")
COLLECTIVE_EXTENSION = Opcode(
    0xDA, "collective_extension", cc.PSEUDO_COLLECTIVE_EXTENSION, _POOL,
    "The rest of the trigger_collective2 before it.",
    extends=TRIGGER_COLLECTIVE2)
DMA_EXTENSION = Opcode(
    0xDA, "dma_extension", f.PSEUDO_DMA_EXTENSION, _SP + _ACT + _POOL,
    "The rest of the dma_direct2d before it, when that is indirect or transposes.")
RING_RANK = Opcode(
    0xDB, "ring_rank", cc.PSEUDO_RING_RANK, _ANY,
    "Set a register to the rank that lies iteration_id places back on a channel's ring.")
RANK_ID = Opcode(
    0xDC, "rank_id", cc.PSEUDO_RANK_ID, _ANY,
    "Set a register, or a word of SBUF, to this rank's number.")
RAND2 = Opcode(
    0xE2, "rand2", c.D3_RAND, _DVE,
    "dst = min + (max - min) * u, for a uniform random u in [0, 1).",
    generation=4)
QUANTIZE_MX = Opcode(
    0xE3, "quantize_mx", f.S3DMX1_QUANT, _DVE,
    "Pack src into FP8 containers, with a scale for each 8 partitions of a container.",
    generation=4)
TENSOR_TENSOR_SCAN = Opcode(
    0xE5, "tensor_tensor_scan", f.S2S2D2_STT, _DVE,
    "state = (src0 op0 state) op1 src1, from imm0; dst takes every state.")
TENSOR_SCALAR_CACHE_CUMULATIVE = Opcode(
    0xE6, "tensor_scalar_cache_cumulative", f.S3D3_TS, _DVE,
    "accumulator = (src op0 imm0) op1 accumulator; dst takes every value.")
INDIRECT_COPY = Opcode(
    0xE7, "indirect_copy", c.S4D4_IC, _POOL,
    "dst = a run of the data at each of count indices, which every 16 partitions share.")
COPY_PREDICATED_SCALAR = Opcode(
    0xE8, "copy_predicated_scalar", c.S3D3_CP_PRED_SCALAR, _DVE,
    "dst = imm where pred is zero or, with reversed_pred, where it is not.")
DVE_READ_INDICES = Opcode(
    0xE9, "dve_read_indices", f.D4_MR, _DVE,
    "dst = the index that claimed each slot in the last match.",
    generation=3)
SELECT_REDUCE = Opcode(
    0xEA, "select_reduce", f.S2S2D2_STT, _DVE,
    "dst = src1 where src0 is not zero, else imm0; it may fold by maximum.")
NONZERO_WITH_COUNT = Opcode(
    0xF2, "nonzero_with_count", c.S3D3_NONZERO_WITH_COUNT, _POOL,
    "In every 16th partition, dst = the indices of src's nonzeros, padding, then their count.",
    generation=3, resizes=True)
# fmt: on

COLLECTIVE_TRIGGERS = (TRIGGER_COLLECTIVE, TRIGGER_COLLECTIVE2, SEND_RECV)
TENSOR_SCALAR_ON_BITS = (TENSOR_SCALAR_BITVEC, TENSOR_SCALAR_PTR_BITVEC)
TENSOR_SCALAR_BY_POINTER = (TENSOR_SCALAR_PTR_ARITH, TENSOR_SCALAR_PTR_BITVEC)

KEEP_VECTOR_ACCUMULATOR = (
    EXPONENTIAL,
    TENSOR_SCALAR_CACHE_REDUCE,
    TENSOR_SCALAR_CACHE_CUMULATIVE,
    SCALAR_TENSOR_TENSOR_ARITH,
    RANGE_SELECT,
    SELECT_REDUCE,
    DVE_READ_ACCUMULATOR,
)
"""Any other compute instruction of the Vector engine may leave its accumulator undefined."""
