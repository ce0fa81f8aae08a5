"""The layouts of ramps, selects, searches, gathers, statistics and random numbers."""

from neuron_mlir.wire.enums import AffineTest
from neuron_mlir.wire.fields import I16, I32, U16, Array, Choice, Field, Format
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
