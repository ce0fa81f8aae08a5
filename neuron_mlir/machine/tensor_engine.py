"""The Tensor engine.

It reads only SBUF and writes only PSUM, so no instruction of its stream feeds a later one
through memory. Each therefore runs whole, and in order, when it completes.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from neuron_mlir.arch import COMMON
from neuron_mlir.diagnostics import Error
from neuron_mlir.machine.core import Core, Issue, Latches, Weights, executes, unsupported
from neuron_mlir.machine.marks import Destination
from neuron_mlir.numerics import matmul, mx, sparse
from neuron_mlir.numerics.casts import Bits, Floats
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.matmul import Fp32Mode
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.numerics.views import View
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.addresses import place_of
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.descriptors import Indirect, MxIndirect, Tensor
from neuron_mlir.wire.enums import AccumulateFlag, PerfMode
from neuron_mlir.wire.pe_tiles import result_tag, values_per_cell

_MODES = {mode.value: mode for mode in Fp32Mode}
_START, _ALWAYS = AccumulateFlag.start.value, AccumulateFlag.always.value  # flags are slow to test


def _latch(latches: Latches, i: Instruction, read: Callable[[], Operand]) -> Issue:
    """Put an operand into a tile of the array, in place of whatever lay on those cells."""

    mode = _MODES[vars(i).get("fp32_mode", 0)]

    def complete() -> None:
        for rows, columns in list(latches):
            if rows & i.row_grp and columns & i.col_grp:
                del latches[rows, columns]
        latches[i.row_grp, i.col_grp] = Weights(read(), mode)

    return lambda: complete


def _latched(latches: Latches, i: Instruction, what: str, shape: tuple[int, int]) -> Weights:
    held = latches.get((i.row_grp, i.col_grp))
    if held is None or held.operand.cells.shape != shape:
        found = "none" if held is None else "{} x {}".format(*held.operand.cells.shape)
        message = f"this multiplies by {shape[0]} x {shape[1]} {what}, but its tile holds {found}"
        raise Error(message, "undefined-state")
    return held


def _depth(i: Instruction) -> int:
    """How many rows of the contraction each row of the array takes."""
    if vars(i).get("perf_opt", 0) > PerfMode.double_row:
        raise unsupported(f"a matmul in {i.show('perf_opt')} mode")
    return values_per_cell(i)


def _column_order(i: Instruction) -> slice:
    """A pattern's first element travels furthest, to the last column. Index i fills column i."""
    return slice(None, None, 1 if isinstance(i.src, Indirect | MxIndirect) else -1)


@executes(opcodes.LDWEIGHTS)
def _load_weights(core: Core, i: Instruction) -> Issue:
    src, rows, order = core.slot(i, "src"), i.num_active_rows * _depth(i), _column_order(i)
    return _latch(
        core.weights, i, lambda: Operand(src.cells.reshape(rows, -1)[:, order].copy(), src.dtype)
    )


@executes(opcodes.LDWEIGHTS_MX)
def _load_mx_weights(core: Core, i: Instruction) -> Issue:
    values, order = _dequantized(core, i), _column_order(i)
    return _latch(
        core.weights, i, lambda: Operand(values()[:, order].view(np.uint32), DType.float32)
    )


@executes(opcodes.LDTAGS)
def _load_tags(core: Core, i: Instruction) -> Issue:
    src = core.slot(i, "src")
    return _latch(core.tags, i, lambda: Operand(src.bits(), src.dtype))


def _dequantized(core: Core, i: Instruction) -> Callable[[], Floats]:
    data, scales = core.mx_slot(i, "src")
    return lambda: mx.dequantize(data.bits(), data.dtype, scales.bits())


def _weights(core: Core, i: Instruction, depth: int) -> Weights:
    return _latched(core.weights, i, "weights", (depth * i.num_active_rows, i.num_active_cols))


@executes(opcodes.MATMUL)
def _matmul(core: Core, i: Instruction) -> Issue:
    src, dst, depth = core.slot(i, "src"), _Result(core, i), _depth(i)
    moving_mode = _MODES[i.fp32_mode]

    def complete() -> None:
        stationary, mode = _weights(core, i, depth)
        if i.transpose_mode:
            dst.overwrite(matmul.transpose(stationary, src, dst.cell))
        else:
            moving = matmul.part(src.floats(), moving_mode)
            dst.accumulate(matmul.product(stationary.floats(), moving, mode))

    return lambda: complete


@executes(opcodes.MATMUL_MX)
def _matmul_mx(core: Core, i: Instruction) -> Issue:
    moving, dst = _dequantized(core, i), _Result(core, i)

    def complete() -> None:
        stationary, _ = _weights(core, i, _depth(i))
        dst.accumulate(mx.product(stationary.floats(), moving()))

    return lambda: complete


@executes(opcodes.MATMUL_SPARSE)
def _matmul_sparse(core: Core, i: Instruction) -> Issue:
    src, dst, ratio = core.slot(i, "src"), _Result(core, i), values_per_cell(i)
    words = i.num_active_rows, -(-i.num_active_cols // sparse.TAGS_PER_WORD)

    def complete() -> None:
        (stationary, mode), (tags, _) = _weights(core, i, 1), _latched(core.tags, i, "tags", words)
        weights = matmul.part(stationary.floats(), mode)
        moving = matmul.part(src.floats(), Fp32Mode(i.fp32_mode))
        dst.accumulate(sparse.product(weights, tags.bits(), moving, ratio))

    return lambda: complete


class _Result:
    """A matmul's cells in PSUM, and their written marks."""

    def __init__(self, core: Core, i: Instruction) -> None:
        self.cell, flags = core.dtype(result_tag(i)), i.psum_accumulate_flags
        self._cells = core.operand(i, i.dst, self.cell, i.num_active_cols)
        self._marks, self._starts = core.psum_marks, bool(flags & _START)
        self._always_adds = bool(flags & _ALWAYS)
        self._dst = Destination(
            core.operand(i, i.dst, self.cell, i.num_active_cols, core.psum_marks.memory),
            *_reach(i.dst, self.cell, i.num_active_cols, i.psum_zero_region),
        )

    def accumulate(self, values: Floats) -> None:
        marked = self._marks.write(self._dst, starts=self._starts)
        matmul.accumulate(self._cells, values, self._always_adds or marked)

    def overwrite(self, bits: Bits) -> None:
        self._marks.write(self._dst, starts=self._starts)
        self._cells.store(bits)


@lru_cache(4096)
def _reach(
    dst: Tensor | Indirect, cell: DType, columns: int, order: int
) -> tuple[object, range, range, range]:
    """The rest of a `Destination`. Its zero region is 2 ** `order` banks."""
    psum, place = COMMON.psumbuf, place_of(dst.address)
    assert place is not None
    key, low, high = None, place.offset, psum.partition_step
    if isinstance(dst, Tensor):
        key = dst, cell, columns
        low, high = View(cell, low // cell.size, dst.counts, dst.steps).byte_extent()
    first = place.offset // psum.bank_size >> order << order
    banks = range(low // psum.bank_size, -(-high // psum.bank_size))
    return (
        key,
        range(place.partition, place.partition + columns),
        banks,
        range(first, first + 2**order),
    )
