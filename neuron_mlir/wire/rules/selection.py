"""The S rules: ramps, selects and predicated copies."""

from math import prod

from neuron_mlir.numerics.casts import float_of, scalar_bits
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.selection import RANGE_FILL, RANGE_LIMIT
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.enums import FLOAT_TAGS, INTEGER_TAGS, Alu, Reverse, Source, Tag
from neuron_mlir.wire.rules.base import Bundle, Violations, rule_for
from neuron_mlir.wire.rules.compute import INTEGER, UNSEEDED, typed_immediate
from neuron_mlir.wire.rules.descriptors import immediate_violations, sourced_violations
from neuron_mlir.wire.rules.tensor_scalar import CACHED_INPUT_TAGS

RANGE_TESTS = (Alu.equal, Alu.greater, Alu.greater_equal, Alu.less_equal, Alu.less)


@rule_for(opcodes.IOTA, opcodes.AFFINE_SELECT)
def _ramp(i: Instruction, b: Bundle) -> Violations:
    size = prod(i.ramp_counts)
    yield from b.require("G3", "dst", i.dst.size == size, f"must hold the ramp's {size} elements")
    if i.opcode is opcodes.AFFINE_SELECT:
        yield from immediate_violations(b, "S1", "fill_reg", Source.register, Tag.fp32)


@rule_for(opcodes.RANGE_SELECT)
def _range_select(i: Instruction, b: Bundle) -> Violations:
    for field in ("comp_op0", "comp_op1"):
        yield from b.among("S2", field, RANGE_TESTS)
    yield from b.among("S2", "reduce_op", [Alu.maximum])
    yield from b.among("S2", "accumulator_cmd", UNSEEDED)
    yield from b.among("S2", "in_dtype", FLOAT_TAGS)
    yield from b.among("S2", "fill", [scalar_bits(RANGE_FILL, DType.float32)])
    yield from sourced_violations(b, "S2", Tag.fp32, "base", "bound0", "bound1")
    if i.base_src == Source.inline:
        end = float_of(i.base) + i.src.size
        yield from b.require("S2", "base", end <= RANGE_LIMIT, f"takes indices past {RANGE_LIMIT}")


@rule_for(opcodes.SELECT_REDUCE)
def _select_reduce(i: Instruction, b: Bundle) -> Violations:
    yield from b.among("S3", "op0", [Alu.bypass])
    yield from b.among("S3", "op1", [Alu.maximum])
    yield from b.among("S3", "src0_dtype", INTEGER_TAGS, INTEGER)
    yield from b.among("S3", "src1_dtype", CACHED_INPUT_TAGS)
    yield from b.among("S3", "accumulator_cmd", UNSEEDED)
    yield from b.among("S3", "reverse_operands", [Reverse.none, Reverse.first])
    yield from typed_immediate(b, "S3", "imm0")


@rule_for(opcodes.COPY_PREDICATED)
def _copy_predicated(i: Instruction, b: Bundle) -> Violations:
    yield from b.among("S4", "op", [Alu.bypass])
    yield from b.among("S4", "src0_dtype", INTEGER_TAGS, INTEGER)
    yield from b.equal("S4", "src1_dtype", "out_dtype")


@rule_for(opcodes.COPY_PREDICATED_SCALAR)
def _copy_predicated_scalar(i: Instruction, b: Bundle) -> Violations:
    yield from b.among("S5", "pred_dtype", INTEGER_TAGS, INTEGER)
    yield from b.among("S5", "reversed_pred", [0, 1])
    yield from b.equal("S5", "in_dtype", "out_dtype")
    yield from sourced_violations(b, "S5", i.in_dtype, "imm")
