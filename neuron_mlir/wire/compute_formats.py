"""The layouts of ramps, selects, searches, gathers, statistics, random numbers and Activate2."""

from neuron_mlir.wire.activation_tables import FUNCTIONS
from neuron_mlir.wire.enums import (
    AffineTest,
    Distribution,
    GatherMiss,
    LaneAxis,
    LaneFold,
    OperandSource,
    RandomAlgorithm,
    RandomGenerator,
    Reverse,
    Threshold,
)
from neuron_mlir.wire.fields import I16, I32, U16, U32, Addr4, Array, Choice, Field, Format
from neuron_mlir.wire.formats import ALU, COMMAND, DTYPE, DTYPE_NIBBLE, HEADER, IMMEDIATE, SOURCE
from neuron_mlir.wire.templates import Slot

RAMP_RANK = 4


def _source(offset: int, rank: int, dtype: str = "in_dtype") -> Field:
    return Field("src", offset, Slot(f"TENSOR{rank}D", dtype))


def _result(offset: int, rank: int, dtype: str = "out_dtype", name: str = "dst") -> Field:
    return Field(name, offset, Slot(f"TENSOR{rank}D", dtype, writes=True))


def _dtype_pair(offset: int) -> tuple[Field, ...]:
    return Field("in_dtype", offset, DTYPE_NIBBLE), Field("out_dtype", offset, DTYPE_NIBBLE, bit=4)


def _ramp(offset: int) -> tuple[Field, ...]:
    return (
        Field("ramp_base", offset, I32),
        Field("ramp_steps", offset + 4, Array(I16, RAMP_RANK)),
        Field("ramp_counts", offset + 12, Array(U16, RAMP_RANK)),
    )


_OUT, _CHANNELS = Field("out_dtype", 33, DTYPE), Field("num_active_channels", 34)
_TYPED = (Field("in_dtype", 32, DTYPE), _OUT, _CHANNELS)
_ONE_TYPE = (Field("dtype", 32, DTYPE), _CHANNELS)

# Ramps and selects

D4_IOTA = Format(
    "D4_IOTA",
    *HEADER,
    *_ramp(12),
    _OUT,
    _CHANNELS,
    Field("channel_multiplier", 36, I32),
    _result(44, 4),
)
S2D2_TS_AS = Format(
    "S2D2_TS_AS",
    *HEADER,
    Field("num_active_channels", 12),
    *_dtype_pair(13),
    Field("cmp_op", 14, Choice(AffineTest)),
    Field("fill_reg", 15),
    *_ramp(16),
    _source(36, 2),
    _result(48, 2),
    Field("channel_multiplier", 60, I32),
)
S2D2_RS = Format(
    "S2D2_RS",
    *HEADER,
    Field("num_active_channels", 12),
    *_dtype_pair(13),
    Field("accumulator_cmd", 14, COMMAND),
    Field("reduce_op", 15, ALU),
    Field("base", 16, IMMEDIATE),
    Field("fill", 20, IMMEDIATE),
    _source(24, 2),
    Field("comp_op0", 36, ALU),
    Field("comp_op1", 37, ALU),
    Field("bound0_src", 38, SOURCE),
    Field("bound1_src", 39, SOURCE),
    Field("bound0", 40, IMMEDIATE),
    Field("bound1", 44, IMMEDIATE),
    _result(48, 2),
    Field("base_src", 60, SOURCE),
)
S3D3_CP_PRED_SCALAR = Format(
    "S3D3_CP_PRED_SCALAR",
    *HEADER,
    Field("pred", 16, Slot("MEM_PATTERN3D", "pred_dtype")),
    Field("pred_dtype", 32, DTYPE),
    Field("reversed_pred", 33),
    _CHANNELS,
    Field("in_dtype", 41, DTYPE),
    Field("out_dtype", 42, DTYPE),
    Field("imm_src", 43, SOURCE),
    Field("imm", 44, IMMEDIATE),
    Field("dst", 48, Slot("MEM_PATTERN3D", "out_dtype", writes=True)),
)

# Searches and statistics

S2_BN = Format("S2_BN", *HEADER, _source(16, 2, "dtype"), *_ONE_TYPE)
S4D4_MR = Format(
    "S4D4_MR", *HEADER, _source(12, 4), *_TYPED, Field("immediate", 40, IMMEDIATE), _result(44, 4)
)
S3D3_NONZERO_WITH_COUNT = Format(
    "S3D3_NONZERO_WITH_COUNT",
    *HEADER,
    Field("num_active_channels", 12),
    Field("in_dtype", 13, DTYPE),
    Field("out_dtype", 14, DTYPE),
    Field("index_offset_src", 15, SOURCE),
    _source(16, 3),
    Field("index_offset", 32, IMMEDIATE),
    Field("padding_val_src", 36, SOURCE),
    Field("padding_val", 40, IMMEDIATE),
    _result(44, 3),
)
S3D3_SEQ_BOUNDS = Format(
    "S3D3_SEQ_BOUNDS",
    *HEADER,
    Field("num_active_channels", 12),
    Field("in_dtype", 14, DTYPE),
    Field("out_dtype", 15, DTYPE),
    _source(16, 3),
    _result(32, 3),
)
S2D2D2_TOPK = Format(  # our own layout
    "S2D2D2_TOPK",
    *HEADER,
    _source(12, 2),
    _result(24, 2, "index_dtype", "index_dst"),
    Field("in_dtype", 36, DTYPE),
    Field("out_dtype", 37, DTYPE),
    Field("index_dtype", 38, DTYPE),
    Field("num_active_channels", 39),
    Field("count", 40, U16),
    Field("descending", 42),
    _result(48, 2),
)
S4D4_CR = Format(
    "S4D4_CR",
    *HEADER,
    _source(12, 4),
    *_TYPED,
    Field("reduce_op", 35, Choice(LaneFold)),
    Field("reduce_axis", 36, Choice(LaneAxis)),
    Field("scale", 40, IMMEDIATE),
    _result(44, 4),
)

# Gathers

S4_PB = Format(
    "S4_PB",
    *HEADER,
    _source(12, 4, "dtype"),
    *_ONE_TYPE,
    Field("start_index", 40, U32),
    Field("mask", 44, IMMEDIATE),
)
S4D4_GT = Format(
    "S4D4_GT",
    *HEADER,
    _source(12, 4),
    *_TYPED,
    Field("miss", 36, Choice(GatherMiss)),
    Field("free_pool_buffer", 37),
    Field("immediate", 40, IMMEDIATE),
    _result(44, 4),
)
S4D4_IC = Format(
    "S4D4_IC",
    *HEADER,
    Field("index_addr", 12, Addr4()),
    Field("data_addr", 16, Addr4()),
    Field("count", 20, U16),
    *_TYPED,
    Field("elems_per_index", 35),
    Field("src_buffer_size", 38, U16),
    _result(44, 4),
)

# Random numbers

_ALGORITHM = Field("algorithm", 12, Choice(RandomAlgorithm))
_DISTRIBUTION = Field("post_process", 14, Choice(Distribution))

S3D3_DROPOUT = Format(
    "S3D3_DROPOUT",
    *HEADER,
    _source(16, 3),
    *_TYPED,
    Field("threshold_src", 35, SOURCE),
    Field("threshold_dtype", 36, DTYPE),
    Field("threshold_type", 43, Choice(Threshold)),
    Field("threshold", 44, IMMEDIATE),
    _result(48, 3),
)
D3_RAND = Format(
    "D3_RAND",
    *HEADER,
    _ALGORITHM,
    _DISTRIBUTION,
    *_ONE_TYPE,
    Field("min_src", 38, SOURCE),
    Field("max_src", 39, SOURCE),
    Field("min", 40, IMMEDIATE),
    Field("max", 44, IMMEDIATE),
    _result(48, 3, "dtype"),
)
D4_RAND = Format(
    "D4_RAND",
    *HEADER,
    _ALGORITHM,
    Field("steps", 13),
    _DISTRIBUTION,
    Field("generator", 15, Choice(RandomGenerator)),
    Field("params", 16, Array(U32, 4)),
    *_ONE_TYPE,
    _result(44, 4, "dtype"),
)
S1_RAND = Format(
    "S1_RAND",
    *HEADER,
    _ALGORITHM,
    Field("num_active_channels", 13),
    Field("update", 14),
    Field("in_dtype", 15, DTYPE),
    _source(16, 1),
    Field("generator", 24, Choice(RandomGenerator)),
    Field("state", 32, Array(U32, 8)),
)
PSEUDO_SET_RNG_SEED = Format(
    "PSEUDO_SET_RNG_SEED",
    *HEADER,
    Field("seed_src", 12, Choice(OperandSource)),
    Field("seed", 16, IMMEDIATE),
)

# The Scalar engine

S2D2_AC = Format(
    "S2D2_AC",
    *HEADER,
    Field("src", 12, Slot("MEM_PATTERN2D", "in_dtype")),
    Field("relu_param_src", 24, SOURCE),
    Field("imm0_src", 25, SOURCE),
    Field("accumulator_cmd", 26, COMMAND),
    Field("imm1_src", 27, SOURCE),
    Field("imm_dtype", 28, DTYPE),
    Field("op0", 29, ALU),
    Field("op1", 30, ALU),
    Field("reduce_op", 31, ALU),
    *_TYPED,
    Field("func", 35, Choice(FUNCTIONS)),
    Field("imm0", 36, IMMEDIATE),
    Field("imm1", 40, IMMEDIATE),
    Field("relu_param", 44, IMMEDIATE),
    Field("dst", 48, Slot("MEM_PATTERN2D", "out_dtype", writes=True)),
    Field("reverse_operands", 60, Choice(Reverse)),
)
