"""Rules of the Vector, Scalar and GpSimd engines' bundles.

G rules hold for all of them, and V rules for one opcode each.
"""

from math import prod

from neuron_mlir.arch import ARCHS, COMMON, EngineType, Feature, Memory
from neuron_mlir.numerics.accumulator import SCALAR_RESET_VALUES, AccumulatorCommand
from neuron_mlir.numerics.mx import LANES
from neuron_mlir.numerics.operations import KEEP_LANE
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.addresses import place_of
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.descriptors import Tensor
from neuron_mlir.wire.enums import (
    BITVEC_OPS,
    FLOAT_TAGS,
    GENERAL_OPS,
    GPSIMD_ONLY_OPS,
    INTEGER_TAGS,
    TAG_DTYPES,
    Alu,
    BiasSource,
    Source,
    Subdim,
    Tag,
)
from neuron_mlir.wire.rules.base import Bundle, Violations, rule_for
from neuron_mlir.wire.rules.descriptors import immediate_violations, sourced_violations

INPUT_TAGS = INTEGER_TAGS | FLOAT_TAGS
_QUADRANT = COMMON.partitions_per_quadrant
_CHANNELS = range(1, COMMON.statebuf.num_partitions + 1)
GENERAL, BITVEC, INTEGER = "a general operator", "a bitvec operator", "an integer type"

_ALL = [op for op in opcodes.OPCODES.values() if "num_active_channels" in op.format.fields]
_REDUCES = (opcodes.TENSOR_REDUCE_ARITH, opcodes.TENSOR_REDUCE_BITVEC)
_STREAMS = (opcodes.STREAM_SHUFFLE, opcodes.STREAM_TRANSPOSE)
_BLOCK_TRANSPOSES = (opcodes.STREAM_TRANSPOSE, opcodes.TRANSPOSE_TENSOR_SCALAR_ARITH)

UNSEEDED = (AccumulatorCommand.idle, AccumulatorCommand.reduce, AccumulatorCommand.reset_reduce)
"""The commands of a Vector instruction that has no field for the accumulator's first value."""

ACTIVATE2_OPS = {
    Alu.multiply: (Alu.add, Alu.subtract, Alu.bypass),
    **dict.fromkeys((Alu.add, Alu.subtract, Alu.bypass), (Alu.bypass,)),
}
"""For each first operator of Activate2, the second ones that may follow."""

ACCUMULATOR_TAGS = (Tag.fp16, Tag.bf16, Tag.fp32, Tag.fp32r)
"""What the Scalar engine's accumulator can be read as."""


@rule_for(*_ALL)
def _common(i: Instruction, b: Bundle) -> Violations:
    yield from b.among("G1", "num_active_channels", _CHANNELS, f"1 to {_CHANNELS[-1]}")
    for name, slot in i.opcode.slots.items():
        yield from b.among("G2", slot.dtype, TAG_DTYPES if slot.writes else INPUT_TAGS)
        if not i.opcode.resizes and i[name].size != i.dst.size:
            yield b.violation("G3", "dst", f"must hold {i[name].size} elements, as {name} does")
    if "dst_element_count" in i.opcode.format.fields:
        yield from b.among("G3", "dst_element_count", [i.dst.size])


@rule_for(*(op for op in _ALL if "src1" in op.slots))
def _two_sources(i: Instruction, b: Bundle) -> Violations:
    first, second = place_of(i.src0.address), place_of(i.src1.address)
    if first and second and first.memory is second.memory:
        if first.memory is Memory.PSUM:
            yield b.violation("G5", "src1", "cannot lie in PSUM as well as src0")
        elif first.quadrant != second.quadrant:
            yield b.violation("G5", "src1", "must start in the same quadrant as src0")


@rule_for(opcodes.TENSOR_TENSOR_ARITH)
def _tensor_tensor_arith(i: Instruction, b: Bundle) -> Violations:
    if b.engine is EngineType.POOL:
        allowed = GENERAL_OPS | GPSIMD_ONLY_OPS - {Alu.rsqrt}
        yield from b.among("V1", "op", allowed, "general, integer or power")
    else:
        yield from b.among("V1", "op", GENERAL_OPS, GENERAL)
    if kinds := Alu(i.op).integer_kinds:
        suited = [tag for tag, dtype in TAG_DTYPES.items() if dtype.kind in kinds]
        yield from b.among("V1", "out_dtype", suited)
        yield from b.equal("V1", "src0_dtype", "out_dtype")
        yield from b.equal("V1", "src1_dtype", "out_dtype")


@rule_for(opcodes.TENSOR_TENSOR_BITVEC)
def _tensor_tensor_bitvec(i: Instruction, b: Bundle) -> Violations:
    yield from b.among("V2", "op", BITVEC_OPS, BITVEC)
    yield from b.among("V2", "out_dtype", INTEGER_TAGS, INTEGER)
    yield from b.equal("V2", "src0_dtype", "out_dtype")
    yield from b.equal("V2", "src1_dtype", "out_dtype")


@rule_for(opcodes.TENSOR_TENSOR_SCAN)
def _scan(i: Instruction, b: Bundle) -> Violations:
    yield from b.among("V3", "op0", GENERAL_OPS, GENERAL)
    yield from b.among("V3", "op1", GENERAL_OPS, GENERAL)
    yield from b.among("V3", "accumulator_cmd", [AccumulatorCommand.idle])
    yield from typed_immediate(b, "V3", "imm0")


def typed_immediate(b: Bundle, rule: str, field: str) -> Violations:
    """An arithmetic immediate with a dtype of its own, which is float32 if it is inline."""
    source, dtype = Source(b.instruction[f"{field}_src"]), f"{field}_dtype"
    yield from b.among(rule, dtype, [Tag.fp32] if source is Source.inline else INPUT_TAGS)
    yield from immediate_violations(b, rule, field, source, b.instruction[dtype])


@rule_for(opcodes.SCALAR_TENSOR_TENSOR_ARITH)
def _scalar_tensor_tensor_arith(i: Instruction, b: Bundle) -> Violations:
    for field in ("op0", "op1"):
        yield from b.among("V13", field, GENERAL_OPS, GENERAL)
    yield from b.among("V13", "accumulator_cmd", UNSEEDED)
    yield from typed_immediate(b, "V13", "imm0")


@rule_for(opcodes.SCALAR_TENSOR_TENSOR_BITVEC)
def _scalar_tensor_tensor_bitvec(i: Instruction, b: Bundle) -> Violations:
    for field in ("op0", "op1"):
        yield from b.among("V14", field, BITVEC_OPS, BITVEC)
    yield from b.among("V14", "accumulator_cmd", [AccumulatorCommand.idle])
    yield from b.among("V14", "out_dtype", INTEGER_TAGS, INTEGER)
    for field in ("src0_dtype", "src1_dtype", "imm0_dtype"):
        yield from b.equal("V14", field, "out_dtype")
    yield from immediate_violations(b, "V14", "imm0", Source(i.imm0_src), i.out_dtype)


@rule_for(*_REDUCES)
def _reduce(i: Instruction, b: Bundle) -> Violations:
    if i.opcode is opcodes.TENSOR_REDUCE_BITVEC:
        yield from b.among("V4", "op", BITVEC_OPS - {Alu.bypass, Alu.invert}, BITVEC)
        yield from b.among("V4", "in_dtype", INTEGER_TAGS, INTEGER)
        yield from b.equal("V4", "out_dtype", "in_dtype")
        yield from b.among("V4", "negated", [0])
    else:
        binary = [op for op in GENERAL_OPS if op.meaning and not op.meaning.is_unary]
        yield from b.among("V4", "op", binary, "a general operator of two operands")
        yield from b.among("V4", "negated", [0, 1])
    yield from b.among("V4", "mask_enable", [0])
    yield from b.among("V4", "op_dim", set(Subdim) - {Subdim.unused})
    if i.op_dim:
        kept = prod(i.src.counts[i.op_dim - 1 :]) if isinstance(i.src, Tensor) else 1
        yield from b.require("G3", "dst", i.dst.size == kept, f"must hold {kept} elements")


@rule_for(opcodes.COPY, opcodes.CAST, opcodes.RECIPROCAL, *_STREAMS)
def _movement(i: Instruction, b: Bundle) -> Violations:
    yield from b.among("V5", "negated", [0])
    yield from b.among("V5", "op", [Alu.bypass])
    yield from b.among("V5", "op_dim", [Subdim.unused, Subdim.x])
    yield from b.among("V5", "mask_enable", [0, 1] if i.opcode is opcodes.STREAM_TRANSPOSE else [0])
    if i.opcode in (opcodes.COPY, *_STREAMS):
        yield from b.equal("V5", "out_dtype", "in_dtype")
    if b.engine is EngineType.ACTIVATION:
        allowed = ARCHS[b.generation].has(Feature.SCALAR_ENGINE_COPY)
        yield from b.require("H1", "src", allowed, "cannot be copied by this chip's Scalar engine")


@rule_for(opcodes.STREAM_SHUFFLE, opcodes.QUANTIZE_MX, *_BLOCK_TRANSPOSES)
def _whole_quadrants(i: Instruction, b: Bundle) -> Violations:
    rule = "TS8" if i.opcode is opcodes.TRANSPOSE_TENSOR_SCALAR_ARITH else "V6"
    yield from b.among(rule, "num_active_channels", _CHANNELS[_QUADRANT - 1 :: _QUADRANT])
    if i.opcode in _BLOCK_TRANSPOSES:
        whole = i.src.size % _QUADRANT == 0
        yield from b.require(rule, "src", whole, f"must hold a multiple of {_QUADRANT} elements")
        yield from b.require("G3", "dst", i.dst.size <= i.src.size, "cannot be larger than src")


@rule_for(opcodes.QUANTIZE_MX)
def _quantize(i: Instruction, b: Bundle) -> Violations:
    yield from b.among("V11", "in_dtype", [Tag.bf16, Tag.fp16])
    yield from b.among("V11", "out_dtype", [Tag.fp8_e4, Tag.fp8_e5])
    if place := place_of(i.src.address):
        yield from b.require("V11", "src", place.offset % 4 == 0, "is read as aligned 4-byte words")
    yield from b.require("X3", "dst", i.dst.size % LANES == 0, "must hold whole containers")


@rule_for(opcodes.LOAD_MASK_SELECT)
def _mask(i: Instruction, b: Bundle) -> Violations:
    legal = all(lane < 2 * _QUADRANT or lane == KEEP_LANE for lane in i.mask)
    yield from b.require("V7", "mask", legal, f"takes lanes below {2 * _QUADRANT}, or {KEEP_LANE}")


@rule_for(opcodes.MEMSET)
def _memset(i: Instruction, b: Bundle) -> Violations:
    yield from b.among("V8", "dtype", INPUT_TAGS)
    yield from b.among("V8", "serialization", [0])
    yield from immediate_violations(b, "V8", "set_value", Source.inline, i.dtype)


@rule_for(opcodes.ACTIVATE)
def _activate(i: Instruction, b: Bundle) -> Violations:
    yield from b.among("V9", "accumulator_cmd", range(AccumulatorCommand.load_reduce))
    bias = Source[BiasSource(i.bias_src_n).name]
    yield from b.among("V9", "bias_dtype", [Tag.fp32] if bias is Source.inline else INPUT_TAGS)
    if not ARCHS[b.generation].has(Feature.INLINE_BIAS):
        yield from b.among("V9", "bias_src_n", [BiasSource.pointer, BiasSource.register])
    yield from immediate_violations(b, "V9", "scale", Source(i.scale_src), Tag.fp32)
    yield from immediate_violations(b, "V9", "bias", bias, i.bias_dtype)
    yield from immediate_violations(b, "V9", "imm", Source(i.imm_src), Tag.fp32)


@rule_for(opcodes.ACTIVATE2)
def _activate2(i: Instruction, b: Bundle) -> Violations:
    yield from b.among("V15", "accumulator_cmd", range(AccumulatorCommand.load_reduce))
    yield from b.among("V15", "op0", ACTIVATE2_OPS)
    yield from b.among("V15", "op1", ACTIVATE2_OPS.get(Alu(i.op0), ACTIVATE2_OPS[Alu.multiply]))
    if i.accumulator_cmd:
        yield from b.among("V15", "reduce_op", [Alu[op] for op in SCALAR_RESET_VALUES])
    yield from b.among("V15", "imm_dtype", INPUT_TAGS)
    for field in ("imm0", "imm1"):
        yield from sourced_violations(b, "V15", activate2_tag(i, field), field)
    yield from sourced_violations(b, "V15", Tag.fp32, "relu_param")


def activate2_tag(i: Instruction, field: str) -> int:
    """`imm_dtype` is that of the pointers. A constant is float32."""
    return Tag.fp32 if i[f"{field}_src"] == Source.inline else int(i.imm_dtype)


@rule_for(opcodes.ACTIVATION_READ_ACCUMULATOR, opcodes.DVE_READ_ACCUMULATOR)
def _read_accumulator(i: Instruction, b: Bundle) -> Violations:
    is_vector = i.opcode is opcodes.DVE_READ_ACCUMULATOR
    yield from b.among("V10", "dst_element_count", [1])
    yield from b.among("V10", "dtype", FLOAT_TAGS | {Tag.fp32r} if is_vector else ACCUMULATOR_TAGS)
    yield from b.among("V10", "negated", [0, 1] if is_vector else [0])
