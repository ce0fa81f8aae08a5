"""The layout of every bundle, one table each. Field and format names are the vendor's."""

from neuron_mlir.arch import Memory
from neuron_mlir.numerics.accumulator import AccumulatorCommand
from neuron_mlir.numerics.matmul import Fp32Mode
from neuron_mlir.wire.activation_tables import FUNCTIONS
from neuron_mlir.wire.descriptors import Slot
from neuron_mlir.wire.enums import (
    Alu,
    BiasSource,
    DgeOp,
    PerfMode,
    Reverse,
    Source,
    Subdim,
    Tag,
    TransposeMode,
    UpdateMode,
    WaitMode,
)
from neuron_mlir.wire.fields import (
    I32,
    U8,
    U16,
    U32,
    Addr8,
    Array,
    Choice,
    Field,
    Format,
    Text,
    Word,
)

DTYPE, DTYPE_NIBBLE = Choice(Tag), Choice(Tag, bits=4)
ALU, SOURCE, COMMAND = Choice(Alu), Choice(Source), Choice(AccumulatorCommand)
WAIT, UPDATE = Choice(WaitMode), Choice(UpdateMode)
IMMEDIATE, MASK = Word(32), Word(8)

_GEN2, _FROM_GEN3, _GEN4 = range(2, 3), range(3, 5), range(4, 5)

EVENTS = (
    Field("wait_mode", 4, WAIT),
    Field("wait_idx", 5),
    Field("update_mode", 6, UPDATE),
    Field("update_idx", 7),
    Field("semaphore_value", 8, U32),
)
"""One wait and one update, which share the value. Bytes 0 and 1 are the opcode and length."""


def _format(name: str, *fields: Field) -> Format:
    return Format(name, Field("debug_cmd", 2), Field("debug_hint", 3), *EVENTS, *fields)


def _dst(offset: int, rank: int, dtype: str = "out_dtype") -> Field:
    return Field("dst", offset, Slot(rank, dtype, writes=True))


# Tensor engine

_PE_COMMON = (
    Field("src", 16, Slot(3, "in_dtype", partitions="num_active_rows", memories=(Memory.SBUF,))),
    Field("in_dtype", 32, DTYPE),
    Field("fp32_mode", 33, Choice(Fp32Mode)),
    Field("perf_opt", 35, Choice(PerfMode)),
    Field("quant_offset", 36, U16, generations=_GEN2),
    Field("num_active_rows", 38),
    Field("num_active_cols", 39),
    Field("row_grp", 44, MASK),
    Field("col_grp", 45, MASK),
    Field("xbus_sel", 46, MASK, generations=_GEN2),
)
_PSUM_DST = Slot(3, "out_dtype", partitions="num_active_cols", writes=True, memories=(Memory.PSUM,))

S3_LW = _format(
    "S3_LW",
    Field("bg_xpose_mode", 12, generations=_GEN4),
    *_PE_COMMON,
    Field("transpose_mode", 34, Choice(TransposeMode)),
    Field("flags", 47, generations=_GEN4),
)
S3D3_MM = _format(
    "S3D3_MM",
    *_PE_COMMON,
    Field("transpose_mode", 34, Choice(TransposeMode), generations=_FROM_GEN3),
    Field("out_dtype", 40, DTYPE, generations=_GEN4),
    Field("flags", 42, generations=_GEN4),
    Field("psum_accumulate_flags", 43),
    Field("psum_zero_region", 47),
    Field("dst", 48, _PSUM_DST),
)

# Vector, Scalar and GpSimd engines

S3D3_TS = _format(
    "S3D3_TS",
    Field("accumulator_cmd", 12, COMMAND),
    Field("src", 16, Slot(3, "in_dtype")),
    Field("in_dtype", 32, DTYPE),
    Field("out_dtype", 33, DTYPE),
    Field("num_active_channels", 34),
    Field("imm0_src", 35, SOURCE),
    Field("op0", 36, ALU),
    Field("op1", 37, ALU),
    Field("reverse_operands", 38, Choice(Reverse)),
    Field("imm1_src", 39, SOURCE),
    Field("imm0", 40, IMMEDIATE),
    Field("imm1", 44, IMMEDIATE),
    _dst(48, 3),
)
S3S3D3_TT = _format(
    "S3S3D3_TT",
    Field("src0_dtype", 12, DTYPE_NIBBLE),
    Field("src1_dtype", 12, DTYPE_NIBBLE, bit=4),
    Field("out_dtype", 13, DTYPE),
    Field("op", 14, ALU),
    Field("num_active_channels", 15),
    Field("src0", 16, Slot(3, "src0_dtype")),
    Field("src1", 32, Slot(3, "src1_dtype", fixed=True)),
    _dst(48, 3),
)
S2S2D2_STT = _format(
    "S2S2D2_STT",
    Field("src0", 12, Slot(2, "src0_dtype")),
    Field("src1", 24, Slot(2, "src1_dtype", fixed=True)),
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
    _dst(48, 2),
    Field("imm0", 60, IMMEDIATE),
)
S4D4_TR = _format(
    "S4D4_TR",
    Field("src", 12, Slot(4, "in_dtype")),
    Field("in_dtype", 32, DTYPE),
    Field("out_dtype", 33, DTYPE),
    Field("num_active_channels", 34),
    Field("negated", 35),
    Field("op", 36, ALU),
    Field("op_dim", 37, Choice(Subdim)),
    Field("mask_enable", 38),
    _dst(44, 4),
)
S3D3_AC = _format(
    "S3D3_AC",
    Field("imm_src", 12, SOURCE),
    Field("scale_src", 13, SOURCE),
    Field("accumulator_cmd", 14, COMMAND),
    Field("bias_src_n", 15, Choice(BiasSource)),
    Field("src", 16, Slot(3, "in_dtype")),
    Field("in_dtype", 32, DTYPE_NIBBLE),
    Field("bias_dtype", 32, DTYPE_NIBBLE, bit=4),
    Field("out_dtype", 33, DTYPE),
    Field("num_active_channels", 34),
    Field("func", 35, Choice(FUNCTIONS)),
    Field("scale", 36, IMMEDIATE),
    Field("bias", 40, IMMEDIATE),
    Field("imm", 44, IMMEDIATE),
    _dst(48, 3),
)
D1_RD = _format(
    "D1_RD",
    Field("dst_element_count", 28, U32),
    Field("dtype", 32, DTYPE),
    Field("negated", 33),
    Field("num_active_channels", 34),
    _dst(44, 1, "dtype"),
)
D4_MR = _format(
    "D4_MR",
    Field("dst_element_count", 28, U32),
    Field("dtype", 32, DTYPE),
    Field("num_active_channels", 34),
    Field("serialization", 36),
    Field("set_value", 40, IMMEDIATE),
    _dst(44, 4, "dtype"),
)
CTRL_IM = _format("CTRL_IM", Field("mask", 32, Array(U8, 32)))

# Control

CTRL_NO = _format(
    "CTRL_NO",
    Field("cycle_cnt", 12, U32),
    Field("act_tbl_sel", 35),
    Field("debug_hint_ext", 36, U16),
    Field("interrupt_en", 38),
    Field("notification_kind", 39),
    Field("evsem_is_reset", 40),
)
CTRL_OM = _format("CTRL_OM", Field("ordering_mode", 12))
CTRL_ES = _format(
    "CTRL_ES",
    Field("setter_signature", 12),
    Field("ext_wait_mode", 32, WAIT),
    Field("ext_wait_idx", 33),
    Field("ext_update_mode", 34, UPDATE),
    Field("ext_update_idx", 35),
    Field("ext_wait_value", 36, U32),
    Field("ext_update_value", 40, U32),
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


PSEUDO_DMA_DIRECT2D = _format(
    "PSEUDO_DMA_DIRECT2D",
    Field("dma_configs", 12, generations=_FROM_GEN3),
    Field("semaphore", 13),
    Field("sem_increment", 14),
    Field("dge_op", 15, Choice(DgeOp)),
    *_dma_side("src", 16),
    Field("src_bound_reg", 38),
    Field("dst_bound_reg", 39),
    *_dma_side("dst", 40),
    Field("in_dtype", 62, DTYPE),
    Field("out_dtype", 63, DTYPE),
)
PSEUDO_DMA_TRIGGER = _format(
    "PSEUDO_DMA_TRIGGER",
    Field("dma_queue_name", 12, Text(32)),
    Field("use_raw_count", 44, U32),
    Field("block_id", 48, U32),
)
