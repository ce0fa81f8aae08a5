"""What the opcodes of several families are made of."""

from neuron_mlir.arch import COMMON, EngineType
from neuron_mlir.machine.core import Core, unsupported
from neuron_mlir.numerics.accumulator import AccumulatorCommand
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.numerics.operations import Fold
from neuron_mlir.wire import enums
from neuron_mlir.wire.enums import Alu, Reverse, Source, Subdim, Tag
from neuron_mlir.wire.opcode import Bundle, Decoded, Described, Limits, Rule, Violations
from neuron_mlir.wire.rules.descriptors import CHANNELS, INPUT_TAGS, immediate_violations

TENSOR, VECTOR = (EngineType.PE,), (EngineType.DVE,)
SCALAR, GPSIMD = (EngineType.ACTIVATION,), (EngineType.POOL,)

UNSEEDED = (AccumulatorCommand.idle, AccumulatorCommand.reduce, AccumulatorCommand.reset_reduce)
"""The commands of a Vector instruction that has no field for the accumulator's first value."""

QUADRANT = COMMON.partitions_per_quadrant
GENERAL = Described(enums.GENERAL_OPS, "a general operator")
BITVEC = Described(enums.BITVEC_OPS, "a bitvec operator")
INTEGER = Described(enums.INTEGER_TAGS, "an integer type")
WHOLE_QUADRANTS = tuple(CHANNELS[QUADRANT - 1 :: QUADRANT])

CACHED_INPUT_TAGS = enums.FLOAT_TAGS | {
    tag for tag in enums.INTEGER_TAGS if enums.TAG_SIZES[tag] < 4
}
"""A 32-bit integer would leave the accumulator no room to widen."""


def typed_immediate(b: Bundle, rule: str, field: str) -> Violations:
    """An arithmetic immediate with a dtype of its own, which is float32 if it is inline."""
    source, dtype = Source(b.instruction[f"{field}_src"]), f"{field}_dtype"
    yield from b.among(rule, dtype, [Tag.fp32] if source is Source.inline else INPUT_TAGS)
    yield from immediate_violations(b, rule, field, source, b.instruction[dtype])


NO_REDUCTION = Limits("V5", negated=0, op=Alu.bypass, op_dim=[Subdim.unused, Subdim.x])
"""For the other users of the format of a reduction."""


def whole_blocks(rule: str) -> Rule:
    def check(i: Decoded, b: Bundle) -> Violations:
        yield from b.among(rule, "num_active_channels", WHOLE_QUADRANTS)
        whole = i.src.size % QUADRANT == 0
        yield from b.require(rule, "src", whole, f"must hold a multiple of {QUADRANT} elements")
        yield from b.require("G3", "dst", i.dst.size <= i.src.size, "cannot be larger than src")

    return check


def whole_cores(b: Bundle, rule: str) -> Violations:
    group = COMMON.pool.partitions_per_core
    is_whole = b.instruction.num_active_channels % group == 0
    yield from b.require(rule, "num_active_channels", is_whole, f"must be a multiple of {group}")


def operator(code: int) -> AluOp:
    meaning = Alu(code).meaning
    if meaning is None:
        raise unsupported(f"the operator {Alu(code).name}")
    return meaning


def reversals(i: Decoded) -> tuple[bool, bool]:
    return bool(i.reverse_operands & Reverse.first), bool(i.reverse_operands & Reverse.second)


def unseeded_fold(core: Core, i: Decoded, op: AluOp) -> Fold:
    command = AccumulatorCommand(i.accumulator_cmd)
    return Fold(core.vector_accumulator, command, Operand.constant(0, DType.float32), op)
