"""The Tensor engine's instructions, and the one that makes MX operands."""

from collections.abc import Iterator
from typing import ClassVar

from xdsl.dialects.builtin import BoolAttr, DenseArrayBase, IntegerAttr, UnitAttr
from xdsl.irdl import opt_prop_def, prop_def
from xdsl.traits import EffectInstance

from neuron_mlir.arch import Arch, Feature, Memory
from neuron_mlir.chip import matmul as chip
from neuron_mlir.diagnostics import Error, one_of
from neuron_mlir.dialects.instructions.base import ChipInstruction, Restrictions, named
from neuron_mlir.dialects.instructions.encode import Fields, slots
from neuron_mlir.dialects.instructions.restrictions import is_pinned
from neuron_mlir.dialects.instructions.rules import FLOAT32S, require, require_dtype
from neuron_mlir.dialects.neuron.aliases import storage_of
from neuron_mlir.dialects.neuron.attributes import PerfModeAttr, integers_of
from neuron_mlir.dialects.neuron.buffers import buffer_of
from neuron_mlir.dialects.neuron.errors import InvalidIR
from neuron_mlir.dialects.neuron.instruction import READ, WRITE, EngineState, Instruction
from neuron_mlir.dialects.neuron.ops import manual_address
from neuron_mlir.dialects.neuron.refs import Ref, Refs
from neuron_mlir.dialects.neuron.roles import SBUF_ONLY, Shape, destination, source
from neuron_mlir.numerics import mx, sparse
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.views import View
from neuron_mlir.portability import API_REFERENCE, Restriction
from neuron_mlir.wire.enums import mx_tag
from neuron_mlir.wire.pe_tiles import TILE_EDGES, XBUS_SELECTORS, group_mask, widest_group_at

PSUM_MARKS = EngineState("the cells of PSUM that a matmul has written")


_WHOLE_ARRAY = TILE_EDGES[-1]


def _scale_quadrants(op: Instruction, refs: Refs, arch: Arch) -> Restrictions:
    for data_role, role in op.SCALES.items():
        pair = refs[data_role], refs[role]
        data, scale = (ref.first_partition // arch.core.partitions_per_quadrant for ref in pair)
        if data != scale and all(is_pinned(ref, arch) for ref in pair):
            yield Restriction(
                f"{refs[role].describe(role)} starts in quadrant {scale} and {data_role} in "
                f"quadrant {data}, but scales lie in the quadrants of their data",
                "the NKI guide to MX matmuls",
                f"put {role} on the partitions of {data_role}",
            )


class Multiply(ChipInstruction):
    """dst = stationary.T @ moving, summed over the partitions in float32.

    `accumulate = true` adds to dst and `false` overwrites it. Left out, the cells that an earlier
    matmul wrote in this tile are added to, and the others overwritten. `tile_size` and
    `tile_position` confine it to those [rows, columns] of the array.
    """

    ENGINES: ClassVar = chip.MATMUL.engines
    dst = destination(Shape.OWN, (Memory.PSUM,))
    stationary = source(Shape.OWN, SBUF_ONLY)
    moving = source(Shape.OWN, SBUF_ONLY)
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

    def result_shape(self, refs: Refs) -> tuple[int, int]:
        rows, columns = (
            refs[r].pattern.elements // self.depth(r) for r in ("stationary", "moving")
        )
        return rows, columns

    def verify_operands(self, refs: Refs) -> None:
        self.verify_contraction(refs)
        self.verify_tile(refs)

    def verify_contraction(self, refs: Refs) -> None:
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

    def verify_tile(self, refs: Refs) -> None:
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

    def check_limits(self, refs: Refs, arch: Arch) -> None:
        """Its bundles carry other types than its operands have, so `check_target` says it all."""

    def require_all_columns(self, refs: Refs, what: str) -> None:
        """A result that starts on a later partition comes from a column tile, named or not."""
        self.refuse_column_tiling(what)
        if start := refs["dst"].first_partition:
            message = f"{what} cannot work with column tiling"
            raise Error(f"{message}, so dst must start on partition 0, not {start}", "bad-tile")

    def require_whole_rows(self, refs: Refs) -> None:
        """What the MX and the sparse data paths both ask of stationary."""
        stationary = refs["stationary"]
        rows, columns = stationary.pattern.partitions, stationary.pattern.elements
        if rows not in TILE_EDGES or columns % 2:
            raise InvalidIR(
                f"{stationary.describe('stationary')} of {self.name} is {rows} x {columns}, but "
                f"needs {one_of(TILE_EDGES)} partitions and an even number of columns",
                "shape-mismatch",
            )

    def check_target(self, refs: Refs, arch: Arch) -> None:
        stationary = refs["stationary"]
        for role in ("moving", "tags"):
            if role in refs and (start := refs[role].first_partition) != stationary.first_partition:
                raise Error(
                    f"stationary starts on partition {stationary.first_partition} and {role} on "
                    f"{start}, but both must lie on the same partitions",
                    "start-partition",
                )
        if self.tile_position and self.tile_size:
            position, size = integers_of(self.tile_position), integers_of(self.tile_size)
            if TILE_EDGES[0] in size:
                require(arch, Feature.QUARTER_TILES, f"use a tile of {TILE_EDGES[1]}")
            for role, start, edge in zip(("stationary", "dst"), position, size, strict=True):
                _check_under_tile(refs[role], role, start, edge, arch)
        if not (isinstance(self, Matmul) and self.is_transpose):
            if refs["dst"].dtype is DType.bfloat16:
                require(arch, Feature.BFLOAT16_MATMUL_RESULT, "make dst float32")
            else:
                require_dtype(refs, "dst", (DType.float32,))
            _check_result(refs["dst"], arch)


class Matmul(Multiply):
    """A dense matmul. With `is_transpose`, moving is a permutation and dst is overwritten.

    With a `perf_mode`, each partition of both operands holds two rows of the contraction.
    """

    NAMES: ClassVar = named("nc_matmul", penguin="matmul", bir="matmult")
    SLOTS: ClassVar = slots(chip.MATMUL, dst="dst", moving="src") | slots(
        chip.LDWEIGHTS, stationary="src"
    )
    INDEXABLE: ClassVar = ("dst", "stationary", "moving")
    is_transpose = opt_prop_def(UnitAttr)
    perf_mode = opt_prop_def(PerfModeAttr)

    @property
    def adds(self) -> bool | None:
        return False if self.is_transpose else super().adds

    def depth(self, role: str) -> int:
        return 2 if self.perf_mode and role != "dst" else 1

    def verify_operands(self, refs: Refs) -> None:
        super().verify_operands(refs)
        if self.is_transpose and self.accumulate and self.accumulate.value.data:
            raise InvalidIR("a matmul in transpose mode cannot accumulate", "bad-accumulate")

    def check_target(self, refs: Refs, arch: Arch) -> None:
        super().check_target(refs, arch)
        if self.perf_mode:
            return
        if self.is_transpose:
            if arch.has(Feature.TRANSPOSE_MODE):
                like = refs["stationary"].dtype
                require_dtype(refs, "moving", (like,), " like stationary, to transpose")
            check_pe_transpose(refs, "stationary", arch)
        if not (self.is_transpose and arch.has(Feature.TRANSPOSE_MODE)):
            _check_factors(refs, arch.core.pe.dtypes, f" on {arch}")

    def restrictions(self, refs: Refs, arch: Arch) -> Restrictions:
        if self.perf_mode and not arch.has(Feature.FP8_DOUBLE_ROW):
            problem = f"the vendor offers no perf_mode on {arch}"
            yield Restriction(problem, API_REFERENCE, "accumulate two plain matmuls in bfloat16")
        for role in ("stationary", "moving"):
            if (ref := refs[role]).offsets and (ref.dtype in FLOAT32S or not ref.dtype.is_float):
                yield Restriction(
                    f"{ref.describe(role)} is {ref.dtype}, but an indirect operand of a matmul is "
                    "a float of 8 or 16 bits",
                    API_REFERENCE,
                    f"gather {role} with nisa.tensor_copy first",
                )


class MatmulMx(Multiply):
    """A matmul of x4 containers, each times the E8M0 scale of its 8 partitions.

    It sums over a container's four values as well. Row i of the scales lies in partition
    32 * (i // 4) + i % 4 of a scale tile.
    """

    NAMES: ClassVar = named("nc_matmul_mx", penguin="matmul_mx", bir="matmult_mx")
    SLOTS: ClassVar = slots(chip.MATMUL_MX, dst="dst", moving="src") | slots(
        chip.LDWEIGHTS_MX, stationary="src"
    )
    RESTRICTIONS: ClassVar = (_scale_quadrants,)
    INDEXABLE: ClassVar = ("dst", "stationary", "moving", "stationary_scale", "moving_scale")
    INDIVISIBLE: ClassVar[bool] = True
    SCALES: ClassVar = {"stationary": "stationary_scale", "moving": "moving_scale"}
    stationary_scale = source(Shape.OWN, SBUF_ONLY)
    moving_scale = source(Shape.OWN, SBUF_ONLY)


class MatmulSparse(Multiply):
    """A matmul whose stationary operand keeps one in `compress_ratio` of its values.

    moving is [K, compress_ratio, N], and `tags` say which of its rows each weight multiplies.
    """

    NAMES: ClassVar = named("nc_matmul_sparse", penguin="matmul_sparse", bir="matmult_sparse")
    SLOTS: ClassVar = (
        slots(chip.MATMUL_SPARSE, dst="dst", moving="src")
        | slots(chip.LDWEIGHTS, stationary="src")
        | slots(chip.LDTAGS, tags="src")
    )
    tags = source(Shape.OWN, SBUF_ONLY)
    compress_ratio = prop_def(IntegerAttr)

    def depth(self, role: str) -> int:
        return self.compress_ratio.value.data if role == "moving" else 1

    def verify_operands(self, refs: Refs) -> None:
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

    def check_target(self, refs: Refs, arch: Arch) -> None:
        super().check_target(refs, arch)
        require(arch, Feature.SPARSE_MATMUL)
        narrow = tuple(dtype for dtype in arch.core.pe.dtypes if dtype not in FLOAT32S)
        _check_factors(refs, narrow, " for a sparse matmul")
        self.require_all_columns(refs, "a sparse matmul")


class QuantizeMx(ChipInstruction):
    """dst = src as FP8 containers; dst_scale = the E8M0 scale of each 8 partitions of one."""

    NAMES: ClassVar = named("quantize_mx")
    SLOTS: ClassVar = slots(chip.QUANTIZE_MX, dst="dst", src="src")
    RESTRICTIONS: ClassVar = (_scale_quadrants,)
    INDIVISIBLE: ClassVar[bool] = True
    PARTIAL: ClassVar = ("dst_scale",)
    SCALES: ClassVar = {"dst": "dst_scale"}
    dst = destination(Shape.OWN, SBUF_ONLY)
    src = source(Shape.OWN, SBUF_ONLY)
    dst_scale = destination(Shape.OWN, SBUF_ONLY)

    def verify_operands(self, refs: Refs) -> None:
        dst, src = refs["dst"].pattern, refs["src"]
        wanted = dst.partitions, dst.elements * mx.LANES
        if (src.pattern.partitions, src.pattern.elements) != wanted:
            raise self.shape_error("src", src, wanted, "to fill the containers of dst")

    def fields(self, refs: Refs, arch: Arch) -> Fields:
        return {"out_dtype": mx_tag(refs["dst"].dtype)}

    def check_limits(self, refs: Refs, arch: Arch) -> None:
        """`check-mx-scales` does that, and can say more."""


def check_pe_transpose(refs: Refs, role: str, arch: Arch) -> None:
    dtype = refs[role].dtype
    if arch.has(Feature.TRANSPOSE_MODE):
        widens = dtype in arch.core.pe.dtypes and dtype is not DType.float32
        require_dtype(refs, "dst", (dtype, DType.float32) if widens else (dtype,))
    else:
        why = f": on {arch} a transpose on the Tensor engine is a matmul"
        require_dtype(refs, role, arch.core.pe.dtypes, why)
        require_dtype(refs, "dst", FLOAT32S if dtype is DType.tfloat32 else FLOAT32S[:1], why)
    if result_cells(refs["dst"].tile.free) is None:
        raise Error(
            f"each transposed {dtype} fills a 16-bit cell of PSUM, so dst must skip every other "
            "element; allocate it twice as wide and pass dst[:, ::2]",
            "bad-view",
        )
    _check_result(refs["dst"], arch)


def _check_under_tile(ref: Ref, role: str, start: int, edge: int, arch: Arch) -> None:
    """Rows are wired to partitions of SBUF, and columns to partitions of PSUM.

    The vendor's allocator may move a short tile under the position. We use the array's tile at the
    operand instead, which gives the same result.
    """
    shift, spare = start - ref.first_partition, arch.core.statebuf.num_partitions
    spare = 0 if manual_address(ref.buffer) else spare - buffer_of(ref.buffer).partitions
    if ref.first_partition % edge or not 0 <= shift <= spare:
        message = f"{ref.describe(role)} starts on partition {ref.first_partition}"
        raise Error(f"{message}, but tile_position puts it on {start}", "bad-tile")


def _check_factors(refs: Refs, dtypes: tuple[DType, ...], why: str) -> None:
    require_dtype(refs, "stationary", dtypes, why)
    stationary = refs["stationary"].dtype
    partners = tuple(dtype for dtype in dtypes if (dtype in FLOAT32S) == (stationary in FLOAT32S))
    require_dtype(refs, "moving", partners, f" to go with {stationary}")


def _check_result(dst: Ref, arch: Arch) -> None:
    banks, bank = arch.core.pe.max_result_banks, arch.core.psumbuf.bank_size
    low, high = dst.tile.free.byte_extent()
    if (high - 1) // bank - low // bank >= banks:
        raise Error(
            f"{dst.describe('dst')} spans bytes {low} to {high - 1} of its PSUM tile, but on "
            f"{arch} one result stays within {banks} bank{'s' * (banks > 1)} of "
            f"{bank // dst.dtype.size} {dst.dtype} elements; split the moving free dimension",
            "tile-too-large",
        )
    columns = group_mask(widest_group_at(dst.first_partition))
    if arch.generation == 2 and columns not in XBUS_SELECTORS:
        message = f"on {arch} a matmul cannot write from partition {dst.first_partition}"
        raise Error(message, "start-partition")


def transposed_dtype(data: DType, dst: DType, arch: Arch) -> DType:
    """The type as which the array takes the data of a transpose.

    It multiplies floats only, but in transpose mode any float of the right width carries the bits.
    """
    if dst is not data or not arch.has(Feature.TRANSPOSE_MODE):
        return DType.float32 if data is DType.tfloat32 else data
    if data in arch.core.pe.dtypes and data is not DType.tfloat32:
        return data
    return {1: DType.float8_e5m2, 2: DType.bfloat16, 4: DType.float32}[data.size]


def result_cells(free: View) -> View | None:
    """The PSUM cells of a Tensor engine result, or None if it does not fall on cells.

    A transposed byte lands zero-extended in a 16-bit cell, so it must skip every other byte.
    """
    if free.dtype.size > 1:
        return free
    dims = [(count, stride if count > 1 else 0) for count, stride in free.dims]
    if free.offset % 2 or any(stride % 2 for _, stride in dims):
        return None
    return View(DType.uint16, free.offset // 2, (), ()).with_dims((n, s // 2) for n, s in dims)


def pair_first(ref: Ref, arch: Arch) -> Ref:
    """An operand of a double-row matmul with its pair first, where gen2's author puts it last."""
    if arch.has(Feature.FP8_DOUBLE_ROW):
        return ref
    *others, pair = ref.tile.free.dims
    return ref.with_tile(ref.tile.with_free(ref.tile.free.with_dims([pair, *others])))


def scale_rows(scale: Ref, data: Ref) -> Ref:
    """The partitions of a scale tile from its first row of scales to its last."""
    return scale.with_tile(scale.tile._replace(partitions=mx.scale_span(data.pattern.partitions)))
