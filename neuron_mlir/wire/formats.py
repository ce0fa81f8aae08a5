"""The layouts of bundles, one table each. Field and format names are the vendor's.

One that a single family of opcodes uses is in that family's file of `chip`.
"""

from neuron_mlir.numerics.accumulator import AccumulatorCommand
from neuron_mlir.wire.enums import (
    Alu,
    BranchTarget,
    ClearMode,
    Comparison,
    ComputeOp,
    DgeOp,
    OperandSource,
    Reverse,
    Source,
    Subdim,
    Tag,
    UpdateMode,
    WaitMode,
)
from neuron_mlir.wire.fields import (
    I32,
    U8,
    U16,
    U32,
    Addr4,
    Addr8,
    Array,
    Choice,
    Field,
    Format,
    Integer,
    Text,
    Word,
)
from neuron_mlir.wire.templates import Slot

DTYPE, DTYPE_NIBBLE = Choice(Tag), Choice(Tag, bits=4)
ALU, SOURCE, COMMAND = Choice(Alu), Choice(Source), Choice(AccumulatorCommand)
WAIT, UPDATE = Choice(WaitMode), Choice(UpdateMode)
IMMEDIATE, MASK = Word(32), Word(8)


ONLY_GEN2, FROM_GEN3, ONLY_GEN4 = range(2, 3), range(3, 5), range(4, 5)

EVENTS = (
    Field("wait_mode", 4, WAIT),
    Field("wait_idx", 5),
    Field("update_mode", 6, UPDATE),
    Field("update_idx", 7),
    Field("semaphore_value", 8, U32),
)
"""One wait and one update, which share the value. Bytes 0 and 1 are the opcode and length."""

HEADER = (Field("debug_cmd", 2), Field("debug_hint", 3), *EVENTS)


def with_header(name: str, *fields: Field) -> Format:
    return Format(name, *HEADER, *fields)


def dst_field(offset: int, rank: int, dtype: str = "out_dtype") -> Field:
    template = f"MEM_PATTERN{rank}D" if rank > 1 else "TENSOR1D"
    return Field("dst", offset, Slot(template, dtype, writes=True))


def source_field(offset: int, rank: int, dtype: str = "in_dtype") -> Field:
    return Field("src", offset, Slot(f"TENSOR{rank}D", dtype))


def result_field(offset: int, rank: int, dtype: str = "out_dtype", name: str = "dst") -> Field:
    return Field(name, offset, Slot(f"TENSOR{rank}D", dtype, writes=True))


OUT_DTYPE, ACTIVE_CHANNELS = Field("out_dtype", 33, DTYPE), Field("num_active_channels", 34)

TYPED = (Field("in_dtype", 32, DTYPE), OUT_DTYPE, ACTIVE_CHANNELS)

ONE_TYPE = (Field("dtype", 32, DTYPE), ACTIVE_CHANNELS)


def immediate_of(field: Field) -> str | None:
    """If the field says where an immediate comes from, the name of that immediate."""
    is_source = isinstance(field.kind, Choice) and "pointer" in field.kind.values
    return field.name.partition("_src")[0] if is_source else None


# Vector, Scalar and GpSimd engines


S3S3D3_TT = with_header(
    "S3S3D3_TT",
    Field("src0_dtype", 12, DTYPE_NIBBLE),
    Field("src1_dtype", 12, DTYPE_NIBBLE, bit=4),
    Field("out_dtype", 13, DTYPE),
    Field("op", 14, ALU),
    Field("num_active_channels", 15),
    Field("src0", 16, Slot("MEM_PATTERN3D", "src0_dtype")),
    Field("src1", 32, Slot("TENSOR3D", "src1_dtype")),
    dst_field(48, 3),
)
S2S2D2_STT = with_header(
    "S2S2D2_STT",
    Field("src0", 12, Slot("MEM_PATTERN2D", "src0_dtype")),
    Field("src1", 24, Slot("TENSOR2D", "src1_dtype")),
    Field("op0", 36, ALU),
    Field("op1", 37, ALU),
    Field("reverse_operands", 38, Choice(Reverse)),
    Field("imm0_src", 39, SOURCE),
    Field("src0_dtype", 40, DTYPE_NIBBLE),
    Field("src1_dtype", 40, DTYPE_NIBBLE, bit=4),
    Field("out_dtype", 41, DTYPE),
    Field("num_active_channels", 42),
    Field("imm0_dtype", 43, DTYPE),
    Field("accumulator_cmd", 44, COMMAND),
    dst_field(48, 2),
    Field("imm0", 60, IMMEDIATE),
)
S4D4_TR = with_header(
    "S4D4_TR",
    Field("src", 12, Slot("MEM_PATTERN4D", "in_dtype")),
    *TYPED,
    Field("negated", 35),
    Field("op", 36, ALU),
    Field("op_dim", 37, Choice(Subdim)),
    Field("mask_enable", 38),
    dst_field(44, 4),
)


D4_MR = with_header(
    "D4_MR",
    Field("dst_element_count", 28, U32),
    *ONE_TYPE,
    Field("serialization", 36),
    Field("set_value", 40, IMMEDIATE),
    dst_field(44, 4, "dtype"),
)
S4D2_BN = with_header(
    "S4D2_BN",
    Field("src", 12, Slot("MEM_PATTERN4D", "in_dtype")),
    *TYPED,
    Field("even_count", 40, IMMEDIATE),
    Field("odd_count", 44, IMMEDIATE),
    dst_field(48, 2),
)


# Control

CTRL_NO = with_header(
    "CTRL_NO",
    Field("cycle_cnt", 12, U32),
    Field("act_tbl_sel", 35),
    Field("debug_hint_ext", 36, U16),
    Field("interrupt_en", 38),
    Field("notification_kind", 39),
    Field("evsem_is_reset", 40),
)
CTRL_OM = with_header("CTRL_OM", Field("ordering_mode", 12))
CTRL_ES = with_header(
    "CTRL_ES",
    Field("setter_signature", 12),
    Field("ext_wait_mode", 32, WAIT),
    Field("ext_wait_idx", 33),
    Field("ext_update_mode", 34, UPDATE),
    Field("ext_update_idx", 35),
    Field("ext_wait_value", 36, U32),
    Field("ext_update_value", 40, U32),
)

CTRL_ER = with_header(
    "CTRL_ER",
    Field("mode", 12, Choice(ClearMode)),
    Field("range_first", 13),
    Field("range_last", 14),
    Field("bitmask", 32, Array(U32, 8)),
)

MOVES, MEM_DATA = 8, 32
_OPERAND_SOURCE = Choice(OperandSource)

CTRL_MV = with_header(
    "CTRL_MV",
    Field("num_mov", 12),
    Field("dtype", 13, DTYPE),
    Field("move_source", 14, _OPERAND_SOURCE),
    Field("src_registers", 16, Array(U8, MOVES)),
    Field("dst_registers", 24, Array(U8, MOVES)),
    Field("immediate", 32, Array(U32, MOVES)),
)
CTRL_AL = with_header(
    "CTRL_AL",
    Field("op", 12, ALU),
    Field("dtype", 13, DTYPE),
    Field("src1_datasrc", 14, _OPERAND_SOURCE),
    Field("dst_dtype", 15, DTYPE),
    Field("src0_lo", 16),
    Field("src0_hi", 17),
    Field("src1_lo", 18),
    Field("src1_hi", 19),
    Field("dst_lo", 20),
    Field("dst_hi", 21),
    Field("immediate", 24, Word(64)),
)
CTRL_BR = with_header(
    "CTRL_BR",
    Field("cmp_op", 12, Choice(Comparison)),
    Field("cmp_dtype", 13, DTYPE),
    Field("br_target_mode", 14, Choice(BranchTarget)),
    Field("cmp_immediate", 16, IMMEDIATE),
    Field("cmp_reg0", 32),
    Field("cmp_reg1", 33),
    Field("target_reg_lo", 34),
    Field("target_reg_hi", 35),
    Field("br_immediate", 48, Integer(64, signed=True)),
)
PSEUDO_BRANCH_LABEL = with_header(
    "PSEUDO_BRANCH_LABEL", Field("label_id", 12, U32), Field("cache_align", 16)
)
PSEUDO_SYNC_BARRIER = with_header("PSEUDO_SYNC_BARRIER")
PSEUDO_CORE_BARRIER = with_header(
    "PSEUDO_CORE_BARRIER", Field("barrier_id", 12, U32), Field("semaphore", 16, U32)
)


def _memory_access(name: str, *address: Field) -> Format:
    return with_header(
        name,
        Field("dtype", 12, DTYPE),
        Field("src_datasrc", 13, _OPERAND_SOURCE),
        Field("num_elem", 14, Array(U8, 2)),
        *address,
        Field("step_elem", 24, Array(I32, 2)),
        Field("data", 32, Array(U8, MEM_DATA)),
    )


MEM_2D = _memory_access("MEM_2D", Field("start_addr", 16, Addr8()))
PSEUDO_MEM_2D = _memory_access(
    "PSEUDO_MEM_2D", Field("var_id", 16, U32), Field("var_offset", 20, U32)
)

# DMA. Steps count bytes here, and an elem_size of 0 stands for 65,536.

DMA_RANK = 2


def _dma_side(side: str, offset: int) -> tuple[Field, ...]:
    return (
        Field(f"{side}_start_addr", offset, Addr8()),
        Field(f"{side}_step_elem", offset + 8, Array(I32, DMA_RANK)),
        Field(f"{side}_num_elem", offset + 16, Array(U16, DMA_RANK)),
        Field(f"{side}_elem_size", offset + 20, U16),
    )


def _direct2d(name: str, operation: Field) -> Format:
    return with_header(
        name,
        Field("dma_configs", 12, generations=FROM_GEN3),
        Field("semaphore", 13),
        Field("sem_increment", 14),
        operation,
        *_dma_side("src", 16),
        Field("src_bound_reg", 38),
        Field("dst_bound_reg", 39),
        *_dma_side("dst", 40),
        Field("in_dtype", 62, DTYPE),
        Field("out_dtype", 63, DTYPE),
    )


DMA_DIRECT2D = _direct2d("DMA_DIRECT2D", Field("compute_op", 15, Choice(ComputeOp)))
PSEUDO_DMA_DIRECT2D = _direct2d("PSEUDO_DMA_DIRECT2D", Field("dge_op", 15, Choice(DgeOp)))
PSEUDO_DMA_EXTENSION = Format(  # an extension has neither a length byte nor events
    "PSEUDO_DMA_EXTENSION",
    Field("flags", 1, MASK),
    Field("idx_num_active_channels", 2),
    Field("compute_op", 3, Choice(ComputeOp)),
    Field("src_idx_start_addr", 4, Addr4()),
    Field("dst_idx_start_addr", 8, Addr4()),
    Field("src_bound", 12, U32),
    Field("dst_bound", 16, U32),
    Field("tile_row_step", 20, I32),
    Field("tile_rows", 24),
    Field("tile_cols", 25),
    Field("src_bound_hi", 56, U32),
    Field("dst_bound_hi", 60, U32),
)
PSEUDO_DMA_TRIGGER = with_header(
    "PSEUDO_DMA_TRIGGER",
    Field("dma_queue_name", 12, Text(32)),
    Field("use_raw_count", 44, U32),
    Field("block_id", 48, U32),
)


PSEUDO_PREFETCH_HINT = with_header(
    "PSEUDO_PREFETCH_HINT",
    Field("outcome_hint", 12),
    Field("cacheline", 13),
    Field("target_cache", 14),
    Field("branch_pc", 16, Integer(64)),
)
