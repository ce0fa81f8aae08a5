"""An instruction's tensor operands: as they are written, and as the bytes that they may reach."""

from dataclasses import dataclass
from typing import NamedTuple

from xdsl.ir import SSAValue

from neuron_mlir.arch import Memory
from neuron_mlir.dialects.neuron import syntax
from neuron_mlir.dialects.neuron.aliases import AliasOp, IndirectOp, RowsOp, storage_of
from neuron_mlir.dialects.neuron.buffers import buffer_of
from neuron_mlir.dialects.neuron.names import display_name
from neuron_mlir.dialects.neuron.ops import AllocOp, manual_address
from neuron_mlir.dialects.neuron.patterns import Pattern, SplitPatternAttr, Tile, TileAttr, ViewAttr
from neuron_mlir.numerics.dtypes import DType


class Ref(NamedTuple):
    """A tensor operand: a buffer, and the pattern in which it is accessed."""

    buffer: SSAValue
    pattern: Pattern

    @staticmethod
    def of(buffer: SSAValue, *box: slice) -> "Ref":
        """An operand of an `nki` op: the whole buffer, or a range of each leading dimension."""
        return Ref(buffer, ViewAttr.of(syntax.box_of(buffer_of(buffer), box)))

    @property
    def dtype(self) -> DType:
        return self.pattern.dtype

    @property
    def memory(self) -> Memory:
        return buffer_of(self.buffer).memory

    @property
    def tile(self) -> Tile:
        data = self.pattern.data
        return data if isinstance(data, Tile) else self.pattern.tile_in(buffer_of(self.buffer))

    @property
    def first_partition(self) -> int:
        """The physical partition. Tiles without a manual address start on partition 0."""
        address = manual_address(self.buffer)
        return self.tile.start + (address[0] if address else 0)

    @property
    def shape(self) -> tuple[int, ...]:
        """On chip, the partitions come first."""
        tile = self.tile
        return tile.free.shape if self.memory is Memory.HBM else (tile.partitions, *tile.free.shape)

    @property
    def alias(self) -> AliasOp | None:
        owner = self.buffer.owner
        return owner if isinstance(owner, AliasOp) else None

    @property
    def offsets(self) -> "Ref | None":
        """The index of an indirect operand."""
        alias = self.buffer.owner
        return Ref(alias.index, alias.pattern) if type(alias) is IndirectOp else None

    @property
    def rows(self) -> "Ref | None":
        """The index of a transfer's side that gathers or scatters rows."""
        alias = self.buffer.owner
        return Ref(alias.index, alias.pattern) if type(alias) is RowsOp else None

    @property
    def whole(self) -> "Ref":
        """All of the buffer behind it."""
        buffer = buffer_of(self.buffer)
        return Ref(storage_of(self.buffer), TileAttr.from_view(buffer.whole, buffer))

    @property
    def is_plain_row(self) -> bool:
        """Whether it is consecutive elements of SBUF, at a place known before the kernel runs."""
        return self.alias is None and self.memory is Memory.SBUF and self.tile.free.is_dense

    def with_tile(self, tile: Tile) -> "Ref":
        return Ref(self.buffer, TileAttr.of(tile))

    def describe(self, role: str) -> str:
        """The role and, if it has one, the tensor's name."""
        label = display_name(self.buffer)
        return f"{role} {label!r}" if label else role


Refs = dict[str, Ref]


@dataclass(eq=False, slots=True)
class Touch:
    """What an operand may reach. Behind an alias, that is all of the buffer."""

    role: str
    buffer: SSAValue
    alloc: AllocOp | None
    memory: Memory
    pattern: SplitPatternAttr
    writes: bool

    @property
    def ref(self) -> Ref:
        return Ref(self.buffer, self.pattern)
