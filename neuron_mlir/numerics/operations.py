"""What each Vector, Scalar and GpSimd instruction computes. Both executors call these.

A function reads its operands and returns the bits for a destination of type `out`.
"""

from collections.abc import Callable, Sequence
from operator import methodcaller
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.numerics.accumulator import (
    Accumulator,
    AccumulatorCommand,
    ScalarAccumulator,
    VectorAccumulator,
)
from neuron_mlir.numerics.activation import Activation
from neuron_mlir.numerics.alu import AluOp, Array
from neuron_mlir.numerics.casts import Bits, Floats, from_float, integer_dtype
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Operand

_STRIP = 16

KEEP_LANE = 255
"""The entry of a shuffle mask that leaves its destination partition as it was."""


class Stage(NamedTuple):
    """`x op operand`, or `operand op x` if reversed."""

    op: AluOp
    operand: Operand
    reverse: bool = False


class Fold(NamedTuple):
    """What an instruction does with the Vector engine's accumulator."""

    accumulator: VectorAccumulator
    command: AccumulatorCommand
    seed: Operand
    op: AluOp = AluOp.add

    def through(self, values: Floats, out: DType) -> Bits:
        """Fold `values`, and pass them on. The accumulator sees them before the cast."""
        self.accumulator.fold(self.command, self.op, values, self.seed.floats())
        return from_float(values, out)


def copy(src: Operand, out: DType) -> Bits:
    """Bit-exact between equal types; otherwise through float32."""
    return src.bits() if src.dtype is out else from_float(src.floats(), out)


def reciprocal(src: Operand, out: DType) -> Bits:
    return from_float(np.reciprocal(src.floats()), out)


def arithmetic(src: Operand, stages: Sequence[Stage], out: DType) -> Bits:
    """Apply the stages in turn, in float32."""
    return from_float(staged(src, stages), out)


def bitwise(src: Operand, stages: Sequence[Stage]) -> Bits:
    """Apply the stages in turn, on raw bits."""
    return _chain(src.bits(), stages, Operand.bits)


def staged(src: Operand, stages: Sequence[Stage]) -> Floats:
    if not stages or not all(stage.op.ufunc for stage in stages):
        return _chain(src.floats(), stages, methodcaller("floats"))
    # Plain arithmetic reads its operands where they lie, and makes only one array.
    live = src.live_floats()
    values = src.floats() if live is None else live
    result = values if live is None else np.empty(live.shape, np.float32)
    for op, operand, reverse in stages:
        assert op.ufunc is not None
        other = operand.floats_to_read()
        values = op.ufunc(*((other, values) if reverse else (values, other)), out=result)
    return result


def _chain(values: Array, stages: Sequence[Stage], read: Callable[[Operand], Array]) -> Array:
    shape = values.shape
    for op, operand, reverse in stages:
        values = op.apply(values, read(operand), reverse=reverse)
    # A reversed unary operator sees only the operand, which may be a single value.
    return values if values.shape == shape else np.broadcast_to(values, shape)


def integer_elementwise(left: Operand, op: AluOp, right: Operand) -> Bits:
    """GpSimd's exact arithmetic, which wraps on overflow."""
    first, second = (side.bits().view(integer_dtype(side.dtype)) for side in (left, right))
    if first.dtype == second.dtype:
        return op.apply(first, second).view(left.cells.dtype)
    return op.apply(first.astype(np.int64), second.astype(np.int64)).astype(left.cells.dtype)


def reduce(src: Operand, op: AluOp, run: int, out: DType, *, negate: bool) -> Bits:
    """Fold each `run` consecutive elements into one."""
    if op.is_bitvec:
        return op.reduce(src.bits().reshape(src.partitions, -1, run))
    values = op.reduce(src.floats_to_read().reshape(src.partitions, -1, run)).copy()
    return from_float(-values if negate else values, out)


def scan(first: Stage, second: Stage, initial: Operand, out: DType) -> Bits:
    """`state = (first[i] op0 state) op1 second[i]`, in order, keeping every state."""
    lefts, rights = (_transposed(stage.operand.floats()) for stage in (first, second))
    state = np.broadcast_to(initial.floats()[:, 0], lefts.shape[1:])
    combine, finish = _in_place(first), _in_place(second)
    for left, right in zip(lefts, rights, strict=True):
        state = finish(combine(left, state, out=left), right, out=left)
    return from_float(_transposed(lefts), out)


def _in_place(stage: Stage) -> Callable[..., Floats]:
    """The stage, to be called as a ufunc is."""

    def apply(left: Floats, right: Floats, out: Floats) -> Floats:
        out[...] = stage.op.apply(left, right, reverse=stage.reverse)
        return out

    return apply if stage.reverse or stage.op.ufunc is None else stage.op.ufunc


def _transposed(values: Floats) -> Floats:
    """In strips, since a long row's stride would otherwise thrash the cache."""
    result = np.empty_like(values, shape=values.shape[::-1], order="C")
    for start in range(0, len(values), _STRIP):
        result[:, start : start + _STRIP] = values[start : start + _STRIP].T
    return result


def scale_and_bias(scale: Operand, bias: Operand) -> list[Stage]:
    return [Stage(AluOp.multiply, scale), Stage(AluOp.add, bias)]


def activate(
    src: Operand,
    stages: Sequence[Stage],
    function: Activation,
    slope: Operand,
    accumulator: ScalarAccumulator,
    command: AccumulatorCommand,
    out: DType,
    fold: AluOp = AluOp.add,
    table: Callable[[Floats], Floats] | None = None,
) -> Bits:
    """The stages, then `function` or its `table`. The accumulator sees them before the cast."""
    inputs = staged(src, stages)
    values = table(inputs) if table else function.apply(inputs, slope.floats())
    accumulator.fold(command, fold, values)
    return from_float(values, out)


def cached(src: Operand, stage: Stage, fold: Fold, out: DType, *, scans: bool) -> Bits:
    """Fold `src op operand` into the accumulator. The result is that, or each running value."""
    values = staged(src, [stage])
    if not scans:
        return fold.through(values, out)
    return from_float(fold.accumulator.scan(fold.command, fold.op, values, fold.seed.floats()), out)


def summed(src: Operand, stages: Sequence[Stage], fold: Fold, out: DType) -> Bits:
    """`arithmetic` whose results the accumulator may add up."""
    return fold.through(staged(src, stages), out)


def exponential(src: Operand, peak: Operand, fold: Fold, out: DType) -> Bits:
    return fold.through(np.exp(src.floats() - peak.floats()), out)


def read_accumulator(accumulator: Accumulator, lanes: int, out: DType, *, negate: bool) -> Bits:
    return from_float(-accumulator.read(lanes) if negate else accumulator.read(lanes), out)


def shuffle_sources(mask: Sequence[int], sources: int, destinations: int) -> NDArray[np.intp]:
    """For each destination partition the source that it takes, or -1 if it is left alone.

    The mask repeats in every quadrant. A lane whose source does not exist is left alone.
    """
    quadrant, lane = np.divmod(np.arange(destinations), len(mask))
    chosen = np.array(mask)[lane]
    source = quadrant * len(mask) + chosen
    return np.where((chosen == KEEP_LANE) | (source >= sources), -1, source)


def shuffle(src: Operand, mask: Sequence[int], destinations: int) -> tuple[Bits, NDArray[np.intp]]:
    """The rows that move, and the partition that each goes to."""
    sources = shuffle_sources(mask, src.partitions, destinations)
    taken = sources[sources >= 0]
    return src.bits_for(taken)[taken], np.flatnonzero(sources >= 0)


def transpose_blocks(src: Operand, edge: int, columns: int | None = None) -> Bits:
    """Transpose each `edge` x `edge` block in place, of which only `columns` may be kept."""
    lanes = np.flatnonzero(np.arange(src.partitions) % edge < (columns or edge))
    blocks = src.bits_for(lanes).reshape(src.partitions // edge, edge, -1, edge)
    return blocks.transpose(0, 3, 2, 1).reshape(src.partitions, -1)
