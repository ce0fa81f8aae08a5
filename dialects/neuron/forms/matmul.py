"""The forms of the Tensor engine's instructions, and of the one that makes MX operands."""

from abc import ABC
from collections.abc import Iterator
from typing import ClassVar

from xdsl.dialects.builtin import BoolAttr, DenseArrayBase, IntegerAttr, UnitAttr
from xdsl.irdl import opt_prop_def, prop_def
from xdsl.traits import EffectInstance

from neuron_mlir.arch import Memory
from neuron_mlir.chip.matmul import MATMUL, QUANTIZE_MX
from neuron_mlir.diagnostics import one_of
from neuron_mlir.dialects.neuron.aliases import storage_of
from neuron_mlir.dialects.neuron.attributes import (
    PerfModeAttr,
    integers_of,
)
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.instruction import (
    READ,
    WRITE,
    EngineState,
    Instruction,
    Ref,
    Shape,
    destination,
    source,
)
from neuron_mlir.numerics import mx, sparse
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.wire.pe_tiles import TILE_EDGES

PSUM_MARKS = EngineState("the cells of PSUM that a matmul has written")

_SBUF = (Memory.SBUF,)
_WHOLE_ARRAY = TILE_EDGES[-1]


class Multiply(Instruction, ABC):
    """dst = stationary.T @ moving, summed over the partitions in float32.

    `accumulate = true` adds to dst and `false` overwrites it. Left out, the cells that an earlier
    matmul wrote in this tile are added to, and the others overwritten. `tile_size` and
    `tile_position` confine it to those [rows, columns] of the array.
    """

    ENGINES: ClassVar = MATMUL.engines
    dst = destination(Shape.OWN, (Memory.PSUM,))
    stationary = source(Shape.OWN, _SBUF)
    moving = source(Shape.OWN, _SBUF)
    accumulate = opt_prop_def(BoolAttr)
    tile_position = opt_prop_def(DenseArrayBase)
    tile_size = opt_prop_def(DenseArrayBase)

    @property
    def adds(self) -> bool | None:
        """Whether it adds to dst, or None if that depends on what was written before."""
        return None if self.accumulate is None else bool(self.accumulate.value.data)

    def updates(self, role: str) -> bool:
        return self.adds is not False

    def effects(self) -> Iterator[EffectInstance]:
        """Its marks outlast its data, since other engines leave them alone."""
        yield from super().effects()
        tile = storage_of(self.operands[0])
        yield from (EffectInstance(kind, tile, PSUM_MARKS) for kind in (READ, WRITE))

    @property
    def is_column_tiled(self) -> bool:
        return self.tile_size is not None and integers_of(self.tile_size)[1] < _WHOLE_ARRAY

    def depth(self, role: str) -> int:
        """How many elements of that operand's partition lie along the contraction.

        If several, they are its first free dimension from `penguin` on.
        """
        return 1

    def result_shape(self, refs: dict[str, Ref]) -> tuple[int, int]:
        rows, columns = (
            refs[r].pattern.elements // self.depth(r) for r in ("stationary", "moving")
        )
        return rows, columns

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        self.verify_contraction(refs)
        self.verify_tile(refs)

    def verify_contraction(self, refs: dict[str, Ref]) -> None:
        dst, stationary, moving = refs["dst"], refs["stationary"].pattern, refs["moving"]
        why = "for dst = stationary.T @ moving"
        for role in ("stationary", "moving"):
            ref, depth = refs[role], self.depth(role)
            if depth > 1 and ref.pattern.free.shape[:1] != (depth,):
                message = f"{ref.describe(role)} of {self.name} has the shape {ref.shape}"
                raise InvalidIR(f"{message}, but must be [K, {depth}, ...]", "shape-mismatch")
        if moving.pattern.partitions != stationary.partitions:
            wanted = stationary.partitions, moving.pattern.elements
            raise self.shape_error("moving", moving, wanted, f"{why}, which sums over partitions")
        if (wanted := self.result_shape(refs))[0] > _WHOLE_ARRAY:
            raise InvalidIR(
                f"{refs['stationary'].describe('stationary')} has a free size of {wanted[0]}, but "
                f"the array has {_WHOLE_ARRAY} columns, one for each partition of dst = "
                "stationary.T @ moving; split it, or swap the operands",
                "tile-too-large",
            )
        if (dst.pattern.partitions, dst.pattern.elements) != wanted:
            raise self.shape_error("dst", dst, wanted, why)

    def verify_tile(self, refs: dict[str, Ref]) -> None:
        if self.tile_position is None and self.tile_size is None:
            return
        position, size = (integers_of(p) if p else () for p in (self.tile_position, self.tile_size))
        for name, pair in (("tile_position", position), ("tile_size", size)):
            if len(pair) != 2:
                message = f"tile_position and tile_size go together, and {name} must be a 2-D tuple"
                raise InvalidIR(f"{message}, not {pair}", "bad-tile")
        used = refs["stationary"].pattern.partitions, refs["dst"].pattern.partitions
        for what, start, edge, count in zip(("rows", "columns"), position, size, used, strict=True):
            if edge not in TILE_EDGES:
                raise InvalidIR(f"a tile has {one_of(TILE_EDGES)} {what}, not {edge}", "bad-tile")
            if start not in (starts := range(0, _WHOLE_ARRAY, edge)):
                message = f"a tile of {edge} {what} lies at {one_of(starts)}, not {start}"
                raise InvalidIR(message, "bad-tile")
            if count > edge:
                message = f"stationary takes {count} {what} of the array, but its tile has {edge}"
                raise InvalidIR(message, "bad-tile")

    def refuse_column_tiling(self, what: str) -> None:
        if self.is_column_tiled:
            fix = f"give it a tile of {_WHOLE_ARRAY} columns"
            raise InvalidIR(f"{what} cannot work with column tiling; {fix}", "bad-tile")

    def require_whole_rows(self, refs: dict[str, Ref]) -> None:
        """What the MX and the sparse data paths both ask of stationary."""
        stationary = refs["stationary"]
        rows, columns = stationary.pattern.partitions, stationary.pattern.elements
        if rows not in TILE_EDGES or columns % 2:
            raise InvalidIR(
                f"{stationary.describe('stationary')} of {self.name} is {rows} x {columns}, but "
                f"needs {one_of(TILE_EDGES)} partitions and an even number of columns",
                "shape-mismatch",
            )


class Matmul(Multiply, ABC):
    """A dense matmul. With `is_transpose`, moving is a permutation and dst is overwritten.

    With a `perf_mode`, each partition of both operands holds two rows of the contraction.
    """

    INDEXABLE: ClassVar = ("dst", "stationary", "moving")
    is_transpose = opt_prop_def(UnitAttr)
    perf_mode = opt_prop_def(PerfModeAttr)

    @property
    def adds(self) -> bool | None:
        return False if self.is_transpose else super().adds

    def depth(self, role: str) -> int:
        return 2 if self.perf_mode and role != "dst" else 1

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        super().verify_operands(refs)
        if self.is_transpose and self.accumulate and self.accumulate.value.data:
            raise InvalidIR("a matmul in transpose mode cannot accumulate", "bad-accumulate")


class MatmulMx(Multiply, ABC):
    """A matmul of x4 containers, each times the E8M0 scale of its 8 partitions.

    It sums over a container's four values as well. Row i of the scales lies in partition
    32 * (i // 4) + i % 4 of a scale tile.
    """

    INDEXABLE: ClassVar = ("dst", "stationary", "moving", "stationary_scale", "moving_scale")
    INDIVISIBLE: ClassVar[bool] = True
    SCALES: ClassVar = {"stationary": "stationary_scale", "moving": "moving_scale"}
    stationary_scale = source(Shape.OWN, _SBUF)
    moving_scale = source(Shape.OWN, _SBUF)


class MatmulSparse(Multiply, ABC):
    """A matmul whose stationary operand keeps one in `compress_ratio` of its values.

    moving is [K, compress_ratio, N], and `tags` say which of its rows each weight multiplies.
    """

    tags = source(Shape.OWN, _SBUF)
    compress_ratio = prop_def(IntegerAttr)

    def depth(self, role: str) -> int:
        return self.compress_ratio.value.data if role == "moving" else 1

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        tags, ratio = refs["tags"], self.depth("moving")
        if ratio not in sparse.RATIOS:
            raise InvalidIR(
                f"compress_ratio is {one_of(sparse.RATIOS)}, not {ratio}", "bad-argument"
            )
        super().verify_operands(refs)
        self.refuse_column_tiling("a sparse matmul")
        self.require_whole_rows(refs)
        stationary = refs["stationary"].pattern
        wanted = stationary.partitions, -(-stationary.elements // sparse.TAGS_PER_WORD)
        if (tags.pattern.partitions, tags.pattern.elements) != wanted:
            raise self.shape_error("tags", tags, wanted, "to hold four bits for each weight")
        if tags.dtype.bits is not DType.uint16 or not tags.dtype.is_integer:
            raise InvalidIR(f"tags are uint16 or int16, not {tags.dtype}", "bad-dtype")


class QuantizeMx(Instruction, ABC):
    """dst = src as FP8 containers; dst_scale = the E8M0 scale of each 8 partitions of one."""

    ENGINES: ClassVar = QUANTIZE_MX.engines
    INDIVISIBLE: ClassVar[bool] = True
    PARTIAL: ClassVar = ("dst_scale",)
    SCALES: ClassVar = {"dst": "dst_scale"}
    dst = destination(Shape.OWN, _SBUF)
    src = source(Shape.OWN, _SBUF)
    dst_scale = destination(Shape.OWN, _SBUF)

    def verify_operands(self, refs: dict[str, Ref]) -> None:
        dst, src = refs["dst"].pattern, refs["src"]
        wanted = dst.partitions, dst.elements * mx.LANES
        if (src.pattern.partitions, src.pattern.elements) != wanted:
            raise self.shape_error("src", src, wanted, "to fill the containers of dst")
