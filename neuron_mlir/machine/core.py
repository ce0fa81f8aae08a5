"""The state of one core, and how a decoded instruction finds its operands in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

from neuron_mlir.arch import PSUM, SBUF, Arch, EngineType, Memory
from neuron_mlir.diagnostics import Error
from neuron_mlir.machine.hbm import Hbm
from neuron_mlir.machine.marks import Marks
from neuron_mlir.machine.pages import Partitions
from neuron_mlir.machine.register_file import Registers
from neuron_mlir.numerics import mx
from neuron_mlir.numerics.accumulator import ScalarAccumulator, VectorAccumulator
from neuron_mlir.numerics.activation import Activation
from neuron_mlir.numerics.alu import Array
from neuron_mlir.numerics.casts import Bits, Floats
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.matmul import Fp32Mode
from neuron_mlir.numerics.operand import (
    FRESH,
    Bytes,
    Locate,
    Masked,
    Operand,
    index_columns,
    index_offsets,
    located,
)
from neuron_mlir.numerics.operations import Stage
from neuron_mlir.numerics.random import generators
from neuron_mlir.numerics.search import Positions
from neuron_mlir.numerics.views import Shape, View
from neuron_mlir.wire.addresses import Place, place_of
from neuron_mlir.wire.descriptors import Indirect, MxTensor, Tensor
from neuron_mlir.wire.enums import INDEX_TAG, MX_DTYPES, TAG_DTYPES, Source, Tag
from neuron_mlir.wire.guards import Guard
from neuron_mlir.wire.image import CoreImage, Image, TileInfo
from neuron_mlir.wire.opcode import Decoded, Opcode

Complete = Callable[[], None]
"""Makes an instruction's results visible in memory."""

Issue = Callable[[], Complete | None]
"""Starts an instruction. One that the sequencer finishes on the spot returns None."""


class Weights(NamedTuple):
    """A stationary operand as the array holds it: rows by columns."""

    operand: Operand
    mode: Fp32Mode


Latches = dict[tuple[int, int], Weights]
"""What the tiles of the array hold, by row and column group."""


class Core:
    def __init__(self, image: Image, program: CoreImage, hbm: Hbm, among: int = 1) -> None:
        """`among` is the number of cores in the job."""
        self.model, self.generation = image.arch.core, image.arch.generation
        self._arch, self.program = image.arch, program
        self.hbm = hbm
        self.peer: Core | None = None
        self.confined: Sequence[TileInfo] = ()
        """The tiles of a bundle whose addresses are dynamic, while it is bound."""
        self.guards: Sequence[Guard] = ()
        """Those of the bundle that is being bound."""
        self.engine, self.registers = EngineType.SP, Registers()
        """Of the sequencer that issues it."""
        self.instruction_set = image.instruction_set
        self._dtypes = TAG_DTYPES | {Tag.fp8_e4: image.fp8_form}
        self.memories = {
            memory: Partitions(self.model.on_chip(memory), FRESH, among) for memory in (SBUF, PSUM)
        }
        self.psum_marks = Marks(self.model.psumbuf, among)
        self.bound: dict[object, Operand] = {}
        """Operands at fixed places, by what names them. Many bundles name the same."""
        self.weights: Latches = {}
        self.tags: Latches = {}
        self.activation_set: int | None = None
        self.scalar_accumulator = ScalarAccumulator()
        self.vector_accumulator = VectorAccumulator()
        self.lane_mask: tuple[int, ...] | None = None
        self.match_keys: Floats | None = None
        self.match_positions: Positions | None = None
        self.pool_buffer: tuple[Bits, int] | None = None
        """What a gather reads, and the index of its first element."""
        self.generators = generators()
        self.triggered = dict.fromkeys(program.queues, 0)
        """The transfer that each queue expects next. After its last, it starts over."""

    def release(self) -> None:
        """The run is over."""
        for memory in (*self.memories.values(), self.psum_marks.memory):
            memory.release()
        self.bound.clear()
        self.peer = None

    def variable_id(self, own: int) -> int:
        """The id that the interface has for one of this core's variables."""
        ids = self.program.variables
        if not (0 < own <= len(ids) if ids else own in self.hbm.interface.variables):
            raise Error(f"the program has no variable {own}", "out-of-bounds")
        return ids[own - 1] if ids else own

    def dtype(self, tag: int) -> DType:
        return self._dtypes[tag]

    def slot(self, i: Decoded, name: str) -> Operand:
        """The operand that a descriptor of `i` names."""
        slot = i.opcode.slots[name]
        return self.operand(i, i[name], self.dtype(i[slot.dtype]), i[slot.partitions])

    def mx_slot(self, i: Decoded, name: str) -> tuple[Operand, Operand]:
        """The containers that an MX descriptor names, and the partitions that hold their scales."""
        slot, pair = i.opcode.slots[name], i[name]
        dtype, partitions, size = (
            MX_DTYPES[i[slot.dtype]],
            i[slot.partitions],
            pair.size // mx.LANES,
        )
        scale = pair.scale + pair.scale_partition * self.model.statebuf.partition_step
        rows = mx.scale_span(partitions)
        if isinstance(pair, MxTensor):
            data, scales = (Tensor(start, (pair.step,), (size,)) for start in (pair.address, scale))
            return self._strided(data, dtype, partitions), self._strided(scales, DType.uint8, rows)
        offsets = self._offsets(i, pair.index, size, partitions)
        return (
            self._row(pair.address, dtype, partitions).indexed(offsets),
            self._row(scale, DType.uint8, rows).indexed(mx.scale_indices(offsets)),
        )

    def immediate(self, i: Decoded, name: str, source: Source, tag: int) -> Operand:
        if source is Source.inline:
            return Operand.constant(i[name], self.dtype(tag))
        return self._strided(Tensor(i[name], (1,), (1,)), self.dtype(tag), i.num_active_channels)

    def sourced(self, i: Decoded, name: str, tag: int = Tag.fp32) -> Operand:
        """An immediate whose source is in the field named after it."""
        return self.immediate(i, name, Source(i[f"{name}_src"]), tag)

    def operand(
        self,
        i: Decoded,
        descriptor: Tensor | Indirect,
        dtype: DType,
        partitions: int,
        shadow: Partitions | None = None,
    ) -> Operand:
        """What `descriptor` names, or the same cells of a `shadow` of that memory.

        An indirect operand reads its indices now, so it serves for one execution only.
        """
        if isinstance(descriptor, Tensor):
            return self._strided(descriptor, dtype, partitions, shadow)
        offsets = self._offsets(i, descriptor.index, descriptor.size, partitions)
        return self._row(descriptor.address, dtype, partitions, shadow).indexed(offsets)

    def _offsets(self, i: Decoded, index: int, count: int, partitions: int) -> Bits:
        group = self.model.index_group(i.opcode.engines[0])
        if partitions % group:
            raise unsupported(
                f"an indirect operand of {partitions} partitions, not groups of {group}"
            )
        lists = Tensor(index, (1,), (index_columns(count, group),))
        offsets = index_offsets(
            self._strided(lists, self.dtype(INDEX_TAG), partitions), count, group
        )
        self.note_decision("an index", offsets)
        self.guard(offsets, index)
        return offsets

    def _row(
        self, address: int, dtype: DType, partitions: int, shadow: Partitions | None = None
    ) -> Operand:
        """Everything from `address` to the end of its tile, or else of its partitions."""
        place = _place(address)
        end = self.model.on_chip(place.memory).partition_size
        if self.confined:
            end = self.tile_around(*place, place.offset + 1).span.stop
        count = (end - place.offset) // dtype.size
        return self._strided(Tensor(address, (1,), (max(count, 1),)), dtype, partitions, shadow)

    def _strided(
        self, tensor: Tensor, dtype: DType, partitions: int, shadow: Partitions | None = None
    ) -> Operand:
        key = tensor, dtype, partitions, id(shadow)
        if self.confined or (operand := self.bound.get(key)) is None:
            operand = self._bind_strided(tensor, dtype, partitions, shadow)
            if not self.confined:
                self.bound[key] = operand
        return operand

    def _bind_strided(
        self, tensor: Tensor, dtype: DType, partitions: int, shadow: Partitions | None
    ) -> Operand:
        place, view, low, high = _located(tensor, dtype, partitions, self._arch)
        box = place.partition, place.partition + partitions, low, high
        if shadow is not None:
            return Operand.over(shadow.reach(*box), view)
        if self.confined:
            self.tile_around(place.memory, place.partition, low, high)
        return self.bind(self.memories[place.memory].reach(*box), view)

    def bind(self, memory: Bytes, locate: Locate) -> Operand:
        """Every operand in a memory comes from here, so that a checking core can watch them."""
        return located(locate, memory)

    def guard(self, counts: Bits | int, index: int | None = None) -> None:
        """Hold a register's count, or the index at an address, against the author's view."""
        for guard in self.guards:
            if guard.address == index:
                guard.enforce(counts)
                self.note_counts(guard, counts)

    def note_counts(self, guard: Guard, counts: Bits | int) -> None:
        """For a checking core: they are no fault, but may be suspect."""

    def note_gather(self, offsets: Bits, hits: Array, *, is_continued: bool) -> None:
        """For a checking core: which offsets a gather finds. The next may fill in the rest."""

    def note_decision(self, what: str, value: object) -> None:
        """For a checking core: data has become an index, an address or a branch."""

    def note_rows(self, i: Decoded, side: str, indices: Bits, rows: Operand) -> None:
        """For a checking core: `indices` pick the `rows` of one side of a transfer."""

    def note_activation(self, function: Activation, src: Operand, stages: list[Stage]) -> None:
        """For a checking core: `function` is about to take what the stages make of `src`."""

    def tile_around(self, memory: Memory, partition: int, low: int, high: int) -> TileInfo:
        """The tile of the running bundle that holds bytes [low, high) of a partition."""
        tiles = [tile for tile in self.confined if tile.memory is memory]
        for tile in tiles:
            if partition in tile.partitions and low in tile.span and high <= tile.span.stop:
                return tile
        where = f"outside its tile in {memory.name}"
        if tiles:
            tile = max(tiles, key=lambda tile: len(tile.span))
            where = (
                f"bytes {low - tile.span.start} to {high - 1 - tile.span.start} of {tile}, "
                f"which has {len(tile.span)} in each partition"
            )
        raise Error(f"a dynamic offset moves an operand to {where}", "out-of-bounds")


def _located(
    tensor: Tensor, dtype: DType, partitions: int, arch: Arch
) -> tuple[Place, View, int, int]:
    """Where a descriptor starts, its view of that memory, and its bytes in each partition."""
    memory, partition, byte = place = _place(tensor.address)
    geometry, size = arch.core.on_chip(memory), dtype.size
    step, offset = geometry.partition_step // size, byte // size
    shape, strides, low, high = _walk(tensor.counts, tensor.steps, partitions, step)
    low, high = (offset + low) * size, (offset + high) * size
    if low < 0 or high > geometry.partition_size:
        raise Error(
            f"the pattern {tensor} covers bytes {low} to {high - 1} of its partitions, "
            f"which hold {geometry.partition_size}",
            "out-of-bounds",
        )
    if partition + partitions > geometry.num_partitions:
        raise Error(f"{partitions} partitions from {place} run past the last", "out-of-bounds")
    return place, View(dtype, partition * step + offset, shape, strides), low, high


@lru_cache(4096)
def _walk(
    counts: Shape, steps: Shape, partitions: int, pitch: int
) -> tuple[Shape, Shape, int, int]:
    """The dimensions with the partitions first, and the extent within one."""
    free = View(DType.uint8, 0, counts[::-1], steps[::-1])
    return (partitions, *free.shape), (pitch, *free.strides), *free.extent()


def _place(address: int) -> Place:
    if (place := place_of(address)) is None:
        raise unsupported("a shape that comes from a register")
    return place


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Runnable(Opcode):
    """An opcode that says by itself what it does."""

    run: Callable[[Core, Decoded], Issue]
    """Binds an instruction to a core's memory. The result serves every equal bundle."""
    reads_sequencer: bool = False
    """Whether `run` asks for the core's `engine` or `registers`, and so serves only once."""
    keeps_accumulator: bool = False
    """Any other instruction of the Vector engine may leave its accumulator undefined."""
    reads_out_state: bool = False
    """Whether it only writes out what an earlier instruction has left in the engine."""


def pipelined(dst: Operand, compute: Callable[[], Bits]) -> Issue:
    """Read the inputs at issue and write at completion, as an overlapping engine may.

    So an instruction that does not wait for its predecessor reads what was there before it.
    """

    def issue() -> Complete:
        bits = compute()
        return lambda: dst.store(bits)

    return issue


def pipelined_update(dst: Operand, compute: Callable[[], Masked]) -> Issue:
    """`pipelined`, for an instruction that writes only some elements."""
    return lambda: partial(dst.update, compute())


def latched(rows: Array | None, lanes: int, what: str) -> Array:
    """The first `lanes` rows of engine state that an earlier instruction must have left."""
    if rows is None or len(rows) < lanes:
        held = 0 if rows is None else len(rows)
        raise Error(f"this needs {what} in {lanes} lanes, but {held} hold them", "undefined-state")
    return rows[:lanes]


def unsupported(what: str) -> Error:
    return Error(f"the machine cannot run {what}", "unsupported")
