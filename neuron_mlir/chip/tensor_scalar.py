"""The eight opcodes that share the S3D3_TS format.

TS rules concern the plain ones, K rules the two cached ones, and E rules the exponential.
"""

from neuron_mlir.arch import ARCHS, EngineType, Feature
from neuron_mlir.chip import parts
from neuron_mlir.machine.core import Core, Issue, pipelined
from neuron_mlir.numerics import operations
from neuron_mlir.numerics.accumulator import RESET_VALUES, AccumulatorCommand
from neuron_mlir.numerics.casts import Bits
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.numerics.operations import Fold, Stage
from neuron_mlir.timing.compute_costs import Datapath, each, guess, one_input
from neuron_mlir.wire.descriptors import Tensor
from neuron_mlir.wire.enums import TAG_SIZES, Alu, Reverse, Source, Tag
from neuron_mlir.wire.fields import Choice, Field
from neuron_mlir.wire.formats import ALU, COMMAND, IMMEDIATE, SOURCE, TYPED, dst_field, with_header
from neuron_mlir.wire.opcode import Bundle, Decoded, Limits, Violations
from neuron_mlir.wire.rules.descriptors import immediate_violations
from neuron_mlir.wire.templates import Slot

SCALAR_ENGINE_OPS = ((Alu.multiply, Alu.add), (Alu.multiply, Alu.bypass), (Alu.add, Alu.bypass))
"""All that tensor-scalar offers on the Scalar engine before gen4."""

_FOLDING = (AccumulatorCommand.reduce, AccumulatorCommand.reset_reduce)

S3D3_TS = with_header(
    "S3D3_TS",
    Field("accumulator_cmd", 12, COMMAND),
    Field("src", 16, Slot("MEM_PATTERN3D", "in_dtype")),
    *TYPED,
    Field("imm0_src", 35, SOURCE),
    Field("op0", 36, ALU),
    Field("op1", 37, ALU),
    Field("reverse_operands", 38, Choice(Reverse)),
    Field("imm1_src", 39, SOURCE),
    Field("imm0", 40, IMMEDIATE),
    Field("imm1", 44, IMMEDIATE),
    dst_field(48, 3),
)

_PLAIN_LIMITS = Limits("TS1", accumulator_cmd=AccumulatorCommand.idle)


def _check_plain(i: Decoded, b: Bundle) -> Violations:
    if i.op0 == Alu.bypass:
        yield from b.among("TS3", "op1", [Alu.bypass], "bypass when op0 is")
    tag = i.in_dtype if i.opcode in TENSOR_SCALAR_ON_BITS else Tag.fp32
    for field in ("imm0", "imm1"):
        if i.opcode in TENSOR_SCALAR_BY_POINTER:
            yield from b.among("TS7", f"{field}_src", [0], "0, though the immediate is a pointer")
            yield from immediate_violations(b, "TS7", field, Source.pointer, tag)
        else:
            yield from immediate_violations(b, "TS6", field, Source(i[f"{field}_src"]), tag)


def _check_arith(i: Decoded, b: Bundle) -> Violations:
    if b.engine is EngineType.POOL:
        yield from b.among("TS2", "op0", [Alu.rsqrt], "rsqrt on GpSimd")
        for field in ("op1", "imm0", "imm1", "imm0_src", "imm1_src"):
            yield from b.among("TS2", field, [0])
        return
    yield from b.among("TS2", "op0", parts.GENERAL)
    yield from b.among("TS2", "op1", parts.GENERAL)
    if b.engine is EngineType.ACTIVATION and not ARCHS[b.generation].has(Feature.SCALAR_ENGINE_ALU):
        reason = "is beyond the Scalar engine, which multiplies, then adds"
        yield from b.require("TS2", "op0", (i.op0, i.op1) in SCALAR_ENGINE_OPS, reason)


def _immediates(core: Core, i: Decoded) -> list[Operand]:
    tag = i.in_dtype if i.opcode in TENSOR_SCALAR_ON_BITS else Tag.fp32
    by_pointer = i.opcode in TENSOR_SCALAR_BY_POINTER
    return [
        core.immediate(i, name, Source.pointer if by_pointer else Source(i[f"{name}_src"]), tag)
        for name in ("imm0", "imm1")
    ]


def _stages(core: Core, i: Decoded) -> list[Stage]:
    codes = (i.op0,) if i.op1 == Alu.bypass else (i.op0, i.op1)
    return list(map(Stage, map(parts.operator, codes), _immediates(core, i), parts.reversals(i)))


def _run_arith(core: Core, i: Decoded) -> Issue:
    src, dst, stages = core.slot(i, "src"), core.slot(i, "dst"), _stages(core, i)
    return pipelined(dst, lambda: operations.arithmetic(src, stages, dst.dtype))


TENSOR_SCALAR_ARITH = Datapath(
    0x43, "tensor_scalar_arith", S3D3_TS, parts.VECTOR + parts.SCALAR + parts.GPSIMD,
    "dst = (src op0 imm0) op1 imm1, in float32.",
    rules=(_PLAIN_LIMITS, _check_plain, _check_arith), run=_run_arith, cost=one_input,
)  # fmt: skip

TENSOR_SCALAR_PTR_ARITH = Datapath(
    0x44, "tensor_scalar_ptr_arith", S3D3_TS, parts.VECTOR,
    "Deprecated: tensor_scalar_arith whose immediates are both pointers.",
    rules=(_PLAIN_LIMITS, _check_plain, _check_arith), run=_run_arith, cost=one_input,
)  # fmt: skip


def _run_transposed_arith(core: Core, i: Decoded) -> Issue:
    src, dst, stages = core.slot(i, "src"), core.slot(i, "dst"), _stages(core, i)

    def compute() -> Bits:
        blocks = operations.transpose_blocks(src, core.model.partitions_per_quadrant)
        return operations.arithmetic(Operand(blocks, src.dtype), stages, dst.dtype)

    return pipelined(dst, compute)


TRANSPOSE_TENSOR_SCALAR_ARITH = Datapath(
    0x93, "transpose_tensor_scalar_arith", S3D3_TS, parts.VECTOR,
    "tensor_scalar_arith on src with each 32 x 32 block transposed.",
    rules=(parts.whole_blocks("TS8"), _PLAIN_LIMITS, _check_plain, _check_arith),
    run=_run_transposed_arith, cost=guess,
)  # fmt: skip

_BITVEC_LIMITS = Limits(
    "TS4", op0=parts.BITVEC, op1=parts.BITVEC, in_dtype=parts.INTEGER, out_dtype="in_dtype"
)


def _check_bitvec(i: Decoded, b: Bundle) -> Violations:
    shifts_left = i.op0 in (Alu.left_shift, Alu.left_shift_arithmetic)
    if (shifts_left and i.op1 == Alu.right_shift) or Alu.arithmetic_right_shift in (i.op0, i.op1):
        wide = TAG_SIZES.get(i.in_dtype) == 4
        yield from b.require("TS5", "in_dtype", wide, "must be 4 bytes wide for these shifts")


def _run_bitvec(core: Core, i: Decoded) -> Issue:
    src, stages = core.slot(i, "src"), _stages(core, i)
    return pipelined(core.slot(i, "dst"), lambda: operations.bitwise(src, stages))


TENSOR_SCALAR_BITVEC = Datapath(
    0x53, "tensor_scalar_bitvec", S3D3_TS, parts.VECTOR,
    "dst = (src op0 imm0) op1 imm1, on raw bits.",
    rules=(_PLAIN_LIMITS, _check_plain, _BITVEC_LIMITS, _check_bitvec), run=_run_bitvec,
    cost=one_input,
)  # fmt: skip

TENSOR_SCALAR_PTR_BITVEC = Datapath(
    0x54, "tensor_scalar_ptr_bitvec", S3D3_TS, parts.VECTOR,
    "Deprecated: tensor_scalar_bitvec whose immediates are both pointers.",
    rules=(_PLAIN_LIMITS, _check_plain, _BITVEC_LIMITS, _check_bitvec), run=_run_bitvec,
    cost=one_input,
)  # fmt: skip

_CACHED_LIMITS = (
    Limits("K1", accumulator_cmd=[*_FOLDING, AccumulatorCommand.load_reduce]),
    Limits("K2", op0=parts.GENERAL),
    Limits("K4", in_dtype=parts.CACHED_INPUT_TAGS),
    Limits("K5", reverse_operands=Reverse.none),
)


def _first_value(i: Decoded, b: Bundle, rule: str) -> Violations:
    if i.accumulator_cmd == AccumulatorCommand.load_reduce:
        yield from immediate_violations(b, rule, "imm1", Source(i.imm1_src), Tag.fp32)
    else:
        for field in ("imm1_src", "imm1"):
            yield from b.among(rule, field, [0], "zero without load_reduce")


def _check_cached(i: Decoded, b: Bundle) -> Violations:
    yield from b.among("K3", "op1", [Alu[op] for op in RESET_VALUES])
    yield from immediate_violations(b, "K6", "imm0", Source(i.imm0_src), Tag.fp32)
    yield from _first_value(i, b, "K6")


def _run_cached(core: Core, i: Decoded) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")
    operand, seed = _immediates(core, i)
    stage, command = Stage(parts.operator(i.op0), operand), AccumulatorCommand(i.accumulator_cmd)
    fold = Fold(core.vector_accumulator, command, seed, parts.operator(i.op1))
    is_scan = i.opcode is TENSOR_SCALAR_CACHE_CUMULATIVE
    return pipelined(dst, lambda: operations.cached(src, stage, fold, dst.dtype, scans=is_scan))


TENSOR_SCALAR_CACHE_REDUCE = Datapath(
    0x9A, "tensor_scalar_cache_reduce", S3D3_TS, parts.VECTOR,
    "dst = t = src op0 imm0, and accumulator = t op1 accumulator for each element.",
    rules=(*_CACHED_LIMITS, _check_cached), run=_run_cached, cost=each(1), keeps_accumulator=True,
)  # fmt: skip

TENSOR_SCALAR_CACHE_CUMULATIVE = Datapath(
    0xE6, "tensor_scalar_cache_cumulative", S3D3_TS, parts.VECTOR,
    "accumulator = (src op0 imm0) op1 accumulator; dst takes every value.",
    rules=(*_CACHED_LIMITS, _check_cached), run=_run_cached, cost=guess, keeps_accumulator=True,
)  # fmt: skip


def sums_in_pairs(size: int, step: int, count: int) -> bool:
    """Whether an accumulating exponential can take this innermost dimension."""
    return size == 4 or step != 1 or count % 2 == 0


def _check_exponential(i: Decoded, b: Bundle) -> Violations:
    commands = [AccumulatorCommand.idle, *_FOLDING, AccumulatorCommand.load_reduce]
    yield from b.among("E2", "accumulator_cmd", commands)
    yield from immediate_violations(b, "TS6", "imm0", Source(i.imm0_src), Tag.fp32)
    yield from _first_value(i, b, "E2")
    if i.accumulator_cmd and isinstance(i.src, Tensor):
        is_legal = sums_in_pairs(TAG_SIZES.get(i.in_dtype, 4), i.src.steps[0], i.src.counts[0])
        yield from b.require("E3", "src", is_legal, "needs an even inner count to accumulate")


def _run_exponential(core: Core, i: Decoded) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")
    peak, seed = _immediates(core, i)
    fold = Fold(core.vector_accumulator, AccumulatorCommand(i.accumulator_cmd), seed)
    return pipelined(dst, lambda: operations.exponential(src, peak, fold, dst.dtype))


EXPONENTIAL = Datapath(
    0x30, "exponential", S3D3_TS, parts.VECTOR,
    "dst = exp(src - imm0); the accumulator may sum it, from imm1.",
    rules=(Limits("E1", op0=0, op1=0, reverse_operands=0), _check_exponential),
    run=_run_exponential, cost=each(1 / 4), generation=4, keeps_accumulator=True,
)  # fmt: skip

TENSOR_SCALAR_ON_BITS = (TENSOR_SCALAR_BITVEC, TENSOR_SCALAR_PTR_BITVEC)
TENSOR_SCALAR_BY_POINTER = (TENSOR_SCALAR_PTR_ARITH, TENSOR_SCALAR_PTR_BITVEC)
