"""The Tensor engine.

It reads only SBUF and writes only PSUM, so no instruction of its stream feeds a later one
through memory. Each therefore runs whole, and in order, when it completes.
"""

from collections.abc import Callable

import numpy as np

from neuron_mlir.diagnostics import Error
from neuron_mlir.machine.core import Core, Issue, Latches, Weights, executes, unsupported
from neuron_mlir.numerics import matmul, mx, sparse
from neuron_mlir.numerics.casts import Bits, Floats
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.matmul import Fp32Mode
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.addresses import place_of
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.descriptors import Indirect, MxIndirect
from neuron_mlir.wire.enums import AccumulateFlag, PerfMode
from neuron_mlir.wire.pe_tiles import result_tag, values_per_cell


def _latch(latches: Latches, i: Instruction, read: Callable[[], Operand]) -> Issue:
    """Put an operand into a tile of the array, in place of whatever lay on those cells."""

    def complete() -> None:
        for rows, columns in list(latches):
            if rows & i.row_grp and columns & i.col_grp:
                del latches[rows, columns]
        latches[i.row_grp, i.col_grp] = Weights(read(), Fp32Mode(vars(i).get("fp32_mode", 0)))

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
        core.weights, i, lambda: Operand(src.bits().reshape(rows, -1)[:, order], src.dtype)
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

    def complete() -> None:
        stationary, mode = _weights(core, i, depth)
        if i.transpose_mode:
            dst.overwrite(matmul.transpose(stationary, src, dst.cell))
        else:
            moving = matmul.part(src.floats(), Fp32Mode(i.fp32_mode))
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
        self.cell = core.dtype(result_tag(i))
        self._cells = core.operand(i, i.dst, self.cell, i.num_active_cols)
        self._marks = core.operand(i, i.dst, self.cell, i.num_active_cols, core.psum_marks)
        self._flags = i.psum_accumulate_flags

        psum, place = core.model.psumbuf, place_of(i.dst.address)
        assert place is not None
        width = psum.bank_size << i.psum_zero_region
        first = place.offset // width * width
        rows = core.psum_marks.reshape(psum.num_partitions, -1)[place.partition :]
        self._zero_region = rows[: i.num_active_cols, first : first + width]

    def accumulate(self, values: Floats) -> None:
        self._start()
        onto = bool(self._flags & AccumulateFlag.always) or matmul.marked(self._marks)
        matmul.accumulate(self._cells, values, onto)
        matmul.mark(self._marks)

    def overwrite(self, bits: Bits) -> None:
        self._start()
        self._cells.store(bits)
        matmul.mark(self._marks)

    def _start(self) -> None:
        if self._flags & AccumulateFlag.start:
            self._zero_region.fill(0)
