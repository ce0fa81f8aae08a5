"""The counts of a dynamic offset or an index that leave the view that they were meant for."""

from collections.abc import Iterator

from neuron_mlir.arch import Memory
from neuron_mlir.dialects.neuron.aliases import CountedOp, OffsetOp, RowsOp, alias_of
from neuron_mlir.dialects.neuron.buffers import buffer_of
from neuron_mlir.dialects.neuron.instruction import Instruction
from neuron_mlir.dialects.neuron.names import display_name
from neuron_mlir.dialects.neuron.refs import Ref
from neuron_mlir.wire.fields import U32
from neuron_mlir.wire.guards import Guard


def guards_of(alias: CountedOp) -> tuple[Guard, ...]:
    """What leaves a tensor in HBM altogether is the transfer's business, since it may skip that."""
    users, name = list(_users(alias)), display_name(alias.source)
    most = None if alias.most is None else alias.most.value.data
    if not users:
        return ()
    room = min(_room(alias, ref) for _, ref in users)
    is_strict = not alias.lenient and all("skips" not in op.properties for op, _ in users)
    if most is not None and is_strict and (most < room or type(alias) is OffsetOp):
        return (Guard(most, U32.high, True, name),)
    guards = [Guard(most, room, False, name)] if most is not None and most < room else []
    if type(alias) is OffsetOp and buffer_of(alias.source).memory is not Memory.HBM:
        guards.append(Guard(room, U32.high, True, name))  # an address would wrap around
    return tuple(guards)


def _users(alias: CountedOp) -> Iterator[tuple[Instruction, Ref]]:
    for use in alias.result.uses:
        if isinstance(user := use.operation, OffsetOp):
            yield from _users(user)
        elif isinstance(user, Instruction):
            yield from ((user, ref) for _, ref in user.refs() if ref.buffer is alias.result)


def _room(alias: CountedOp, ref: Ref) -> int:
    """The largest count with which the operand can lie inside its buffer."""
    stride = alias.stride.value.data if isinstance(alias, OffsetOp | RowsOp) else ref.dtype.size
    size, (low, high) = buffer_of(ref.buffer).partition_bytes, ref.tile.free.byte_extent()
    if not stride:
        return U32.high
    if ref.alias is not alias or alias_of(alias.source):  # another offset may bring it back
        return size // abs(stride)
    return (size - high) // stride if stride > 0 else low // -stride
