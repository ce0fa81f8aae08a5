"""Ramps, selects and predicated copies."""

from neuron_mlir.arch import EngineType
from neuron_mlir.machine.compute import operator, unseeded_fold
from neuron_mlir.machine.core import Core, Issue, executes, pipelined, pipelined_update
from neuron_mlir.machine.engine_bound import executes_on_engine
from neuron_mlir.machine.register_file import Registers
from neuron_mlir.numerics import selection
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.numerics.operations import Stage
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.enums import AffineTest


def _ramp(i: Instruction) -> selection.Ramp:
    dims = list(zip(i.ramp_counts, i.ramp_steps, strict=True))
    return selection.Ramp(i.ramp_base, i.channel_multiplier, dims[::-1])


@executes(opcodes.IOTA)
def _iota(core: Core, i: Instruction) -> Issue:
    dst, ramp = core.slot(i, "dst"), _ramp(i)
    return pipelined(dst, lambda: selection.iota(ramp, dst.partitions, dst.dtype))


@executes_on_engine(opcodes.AFFINE_SELECT)
def _affine_select(core: Core, i: Instruction, engine: EngineType, registers: Registers) -> Issue:
    src, dst, test = core.slot(i, "src"), core.slot(i, "dst"), AluOp[AffineTest(i.cmp_op).name]
    fill = Operand.constant(registers[i.fill_reg], DType.float32)
    return pipelined(dst, lambda: selection.affine_select(src, _ramp(i), test, fill, dst.dtype))


@executes(opcodes.RANGE_SELECT)
def _range_select(core: Core, i: Instruction) -> Issue:
    src, dst, start = core.slot(i, "src"), core.slot(i, "dst"), core.sourced(i, "base")
    bounds = [Stage(operator(i[f"comp_op{n}"]), core.sourced(i, f"bound{n}")) for n in (0, 1)]
    fold = unseeded_fold(core, i, operator(i.reduce_op))
    return pipelined(dst, lambda: selection.range_select(src, start, bounds, fold, dst.dtype))


@executes(opcodes.SELECT_REDUCE)
def _select_reduce(core: Core, i: Instruction) -> Issue:
    sources = core.slot(i, "src0"), core.slot(i, "src1"), core.sourced(i, "imm0", i.imm0_dtype)
    dst, reverse = core.slot(i, "dst"), bool(i.reverse_operands)
    fold = unseeded_fold(core, i, operator(i.op1))
    return pipelined(dst, lambda: selection.select(*sources, fold, dst.dtype, reverse=reverse))


@executes(opcodes.COPY_PREDICATED)
def _copy_predicated(core: Core, i: Instruction) -> Issue:
    predicate, src = core.slot(i, "src0"), core.slot(i, "src1")
    return pipelined_update(core.slot(i, "dst"), lambda: selection.copy_predicated(predicate, src))


@executes(opcodes.COPY_PREDICATED_SCALAR)
def _copy_predicated_scalar(core: Core, i: Instruction) -> Issue:
    dst, sources = core.slot(i, "dst"), (core.slot(i, "pred"), core.sourced(i, "imm", i.in_dtype))
    reverse = not i.reversed_pred
    return pipelined_update(dst, lambda: selection.copy_predicated(*sources, reverse=reverse))
