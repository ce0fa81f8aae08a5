"""Collectives. They take the machine's schedules, since those decide how sums round."""

from math import prod

from xdsl.dialects.func import FuncOp

from neuron_mlir.arch import Memory
from neuron_mlir.collectives.context import is_in_place
from neuron_mlir.collectives.loading import Call, op_type_of
from neuron_mlir.collectives.ports import Port
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects.instructions.collectives import Collective, RankId, RingRank
from neuron_mlir.dialects.neuron import Instruction, buffer_of
from neuron_mlir.dialects.neuron.locations import stack_of
from neuron_mlir.dialects.neuron.loops import in_order
from neuron_mlir.dialects.neuron.patterns import join_tile
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.reference.meaning import means
from neuron_mlir.reference.state import State
from neuron_mlir.wire.collectives import Region
from neuron_mlir.wire.enums import Chaining, CollectiveType


def collectives_of(kernel: FuncOp) -> list[Collective]:
    return [op for op in in_order(kernel.body.block) if isinstance(op, Collective)]


def call_of(op: Collective) -> Call:
    dst, src = op.ref("dst"), op.ref("src")
    regions = (Region(0, join_tile(ref.tile, buffer_of(ref.buffer))) for ref in (src, dst))
    return Call(
        op_type_of(op.ctype),
        op.groups.data,
        src.dtype,
        prod(src.shape),
        prod(dst.shape),
        reduction=op.op.data if op.op else AluOp.add,
        channel=op.number("channel"),
        chaining=op.chain.data if op.chain else Chaining.none,
        priority=op.number("priority"),
        in_sbuf=src.memory is Memory.SBUF,
        is_in_place=src.buffer is dst.buffer and is_in_place(*regions),
        is_gather=op.ctype is CollectiveType.all_gather_v,
        has_offsets=bool(op.has_rdispls),
        writes_counts=op.ctype.has_metadata and not op.counts_known,
        rows=dst.pattern.partitions if op.number("dim") else 1,
        source=stack_of(op),
    )


def carry_on(op: Instruction | None, state: State) -> bool:
    """Start the collective at which a core stands, or land it. Says whether it has landed."""
    assert op is not None
    port, refs = _port(state), dict(op.refs())
    try:
        operands = {role: state.operand(ref) for role, ref in refs.items()}
    except Error as error:
        raise error.at(stack_of(op)) from None
    dst, metadata = operands.pop("dst"), operands.pop("metadata", None)
    if state.flight is None:
        state.flight = port.read(len(port.flights), list(operands.values()), metadata)
        port.start(state.flight)
    if not port.is_done(state.flight):
        return False
    port.land(state.flight, dst, metadata)
    if port.calls[state.flight.index].writes_counts:
        state.written.add(refs["metadata"].buffer)
    state.flight = None
    return True


def _port(state: State) -> Port:
    if state.port is None:
        raise Error("all ranks share this trace", "run-time-value")
    return state.port


@means(RankId)
def _rank_id(op: RankId, refs: Refs, state: State) -> None:
    state.set_register(op.registers[0], _port(state).rank)


@means(RingRank)
def _ring_rank(op: RingRank, refs: Refs, state: State) -> None:
    channel = op.channel.value.data if op.channel else 0
    rank = _port(state).ring_rank(op.groups.data, channel, op.iteration.value.data)
    state.set_register(op.registers[0], rank)
