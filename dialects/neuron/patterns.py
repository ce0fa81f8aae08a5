"""Access patterns: which elements of its buffer an operand names.

They are interned properties of an op, not ops of their own, which makes long kernels several
times cheaper to build and walk.
"""

from abc import abstractmethod
from functools import cached_property, lru_cache
from math import prod
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser

from neuron_mlir.arch import Memory
from neuron_mlir.dialects.neuron.attributes import InlineAttr, parse_integers
from neuron_mlir.dialects.neuron.buffers import ELEMENT_TYPES, Buffer, element_dtype
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import View

_T = TypeVar("_T")


class Tile(NamedTuple):
    """One free pattern, repeated in `partitions` partitions from `start`.

    Only DMA can take a `step` other than 1. An HBM tile has the one partition 0.
    """

    start: int
    partitions: int
    free: View
    step: int = 1

    @property
    def partition_extent(self) -> tuple[int, int]:
        """The lowest partition touched, and one past the highest."""
        last = self.start + (self.partitions - 1) * self.step
        return min(self.start, last), max(self.start, last) + 1

    def with_free(self, free: View) -> "Tile":
        return Tile(self.start, self.partitions, free, self.step)

    def as_dtype(self, dtype: DType) -> "Tile":
        """The same bits, read as another type of their width."""
        return self.with_free(self.free._replace(dtype=dtype))

    def flatten(self, pitch: int) -> View:
        """The view of a memory in which partitions lie `pitch` elements apart."""
        dims = [(self.partitions, self.step * pitch), *self.free.dims]
        return self.free.with_dims(dims, self.start * pitch)


@lru_cache(65536)
def split_view(view: View, buffer: Buffer) -> Tile:
    """Separate the partition axis of a view from its free axes. The result lies in `buffer`."""
    if buffer.memory is Memory.HBM:
        tile = Tile(0, 1, view)
    else:
        pitch, odd_bytes = divmod(buffer.partition_bytes, view.dtype.size)
        if odd_bytes or not view.shape:
            message = f"a partition of {buffer.partition_bytes} bytes does not split into rows"
            raise InvalidIR(f"{message} of {view.dtype}", "bad-view")
        partitions = view.shape[0]
        step, remainder = divmod(view.strides[0], pitch) if partitions > 1 else (1, 0)
        if remainder:
            raise InvalidIR(
                f"the first stride of an on-chip pattern steps from partition to partition, so it "
                f"must be the tile's {pitch} elements per partition, not {view.strides[0]}",
                "partition-stride",
            )
        start, offset = divmod(view.offset, pitch)
        free = View(view.dtype, offset, view.shape[1:], view.strides[1:])
        tile = Tile(start, partitions, free, step)
    _check_bounds(tile, buffer)
    return tile


def join_tile(tile: Tile, buffer: Buffer) -> View:
    """The inverse of `split_view`."""
    if buffer.memory is Memory.HBM:
        return tile.free
    return tile.flatten(buffer.partition_bytes // tile.free.dtype.size)


def _check_bounds(tile: Tile, buffer: Buffer) -> None:
    elements = buffer.partition_bytes // tile.free.dtype.size
    scope = "elements" if buffer.memory is Memory.HBM else "elements per partition"
    for unit, (low, high), size, units in (
        ("partition", tile.partition_extent, buffer.partitions, "partitions"),
        ("element", tile.free.extent(), elements, scope),
    ):
        if low < 0 or high > size:
            outside = low if low < 0 else high - 1
            message = f"the pattern reaches {unit} {outside}, but the tensor has {size} {units}"
            raise InvalidIR(message, "out-of-bounds")


class PatternAttr(InlineAttr[_T]):
    """What every level's pattern can tell. `partitions` and `elements` mean something on chip."""

    IS_PHYSICAL: ClassVar[bool] = False
    """Whether it counts from the start of its memory rather than of its buffer."""

    @property
    @abstractmethod
    def free(self) -> View:
        """The dimensions within a partition."""

    @property
    @abstractmethod
    def partitions(self) -> int: ...

    @cached_property
    def dtype(self) -> DType:
        return self.free.dtype

    @cached_property
    def elements(self) -> int:
        """Elements per partition."""
        return prod(self.free.shape)

    @abstractmethod
    def tile_in(self, buffer: Buffer) -> Tile:
        """The pattern as a tile, having checked that it lies inside `buffer`."""

    @classmethod
    @abstractmethod
    def from_view(cls, view: View, buffer: Buffer) -> Self: ...


Pattern = PatternAttr[Any]


@irdl_attr_definition
class ViewAttr(PatternAttr[View]):
    """`<dtype, offset, [shape], [strides]>`: a strided view of the flattened buffer."""

    name = "neuron.view"

    @cached_property
    def free(self) -> View:
        return self.data.with_dims(self.data.dims[1:])

    @property
    def partitions(self) -> int:
        return self.data.shape[0] if self.data.shape else 1

    def tile_in(self, buffer: Buffer) -> Tile:
        return split_view(self.data, buffer)

    @classmethod
    def from_view(cls, view: View, buffer: Buffer) -> Self:
        return cls.of(view)

    @classmethod
    def parse_inline(cls, parser: AttrParser) -> View:
        dtype = element_dtype(parser.parse_type())
        parser.parse_punctuation(",")
        offset = parser.parse_integer()
        parser.parse_punctuation(",")
        shape = parse_integers(parser)
        parser.parse_punctuation(",")
        strides = parse_integers(parser)
        if len(shape) != len(strides) or min(shape, default=1) < 1:
            parser.raise_error("a pattern needs a positive size for each of its strides")
        return View(dtype, offset, shape, strides)

    def inline(self) -> str:
        return _show_view(self.data)


def _show_view(view: View, offset: str = "") -> str:
    start = f"{ELEMENT_TYPES[view.dtype]}, {offset or view.offset}"
    return f"{start}, {list(view.shape)}, {list(view.strides)}"


class SplitPatternAttr(PatternAttr[Tile]):
    """A pattern with its partitions set apart: `<start + count [step n], free view>`."""

    @property
    def free(self) -> View:
        return self.data.free

    @property
    def partitions(self) -> int:
        return self.data.partitions

    @classmethod
    def from_view(cls, view: View, buffer: Buffer) -> Self:
        return cls.of(split_view(view, buffer))

    @classmethod
    def parse_inline(cls, parser: AttrParser) -> Tile:
        start = parser.parse_integer(allow_negative=False)
        parser.parse_punctuation("+")
        partitions = parser.parse_integer(allow_negative=False)
        step = parser.parse_integer() if parser.parse_optional_keyword("step") else 1
        if not partitions:
            parser.raise_error("a tile needs at least one partition")
        parser.parse_punctuation(",")
        return Tile(start, partitions, ViewAttr.parse_inline(parser), step)

    def inline(self) -> str:
        start, partitions, free, step = self.data
        stepping = "" if step == 1 else f" step {step}"
        return f"{start} + {partitions}{stepping}, {_show_view(free, self.show_offset())}"

    def show_offset(self) -> str:
        return str(self.free.offset)


@irdl_attr_definition
class TileAttr(SplitPatternAttr):
    """A tile that counts partitions and elements from the start of its buffer."""

    name = "neuron.tile"

    def tile_in(self, buffer: Buffer) -> Tile:
        _check_bounds(self.data, buffer)
        return self.data
