"""Rules of the eight opcodes that share the S3D3_TS format.

TS rules concern the plain forms, K rules the two cached ones, and E rules the exponential.
"""

from neuron_mlir.arch import ARCHS, EngineType, Feature
from neuron_mlir.numerics.accumulator import RESET_VALUES, AccumulatorCommand
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.descriptors import Tensor
from neuron_mlir.wire.enums import (
    BITVEC_OPS,
    FLOAT_TAGS,
    GENERAL_OPS,
    INTEGER_TAGS,
    TAG_SIZES,
    Alu,
    Reverse,
    Source,
    Tag,
)
from neuron_mlir.wire.rules.base import Bundle, Violations, rule_for
from neuron_mlir.wire.rules.compute import BITVEC, GENERAL, INTEGER
from neuron_mlir.wire.rules.descriptors import immediate_violations

SCALAR_ENGINE_OPS = ((Alu.multiply, Alu.add), (Alu.multiply, Alu.bypass), (Alu.add, Alu.bypass))
"""All that tensor-scalar offers on the Scalar engine before gen4."""

CACHED_INPUT_TAGS = FLOAT_TAGS | {tag for tag in INTEGER_TAGS if TAG_SIZES[tag] < 4}
"""A 32-bit integer would leave the accumulator no room to widen."""

_ARITH = (
    opcodes.TENSOR_SCALAR_ARITH,
    opcodes.TENSOR_SCALAR_PTR_ARITH,
    opcodes.TRANSPOSE_TENSOR_SCALAR_ARITH,
)
_FOLDING = (AccumulatorCommand.reduce, AccumulatorCommand.reset_reduce)


@rule_for(*_ARITH, *opcodes.TENSOR_SCALAR_ON_BITS)
def _plain(i: Instruction, b: Bundle) -> Violations:
    yield from b.among("TS1", "accumulator_cmd", [AccumulatorCommand.idle])
    if i.op0 == Alu.bypass:
        yield from b.among("TS3", "op1", [Alu.bypass], "bypass when op0 is")
    tag = i.in_dtype if i.opcode in opcodes.TENSOR_SCALAR_ON_BITS else Tag.fp32
    for field in ("imm0", "imm1"):
        if i.opcode in opcodes.TENSOR_SCALAR_BY_POINTER:
            yield from b.among("TS7", f"{field}_src", [0], "0, though the immediate is a pointer")
            yield from immediate_violations(b, "TS7", field, Source.pointer, tag)
        else:
            yield from immediate_violations(b, "TS6", field, Source(i[f"{field}_src"]), tag)


@rule_for(*_ARITH)
def _arith(i: Instruction, b: Bundle) -> Violations:
    if b.engine is EngineType.POOL:
        yield from b.among("TS2", "op0", [Alu.rsqrt], "rsqrt on GpSimd")
        for field in ("op1", "imm0", "imm1", "imm0_src", "imm1_src"):
            yield from b.among("TS2", field, [0])
        return
    yield from b.among("TS2", "op0", GENERAL_OPS, GENERAL)
    yield from b.among("TS2", "op1", GENERAL_OPS, GENERAL)
    if b.engine is EngineType.ACTIVATION and not ARCHS[b.generation].has(Feature.SCALAR_ENGINE_ALU):
        reason = "is beyond the Scalar engine, which multiplies, then adds"
        yield from b.require("TS2", "op0", (i.op0, i.op1) in SCALAR_ENGINE_OPS, reason)


@rule_for(*opcodes.TENSOR_SCALAR_ON_BITS)
def _bitvec(i: Instruction, b: Bundle) -> Violations:
    yield from b.among("TS4", "op0", BITVEC_OPS, BITVEC)
    yield from b.among("TS4", "op1", BITVEC_OPS, BITVEC)
    yield from b.among("TS4", "in_dtype", INTEGER_TAGS, INTEGER)
    yield from b.equal("TS4", "out_dtype", "in_dtype")
    shifts_left = i.op0 in (Alu.left_shift, Alu.left_shift_arithmetic)
    if (shifts_left and i.op1 == Alu.right_shift) or Alu.arithmetic_right_shift in (i.op0, i.op1):
        wide = TAG_SIZES.get(i.in_dtype) == 4
        yield from b.require("TS5", "in_dtype", wide, "must be 4 bytes wide for these shifts")


@rule_for(opcodes.TENSOR_SCALAR_CACHE_REDUCE, opcodes.TENSOR_SCALAR_CACHE_CUMULATIVE)
def _cached(i: Instruction, b: Bundle) -> Violations:
    yield from b.among("K1", "accumulator_cmd", [*_FOLDING, AccumulatorCommand.load_reduce])
    yield from b.among("K2", "op0", GENERAL_OPS, GENERAL)
    yield from b.among("K3", "op1", [Alu[op] for op in RESET_VALUES])
    yield from b.among("K4", "in_dtype", CACHED_INPUT_TAGS)
    yield from b.among("K5", "reverse_operands", [Reverse.none])
    yield from immediate_violations(b, "K6", "imm0", Source(i.imm0_src), Tag.fp32)
    yield from _seed(i, b, "K6")


@rule_for(opcodes.EXPONENTIAL)
def _exponential(i: Instruction, b: Bundle) -> Violations:
    for field in ("op0", "op1", "reverse_operands"):
        yield from b.among("E1", field, [0])
    commands = [AccumulatorCommand.idle, *_FOLDING, AccumulatorCommand.load_reduce]
    yield from b.among("E2", "accumulator_cmd", commands)
    yield from immediate_violations(b, "TS6", "imm0", Source(i.imm0_src), Tag.fp32)
    yield from _seed(i, b, "E2")
    if i.accumulator_cmd and isinstance(i.src, Tensor):
        is_legal = sums_in_pairs(TAG_SIZES.get(i.in_dtype, 4), i.src.steps[0], i.src.counts[0])
        yield from b.require("E3", "src", is_legal, "needs an even inner count to accumulate")


def sums_in_pairs(size: int, step: int, count: int) -> bool:
    """Whether an accumulating exponential can take this innermost dimension."""
    return size == 4 or step != 1 or count % 2 == 0


def _seed(i: Instruction, b: Bundle, rule: str) -> Violations:
    if i.accumulator_cmd == AccumulatorCommand.load_reduce:
        yield from immediate_violations(b, rule, "imm1", Source(i.imm1_src), Tag.fp32)
    else:
        for field in ("imm1_src", "imm1"):
            yield from b.among(rule, field, [0], "zero without load_reduce")
