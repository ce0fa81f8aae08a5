"""What each `nki` op means."""

from collections.abc import Callable
from math import prod
from typing import Any, TypeVar

import numpy as np

from neuron_mlir.arch import EngineType, Feature
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import Ref, forms, placement
from neuron_mlir.dialects.neuron.attributes import integers_of
from neuron_mlir.numerics import matmul, mx, operations, sparse, transfers
from neuron_mlir.numerics.accumulator import Accumulator, VectorAccumulator
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.casts import Floats, from_float, integer_dtype
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.numerics.operations import Fold, Stage
from neuron_mlir.reference.state import State

Refs = dict[str, Ref]
Meaning = Callable[[Any, Refs, State], None]
_Meaning = TypeVar("_Meaning", bound=Meaning)

MEANINGS: dict[type[nki.NkiOp], Meaning] = {}


def means(*kinds: type[nki.NkiOp]) -> Callable[[_Meaning], _Meaning]:
    def register(meaning: _Meaning) -> _Meaning:
        MEANINGS.update(dict.fromkeys(kinds, meaning))
        return meaning

    return register


def operands(refs: Refs, state: State, *roles: str) -> list[Operand]:
    return [state.operand(refs[role]) for role in roles]


@means(nki.TensorCopyOp)
def _copy(op: nki.NkiOp, refs: Refs, state: State) -> None:
    dst, src = operands(refs, state, "dst", "src")
    dst.store(operations.copy(src, dst.dtype))


@means(nki.DmaCopyOp, nki.DmaTransposeOp)
def _transfer(op: forms.Transfer, refs: Refs, state: State) -> None:
    dst, src = (state.side(ref, skips=op.skips is not None) for ref in refs.values())
    shape = refs["src"].shape
    order = (shape[0], shape[-1]) if isinstance(op, forms.DmaTranspose) else ()
    transfers.move(dst, src, adds="adds" in op.properties, order=order)


@means(nki.RegisterMoveOp)
def _register_move(op: nki.RegisterMoveOp, refs: Refs, state: State) -> None:
    value = state.register(op.registers[1]) if op.value is None else op.value.value.data
    state.set_register(op.registers[0], value)


@means(nki.RegisterLoadOp)
def _register_load(op: nki.RegisterLoadOp, refs: Refs, state: State) -> None:
    src = state.operand(refs["src"])
    state.set_register(op.registers[0], src.bits().view(integer_dtype(src.dtype)).item())


@means(nki.RegisterStoreOp)
def _register_store(op: nki.RegisterStoreOp, refs: Refs, state: State) -> None:
    dst = state.operand(refs["dst"])
    dst.fill(state.register(op.registers[0]) % (1 << 8 * dst.dtype.size))


@means(nki.MemsetOp)
def _memset(op: nki.MemsetOp, refs: Refs, state: State) -> None:
    dst = state.operand(refs["dst"])
    dst.fill(state.scalar(op.value, dst.dtype).cells.item())


@means(nki.StreamShuffleOp)
def _shuffle(op: nki.StreamShuffleOp, refs: Refs, state: State) -> None:
    dst, src = operands(refs, state, "dst", "src")
    dst.store(*operations.shuffle(src, integers_of(op.mask), dst.partitions))


@means(nki.ReciprocalOp)
def _reciprocal(op: nki.ReciprocalOp, refs: Refs, state: State) -> None:
    dst, data = operands(refs, state, "dst", "data")
    dst.store(operations.reciprocal(data, dst.dtype))


def _apply(dst: Operand, data: Operand, stages: list[Stage]) -> None:
    if stages[0].op.is_bitvec:
        dst.store(operations.bitwise(data, stages))
    else:
        dst.store(operations.arithmetic(data, stages, dst.dtype))


@means(nki.TensorTensorOp)
def _tensor_tensor(op: nki.TensorTensorOp, refs: Refs, state: State) -> None:
    dst, left, right = operands(refs, state, "dst", "data1", "data2")
    if placement.is_exact_integer(op, state.arch) or placement.is_compared_in_halves(
        op, state.arch
    ):
        dst.store(operations.integer_elementwise(left, op.op.data, right))
    else:
        _apply(dst, left, [Stage(op.op.data, right)])


@means(nki.TensorScalarOp)
def _tensor_scalar(op: nki.TensorScalarOp, refs: Refs, state: State) -> None:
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


@means(nki.ScalarTensorTensorOp)
def _scalar_tensor_tensor(op: nki.ScalarTensorTensorOp, refs: Refs, state: State) -> None:
    dst, data, operand1 = operands(refs, state, "dst", "data", "operand1")
    dtype = dst.dtype if op.op0.data.is_bitvec else DType.float32
    operand0 = state.scalar(refs.get("operand0", op.operand0), dtype)
    first = Stage(op.op0.data, operand0, op.reverse0 is not None)
    _apply(dst, data, [first, Stage(op.op1.data, operand1, op.reverse1 is not None)])


@means(nki.TensorTensorScanOp)
def _scan(op: nki.TensorTensorScanOp, refs: Refs, state: State) -> None:
    dst, data0, data1 = operands(refs, state, "dst", "data0", "data1")
    first = Stage(op.op0.data, data0, op.reverse0 is not None)
    second = Stage(op.op1.data, data1, op.reverse1 is not None)
    initial = state.scalar(refs.get("initial", op.initial))
    dst.store(operations.scan(first, second, initial, dst.dtype))


@means(nki.TensorReduceOp)
def _reduce(op: nki.TensorReduceOp, refs: Refs, state: State) -> None:
    dst, data = operands(refs, state, "dst", "data")
    run = prod(data.cells.shape[-op.axes.value.data :])
    dst.store(operations.reduce(data, op.op.data, run, dst.dtype, negate=op.negate is not None))


@means(nki.ActivationOp)
def _activation(op: nki.ActivationOp, refs: Refs, state: State) -> None:
    scale = state.scalar(refs.get("scale", op.scale), default=1)
    stages = operations.scale_and_bias(scale, state.scalar(refs.get("bias", op.bias)))
    _activate(op, refs, state, stages, state.scalar(None), AluOp.add)


@means(nki.Activate2Op)
def _activate2(op: nki.Activate2Op, refs: Refs, state: State) -> None:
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
    op: forms.Activating, refs: Refs, state: State, stages: list[Stage], slope: Operand, fold: AluOp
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


def fold_of(op: forms.Accumulating, operator: AluOp, refs: Refs, state: State) -> Fold:
    """Only a fold changes the accumulator here, since the compiler carries it past all else."""
    accumulator = state.vector_accumulator if op.command else VectorAccumulator()
    seed = state.scalar(refs.get("initial", op.properties.get("initial")))
    return Fold(accumulator, op.command, seed, operator)


@means(nki.TensorScalarCumulativeOp, nki.TensorScalarReduceOp)
def _cached(op: forms.CachedScalar, refs: Refs, state: State) -> None:
    dst, data = operands(refs, state, "dst", "data")
    stage = Stage(op.op0.data, state.scalar(refs.get("operand0", op.operand0)))
    fold, scans = fold_of(op, op.op1.data, refs, state), isinstance(op, forms.ScalarScan)
    dst.store(operations.cached(data, stage, fold, dst.dtype, scans=scans))
    read_back(state.vector_accumulator, refs, state, negate="negate" in op.properties)


@means(nki.ExponentialOp)
def _exponential(op: nki.ExponentialOp, refs: Refs, state: State) -> None:
    dst, data = operands(refs, state, "dst", "data")
    peak = state.scalar(refs.get("max_value", op.max_value))
    dst.store(operations.exponential(data, peak, fold_of(op, AluOp.add, refs, state), dst.dtype))
    read_back(state.vector_accumulator, refs, state)


@means(nki.QuantizeMxOp)
def _quantize(op: nki.QuantizeMxOp, refs: Refs, state: State) -> None:
    dst, src, scale_tile = operands(refs, state, "dst", "src", "dst_scale")
    containers, scales = mx.quantize(src.floats(), dst.dtype)
    dst.store(containers)
    scale_tile.store(scales, mx.scale_partitions(src.partitions))


@means(nki.TransposeOp)
def _transpose(op: nki.TransposeOp, refs: Refs, state: State) -> None:
    dst, data = operands(refs, state, "dst", "data")
    if placement.transpose_engine(op) is EngineType.DVE:
        dst.store(data.bits().T)
        return
    identity = from_float(np.eye(data.partitions, dtype=np.float32), data.dtype)
    _multiply(refs["dst"], data, Operand(identity, data.dtype), state, adds=False, transposes=True)


@means(nki.MatmulOp)
def _matmul(op: nki.MatmulOp, refs: Refs, state: State) -> None:
    if op.perf_mode:
        refs |= {role: placement.pair_first(refs[role], state.arch) for role in list(refs)[1:]}
    stationary, moving = operands(refs, state, "stationary", "moving")
    rows = stationary.bits().reshape(stationary.partitions * op.depth("stationary"), -1)
    weights, transposes = Operand(rows, stationary.dtype), op.is_transpose is not None
    _multiply(refs["dst"], weights, moving, state, adds=op.adds, transposes=transposes)


@means(nki.MatmulMxOp)
def _matmul_mx(op: nki.MatmulMxOp, refs: Refs, state: State) -> None:
    def values(role: str) -> Floats:
        data = state.operand(refs[role])
        scales = state.operand(placement.scale_rows(refs[op.SCALES[role]], refs[role]))
        return mx.dequantize(data.bits(), data.dtype, scales.bits())

    product = mx.product(values("stationary"), values("moving"))
    _add_up(refs["dst"], [product], state, adds=op.adds)


@means(nki.MatmulSparseOp)
def _matmul_sparse(op: nki.MatmulSparseOp, refs: Refs, state: State) -> None:
    stationary, tags, moving = operands(refs, state, "stationary", "tags", "moving")
    product = sparse.product(stationary.floats(), tags.bits(), moving.floats(), op.depth("moving"))
    _add_up(refs["dst"], [product], state, adds=op.adds)


def _multiply(
    result: Ref,
    stationary: Operand,
    moving: Operand,
    state: State,
    *,
    adds: bool | None,
    transposes: bool,
) -> None:
    result = state.result_cells(result)
    if transposes and state.arch.has(Feature.TRANSPOSE_MODE):
        dst = state.operand(result)
        dst.store(matmul.transpose(stationary, moving, dst.dtype))
        matmul.mark(state.marks(result))
        return
    weights = stationary.floats()
    streamed = matmul.part(moving.floats(), matmul.moving_mode(moving.dtype))
    passes = matmul.stationary_passes(stationary.dtype)
    _add_up(result, [matmul.product(weights, streamed, part) for part in passes], state, adds=adds)


def _add_up(result: Ref, passes: list[Floats], state: State, *, adds: bool | None) -> None:
    dst, marks = state.operand(result), state.marks(result)
    is_inferred = adds is None or (adds and not state.arch.has(Feature.ACCUMULATE_ONTO_PRESET))
    onto = matmul.marked(marks) if is_inferred else bool(adds)
    for product in passes:
        matmul.accumulate(dst, product, onto)
        onto = True
    matmul.mark(marks)
