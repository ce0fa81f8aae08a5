"""The Vector, Scalar and GpSimd engines."""

import numpy as np

from neuron_mlir.diagnostics import Error
from neuron_mlir.machine.core import Complete, Core, Issue, executes, pipelined, unsupported
from neuron_mlir.numerics import mx, operations
from neuron_mlir.numerics.accumulator import AccumulatorCommand
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.casts import Bits, float_of, from_float
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.numerics.operations import KEEP_LANE, Fold, Stage
from neuron_mlir.wire import activation_tables, opcodes
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.enums import Alu, BiasSource, Reverse, Source
from neuron_mlir.wire.rules.compute import activate2_tag


def operator(code: int) -> AluOp:
    meaning = Alu(code).meaning
    if meaning is None:
        raise unsupported(f"the operator {Alu(code).name}")
    return meaning


def reversals(i: Instruction) -> tuple[bool, bool]:
    return bool(i.reverse_operands & Reverse.first), bool(i.reverse_operands & Reverse.second)


def unseeded_fold(core: Core, i: Instruction, op: AluOp) -> Fold:
    command = AccumulatorCommand(i.accumulator_cmd)
    return Fold(core.vector_accumulator, command, Operand.constant(0, DType.float32), op)


@executes(opcodes.COPY)
def _copy(core: Core, i: Instruction) -> Issue:
    return pipelined(core.slot(i, "dst"), core.slot(i, "src").bits)


@executes(opcodes.CAST)
def _cast(core: Core, i: Instruction) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")
    return pipelined(dst, lambda: from_float(src.floats(), dst.dtype))


@executes(opcodes.RECIPROCAL)
def _reciprocal(core: Core, i: Instruction) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")
    return pipelined(dst, lambda: operations.reciprocal(src, dst.dtype))


@executes(opcodes.MEMSET)
def _memset(core: Core, i: Instruction) -> Issue:
    dst = core.slot(i, "dst")
    return lambda: lambda: dst.fill(i.set_value)


@executes(opcodes.TENSOR_TENSOR_ARITH, opcodes.TENSOR_TENSOR_BITVEC)
def _tensor_tensor(core: Core, i: Instruction) -> Issue:
    left, right, dst = core.slot(i, "src0"), core.slot(i, "src1"), core.slot(i, "dst")
    op = operator(i.op)
    if Alu(i.op).integer_kinds:
        return pipelined(dst, lambda: operations.integer_elementwise(left, op, right))
    if i.opcode is opcodes.TENSOR_TENSOR_BITVEC:
        return pipelined(dst, lambda: operations.bitwise(left, [Stage(op, right)]))
    return pipelined(dst, lambda: operations.arithmetic(left, [Stage(op, right)], dst.dtype))


@executes(opcodes.SCALAR_TENSOR_TENSOR_ARITH, opcodes.SCALAR_TENSOR_TENSOR_BITVEC)
def _scalar_tensor_tensor(core: Core, i: Instruction) -> Issue:
    src, dst = core.slot(i, "src0"), core.slot(i, "dst")
    operands = core.sourced(i, "imm0", i.imm0_dtype), core.slot(i, "src1")
    stages = list(map(Stage, map(operator, (i.op0, i.op1)), operands, reversals(i)))
    if i.opcode is opcodes.SCALAR_TENSOR_TENSOR_BITVEC:
        return pipelined(dst, lambda: operations.bitwise(src, stages))
    fold = unseeded_fold(core, i, AluOp.add)
    return pipelined(dst, lambda: operations.summed(src, stages, fold, dst.dtype))


@executes(opcodes.TENSOR_REDUCE_ARITH, opcodes.TENSOR_REDUCE_BITVEC)
def _tensor_reduce(core: Core, i: Instruction) -> Issue:
    src, dst, op = core.slot(i, "src"), core.slot(i, "dst"), operator(i.op)
    run = i.src.size // i.dst.size
    return pipelined(dst, lambda: operations.reduce(src, op, run, dst.dtype, negate=i.negated))


@executes(opcodes.TENSOR_TENSOR_SCAN)
def _scan(core: Core, i: Instruction) -> Issue:
    dst = core.slot(i, "dst")
    reverse0, reverse1 = reversals(i)
    first = Stage(operator(i.op0), core.slot(i, "src0"), reverse0)
    second = Stage(operator(i.op1), core.slot(i, "src1"), reverse1)
    initial = core.sourced(i, "imm0", i.imm0_dtype)
    return pipelined(dst, lambda: operations.scan(first, second, initial, dst.dtype))


@executes(opcodes.ACTIVATION_TABLE_LOAD)
def _load_table(core: Core, i: Instruction) -> Issue:
    sets = core.program.activation_sets
    if i.act_tbl_sel >= len(sets):
        raise Error(
            f"this loads activation set {i.act_tbl_sel}, but the program lists {len(sets)}",
            "undefined-state",
        )

    def issue() -> None:
        core.activation_set = sets[i.act_tbl_sel]

    return issue


@executes(opcodes.ACTIVATE)
def _activate(core: Core, i: Instruction) -> Issue:
    bias = core.immediate(i, "bias", Source[BiasSource(i.bias_src_n).name], i.bias_dtype)
    stages = operations.scale_and_bias(core.sourced(i, "scale"), bias)
    if i.scale_src == Source.inline and float_of(i.scale) == 1:
        del stages[0]  # the usual case, and a whole pass over the tile
    return _activation(core, i, stages, core.sourced(i, "imm"), AluOp.add)


@executes(opcodes.ACTIVATE2)
def _activate2(core: Core, i: Instruction) -> Issue:
    operands = (core.sourced(i, field, activate2_tag(i, field)) for field in ("imm0", "imm1"))
    stages = map(Stage, map(operator, (i.op0, i.op1)), operands, reversals(i))
    used = [stage for stage in stages if stage.op is not AluOp.bypass]
    fold = operator(i.reduce_op) if i.accumulator_cmd else AluOp.add
    return _activation(core, i, used, core.sourced(i, "relu_param"), fold)


def _activation(
    core: Core, i: Instruction, stages: list[Stage], slope: Operand, fold: AluOp
) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")
    function, command = activation_tables.FUNCTIONS[i.func], AccumulatorCommand(i.accumulator_cmd)

    def compute() -> Bits:
        if core.activation_set not in activation_tables.SETS[function]:
            raise Error(f"no table that holds {function} is loaded", "undefined-state")
        core.note_activation(function, src, stages)
        return operations.activate(
            src, stages, function, slope, core.scalar_accumulator, command, dst.dtype, fold
        )

    return pipelined(dst, compute)


@executes(opcodes.ACTIVATION_READ_ACCUMULATOR, opcodes.DVE_READ_ACCUMULATOR)
def _read_accumulator(core: Core, i: Instruction) -> Issue:
    dst, is_vector = core.slot(i, "dst"), i.opcode is opcodes.DVE_READ_ACCUMULATOR
    lanes = core.vector_accumulator if is_vector else core.scalar_accumulator
    return pipelined(
        dst, lambda: operations.read_accumulator(lanes, dst.partitions, dst.dtype, negate=i.negated)
    )


@executes(opcodes.QUANTIZE_MX)
def _quantize(core: Core, i: Instruction) -> Issue:
    src, (data, scale_tile) = core.slot(i, "src"), core.mx_slot(i, "dst")

    def issue() -> Complete:
        containers, scales = mx.quantize(src.floats(), data.dtype)

        def complete() -> None:
            data.store(containers)
            scale_tile.store(scales, mx.scale_partitions(src.partitions))

        return complete

    return issue


@executes(opcodes.LOAD_MASK_SELECT)
def _load_mask(core: Core, i: Instruction) -> Issue:
    if any(len(i.mask) <= lane != KEEP_LANE for lane in i.mask):
        raise unsupported("a mask that selects lanes outside the quadrant")

    def issue() -> None:
        core.lane_mask = i.mask

    return issue


def _lane_mask(core: Core) -> tuple[int, ...]:
    if core.lane_mask is None:
        raise Error("this uses the lane mask, but none has been loaded", "undefined-state")
    return core.lane_mask


@executes(opcodes.STREAM_SHUFFLE)
def _shuffle(core: Core, i: Instruction) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")

    def issue() -> Complete:
        rows, partitions = operations.shuffle(src, _lane_mask(core), dst.partitions)
        return lambda: dst.store(rows, partitions)

    return issue


@executes(opcodes.STREAM_TRANSPOSE)
def _transpose(core: Core, i: Instruction) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")

    def issue() -> Complete:
        blocks = operations.transpose_blocks(src, core.model.partitions_per_quadrant, i.dst.size)
        mask = _lane_mask(core) if i.mask_enable else (0,)
        lanes = np.flatnonzero(np.resize(mask, dst.partitions) != KEEP_LANE)
        return lambda: dst.store(blocks[lanes, : i.dst.size], lanes)

    return issue
