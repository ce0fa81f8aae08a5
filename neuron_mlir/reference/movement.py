"""The meaning of copies, transfers and the instructions on registers."""

from neuron_mlir.dialects import nki
from neuron_mlir.dialects.instructions.dma import Dma, DmaTranspose, Transfer
from neuron_mlir.dialects.instructions.movement import Copy, Fill, Shuffle
from neuron_mlir.dialects.instructions.registers import RegisterLoad, RegisterMove, RegisterStore
from neuron_mlir.dialects.neuron.attributes import integers_of
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.numerics import operations, transfers
from neuron_mlir.numerics.casts import integer_dtype
from neuron_mlir.reference.meaning import means, operands
from neuron_mlir.reference.state import State


@means(Copy)
def _copy(op: nki.NkiOp, refs: Refs, state: State) -> None:
    dst, src = operands(refs, state, "dst", "src")
    dst.store(operations.copy(src, dst.dtype))


@means(Dma, DmaTranspose)
def _transfer(op: Transfer, refs: Refs, state: State) -> None:
    dst, src = (state.side(ref, skips=op.skips is not None) for ref in refs.values())
    shape = refs["src"].shape
    order = transfers.tile_of(shape) if isinstance(op, DmaTranspose) else ()
    transfers.move(dst, src, adds="adds" in op.properties, order=order)


@means(RegisterMove)
def _register_move(op: RegisterMove, refs: Refs, state: State) -> None:
    value = state.register(op.registers[1]) if op.value is None else op.value.value.data
    state.set_register(op.registers[0], value)


@means(RegisterLoad)
def _register_load(op: RegisterLoad, refs: Refs, state: State) -> None:
    src = state.operand(refs["src"])
    state.set_register(op.registers[0], src.bits().view(integer_dtype(src.dtype)).item())


@means(RegisterStore)
def _register_store(op: RegisterStore, refs: Refs, state: State) -> None:
    dst = state.operand(refs["dst"])
    dst.fill(state.register(op.registers[0]) % (1 << 8 * dst.dtype.size))


@means(Fill)
def _memset(op: Fill, refs: Refs, state: State) -> None:
    dst = state.operand(refs["dst"])
    dst.fill(state.scalar(op.value, dst.dtype).cells.item())


@means(Shuffle)
def _shuffle(op: Shuffle, refs: Refs, state: State) -> None:
    dst, src = operands(refs, state, "dst", "src")
    dst.store(*operations.shuffle(src, integers_of(op.mask), dst.partitions))
