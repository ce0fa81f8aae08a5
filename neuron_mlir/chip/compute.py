"""Arithmetic on whole tiles: of two operands, along a row, and reciprocals."""

from dataclasses import replace
from math import prod

from neuron_mlir.arch import EngineType, Memory
from neuron_mlir.chip.parts import (
    BITVEC,
    GENERAL,
    GPSIMD,
    INTEGER,
    NO_REDUCTION,
    UNSEEDED,
    VECTOR,
    operator,
    reversals,
    typed_immediate,
    unseeded_fold,
)
from neuron_mlir.machine.core import Core, Issue, pipelined
from neuron_mlir.numerics import operations
from neuron_mlir.numerics.accumulator import AccumulatorCommand
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.operations import Stage
from neuron_mlir.timing.compute_costs import HALVES, Datapath, Work, each, two_inputs
from neuron_mlir.timing.cost import Cost
from neuron_mlir.wire import enums
from neuron_mlir.wire.descriptors import Tensor
from neuron_mlir.wire.enums import Alu, Source, Subdim, Tag
from neuron_mlir.wire.formats import S2S2D2_STT, S3S3D3_TT, S4D4_TR
from neuron_mlir.wire.opcode import Bundle, Decoded, Limits, Violations
from neuron_mlir.wire.rules.descriptors import immediate_violations


def _run_reciprocal(core: Core, i: Decoded) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")
    return pipelined(dst, lambda: operations.reciprocal(src, dst.dtype))


RECIPROCAL = Datapath(
    0x48, "reciprocal", S4D4_TR, VECTOR,
    "dst = 1 / src, in float32.",
    rules=(NO_REDUCTION, Limits("V5", mask_enable=0)), run=_run_reciprocal, cost=each(8),
)  # fmt: skip


def _check_tensor_tensor_arith(i: Decoded, b: Bundle) -> Violations:
    if b.engine is EngineType.POOL:
        allowed = enums.GENERAL_OPS | enums.GPSIMD_ONLY_OPS - {Alu.rsqrt}
        yield from b.among("V1", "op", allowed, "general, integer or power")
    else:
        yield from b.among("V1", "op", GENERAL)
    if kinds := Alu(i.op).integer_kinds:
        suited = [tag for tag, dtype in enums.TAG_DTYPES.items() if dtype.kind in kinds]
        yield from b.among("V1", "out_dtype", suited)
        yield from b.equal("V1", "src0_dtype", "out_dtype")
        yield from b.equal("V1", "src1_dtype", "out_dtype")


def _run_tensor_tensor(core: Core, i: Decoded) -> Issue:
    left, right, dst = core.slot(i, "src0"), core.slot(i, "src1"), core.slot(i, "dst")
    op = operator(i.op)
    if Alu(i.op).integer_kinds:
        return pipelined(dst, lambda: operations.integer_elementwise(left, op, right))
    if i.opcode is TENSOR_TENSOR_BITVEC:
        return pipelined(dst, lambda: operations.bitwise(left, [Stage(op, right)]))
    return pipelined(dst, lambda: operations.arithmetic(left, [Stage(op, right)], dst.dtype))


def _tensor_tensor_cost(work: Work) -> Cost:
    if work.engine is EngineType.POOL:
        return work.taking(work.elements * work.speeds.gpsimd_two_input_cycles)
    if work.speeds.vector_packing > 1:
        in_sbuf = all(access.memory is Memory.SBUF for access in work.inputs)
        is_packed = in_sbuf and work.is_all(*HALVES)
    else:
        is_simple = work.i.op in (Alu.add, Alu.subtract, Alu.multiply)
        is_packed = is_simple and work.is_all(Tag.bf16) and work.is_in_sbuf
    return work.taking(work.two_input_cycles / (2 if is_packed and work.is_contiguous else 1))


TENSOR_TENSOR_ARITH = Datapath(
    0x41, "tensor_tensor_arith", S3S3D3_TT, VECTOR + GPSIMD,
    "dst = src0 op src1, in float32 or, on GpSimd, in exact integers.",
    rules=(_check_tensor_tensor_arith,), run=_run_tensor_tensor, cost=_tensor_tensor_cost,
)  # fmt: skip

TENSOR_TENSOR_BITVEC = Datapath(
    0x51, "tensor_tensor_bitvec", S3S3D3_TT, VECTOR + GPSIMD,
    "dst = src0 op src1, on raw bits.",
    rules=(Limits("V2", op=BITVEC, out_dtype=INTEGER, src0_dtype="out_dtype",
           src1_dtype="out_dtype"),),
    run=_run_tensor_tensor, cost=_tensor_tensor_cost,
)  # fmt: skip


def _check_scalar_tensor_tensor_arith(i: Decoded, b: Bundle) -> Violations:
    yield from typed_immediate(b, "V13", "imm0")


def _run_scalar_tensor_tensor(core: Core, i: Decoded) -> Issue:
    src, dst = core.slot(i, "src0"), core.slot(i, "dst")
    operands = core.sourced(i, "imm0", i.imm0_dtype), core.slot(i, "src1")
    stages = list(map(Stage, map(operator, (i.op0, i.op1)), operands, reversals(i)))
    if i.opcode is SCALAR_TENSOR_TENSOR_BITVEC:
        return pipelined(dst, lambda: operations.bitwise(src, stages))
    fold = unseeded_fold(core, i, AluOp.add)
    return pipelined(dst, lambda: operations.summed(src, stages, fold, dst.dtype))


def _scalar_tensor_tensor_cost(work: Work) -> Cost:
    is_normalising = (work.i.op0, work.i.op1) == (Alu.subtract, Alu.multiply)
    is_packed = is_normalising and work.is_all(Tag.bf16) and work.elements % 2 == 0
    return work.taking(work.elements if is_packed else work.two_input_cycles)


SCALAR_TENSOR_TENSOR_ARITH = Datapath(
    0x9D, "scalar_tensor_tensor_arith", S2S2D2_STT, VECTOR,
    "dst = (src0 op0 imm0) op1 src1, in float32; the accumulator may sum it.",
    rules=(Limits("V13", op0=GENERAL, op1=GENERAL, accumulator_cmd=UNSEEDED),
           _check_scalar_tensor_tensor_arith),
    run=_run_scalar_tensor_tensor, cost=_scalar_tensor_tensor_cost, keeps_accumulator=True,
)  # fmt: skip


def _check_scalar_tensor_tensor_bitvec(i: Decoded, b: Bundle) -> Violations:
    yield from immediate_violations(b, "V14", "imm0", Source(i.imm0_src), i.out_dtype)


SCALAR_TENSOR_TENSOR_BITVEC = Datapath(
    0x9E, "scalar_tensor_tensor_bitvec", S2S2D2_STT, VECTOR,
    "dst = (src0 op0 imm0) op1 src1, on raw bits.",
    rules=(Limits("V14", op0=BITVEC, op1=BITVEC, accumulator_cmd=AccumulatorCommand.idle,
           out_dtype=INTEGER, src0_dtype="out_dtype", src1_dtype="out_dtype",
           imm0_dtype="out_dtype"), _check_scalar_tensor_tensor_bitvec),
    run=_run_scalar_tensor_tensor, cost=two_inputs,
)  # fmt: skip


def _check_scan(i: Decoded, b: Bundle) -> Violations:
    yield from typed_immediate(b, "V3", "imm0")


def _run_scan(core: Core, i: Decoded) -> Issue:
    dst = core.slot(i, "dst")
    reverse0, reverse1 = reversals(i)
    first = Stage(operator(i.op0), core.slot(i, "src0"), reverse0)
    second = Stage(operator(i.op1), core.slot(i, "src1"), reverse1)
    initial = core.sourced(i, "imm0", i.imm0_dtype)
    return pipelined(dst, lambda: operations.scan(first, second, initial, dst.dtype))


TENSOR_TENSOR_SCAN = Datapath(
    0xE5, "tensor_tensor_scan", S2S2D2_STT, VECTOR,
    "state = (src0 op0 state) op1 src1, from imm0; dst takes every state.",
    rules=(Limits("V3", op0=GENERAL, op1=GENERAL,
           accumulator_cmd=AccumulatorCommand.idle), _check_scan),
    run=_run_scan, cost=each(2),
)  # fmt: skip

_REDUCE_LIMITS = Limits("V4", mask_enable=0, op_dim=set(Subdim) - {Subdim.unused})


def _check_reduce(i: Decoded, b: Bundle) -> Violations:
    if i.opcode is TENSOR_REDUCE_BITVEC:
        yield from b.among(
            "V4", "op", enums.BITVEC_OPS - {Alu.bypass, Alu.invert}, BITVEC.description
        )
        yield from b.among("V4", "in_dtype", INTEGER)
        yield from b.equal("V4", "out_dtype", "in_dtype")
        yield from b.among("V4", "negated", [0])
    else:
        binary = [op for op in enums.GENERAL_OPS if op.meaning and not op.meaning.is_unary]
        yield from b.among("V4", "op", binary, "a general operator of two operands")
        yield from b.among("V4", "negated", [0, 1])
    if i.op_dim:
        kept = prod(i.src.counts[i.op_dim - 1 :]) if isinstance(i.src, Tensor) else 1
        yield from b.require("G3", "dst", i.dst.size == kept, f"must hold {kept} elements")


def _run_tensor_reduce(core: Core, i: Decoded) -> Issue:
    src, dst, op = core.slot(i, "src"), core.slot(i, "dst"), operator(i.op)
    run = i.src.size // i.dst.size
    return pipelined(dst, lambda: operations.reduce(src, op, run, dst.dtype, negate=i.negated))


def _reduce_cost(work: Work) -> Cost:
    is_packed = work.is_all(Tag.bf16) and work.i.op in (Alu.add, Alu.maximum)
    return work.taking(work.elements / (2 if is_packed else 1))


TENSOR_REDUCE_ARITH = Datapath(
    0x42, "tensor_reduce_arith", S4D4_TR, VECTOR,
    "Fold the op_dim innermost dimensions of src in float32, then negate if asked.",
    rules=(_REDUCE_LIMITS, _check_reduce), run=_run_tensor_reduce, cost=_reduce_cost,
    resizes=True,
)  # fmt: skip

TENSOR_REDUCE_BITVEC = Datapath(
    0x52, "tensor_reduce_bitvec", S4D4_TR, VECTOR,
    "Fold the op_dim innermost dimensions of src, on raw bits.",
    rules=(_REDUCE_LIMITS, _check_reduce), run=_run_tensor_reduce, cost=_reduce_cost,
    resizes=True,
)  # fmt: skip


def _of_bfloat16(code: int, name: str, general: Datapath, op: Alu, *inputs: str) -> Datapath:
    """The Vector engine's opcode for one operator on bfloat16. We run it as the general one."""
    limits = Limits("V16", op=op, **dict.fromkeys(inputs, Tag.bf16))
    summary = f"{general.name} with {op.name}, of bfloat16."
    return replace(
        general,
        code=code,
        name=name,
        engines=VECTOR,
        summary=summary,
        rules=(*general.rules, limits),
    )


_BOTH = "src0_dtype", "src1_dtype"
ADD_BF16 = _of_bfloat16(0x8A, "tensor_tensor_add_bf16", TENSOR_TENSOR_ARITH, Alu.add, *_BOTH)
MUL_BF16 = _of_bfloat16(0x8B, "tensor_tensor_mul_bf16", TENSOR_TENSOR_ARITH, Alu.multiply, *_BOTH)
SUB_BF16 = _of_bfloat16(0x8F, "tensor_tensor_sub_bf16", TENSOR_TENSOR_ARITH, Alu.subtract, *_BOTH)
SUM_BF16 = _of_bfloat16(0x8C, "tensor_reduce_add_bf16", TENSOR_REDUCE_ARITH, Alu.add, "in_dtype")
MAX_BF16 = _of_bfloat16(
    0x8D, "tensor_reduce_max_bf16", TENSOR_REDUCE_ARITH, Alu.maximum, "in_dtype"
)
