"""The meaning of matmuls and transposes."""

import numpy as np

from neuron_mlir.arch import EngineType, Feature
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.instructions.matmul import (
    Matmul,
    MatmulMx,
    MatmulSparse,
    QuantizeMx,
    pair_first,
    scale_rows,
)
from neuron_mlir.dialects.instructions.movement import Transpose
from neuron_mlir.dialects.neuron import Ref
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.numerics import matmul, mx, sparse
from neuron_mlir.numerics.casts import Floats, from_float
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.reference.meaning import means, operands
from neuron_mlir.reference.state import State


@means(QuantizeMx)
def _quantize(op: QuantizeMx, refs: Refs, state: State) -> None:
    dst, src, scale_tile = operands(refs, state, "dst", "src", "dst_scale")
    containers, scales = mx.quantize(src.floats(), dst.dtype)
    dst.store(containers)
    scale_tile.store(scales, mx.scale_partitions(src.partitions))


@means(Transpose)
def _transpose(op: Transpose, refs: Refs, state: State) -> None:
    dst, data = operands(refs, state, "dst", "data")
    if op.runs_on is EngineType.DVE:
        dst.store(data.bits().T)
        return
    identity = from_float(np.eye(data.partitions, dtype=np.float32), data.dtype)
    _multiply(refs["dst"], data, Operand(identity, data.dtype), state, adds=False, transposes=True)


@means(Matmul)
def _matmul(op: nki.MatmulOp, refs: Refs, state: State) -> None:
    if op.perf_mode:
        refs |= {role: pair_first(refs[role], state.arch) for role in list(refs)[1:]}
    stationary, moving = operands(refs, state, "stationary", "moving")
    rows = stationary.bits().reshape(stationary.partitions * op.depth("stationary"), -1)
    weights, transposes = Operand(rows, stationary.dtype), op.is_transpose is not None
    _multiply(refs["dst"], weights, moving, state, adds=op.adds, transposes=transposes)


@means(MatmulMx)
def _matmul_mx(op: nki.MatmulMxOp, refs: Refs, state: State) -> None:
    def values(role: str) -> Floats:
        data = state.operand(refs[role])
        scales = state.operand(scale_rows(refs[op.SCALES[role]], refs[role]))
        return mx.dequantize(data.bits(), data.dtype, scales.bits())

    product = mx.product(values("stationary"), values("moving"))
    _add_up(refs["dst"], [product], state, adds=op.adds)


@means(MatmulSparse)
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
    depth = len(weights) // moving.partitions
    products = [matmul.product(weights, streamed, part, depth) for part in passes]
    _add_up(result, products, state, adds=adds)


def _add_up(result: Ref, passes: list[Floats], state: State, *, adds: bool | None) -> None:
    dst, marks = state.operand(result), state.marks(result)
    is_inferred = adds is None or (adds and not state.arch.has(Feature.ACCUMULATE_ONTO_PRESET))
    onto = matmul.marked(marks) if is_inferred else bool(adds)
    for product in passes:
        matmul.accumulate(dst, product, onto)
        onto = True
    matmul.mark(marks)
