"""Ramps, selects and predicated copies."""

from math import prod

from neuron_mlir.chip import parts
from neuron_mlir.machine.core import Core, Issue, pipelined, pipelined_update
from neuron_mlir.numerics import selection
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.casts import float_of, scalar_bits
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.numerics.operations import Stage
from neuron_mlir.numerics.selection import RANGE_FILL, RANGE_LIMIT
from neuron_mlir.timing.compute_costs import Datapath, each, two_inputs
from neuron_mlir.wire import formats
from neuron_mlir.wire.enums import FLOAT_TAGS, AffineTest, Alu, Reverse, Source, Tag
from neuron_mlir.wire.fields import I16, I32, U16, Array, Choice, Field
from neuron_mlir.wire.opcode import Bundle, Decoded, Limits, Violations
from neuron_mlir.wire.rules.descriptors import immediate_violations, sourced_violations
from neuron_mlir.wire.templates import Slot

RAMP_RANK = 4
RANGE_TESTS = (Alu.equal, Alu.greater, Alu.greater_equal, Alu.less_equal, Alu.less)


def _ramp_fields(offset: int) -> tuple[Field, ...]:
    return (
        Field("ramp_base", offset, I32),
        Field("ramp_steps", offset + 4, Array(I16, RAMP_RANK)),
        Field("ramp_counts", offset + 12, Array(U16, RAMP_RANK)),
    )


D4_IOTA = formats.with_header(
    "D4_IOTA",
    *_ramp_fields(12),
    formats.OUT_DTYPE,
    formats.ACTIVE_CHANNELS,
    Field("channel_multiplier", 36, I32),
    formats.result_field(44, 4),
)


def _check_ramp(i: Decoded, b: Bundle) -> Violations:
    size = prod(i.ramp_counts)
    yield from b.require("G3", "dst", i.dst.size == size, f"must hold the ramp's {size} elements")
    if i.opcode is AFFINE_SELECT:
        yield from immediate_violations(b, "S1", "fill_reg", Source.register, Tag.fp32)


def _ramp(i: Decoded) -> selection.Ramp:
    dims = list(zip(i.ramp_counts, i.ramp_steps, strict=True))
    return selection.Ramp(i.ramp_base, i.channel_multiplier, dims[::-1])


def _run_iota(core: Core, i: Decoded) -> Issue:
    dst, ramp = core.slot(i, "dst"), _ramp(i)
    return pipelined(dst, lambda: selection.iota(ramp, dst.partitions, dst.dtype))


IOTA = Datapath(
    0x7E, "iota", D4_IOTA, parts.GPSIMD,
    "dst = ramp_base + partition * channel_multiplier + the sum of index * step, in int32.",
    rules=(_check_ramp,), run=_run_iota, cost=each(1),
)  # fmt: skip


def _dtype_pair(offset: int) -> tuple[Field, ...]:
    return Field("in_dtype", offset, formats.DTYPE_NIBBLE), Field(
        "out_dtype", offset, formats.DTYPE_NIBBLE, bit=4
    )


S2D2_TS_AS = formats.with_header(
    "S2D2_TS_AS",
    Field("num_active_channels", 12),
    *_dtype_pair(13),
    Field("cmp_op", 14, Choice(AffineTest)),
    Field("fill_reg", 15),
    *_ramp_fields(16),
    formats.source_field(36, 2),
    formats.result_field(48, 2),
    Field("channel_multiplier", 60, I32),
)


def _run_affine_select(core: Core, i: Decoded) -> Issue:
    src, dst, test = core.slot(i, "src"), core.slot(i, "dst"), AluOp[AffineTest(i.cmp_op).name]
    fill = Operand.constant(core.registers[i.fill_reg], DType.float32)
    return pipelined(dst, lambda: selection.affine_select(src, _ramp(i), test, fill, dst.dtype))


AFFINE_SELECT = Datapath(
    0x92, "affine_select", S2D2_TS_AS, parts.GPSIMD,
    "dst = src where the ramp passes cmp_op, else the float32 in register fill_reg.",
    rules=(_check_ramp,), run=_run_affine_select, cost=each(1), reads_sequencer=True,
)  # fmt: skip

S2D2_RS = formats.with_header(
    "S2D2_RS",
    Field("num_active_channels", 12),
    *_dtype_pair(13),
    Field("accumulator_cmd", 14, formats.COMMAND),
    Field("reduce_op", 15, formats.ALU),
    Field("base", 16, formats.IMMEDIATE),
    Field("fill", 20, formats.IMMEDIATE),
    formats.source_field(24, 2),
    Field("comp_op0", 36, formats.ALU),
    Field("comp_op1", 37, formats.ALU),
    Field("bound0_src", 38, formats.SOURCE),
    Field("bound1_src", 39, formats.SOURCE),
    Field("bound0", 40, formats.IMMEDIATE),
    Field("bound1", 44, formats.IMMEDIATE),
    formats.result_field(48, 2),
    Field("base_src", 60, formats.SOURCE),
)


def _check_range_select(i: Decoded, b: Bundle) -> Violations:
    yield from sourced_violations(b, "S2", Tag.fp32, "base", "bound0", "bound1")
    if i.base_src == Source.inline:
        end = float_of(i.base) + i.src.size
        yield from b.require("S2", "base", end <= RANGE_LIMIT, f"takes indices past {RANGE_LIMIT}")


def _run_range_select(core: Core, i: Decoded) -> Issue:
    src, dst, start = core.slot(i, "src"), core.slot(i, "dst"), core.sourced(i, "base")
    bounds = [Stage(parts.operator(i[f"comp_op{n}"]), core.sourced(i, f"bound{n}")) for n in (0, 1)]
    fold = parts.unseeded_fold(core, i, parts.operator(i.reduce_op))
    return pipelined(dst, lambda: selection.range_select(src, start, bounds, fold, dst.dtype))


RANGE_SELECT = Datapath(
    0xBC, "range_select", S2D2_RS, parts.VECTOR,
    "dst = src where base + index passes both bounds, else fill; it may fold by maximum.",
    rules=(Limits("S2", comp_op0=RANGE_TESTS, comp_op1=RANGE_TESTS, reduce_op=Alu.maximum,
           accumulator_cmd=parts.UNSEEDED, in_dtype=FLOAT_TAGS,
           fill=scalar_bits(RANGE_FILL, DType.float32)), _check_range_select),
    run=_run_range_select, cost=each(1), generation=3, keeps_accumulator=True,
)  # fmt: skip


def _check_select_reduce(i: Decoded, b: Bundle) -> Violations:
    yield from parts.typed_immediate(b, "S3", "imm0")


def _run_select_reduce(core: Core, i: Decoded) -> Issue:
    sources = core.slot(i, "src0"), core.slot(i, "src1"), core.sourced(i, "imm0", i.imm0_dtype)
    dst, reverse = core.slot(i, "dst"), bool(i.reverse_operands)
    fold = parts.unseeded_fold(core, i, parts.operator(i.op1))
    return pipelined(dst, lambda: selection.select(*sources, fold, dst.dtype, reverse=reverse))


SELECT_REDUCE = Datapath(
    0xEA, "select_reduce", formats.S2S2D2_STT, parts.VECTOR,
    "dst = src1 where src0 is not zero, else imm0; it may fold by maximum.",
    rules=(Limits("S3", op0=Alu.bypass, op1=Alu.maximum, src0_dtype=parts.INTEGER,
           src1_dtype=parts.CACHED_INPUT_TAGS, accumulator_cmd=parts.UNSEEDED,
           reverse_operands=[Reverse.none, Reverse.first]), _check_select_reduce),
    run=_run_select_reduce, cost=two_inputs, keeps_accumulator=True,
)  # fmt: skip


def _run_copy_predicated(core: Core, i: Decoded) -> Issue:
    predicate, src = core.slot(i, "src0"), core.slot(i, "src1")
    return pipelined_update(core.slot(i, "dst"), lambda: selection.copy_predicated(predicate, src))


COPY_PREDICATED = Datapath(
    0x72, "copy_predicated", formats.S3S3D3_TT, parts.VECTOR,
    "dst = src1 where src0 is not zero. Other elements are left alone.",
    rules=(Limits("S4", op=Alu.bypass, src0_dtype=parts.INTEGER, src1_dtype="out_dtype"),),
    run=_run_copy_predicated, cost=two_inputs,
)  # fmt: skip

S3D3_CP_PRED_SCALAR = formats.with_header(
    "S3D3_CP_PRED_SCALAR",
    Field("pred", 16, Slot("MEM_PATTERN3D", "pred_dtype")),
    Field("pred_dtype", 32, formats.DTYPE),
    Field("reversed_pred", 33),
    formats.ACTIVE_CHANNELS,
    Field("in_dtype", 41, formats.DTYPE),
    Field("out_dtype", 42, formats.DTYPE),
    Field("imm_src", 43, formats.SOURCE),
    Field("imm", 44, formats.IMMEDIATE),
    Field("dst", 48, Slot("MEM_PATTERN3D", "out_dtype", writes=True)),
)


def _check_copy_predicated_scalar(i: Decoded, b: Bundle) -> Violations:
    yield from sourced_violations(b, "S5", i.in_dtype, "imm")


def _run_copy_predicated_scalar(core: Core, i: Decoded) -> Issue:
    dst, sources = core.slot(i, "dst"), (core.slot(i, "pred"), core.sourced(i, "imm", i.in_dtype))
    reverse = not i.reversed_pred
    return pipelined_update(dst, lambda: selection.copy_predicated(*sources, reverse=reverse))


COPY_PREDICATED_SCALAR = Datapath(
    0xE8, "copy_predicated_scalar", S3D3_CP_PRED_SCALAR, parts.VECTOR,
    "dst = imm where pred is zero or, with reversed_pred, where it is not.",
    rules=(Limits("S5", pred_dtype=parts.INTEGER, reversed_pred=[0, 1], in_dtype="out_dtype"),
           _check_copy_predicated_scalar),
    run=_run_copy_predicated_scalar, cost=each(1),
)  # fmt: skip
