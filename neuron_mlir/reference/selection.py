"""What ramps, selects and predicated copies mean."""

from neuron_mlir.dialects import nki
from neuron_mlir.dialects.instructions.selection import (
    AffineSelect,
    CopyPredicated,
    FillPredicated,
    Iota,
    RangeSelect,
    SelectReduce,
)
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.numerics import selection
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.operations import Stage
from neuron_mlir.reference.compute import fold_of, read_back
from neuron_mlir.reference.meaning import means, operands
from neuron_mlir.reference.state import State


@means(Iota)
def _iota(op: Iota, refs: Refs, state: State) -> None:
    dst = state.operand(refs["dst"])
    dst.store(selection.iota(op.ramp, dst.partitions, dst.dtype))


@means(AffineSelect)
def _affine_select(op: AffineSelect, refs: Refs, state: State) -> None:
    dst, src = operands(refs, state, "dst", "on_true_tile")
    fill = state.scalar(op.on_false_value)
    dst.store(selection.affine_select(src, op.ramp, op.cmp_op.data, fill, dst.dtype))


@means(RangeSelect)
def _range_select(op: RangeSelect, refs: Refs, state: State) -> None:
    dst, src, bound0, bound1 = operands(refs, state, "dst", "on_true_tile", "bound0", "bound1")
    bounds = Stage(op.comp_op0.data, bound0), Stage(op.comp_op1.data, bound1)
    fold = fold_of(op, AluOp.maximum, refs, state)
    dst.store(selection.range_select(src, state.scalar(op.range_start), bounds, fold, dst.dtype))
    read_back(state.vector_accumulator, refs, state)


@means(SelectReduce)
def _select_reduce(op: SelectReduce, refs: Refs, state: State) -> None:
    dst, predicate, on_true = operands(refs, state, "dst", "predicate", "on_true")
    on_false = state.scalar(refs.get("on_false", op.on_false))
    fold, reverse = fold_of(op, AluOp.maximum, refs, state), op.reverse_pred is not None
    dst.store(selection.select(predicate, on_true, on_false, fold, dst.dtype, reverse=reverse))
    read_back(state.vector_accumulator, refs, state)


@means(CopyPredicated, FillPredicated)
def _copy_predicated(op: nki.NkiOp, refs: Refs, state: State) -> None:
    dst, predicate = operands(refs, state, "dst", "predicate")
    src = state.scalar(refs.get("src", op.properties.get("value")), dst.dtype)
    dst.update(selection.copy_predicated(predicate, src, reverse="reverse_pred" in op.properties))
