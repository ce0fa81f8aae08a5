"""Selects and predicated copies."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from neuron_mlir.diagnostics import Error
from neuron_mlir.legacy import moves
from neuron_mlir.legacy.indices import Index, Term, mask_of
from neuron_mlir.legacy.isa.frames import Frame
from neuron_mlir.legacy.results import aligned, operand, operation, operator_of, pattern_of, tile
from neuron_mlir.legacy.tensors import Tensor
from neuron_mlir.nki import isa
from neuron_mlir.nki.language import tiles
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.selection import RANGE_FILL
from neuron_mlir.tracing.operands import Operator
from neuron_mlir.tracing.tensor import NkiTensor

__all__ = ["affine_select", "range_select", "select_reduce", "tensor_copy_predicated"]


@operation
def affine_select(
    pred: Any, on_true_tile: Any, on_false_value: Any, *, mask: Any = None, dtype: Any = None
) -> Tensor:
    """on_true_tile where one comparison of indices holds, else on_false_value."""
    terms = mask_of(pred).terms or (Term(Index(0), AluOp.greater_equal),)
    if len(terms) > 1:
        raise Error("pred is one comparison; select twice for two, or use nl.where", "bad-mask")
    x = tile(on_true_tile, "on_true_tile")
    index, test = terms[0].over(x.shape)
    if any(step and (size,) != x.shape[a : a + 1] for a, (step, size) in enumerate(_axes(index))):
        x = aligned(x, index.shape).rearranged(range(index.ndim), index.shape)
    frame = Frame(mask, on_true_tile=x)

    def write(dst: NkiTensor) -> None:
        isa.affine_select(
            dst,
            on_true_tile=moves.in_sbuf(*frame.sources()),
            on_false_value=on_false_value,
            cmp_op=Operator(test),
            **pattern_of(index, frame.shape, frame.box),
        )

    return frame.result(write, dtype)


def _axes(index: Index) -> Iterator[tuple[int, int]]:
    return zip(index.steps, index.shape, strict=True)


@operation
def range_select(
    *,
    on_true_tile: Any,
    comp_op0: Any,
    comp_op1: Any,
    bound0: Any,
    bound1: Any,
    reduce_cmd: Any = isa.reduce_cmd.idle,
    reduce_res: Any = None,
    reduce_op: Any = np.max,
    range_start: int = 0,
    on_false_value: Any = RANGE_FILL,
    mask: Any = None,
    dtype: Any = None,
) -> Tensor:
    """Keep the elements whose index, from `range_start`, passes both bounds; take their maximum."""
    frame, tests = Frame(mask, on_true_tile=on_true_tile), map(operator_of, (comp_op0, comp_op1))

    def write(dst: NkiTensor) -> None:
        bounds = frame.column(bound0, "bound0"), frame.column(bound1, "bound1")
        given: list[Any] = [*frame.sources(), *tests, *bounds, reduce_cmd]
        start = range_start + int(
            np.ravel_multi_index([s.start for s in frame.box[1:]], frame.shape[1:])
        )
        with frame.writing(reduce_res, "reduce_res") as most:
            given += most, operator_of(reduce_op), start, on_false_value
            isa.range_select(dst, *given)

    return frame.result(write, dtype)


@contextmanager
def _in_place(frame: Frame, dst: Any, *, is_partial: bool) -> Iterator[NkiTensor]:
    target = aligned(tile(dst, "dst"), frame.shape).cut(frame.box)
    if is_partial:
        target.read()
    with moves.destination(target.written(), is_partial=is_partial) as reached:
        yield reached


@operation
def select_reduce(
    *,
    dst: Any,
    predicate: Any,
    on_true: Any,
    on_false: Any,
    reduce_res: Any = None,
    reduce_cmd: Any = isa.reduce_cmd.idle,
    reduce_op: Any = np.max,
    reverse_pred: bool = False,
    mask: Any = None,
    dtype: Any = None,
) -> None:
    """dst = on_true where the predicate is not zero, else on_false; take its maximum."""
    if frame := Frame(mask, predicate=predicate, on_true=on_true):
        (test, x), other = frame.sources(), frame.column(on_false, "on_false")
        fold = reduce_cmd, operator_of(reduce_op)
        with (
            _in_place(frame, dst, is_partial=False) as target,
            frame.writing(reduce_res, "reduce_res") as most,
        ):
            isa.select_reduce(target, test, x, other, most, *fold, reverse_pred)


@operation
def tensor_copy_predicated(
    *,
    src: Any,
    dst: Any,
    predicate: Any,
    reverse_pred: bool = False,
    mask: Any = None,
    dtype: Any = None,
) -> None:
    """dst = src, a tile or a number, where the predicate is not zero. The rest stays."""
    if not (frame := Frame(mask, dst=dst, predicate=predicate)):
        return
    test, value = frame.source(frame.main[1]), operand(src, "src")
    value = frame.source(value) if isinstance(value, Tensor) else value
    with _in_place(frame, dst, is_partial=True) as target:
        if isinstance(value, NkiTensor):
            test, value = moves.side_by_side(test, tiles.converted(value, target.dtype))
        isa.tensor_copy_predicated(target, value, test, reverse_pred)
