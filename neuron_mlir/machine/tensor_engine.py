"""The Tensor engine.

It reads only SBUF and writes only PSUM, so no instruction of its stream feeds a later one
through memory. Each therefore runs whole, and in order, when it completes.
"""

from neuron_mlir.diagnostics import Error
from neuron_mlir.machine.core import Core, Issue, Weights, executes, unsupported
from neuron_mlir.numerics import matmul
from neuron_mlir.numerics.casts import Bits, Floats
from neuron_mlir.numerics.matmul import Fp32Mode
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.enums import AccumulateFlag
from neuron_mlir.wire.pe_tiles import result_tag


@executes(opcodes.LDWEIGHTS)
def _load_weights(core: Core, i: Instruction) -> Issue:
    src, mode = core.slot(i, "src"), Fp32Mode(i.fp32_mode)

    def complete() -> None:
        core.weights = {
            (rows, columns): weights
            for (rows, columns), weights in core.weights.items()
            if not (rows & i.row_grp and columns & i.col_grp)
        }
        # The first element read travels furthest, to the last column.
        latched = Operand(src.bits()[:, ::-1], src.dtype)
        core.weights[i.row_grp, i.col_grp] = Weights(latched, mode)

    return lambda: complete


@executes(opcodes.MATMUL)
def _matmul(core: Core, i: Instruction) -> Issue:
    if i.perf_opt:
        raise unsupported(f"a matmul in {i.show('perf_opt')} mode")
    src, moving_mode = core.slot(i, "src"), Fp32Mode(i.fp32_mode)
    dst = _Result(core, i)

    def complete() -> None:
        stationary, mode = _weights(core, i)
        if i.transpose_mode:
            dst.overwrite(matmul.transpose(stationary, src, dst.cell))
        else:
            moving = matmul.part(src.floats(), moving_mode)
            dst.accumulate(matmul.product(stationary.floats(), moving, mode))

    return lambda: complete


def _weights(core: Core, i: Instruction) -> Weights:
    weights = core.weights.get((i.row_grp, i.col_grp))
    shape = (i.num_active_rows, i.num_active_cols)
    if weights is None or weights.operand.cells.shape != shape:
        held = "none" if weights is None else "{} x {}".format(*weights.operand.cells.shape)
        raise Error(
            f"this multiplies by {shape[0]} x {shape[1]} weights, but its tile holds {held}",
            "undefined-weights",
        )
    return weights


class _Result:
    """A matmul's cells in PSUM, and their written marks."""

    def __init__(self, core: Core, i: Instruction) -> None:
        self.cell = core.dtype(result_tag(i))
        place, view = core.locate(i.dst, self.cell, i.num_active_cols)
        self._cells = Operand.over(core.memories[place.memory], view)
        self._marks = Operand.over(core.psum_marks, view).cells
        self._flags = i.psum_accumulate_flags

        psum = core.model.psumbuf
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
