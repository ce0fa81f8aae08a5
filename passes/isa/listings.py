"""Where the bundles and tiles of a core go: into `isa` ops or, if nobody reads those, bytes."""

from collections.abc import Mapping
from typing import Any

from xdsl.dialects.builtin import LocationAttr, StringAttr, UnitAttr
from xdsl.ir import Attribute, Block, Operation, Region

from neuron_mlir.arch import DATAPATH_ENGINES, EngineType, Memory
from neuron_mlir.dialects import isa
from neuron_mlir.dialects.instructions.encode import Bundles
from neuron_mlir.dialects.neuron import GuardsAttr
from neuron_mlir.dialects.neuron.attributes import integer, integers, integers_of
from neuron_mlir.dialects.neuron.forms import Form
from neuron_mlir.dialects.neuron.instruction import Instruction
from neuron_mlir.dialects.neuron.locations import stack_at, stack_of
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.isa.encodings import Encoder, Encoding
from neuron_mlir.sources import Stack
from neuron_mlir.wire.codec import encode
from neuron_mlir.wire.guards import Guard
from neuron_mlir.wire.image import Queue, TileInfo
from neuron_mlir.wire.opcode import Opcode
from neuron_mlir.wire.transfers import Transfer

Queued = list[tuple[Transfer, int, LocationAttr]]
"""Each transfer of a queue, its semaphore, and where it came from."""


class Listing:
    """The contents of an `isa.program`'s streams, and its queues, tiles and guards."""

    def __init__(self) -> None:
        self.blocks = {engine: Block() for engine in DATAPATH_ENGINES}
        self.queues: list[Operation] = []
        self.tables: list[Operation] = []

    def bundles_of(
        self, op: Instruction, make: Encoder, variables: tuple[int, ...] = ()
    ) -> Bundles:
        """`make` depends on nothing but the form of `op`, the offsets and `variables`."""
        return make(dict(op.refs()))

    def add_bundle(
        self, engine: EngineType, opcode: Opcode, fields: Mapping[str, Any], at: LocationAttr
    ) -> None:
        self.blocks[engine].add_op(isa.BUNDLE_OPS[opcode].of(fields, at))

    def add_tile(self, tile: TileInfo, at: LocationAttr) -> None:
        properties: dict[str, Attribute] = {
            "partitions": integers((tile.partitions.start, tile.partitions.stop)),
            "span": integers((tile.span.start, tile.span.stop)),
            "origin": integer(tile.origin),
            "dtype": StringAttr(tile.dtype.value),
            "reads": isa.UsesAttr(tile.packed_reads),
            "writes": isa.UsesAttr(tile.packed_writes),
        }
        if tile.name:
            properties["name"] = StringAttr(tile.name)
        if tile.memory is Memory.PSUM:
            properties["psum"] = UnitAttr()
        if tile.is_manual:
            properties["manual"] = UnitAttr()
        self.tables.append(isa.TileOp.create(properties=properties, location=at))

    def add_queue(
        self, name: str, semaphores: tuple[int, ...], entries: Queued, at: LocationAttr
    ) -> None:
        body = Block(isa.TransferOp.of(transfer, location) for transfer, _, location in entries)
        properties = {"name": StringAttr(name), "semaphores": integers(semaphores)}
        self.queues.append(
            isa.QueueOp.create(properties=properties, regions=[Region(body)], location=at)
        )

    def add_guards(self, use: int, guards: tuple[Guard, ...], at: LocationAttr) -> None:
        properties = {"bundle": integer(use), "guards": GuardsAttr.of(guards)}
        self.tables.append(isa.GuardOp.create(properties=properties, location=at))


class ByteListing(Listing):
    """It keeps them as an image does, and makes no ops, which would take much longer."""

    def __init__(self, home: Stack) -> None:
        """`home` is the source of whatever has none of its own."""
        super().__init__()
        self._home = home
        self.bundles: dict[EngineType, list[bytes]] = {engine: [] for engine in DATAPATH_ENGINES}
        self.sources: dict[EngineType, list[Stack]] = {engine: [] for engine in DATAPATH_ENGINES}
        self.tiles: list[TileInfo] = []
        self.transfers: Queued = []
        self.named_queues: dict[str, Queue] = {}
        self._encodings: dict[tuple[Form, tuple[int, ...]], Encoding] = {}

    def bundles_of(
        self, op: Instruction, make: Encoder, variables: tuple[int, ...] = ()
    ) -> Bundles:
        if (form := op.form) is None:
            return super().bundles_of(op, make)
        if (encoding := self._encodings.get(key := (form, variables))) is None:
            encoding = self._encodings[key] = Encoding(op, make)
        return encoding.bundles(op, make)

    def add_bundle(
        self, engine: EngineType, opcode: Opcode, fields: Mapping[str, Any], at: LocationAttr
    ) -> None:
        self.bundles[engine].append(encode(opcode, fields))
        self.sources[engine].append(stack_at(at) or self._home)

    def add_tile(self, tile: TileInfo, at: LocationAttr) -> None:
        self.tiles.append(tile)

    def add_queue(
        self, name: str, semaphores: tuple[int, ...], entries: Queued, at: LocationAttr
    ) -> None:
        self.transfers += entries
        self.named_queues[name] = Queue(semaphores, tuple((transfer,) for transfer, *_ in entries))


def tile_of(op: isa.TileOp) -> TileInfo:
    return TileInfo(
        op.label.data if op.label else "",
        stack_of(op),
        Memory.SBUF if op.psum is None else Memory.PSUM,
        range(*integers_of(op.partitions)),
        range(*integers_of(op.span)),
        integers_of(op.span)[0] if op.origin is None else op.origin.value.data,
        DType(op.dtype.data) if op.dtype else DType.uint8,
        op.manual is not None,
        op.reads.data,
        op.writes.data,
    )
