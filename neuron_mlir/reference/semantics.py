"""What each `nki` op means."""

from collections.abc import Callable
from math import prod
from typing import Any, TypeVar

import numpy as np

from neuron_mlir.arch import EngineType, Feature
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import Ref, placement
from neuron_mlir.dialects.neuron.attributes import integers_of
from neuron_mlir.numerics import matmul, operations
from neuron_mlir.numerics.casts import from_float
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.numerics.operations import Stage
from neuron_mlir.reference.state import State

Refs = dict[str, Ref]
Meaning = Callable[[Any, Refs, State], None]
_Meaning = TypeVar("_Meaning", bound=Meaning)

MEANINGS: dict[type[nki.NkiOp], Meaning] = {}


def _means(*kinds: type[nki.NkiOp]) -> Callable[[_Meaning], _Meaning]:
    def register(meaning: _Meaning) -> _Meaning:
        MEANINGS.update(dict.fromkeys(kinds, meaning))
        return meaning

    return register


def _operands(refs: Refs, state: State, *roles: str) -> list[Operand]:
    return [state.operand(refs[role]) for role in roles]


@_means(nki.DmaCopyOp, nki.TensorCopyOp)
def _copy(op: nki.NkiOp, refs: Refs, state: State) -> None:
    dst, src = _operands(refs, state, "dst", "src")
    dst.store(operations.copy(src, dst.dtype))


@_means(nki.MemsetOp)
def _memset(op: nki.MemsetOp, refs: Refs, state: State) -> None:
    dst = state.operand(refs["dst"])
    dst.fill(state.scalar(op.value, dst.dtype).cells.item())


@_means(nki.StreamShuffleOp)
def _shuffle(op: nki.StreamShuffleOp, refs: Refs, state: State) -> None:
    dst, src = _operands(refs, state, "dst", "src")
    dst.store(*operations.shuffle(src, integers_of(op.mask), dst.partitions))


@_means(nki.ReciprocalOp)
def _reciprocal(op: nki.ReciprocalOp, refs: Refs, state: State) -> None:
    dst, data = _operands(refs, state, "dst", "data")
    dst.store(operations.reciprocal(data, dst.dtype))


def _apply(dst: Operand, data: Operand, stages: list[Stage]) -> None:
    if stages[0].op.is_bitvec:
        dst.store(operations.bitwise(data, stages))
    else:
        dst.store(operations.arithmetic(data, stages, dst.dtype))


@_means(nki.TensorTensorOp)
def _tensor_tensor(op: nki.TensorTensorOp, refs: Refs, state: State) -> None:
    dst, left, right = _operands(refs, state, "dst", "data1", "data2")
    if placement.is_exact_integer(op, state.arch):
        dst.store(operations.integer_elementwise(left, op.op.data, right))
    else:
        _apply(dst, left, [Stage(op.op.data, right)])


@_means(nki.TensorScalarOp)
def _tensor_scalar(op: nki.TensorScalarOp, refs: Refs, state: State) -> None:
    dst, data = _operands(refs, state, "dst", "data")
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


@_means(nki.TensorTensorScanOp)
def _scan(op: nki.TensorTensorScanOp, refs: Refs, state: State) -> None:
    dst, data0, data1 = _operands(refs, state, "dst", "data0", "data1")
    first = Stage(op.op0.data, data0, op.reverse0 is not None)
    second = Stage(op.op1.data, data1, op.reverse1 is not None)
    initial = state.scalar(refs.get("initial", op.initial))
    dst.store(operations.scan(first, second, initial, dst.dtype))


@_means(nki.TensorReduceOp)
def _reduce(op: nki.TensorReduceOp, refs: Refs, state: State) -> None:
    dst, data = _operands(refs, state, "dst", "data")
    run = prod(data.cells.shape[-op.axes.value.data :])
    dst.store(operations.reduce(data, op.op.data, run, dst.dtype, negate=op.negate is not None))


@_means(nki.ActivationOp)
def _activation(op: nki.ActivationOp, refs: Refs, state: State) -> None:
    dst, data = _operands(refs, state, "dst", "data")
    scale = state.scalar(refs.get("scale", op.scale), default=1)
    bias, slope = state.scalar(refs.get("bias", op.bias)), state.scalar(None)
    total = state.scalar_accumulator
    dst.store(
        operations.activate(data, op.op.data, scale, bias, slope, total, op.command, dst.dtype)
    )
    if "reduce_res" in refs:
        result = state.operand(refs["reduce_res"])
        result.store(from_float(total.read(result.partitions), result.dtype))


@_means(nki.TransposeOp)
def _transpose(op: nki.TransposeOp, refs: Refs, state: State) -> None:
    dst, data = _operands(refs, state, "dst", "data")
    if placement.transpose_engine(op) is EngineType.DVE:
        dst.store(data.bits().T)
        return
    identity = from_float(np.eye(data.partitions, dtype=np.float32), data.dtype)
    _multiply(refs["dst"], data, Operand(identity, data.dtype), state, adds=False, transposes=True)


@_means(nki.MatmulOp)
def _matmul(op: nki.MatmulOp, refs: Refs, state: State) -> None:
    stationary, moving = _operands(refs, state, "stationary", "moving")
    transposes = op.is_transpose is not None
    _multiply(refs["dst"], stationary, moving, state, adds=op.adds, transposes=transposes)


def _multiply(
    result: Ref,
    stationary: Operand,
    moving: Operand,
    state: State,
    *,
    adds: bool | None,
    transposes: bool,
) -> None:
    cells = placement.result_cells(result.tile.free)
    assert cells is not None
    result = result.with_tile(result.tile.with_free(cells))
    dst, marks = state.operand(result), state.marks(result)
    if transposes and state.arch.has(Feature.TRANSPOSE_MODE):
        dst.store(matmul.transpose(stationary, moving, dst.dtype))
    else:
        is_inferred = adds is None or (adds and not state.arch.has(Feature.ACCUMULATE_ONTO_PRESET))
        onto = matmul.marked(marks) if is_inferred else bool(adds)
        weights = stationary.floats()
        streamed = matmul.part(moving.floats(), matmul.moving_mode(moving.dtype))
        for part in matmul.stationary_passes(stationary.dtype):
            matmul.accumulate(dst, matmul.product(weights, streamed, part), onto)
            onto = True
    matmul.mark(marks)
