"""The eight opcodes of the tensor-scalar family, and the Vector engine's accumulator."""

from neuron_mlir.machine.compute import operator, reversals
from neuron_mlir.machine.core import Core, Issue, executes, pipelined
from neuron_mlir.numerics import operations
from neuron_mlir.numerics.accumulator import AccumulatorCommand
from neuron_mlir.numerics.casts import Bits
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.numerics.operations import Fold, Stage
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.enums import Alu, Source, Tag


def _immediates(core: Core, i: Instruction) -> list[Operand]:
    tag = i.in_dtype if i.opcode in opcodes.TENSOR_SCALAR_ON_BITS else Tag.fp32
    by_pointer = i.opcode in opcodes.TENSOR_SCALAR_BY_POINTER
    return [
        core.immediate(i, name, Source.pointer if by_pointer else Source(i[f"{name}_src"]), tag)
        for name in ("imm0", "imm1")
    ]


def _stages(core: Core, i: Instruction) -> list[Stage]:
    codes = (i.op0,) if i.op1 == Alu.bypass else (i.op0, i.op1)
    return list(map(Stage, map(operator, codes), _immediates(core, i), reversals(i)))


@executes(opcodes.TENSOR_SCALAR_ARITH, opcodes.TENSOR_SCALAR_PTR_ARITH)
def _arith(core: Core, i: Instruction) -> Issue:
    src, dst, stages = core.slot(i, "src"), core.slot(i, "dst"), _stages(core, i)
    return pipelined(dst, lambda: operations.arithmetic(src, stages, dst.dtype))


@executes(*opcodes.TENSOR_SCALAR_ON_BITS)
def _bitvec(core: Core, i: Instruction) -> Issue:
    src, stages = core.slot(i, "src"), _stages(core, i)
    return pipelined(core.slot(i, "dst"), lambda: operations.bitwise(src, stages))


@executes(opcodes.TRANSPOSE_TENSOR_SCALAR_ARITH)
def _transposed_arith(core: Core, i: Instruction) -> Issue:
    src, dst, stages = core.slot(i, "src"), core.slot(i, "dst"), _stages(core, i)

    def compute() -> Bits:
        blocks = operations.transpose_blocks(src, core.model.partitions_per_quadrant)
        return operations.arithmetic(Operand(blocks, src.dtype), stages, dst.dtype)

    return pipelined(dst, compute)


@executes(opcodes.TENSOR_SCALAR_CACHE_REDUCE, opcodes.TENSOR_SCALAR_CACHE_CUMULATIVE)
def _cached(core: Core, i: Instruction) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")
    operand, seed = _immediates(core, i)
    stage, command = Stage(operator(i.op0), operand), AccumulatorCommand(i.accumulator_cmd)
    fold = Fold(core.vector_accumulator, command, seed, operator(i.op1))
    is_scan = i.opcode is opcodes.TENSOR_SCALAR_CACHE_CUMULATIVE
    return pipelined(dst, lambda: operations.cached(src, stage, fold, dst.dtype, scans=is_scan))


@executes(opcodes.EXPONENTIAL)
def _exponential(core: Core, i: Instruction) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")
    peak, seed = _immediates(core, i)
    fold = Fold(core.vector_accumulator, AccumulatorCommand(i.accumulator_cmd), seed)
    return pipelined(dst, lambda: operations.exponential(src, peak, fold, dst.dtype))
