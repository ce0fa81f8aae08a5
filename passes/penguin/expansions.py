"""Ops that take more than one instruction for reasons other than the ranks of descriptors."""

from neuron_mlir.arch import Arch
from neuron_mlir.chip.tensor_scalar import sums_in_pairs
from neuron_mlir.dialects import penguin
from neuron_mlir.dialects.instructions.base import ChipInstruction
from neuron_mlir.dialects.instructions.folds import Exponential
from neuron_mlir.dialects.instructions.gathers import Gather
from neuron_mlir.dialects.instructions.selection import CopyPredicated
from neuron_mlir.dialects.neuron import AluOpAttr, Ref
from neuron_mlir.dialects.neuron.attributes import immediate, integer
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.views import fold
from neuron_mlir.passes.base import replace
from neuron_mlir.passes.penguin.staging import Moves, interferes, stage_in_tile


def expand(op: ChipInstruction, arch: Arch) -> Moves:
    """The ops that now stand in the place of `op`, or none if it stays as it is."""
    if isinstance(op, CopyPredicated) and op.reverse_pred:
        return _invert_predicate(op, arch)
    if isinstance(op, Gather):
        return _gather_in_parts(op, arch)
    if isinstance(op, Exponential) and op.command and not _has_pairs(op.ref("data")):
        return [*stage_in_tile(op, "data", arch), op]
    for role in op.DENSE:
        if not op.ref(role).is_plain_row:
            return [*stage_in_tile(op, role, arch), op]
    return []


def _has_pairs(data: Ref) -> bool:
    """The exponential sums contiguous narrow elements two at a time."""
    count, step = (fold(data.tile.free.dims) or [(1, 1)])[-1]
    return data.offsets is not None or sums_in_pairs(data.dtype.size, step, count)


def _invert_predicate(op: CopyPredicated, arch: Arch) -> Moves:
    """The bundle that copies a tile has no field for the predicate's sense."""
    (copy,) = stage_in_tile(op, "predicate", arch)
    is_zero = penguin.ScalarOp.of(
        op.location,
        dst=copy.ref("dst"),
        data=copy.ref("src"),
        op0=AluOpAttr.of(AluOp.equal),
        operand0=immediate(0.0),
        engine=copy.engine,
        **op.orderings,
    )
    replace(copy, [is_zero])
    op.reverse_pred = None
    return [is_zero, op]


def _gather_in_parts(op: Gather, arch: Arch) -> Moves:
    """The engine holds only so much of a table, so each part fills in the indices it serves."""
    size, table = arch.core.pool.gather_buffer_elements, op.ref("data")
    if table.pattern.elements <= size:
        return []
    moves: Moves = []
    if len(table.tile.free.folded().shape) > 1 or interferes(op.ref("dst"), table):
        moves += stage_in_tile(op, "data", arch)
    if interferes(op.ref("dst"), op.ref("indices")):
        moves += stage_in_tile(op, "indices", arch)
    table = op.ref("data")
    ((count, stride),) = table.tile.free.folded().dims
    pieces: Moves = []
    for first in range(0, count, size):
        free = table.tile.free.with_dims([(min(size, count - first), stride)], first * stride)
        parts = op.parts()
        parts["data"] = table.with_tile(table.tile.with_free(free))
        parts["first_index"] = integer(op.start + first)
        pieces.append(op.of(op.location, **parts))
    replace(op, pieces)
    return moves + pieces
