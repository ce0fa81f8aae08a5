"""A core's end of its collectives: it triggers them, and they run in the order of their stream."""

from collections import Counter, deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from neuron_mlir.collectives.context import Context
from neuron_mlir.collectives.exchange import Exchange, Pieces, Routine, Send, Task, perform
from neuron_mlir.collectives.loading import Call, members_of
from neuron_mlir.collectives.planning import all_to_all, part_of, ring_rank
from neuron_mlir.collectives.requests import OpType, Ranks, Request
from neuron_mlir.collectives.schedule import Chunk
from neuron_mlir.diagnostics import Error
from neuron_mlir.numerics.casts import Bits, bits_dtype
from neuron_mlir.numerics.operand import Masked, Operand
from neuron_mlir.sources import Stack
from neuron_mlir.wire.collectives import RankLists

_NOTHING: Bits = np.empty(0, np.uint8)
_ROWS = 4
_SEND_COUNTS, _SEND_OFFSETS, _RECEIVE_COUNTS, _RECEIVE_OFFSETS = range(_ROWS)


@dataclass(eq=False)
class Flight:
    """One run of a posted op."""

    index: int
    source: Bits
    table: Bits
    """The rows of an all_to_all_v's metadata."""
    done_at: int | None = None
    """The pause of its core during which it finished."""
    pieces: Pieces = field(default_factory=list)
    bytes_sent: int = 0


class Port:
    """Its collectives move only while its core pauses, so a run can be repeated step for step."""

    def __init__(
        self, context: Context, calls: Sequence[Call], core: int, world: int, exchange: Exchange
    ) -> None:
        self.context, self.calls, self.rank = context, calls, context.rank
        self.core, self.world, self.exchange = core, world, exchange
        self.pauses = 0
        self.records = False
        """Whether flights keep their input and output, for a replay."""
        self.flights: dict[int, Flight] = {}
        self.has_news = False
        """Whether a flight has finished since the core last ran."""
        self._tasks: dict[int, Task] = {}
        self._streams: list[deque[int]] = [deque() for _ in context.posted_ops]
        self._names: list[Hashable] = []
        digests, counts = context.digests(), Counter[Ranks]()
        for index, operation in enumerate(context.all_posted_ops):
            self._streams[operation.comm.stream_id].append(index)
            counts[members := operation.comm.members] += 1
            self._names.append((core, digests[members], counts[members]))

    def name_of(self, index: int) -> Hashable:
        """What all members know a posted op by."""
        return self._names[index]

    def request(self, index: int) -> Request:
        return self.context.all_posted_ops[index].op.request

    def ring_rank(self, groups: RankLists, channel: int, iteration: int) -> int:
        members = members_of(self.rank, groups, self.world)
        return ring_rank(members, channel, self.rank, -iteration)

    def read(self, index: int, inputs: Sequence[Operand], metadata: Operand | None) -> Flight:
        """Take the inputs of a posted op, ready for `start`."""
        flat = [operand.cells.reshape(-1) for operand in inputs]
        source = np.concatenate(flat) if flat else _NOTHING
        call, count = self.calls[index], len(self.request(index).members)
        table = metadata.bits().reshape(-1) if metadata else np.zeros((_ROWS, count), np.uint32)
        if table.size % count or table.size // count < _RECEIVE_OFFSETS + call.has_offsets:
            raise Error(f"{table.size} words are no metadata for {count} ranks", "shape-mismatch")
        table = table.reshape(-1, count)
        table[_RECEIVE_COUNTS : _RECEIVE_OFFSETS if call.has_offsets else None] = 0  # not inputs
        if call.is_gather:
            table[:_RECEIVE_COUNTS] = table[:_RECEIVE_COUNTS, :1]
        return Flight(index, source, table)

    def land(self, flight: Flight, dst: Operand, metadata: Operand | None = None) -> None:
        """Write what a finished op got."""
        call, request = self.calls[flight.index], self.request(flight.index)
        size = call.room or request.output_size
        bits, is_set = np.empty(size, bits_dtype(dst.dtype)), np.zeros(size, np.bool_)
        for start, piece in flight.pieces:
            bits[start : start + len(piece)], is_set[start : start + len(piece)] = piece, True
        if not self.records:
            flight.pieces = []
        if call.rows > 1:
            bits = bits.reshape(len(request.members), call.rows, -1).swapaxes(0, 1)
        if is_set.all():
            dst.store(bits)
        elif is_set.any():
            dst.update(Masked(bits, is_set))
        if metadata and call.writes_counts:
            is_count = np.zeros(flight.table.shape, np.bool_)
            is_count[_RECEIVE_COUNTS] = True
            metadata.update(Masked(flight.table, is_count))

    def start(self, flight: Flight) -> None:
        index = flight.index
        if index in self.flights:
            raise Error("a collective runs once, so it cannot be in a loop", "bad-collective")
        self.flights[index] = flight
        name = self.name_of(index)
        routine = self._routine(flight, flight.source, self.exchange.sender(name, self.rank))
        if not self.records:
            flight.source = _NOTHING
        self._tasks[index] = Task(name, self.rank, routine, partial(self._finish, flight))
        if self._stream_of(index)[0] == index:
            self.exchange.start(self._tasks[index])

    def is_done(self, flight: Flight) -> bool:
        return flight.done_at is not None and flight.done_at <= self.pauses

    def stalls(self) -> Iterator[tuple[str, Stack]]:
        """What the first unfinished op of each stream waits for."""
        for index, task in self._tasks.items():
            operation, head = self.context.all_posted_ops[index], self._stream_of(index)[0]
            if head == index:
                yield f"for rank {task.awaited} in {operation}", operation.op.source
            elif head not in self._tasks:
                yield f"to start {operation}, after an earlier op", operation.op.source

    def _stream_of(self, index: int) -> deque[int]:
        return self._streams[self.context.all_posted_ops[index].comm.stream_id]

    def _finish(self, flight: Flight, pieces: Pieces) -> None:
        flight.pieces, flight.done_at, self.has_news = pieces, self.pauses, True
        stream = self._stream_of(flight.index)
        del self._tasks[stream.popleft()]
        if stream and stream[0] in self._tasks:
            self.exchange.start(self._tasks[stream[0]])

    def _routine(self, flight: Flight, source: Bits, send: Send) -> Routine:
        operation = self.context.all_posted_ops[flight.index]
        request = operation.op.request
        if request.op is OpType.all_to_all_v:
            call, members = self.calls[flight.index], request.members
            sent = _chunks(call, self.rank, members, flight.table, "src")
            for peer in members:
                send(peer, sent[peer].size)
            for place, peer in enumerate(members):
                flight.table[_RECEIVE_COUNTS, place] = yield peer
            received = _chunks(call, self.rank, members, flight.table, "dst")
            part = all_to_all(request, self.rank, sent, received)
        else:
            part = part_of(request, self.context.topology, operation.choice, self.rank)
        flight.bytes_sent = part.bytes_sent
        return (yield from perform(part, request, source, send))


def _chunks(call: Call, rank: int, members: Ranks, table: Bits, side: str) -> dict[int, Chunk]:
    """What an all_to_all_v sends to each member, or where it puts what each one sends."""
    assert call.room is not None
    is_slotted, slot = side == "dst" and not call.has_offsets, call.room // len(members)
    row, limit = (_SEND_COUNTS, call.elements) if side == "src" else (_RECEIVE_COUNTS, call.room)
    starts = [slot * i for i in range(len(members))] if is_slotted else table[row + 1].tolist()
    chunks = {}
    for peer, start, count in zip(members, starts, table[row].tolist(), strict=True):
        chunks[peer] = Chunk(start, start + count)
        if count and (count > slot if is_slotted else start + count > limit):
            what = f"sends rank {peer}" if side == "src" else f"gets from rank {peer}"
            room = f"a slot of dst has {slot}" if is_slotted else f"{side} has {limit}"
            message = f"rank {rank} {what} {count} elements at offset {start}, but {room}"
            raise Error(message, "out-of-bounds", call.source)
    return chunks
