"""`t[...] = op(...)` makes `t[...]` the destination of the instruction.

Python runs the right side first, so each operation writes a tile of its own. If nothing has read
that tile when it is assigned, the instruction is issued again with the new destination, and the
first is erased. The chip's rules are asked whether that is legal; if not, the value is copied.
The tile may have a name, though, and be read later. The first instruction then comes back.
"""

from itertools import islice
from typing import Any

from xdsl.ir import Operation

from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron import Instruction, Ref
from neuron_mlir.dialects.neuron.attributes import boolean
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.ops import manual_address
from neuron_mlir.legacy import moves
from neuron_mlir.legacy.context import instance
from neuron_mlir.legacy.edits import emitting_after, erase, ops_after
from neuron_mlir.legacy.storage import Content
from neuron_mlir.legacy.tensors import Tensor
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import active_trace

_MOST_PASSED = 64
"""An instruction that lies further back stays there, which keeps tracing linear."""


def writer_of(value: Tensor) -> Instruction | None:
    """The instruction that wrote all of `value`, if it is the only one to touch that tile."""
    ref = value.read().as_static_ref()
    uses = list(islice(ref.buffer.uses, 2))
    if len(uses) != 1 or not isinstance(op := uses[0].operation, Instruction):
        return None
    dst = dict(op.refs()).get("dst")
    if dst is None or dst.buffer is not ref.buffer:
        return None
    return op if dst.pattern.data.folded() == ref.pattern.data.folded() else None


def retarget(dst: Tensor, value: Tensor, *, casts: bool, adds: bool | None = False) -> bool:
    """Whether it could be done. `adds` is the `accumulate` of a matmul."""
    if not dst.on_chip or (op := writer_of(value)) is None or not _can_move_to_end(op):
        return False
    is_matmul, target, origin = isinstance(op, nki.MatmulOp), dst.reach(), value.read()
    if target.is_indirect() or not _keeps_values(target, origin, casts):
        return False
    parts: dict[str, Any] = op.properties | dict(op.refs())
    changes: dict[str, Any] = {"dst": target.as_ref()}
    if is_matmul:
        changes["accumulate"] = None if adds is None else boolean(adds)
    if _is_in_the_way(changes["dst"], op):
        return False
    if not _is_legal(new := type(op).of(op.location, **parts | changes)):
        return False
    trace, alloc = active_trace(), origin.definition.owner
    assert isinstance(alloc, Operation)
    kind, location, assigned_at = type(op), op.location, trace.location(with_iteration=True)
    erase(op)
    alloc.detach()
    trace.add(new)
    dst.note(Content.SUM if is_matmul else Content.DATA)

    def restore() -> None:
        first = kind.of(location, **parts)
        trace.block.insert_ops_before([alloc, first], new)
        with emitting_after(first, assigned_at):
            if not is_matmul:  # a copy would not start a sum, or add to one
                moves.move(target, origin)
        if not is_matmul:
            erase(new)

    value.locate()[0].restore = restore
    return True


def _keeps_values(target: NkiTensor, origin: NkiTensor, casts: bool) -> bool:
    """Only in SBUF is integer arithmetic exact, and only some instructions store 0 or 1."""
    if len(target) != len(origin) or (origin.dtype.is_integer and target.buffer != origin.buffer):
        return False
    return target.dtype is origin.dtype or (casts and target.dtype is not DType.bool_)


def _can_move_to_end(op: Instruction) -> bool:
    passed = list(islice(ops_after(op), _MOST_PASSED + 1))
    others = [each for each in passed if isinstance(each, Instruction)]
    if len(passed) > _MOST_PASSED or not others:
        return len(passed) <= _MOST_PASSED
    has_state = any(changes for _, changes in op.state_accesses()) and type(op) is not nki.MatmulOp
    if has_state or sum(each.writes for each in op.touches) > 1:
        return False
    if any(ref.alias or manual_address(ref.buffer) for _, ref in op.refs()):
        return False
    written = {each.buffer for other in others for each in other.touches if each.writes}
    return written.isdisjoint(each.buffer for each in op.touches)


def _is_in_the_way(dst: Ref, op: Instruction) -> bool:
    """An operand may be the very destination, but no other part of it."""
    return any(
        moves.overlap(dst, ref)
        and (writes or ref.tile.partitions != dst.tile.partitions or _walk(ref) != _walk(dst))
        for ref, writes in ((each.ref, each.writes) for each in op.touches)
    )


def _walk(ref: Ref) -> object:
    return ref.tile.start, ref.tile.free.folded()


def _is_legal(op: Instruction) -> bool:
    launch = instance().launch
    launch.considered.append(op)
    try:
        op.verify_()
        launch.check(op)
    except (Error, InvalidIR):
        op.erase()
        return False
    return True
