"""The bundles of collectives. One reads its input at the trigger, and writes when it lands."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from neuron_mlir.arch import EngineType
from neuron_mlir.collectives.context import is_in_place
from neuron_mlir.collectives.loading import Call, op_type_of
from neuron_mlir.collectives.ports import Flight, Port
from neuron_mlir.collectives.requests import OpType
from neuron_mlir.diagnostics import Error
from neuron_mlir.machine.core import Complete, Core
from neuron_mlir.machine.dma import side_operand
from neuron_mlir.machine.register_file import Registers
from neuron_mlir.machine.streams import Step, at_bundle
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.numerics.views import View
from neuron_mlir.sources import Stack
from neuron_mlir.wire import enums, opcodes
from neuron_mlir.wire.addresses import SBUF_VARIABLE
from neuron_mlir.wire.collectives import METADATA_DTYPE, RankLists, Region
from neuron_mlir.wire.enums import Alu, Chaining, CollectiveType, MetadataRows, RankTarget, Tag
from neuron_mlir.wire.image import CoreImage, Image, Use
from neuron_mlir.wire.opcode import Decoded
from neuron_mlir.wire.transfers import Side

RANK_QUERIES = (opcodes.RANK_ID, opcodes.RING_RANK)


class Trigger(NamedTuple):
    """A collective's bundles, decoded."""

    number: int
    """Its place among the core's posted ops."""
    call: Call
    inputs: tuple[Region, ...]
    dst: Region
    """Only its start counts, if the call has no `room`."""
    metadata: Region | None = None


class Link(NamedTuple):
    """What ties a running core to the other ranks."""

    port: Port
    triggers: Mapping[Use, Trigger]


def cores_of_job(links: Sequence[Link]) -> int:
    return links[0].port.world * len(links)


def triggers_of(
    image: Image, program: CoreImage, streams: Mapping[EngineType, Sequence[Step]]
) -> dict[Use, Trigger]:
    """A core's collectives, in the order in which they are posted."""
    triggers: dict[Use, Trigger] = {}
    triggering = opcodes.COLLECTIVE_TRIGGERS
    found = ((e, i, s) for e in streams for i, s in enumerate(streams[e]))
    for engine, index, step in (use for use in found if use[2].instruction.opcode in triggering):
        try:
            if not step.landing:
                raise Error("this collective posts to no semaphore when it lands", "unawaited-dma")
            decoder = _Decoder(image, program, len(triggers), program.source(engine, index))
            triggers[engine, index] = decoder.trigger(streams[engine], index)
        except Error as error:
            raise at_bundle(error, program, engine, index) from None
    return triggers


class _Decoder(NamedTuple):
    image: Image
    program: CoreImage
    number: int
    source: Stack

    def trigger(self, steps: Sequence[Step], index: int) -> Trigger:
        i = steps[index].instruction
        if i.opcode is opcodes.SEND_RECV:
            return self._send_or_receive(i)
        dtype = self.image.fp8_form if i.dtype == Tag.fp8_e4 else enums.TAG_DTYPES[i.dtype]
        if i.opcode is opcodes.TRIGGER_COLLECTIVE2:
            return self._extended(i, steps[index + 1].instruction, dtype)
        src = Region(i.input_tensor_id, View.dense(dtype, [i.num_elements], i.src_offset))
        dst = Region(i.output_tensor_id, src.view._replace(offset=i.dst_offset))
        return Trigger(self.number, self._call(i, i.group_id, src), (src,), dst)

    def _call(self, i: Decoded, group_id: int, src: Region) -> Call:
        return Call(
            op_type_of(CollectiveType(i.ctype)),
            _lists(self.program, group_id),
            src.view.dtype,
            src.view.size,
            reduction=AluOp[Alu(i.op or Alu.add).name],
            in_sbuf=src.variable == SBUF_VARIABLE,
            source=self.source,
        )

    def _extended(self, i: Decoded, more: Decoded, dtype: DType) -> Trigger:
        kind, rows = CollectiveType(i.ctype), MetadataRows(more.src1_bitmap)
        region = partial(Region.of, table=self.program.table)
        src, dst = region(i, "src0", dtype), region(more, "dst", dtype)
        if more.dst_addr % dtype.size:
            raise Error(f"dst is not aligned to its {dtype.size}-byte elements", "invalid-bundle")
        inputs: tuple[Region, ...] = (src,)
        if kind is CollectiveType.permute_implicit_reduce:
            inputs += (region(i, "src1", dtype),)
        if len({each.view.size for each in inputs}) > 1:
            raise Error("src0 and src1 must have equally many elements", "invalid-bundle")
        call = replace(
            self._call(i, more.group_id, src),
            room=dst.view.size,
            channel=more.channel_id,
            stream=more.stream_id,
            chaining=Chaining(more.chaining),
            priority=more.priority,
            is_in_place=any(is_in_place(each, dst) for each in inputs),
            is_gather=kind is CollectiveType.all_gather_v,
            has_offsets=MetadataRows.receive_offsets in rows,
            writes_counts=kind.has_metadata and MetadataRows.receive_counts not in rows,
            rows=dst.view.shape[0] if i.cc_dim else 1,
        )
        metadata = region(i, "src1", METADATA_DTYPE) if kind.has_metadata else None
        return Trigger(self.number, call, inputs, dst, metadata)

    def _send_or_receive(self, i: Decoded) -> Trigger:
        op = OpType.send if i.is_send else OpType.recv
        region = Region(i.tensor_id, View.dense(DType.uint8, [i.size], i.offset))
        call = Call(op, ((i.peer_id,),), DType.uint8, i.size, source=self.source)
        return Trigger(self.number, call, (region,) * i.is_send, region)


def _lists(program: CoreImage, group_id: int) -> RankLists:
    if group_id >= (count := len(program.replica_groups)):
        raise Error(f"the program has {count} replica groups, so no group {group_id}", "bad-group")
    return program.replica_groups[group_id]


def start(core: Core, port: Port, trigger: Trigger) -> tuple[Flight, Complete]:
    """The flight, and what lands it once that is done."""
    number, call, inputs, region, rows = trigger
    if call.room is None:
        region = region._replace(
            view=region.view._replace(shape=(port.request(number).output_size,))
        )
    dst = _operand(core, region, writes=call.op is not OpType.send)
    metadata = rows and _operand(core, rows, writes=call.writes_counts)
    flight = port.read(number, [_operand(core, r, writes=False) for r in inputs], metadata)
    if metadata:
        core.note_decision("a collective's counts", flight.table)
    port.start(flight)
    return flight, lambda: port.land(flight, dst, metadata)


def _operand(core: Core, region: Region, *, writes: bool) -> Operand:
    dtype, offset, counts, strides = region.view
    steps = tuple(stride * dtype.size for stride in strides[::-1])
    tag = enums.output_tag(dtype)
    side = Side(region.variable, offset * dtype.size, tag, dtype.size, steps, counts[::-1])
    return side_operand(core, side, dtype, writes=writes)


def ask_rank(core: Core, port: Port, registers: Registers, i: Decoded) -> None:
    if i.opcode is opcodes.RING_RANK:
        groups = _lists(core.program, i.group_id)
        registers[i.register] = port.ring_rank(groups, i.channel_id, i.iteration_id)
    elif i.target == RankTarget.register:
        registers[i.register] = port.rank
    else:
        word = View(DType.uint32, i.address // DType.uint32.size, (1,), (1,))
        _operand(core, Region(SBUF_VARIABLE, word), writes=True).fill(port.rank)
