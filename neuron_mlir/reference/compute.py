"""The meaning of arithmetic, activations and folds."""

from math import prod

from neuron_mlir.dialects.instructions.activation import Activate, Activate2, Activating
from neuron_mlir.dialects.instructions.compute import (
    Reciprocal,
    Reduce,
    ScalarTensorTensor,
    Scan,
    TensorScalar,
    TensorTensor,
    is_compared_in_halves,
    is_exact_integer,
)
from neuron_mlir.dialects.instructions.folds import (
    Accumulating,
    CachedScalar,
    Exponential,
    ScalarReduce,
    ScalarScan,
)
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.numerics import operations
from neuron_mlir.numerics.accumulator import Accumulator, VectorAccumulator
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.numerics.operations import Fold, Stage
from neuron_mlir.reference.meaning import means, operands
from neuron_mlir.reference.state import State


@means(Reciprocal)
def _reciprocal(op: Reciprocal, refs: Refs, state: State) -> None:
    dst, data = operands(refs, state, "dst", "data")
    dst.store(operations.reciprocal(data, dst.dtype))


def _apply(dst: Operand, data: Operand, stages: list[Stage]) -> None:
    if stages[0].op.is_bitvec:
        dst.store(operations.bitwise(data, stages))
    else:
        dst.store(operations.arithmetic(data, stages, dst.dtype))


@means(TensorTensor)
def _tensor_tensor(op: TensorTensor, refs: Refs, state: State) -> None:
    dst, left, right = operands(refs, state, "dst", "data1", "data2")
    if is_exact_integer(op, state.arch) or is_compared_in_halves(op, state.arch):
        dst.store(operations.integer_elementwise(left, op.op.data, right))
    else:
        _apply(dst, left, [Stage(op.op.data, right)])


@means(TensorScalar)
def _tensor_scalar(op: TensorScalar, refs: Refs, state: State) -> None:
    dst, data = operands(refs, state, "dst", "data")
    dtype = dst.dtype if op.op0.data.is_bitvec else DType.float32
    stages = [
        Stage(operator.data, state.scalar(operand, dtype), reverse is not None)
        for operator, operand, reverse in (
            (op.op0, refs.get("operand0", op.operand0), op.reverse0),
            (op.op1, refs.get("operand1", op.operand1), op.reverse1),
        )
        if operator is not None
    ]
    _apply(dst, data, stages)


@means(ScalarTensorTensor)
def _scalar_tensor_tensor(op: ScalarTensorTensor, refs: Refs, state: State) -> None:
    dst, data, operand1 = operands(refs, state, "dst", "data", "operand1")
    dtype = dst.dtype if op.op0.data.is_bitvec else DType.float32
    operand0 = state.scalar(refs.get("operand0", op.operand0), dtype)
    first = Stage(op.op0.data, operand0, op.reverse0 is not None)
    _apply(dst, data, [first, Stage(op.op1.data, operand1, op.reverse1 is not None)])


@means(Scan)
def _scan(op: Scan, refs: Refs, state: State) -> None:
    dst, data0, data1 = operands(refs, state, "dst", "data0", "data1")
    first = Stage(op.op0.data, data0, op.reverse0 is not None)
    second = Stage(op.op1.data, data1, op.reverse1 is not None)
    initial = state.scalar(refs.get("initial", op.initial))
    dst.store(operations.scan(first, second, initial, dst.dtype))


@means(Reduce)
def _reduce(op: Reduce, refs: Refs, state: State) -> None:
    dst, data = operands(refs, state, "dst", "data")
    run = prod(data.cells.shape[-op.axes.value.data :])
    dst.store(operations.reduce(data, op.op.data, run, dst.dtype, negate=op.negate is not None))


@means(Activate)
def _activation(op: Activate, refs: Refs, state: State) -> None:
    scale = state.scalar(refs.get("scale", op.scale), default=1)
    stages = operations.scale_and_bias(scale, state.scalar(refs.get("bias", op.bias)))
    _activate(op, refs, state, stages, state.scalar(None), AluOp.add)


@means(Activate2)
def _activate2(op: Activate2, refs: Refs, state: State) -> None:
    stages = [
        Stage(operator.data, state.scalar(operand), reverse is not None)
        for operator, operand, reverse in (
            (op.op0, refs.get("imm0", op.imm0), op.reverse0),
            (op.op1, refs.get("imm1", op.imm1), op.reverse1),
        )
        if operator is not None
    ]
    _activate(op, refs, state, stages, state.scalar(refs.get("relu_param", op.relu_param)), op.fold)


def _activate(
    op: Activating, refs: Refs, state: State, stages: list[Stage], slope: Operand, fold: AluOp
) -> None:
    dst, data = operands(refs, state, "dst", "data")
    total = state.scalar_accumulator
    dst.store(
        operations.activate(data, stages, op.op.data, slope, total, op.command, dst.dtype, fold)
    )
    read_back(total, refs, state)


def read_back(accumulator: Accumulator, refs: Refs, state: State, *, negate: bool = False) -> None:
    if "reduce_res" in refs:
        dst = state.operand(refs["reduce_res"])
        dst.store(
            operations.read_accumulator(accumulator, dst.partitions, dst.dtype, negate=negate)
        )


def fold_of(op: Accumulating, operator: AluOp, refs: Refs, state: State) -> Fold:
    """Only a fold changes the accumulator here, since the compiler carries it past all else."""
    accumulator = state.vector_accumulator if op.command else VectorAccumulator()
    seed = state.scalar(refs.get("initial", op.properties.get("initial")))
    return Fold(accumulator, op.command, seed, operator)


@means(ScalarScan, ScalarReduce)
def _cached(op: CachedScalar, refs: Refs, state: State) -> None:
    dst, data = operands(refs, state, "dst", "data")
    stage = Stage(op.op0.data, state.scalar(refs.get("operand0", op.operand0)))
    fold, scans = fold_of(op, op.op1.data, refs, state), isinstance(op, ScalarScan)
    dst.store(operations.cached(data, stage, fold, dst.dtype, scans=scans))
    read_back(state.vector_accumulator, refs, state, negate="negate" in op.properties)


@means(Exponential)
def _exponential(op: Exponential, refs: Refs, state: State) -> None:
    dst, data = operands(refs, state, "dst", "data")
    peak = state.scalar(refs.get("max_value", op.max_value))
    dst.store(operations.exponential(data, peak, fold_of(op, AluOp.add, refs, state), dst.dtype))
    read_back(state.vector_accumulator, refs, state)
