"""The attributes in which `bir` records its decisions."""

from typing import ClassVar

from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser

from neuron_mlir.arch import COMMON, Memory
from neuron_mlir.dialects.neuron.attributes import InlineAttr, KeywordAttr
from neuron_mlir.dialects.neuron.buffers import Buffer
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.patterns import SplitPatternAttr, Tile, TileAttr
from neuron_mlir.wire.enums import AccumulateFlag


@irdl_attr_definition
class PhysicalAttr(SplitPatternAttr):
    """A tile that counts partitions and elements from the start of SBUF or PSUM.

    In HBM it still counts from its buffer, which the runtime places. The text gives the offset
    as a byte address: `<0 + 128, bf16, 0x4000, [512], [1]>`.
    """

    name = "bir.physical"
    IS_PHYSICAL: ClassVar[bool] = True

    @classmethod
    def parse_inline(cls, parser: AttrParser) -> Tile:
        start, tile = parser.pos, super().parse_inline(parser)
        offset, odd_bytes = divmod(tile.free.offset, tile.free.dtype.size)
        if odd_bytes:
            parser.raise_error(f"this address is not aligned for {tile.free.dtype}", start)
        return tile.with_free(tile.free._replace(offset=offset))

    def show_offset(self) -> str:
        return hex(self.free.offset * self.dtype.size)

    def tile_in(self, buffer: Buffer) -> Tile:
        if buffer.memory is Memory.HBM:
            return TileAttr.of(self.data).tile_in(buffer)
        window = COMMON.on_chip(buffer.memory)
        (first, end), (low, high) = self.data.partition_extent, self.free.byte_extent()
        if min(first, low) < 0 or end > window.num_partitions or high > window.partition_step:
            raise InvalidIR(f"<{self.inline()}> leaves {buffer.memory.name}", "out-of-bounds")
        return self.data


@irdl_attr_definition
class GroupAttr(KeywordAttr[AccumulateFlag]):
    """A matmul's place in its accumulation group. `onto` adds to what another engine wrote."""

    name = "bir.group"
    KEYWORDS: ClassVar = {
        "first": AccumulateFlag.start,
        "middle": AccumulateFlag(0),
        "last": AccumulateFlag.stop,
        "single": AccumulateFlag.start | AccumulateFlag.stop,
        "onto": AccumulateFlag.always,
        "onto_last": AccumulateFlag.always | AccumulateFlag.stop,
    }


@irdl_attr_definition
class WaitsAttr(InlineAttr[tuple[tuple[int, int], ...]]):
    """`[6 reaches 3, 8 reaches 16]`: the count that each of some semaphores must have reached."""

    name = "bir.waits"

    @classmethod
    def parse_inline(cls, parser: AttrParser) -> tuple[tuple[int, int], ...]:
        def parse_wait() -> tuple[int, int]:
            semaphore = parser.parse_integer(allow_negative=False)
            parser.parse_keyword("reaches")
            return semaphore, parser.parse_integer(allow_negative=False)

        return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parse_wait))

    def inline(self) -> str:
        return f"[{', '.join(f'{semaphore} reaches {count}' for semaphore, count in self.data)}]"


@irdl_attr_definition
class TemplatesAttr(InlineAttr[tuple[tuple[str, str], ...]]):
    """`[dst: TENSOR3D, data: TENSOR3D]`: the descriptor template of each role."""

    name = "bir.templates"

    @classmethod
    def parse_inline(cls, parser: AttrParser) -> tuple[tuple[str, str], ...]:
        def parse_entry() -> tuple[str, str]:
            role = parser.parse_identifier()
            parser.parse_punctuation(":")
            return role, parser.parse_identifier()

        return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parse_entry))

    def inline(self) -> str:
        return f"[{', '.join(f'{role}: {template}' for role, template in self.data)}]"
