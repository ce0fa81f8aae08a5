"""Access patterns: which elements of its buffer an operand names.

They are interned properties of an op, not ops of their own, which makes long kernels several
times cheaper to build and walk.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import prod
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser

from neuron_mlir.arch import HBM
from neuron_mlir.dialects.neuron.attributes import InlineAttr, parse_integers
from neuron_mlir.dialects.neuron.buffers import ELEMENT_TYPES, Buffer, element_dtype
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import Shape, View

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

    def moved(self, partitions: int, elements: int) -> "Tile":
        start, count, (dtype, offset, shape, strides), step = self
        return Tile(start + partitions, count, View(dtype, offset + elements, shape, strides), step)

    def as_dtype(self, dtype: DType) -> "Tile":
        """The same bits, read as another type of their width."""
        return self.with_free(self.free._replace(dtype=dtype))

    def flatten(self, pitch: int) -> View:
        """The view of a memory in which partitions lie `pitch` elements apart."""
        dims = [(self.partitions, self.step * pitch), *self.free.dims]
        return self.free.with_dims(dims, self.start * pitch)


@dataclass(frozen=True, eq=False)
class Outline:
    """A tile but for its offset. It is interned, so it serves as a key by its identity."""

    partition_extent: tuple[int, int]
    byte_extent: tuple[int, int]
    """Counted from the first element."""

    @cached_property
    def mask(self) -> int:
        """A bit for each partition."""
        first, end = self.partition_extent
        return (1 << end - first) - 1 << first


@lru_cache(16384)
def _outline(
    start: int, partitions: int, step: int, dtype: DType, shape: Shape, strides: Shape
) -> Outline:
    tile = Tile(start, partitions, View(dtype, 0, shape, strides), step)
    return Outline(tile.partition_extent, tile.free.byte_extent())


@lru_cache(65536)
def split_view(view: View, buffer: Buffer) -> "TileAttr":
    """Separate the partition axis of a view from its free axes. The result lies in `buffer`."""
    dtype, offset, shape, strides = view
    if buffer.memory is HBM:
        tile = Tile(0, 1, view)
    else:
        pitch, step = _partition_steps(dtype, shape, strides, buffer)
        start, offset = divmod(offset, pitch)
        tile = Tile(start, shape[0], View(dtype, offset, shape[1:], strides[1:]), step)
    (pattern := TileAttr.of(tile)).tile_in(buffer)
    return pattern


@lru_cache(4096)
def _partition_steps(dtype: DType, shape: Shape, strides: Shape, buffer: Buffer) -> tuple[int, int]:
    """The elements in a partition, and the partitions from one row of a view to the next."""
    pitch, odd_bytes = divmod(buffer.partition_bytes, dtype.size)
    if odd_bytes or not shape:
        message = f"a partition of {buffer.partition_bytes} bytes does not split into rows"
        raise InvalidIR(f"{message} of {dtype}", "bad-view")
    step, remainder = divmod(strides[0], pitch) if shape[0] > 1 else (1, 0)
    if remainder:
        raise InvalidIR(
            f"the first stride of an on-chip pattern steps from partition to partition, so it "
            f"must be the tile's {pitch} elements per partition, not {strides[0]}",
            "partition-stride",
        )
    return pitch, step


def join_tile(tile: Tile, buffer: Buffer) -> View:
    """The inverse of `split_view`."""
    if buffer.memory is HBM:
        return tile.free
    return tile.flatten(buffer.partition_bytes // tile.free.dtype.size)


def _outside(unit: str, extent: tuple[int, int], size: int, units: str) -> InvalidIR:
    reached = extent[0] if extent[0] < 0 else extent[1] - 1
    message = f"the pattern reaches {unit} {reached}, but the tensor has {size} {units}"
    return InvalidIR(message, "out-of-bounds")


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

    @property
    @abstractmethod
    def dtype(self) -> DType: ...

    @property
    def elements(self) -> int:
        """Elements per partition."""
        return prod(self.free.shape)

    @abstractmethod
    def split_in(self, buffer: Buffer) -> "SplitPatternAttr":
        """The pattern with its partitions set apart."""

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

    @property
    def free(self) -> View:
        dtype, offset, shape, strides = self.data
        return View(dtype, offset, shape[1:], strides[1:])

    @property
    def dtype(self) -> DType:
        return self.data.dtype

    @property
    def partitions(self) -> int:
        return self.data.shape[0] if self.data.shape else 1

    def split_in(self, buffer: Buffer) -> "TileAttr":
        return split_view(self.data, buffer)

    def tile_in(self, buffer: Buffer) -> Tile:
        return split_view(self.data, buffer).data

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

    outline: Outline
    low: int
    high: int
    """It stays within bytes [low, high) of each partition."""

    def __post_init__(self) -> None:
        start, partitions, (dtype, offset, shape, strides), step = self.data
        outline = _outline(start, partitions, step, dtype, shape, strides)
        (low, high), first = outline.byte_extent, offset * dtype.size
        object.__setattr__(self, "outline", outline)
        object.__setattr__(self, "low", first + low)
        object.__setattr__(self, "high", first + high)

    def split_in(self, buffer: Buffer) -> Self:
        return self

    @property
    def dtype(self) -> DType:
        return self.data.free.dtype

    @property
    def free(self) -> View:
        return self.data.free

    @property
    def partitions(self) -> int:
        return self.data.partitions

    @classmethod
    def from_view(cls, view: View, buffer: Buffer) -> Self:
        return cls.of(split_view(view, buffer).data)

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
        (first, end), (partitions, size) = self.outline.partition_extent, buffer.limits
        if first < 0 or end > partitions:
            raise _outside("partition", (first, end), partitions, "partitions")
        if self.low < 0 or self.high > size:
            scope = "elements" if buffer.memory is HBM else "elements per partition"
            raise _outside("element", self.free.extent(), size // self.dtype.size, scope)
        return self.data
