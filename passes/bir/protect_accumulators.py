"""protect-accumulators: carry the Vector engine's accumulator across other work.

Any instruction of that engine which does not fold may leave the accumulator undefined. So where
one may come between two links of a chain, the first link's result is saved to a column of SBUF,
and the second starts from that. The column holds float32, so no bit changes.

A chain that enters or leaves a loop goes through one column that the whole kernel shares, since
which link came last is known only at run time.
"""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from neuron_mlir.arch import COMMON, Arch, EngineType, Memory
from neuron_mlir.dialects import bir
from neuron_mlir.dialects.instructions.folds import (
    VECTOR_ACCUMULATOR,
    Accumulating,
    Folding,
    ReadAccumulator,
)
from neuron_mlir.dialects.neuron import AluOpAttr, Buffer, CommandAttr, EngineAttr, Ref
from neuron_mlir.dialects.neuron.aliases import storage_of
from neuron_mlir.dialects.neuron.attributes import immediate
from neuron_mlir.numerics.accumulator import AccumulatorCommand, undefined_accumulator
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.base import (
    KernelPass,
    insert_before,
    located,
    new_buffer,
    replace,
    segments,
)

_VECTOR = EngineAttr.of(EngineType.DVE)


@dataclass(frozen=True)
class ProtectAccumulatorsPass(KernelPass):
    """Save and restore the accumulator where a chain is interrupted; refuse one with no start."""

    name = "protect-accumulators"

    def run(self, kernel: FuncOp, arch: Arch) -> None:
        ops = self.ops_of(kernel, "bir", bir.BirOp)
        if not any(VECTOR_ACCUMULATOR in op.STATE for op in ops):
            return
        # `mark-accumulation-groups` may yet put a memset ahead of any write to such a tile.
        results = {storage_of(op.operands[0]) for op in ops if isinstance(op, bir.MultiplyOp)}
        chain = _Chain(kernel)
        for segment, _ in segments(self.steps_of(kernel)):
            for op in segment:
                if op.operands and storage_of(op.operands[0]) in results:
                    chain.is_intact = False
                if op.runs_on is EngineType.DVE and not op.takes_registers:
                    chain.follow(op)
            chain.end_segment()
        chain.finish()


class _Chain:
    """What the accumulator should hold, and whether it still does."""

    def __init__(self, kernel: FuncOp) -> None:
        self.is_intact = False
        self._kernel = kernel
        self._segment_ends: list[bir.BirOp] = []
        self._carried: Ref | None = None
        self._last_fold: bir.BirOp | None = None
        self._lanes = 0
        self._saved: Ref | None = None

    def follow(self, op: bir.BirOp) -> None:
        if isinstance(op, ReadAccumulator):
            if saved := self._saved_for(op):
                replace(op, [_read_from(saved, op)])
        elif isinstance(op, Accumulating) and op.command:
            if op.command is AccumulatorCommand.reduce and (saved := self._saved_for(op)):
                _resume_from(saved, op)
            self._last_fold, self._lanes = op, op.ref("dst").pattern.partitions
            self._saved, self.is_intact = None, True
        else:
            self.is_intact = False

    def end_segment(self) -> None:
        if self._last_fold is not None:
            self._segment_ends.append(self._last_fold)
        self._last_fold, self._lanes = None, 0

    def finish(self) -> None:
        for fold in self._segment_ends if self._carried else ():
            assert self._carried is not None
            _save(fold, self._carried)

    def _saved_for(self, user: bir.BirOp) -> Ref | None:
        """The column that `user` must take in the accumulator's stead, if it must."""
        lanes, fold = user.ref("dst").pattern.partitions, self._last_fold
        if fold is None and self._segment_ends:
            start = self._kernel.body.block.first_op
            assert start is not None
            self._carried = self._carried or _column(start, COMMON.statebuf.num_partitions)
            return _lanes_of(self._carried, user)
        if fold is None or lanes > self._lanes:
            raise located(undefined_accumulator(lanes, self._lanes), user)
        if self.is_intact:
            return None
        if self._saved is None:
            _save(fold, saved := _column(fold, self._lanes))
            self._saved = saved
        return _lanes_of(self._saved, user)


def _column(before: Operation, lanes: int) -> Ref:
    return new_buffer(before, Buffer(Memory.SBUF, DType.float32, (lanes, 1)), "accumulator")


def _lanes_of(column: Ref, op: bir.BirOp) -> Ref:
    return column.with_tile(column.tile._replace(partitions=op.ref("dst").pattern.partitions))


def _save(fold: bir.BirOp, column: Ref) -> None:
    save = bir.ReadAccumulatorOp.of(fold.location, dst=_lanes_of(column, fold), engine=_VECTOR)
    assert fold.next_op is not None
    insert_before(fold.next_op, [save])


def _resume_from(saved: Ref, op: Accumulating) -> None:
    if isinstance(op, Folding):
        op.reduce_cmd = CommandAttr.of(AccumulatorCommand.load_reduce)
        op.set_ref("initial", saved)
        return
    # It cannot load a value, but the maximum of a column is that column.
    restore = bir.TensorScalarReduceOp.of(
        op.location,
        dst=saved,
        data=saved,
        op0=AluOpAttr.of(AluOp.bypass),
        op1=AluOpAttr.of(AluOp.maximum),
        reduce_cmd=CommandAttr.of(AccumulatorCommand.reset_reduce),
    )
    insert_before(op, [restore])


def _read_from(saved: Ref, read: ReadAccumulator) -> bir.BirOp:
    return bir.TensorScalarOp.of(
        read.location,
        dst=read.ref("dst"),
        data=saved,
        op0=AluOpAttr.of(AluOp.multiply),
        operand0=immediate(-1.0 if read.negate else 1.0),
        engine=_VECTOR,
    )
