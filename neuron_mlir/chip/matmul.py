"""The Tensor engine, and the opcode that makes its MX operands.

The engine reads only SBUF and writes only PSUM, so no instruction of its stream feeds a later one
through memory. Each therefore runs whole, and in order, when it completes.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from neuron_mlir.arch import ARCHS, COMMON, EngineType, Feature, Memory
from neuron_mlir.chip.parts import TENSOR, VECTOR, WHOLE_QUADRANTS
from neuron_mlir.diagnostics import Error
from neuron_mlir.machine.core import Complete, Core, Issue, Latches, Weights, unsupported
from neuron_mlir.machine.marks import Destination
from neuron_mlir.numerics import matmul, mx, sparse
from neuron_mlir.numerics.casts import Bits, Floats
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.matmul import Fp32Mode
from neuron_mlir.numerics.mx import LANES
from neuron_mlir.numerics.operand import Operand
from neuron_mlir.numerics.sparse import RATIOS, TAGS_PER_WORD
from neuron_mlir.numerics.views import View
from neuron_mlir.timing.compute_costs import Datapath, Work, each
from neuron_mlir.timing.cost import ARRAY_EDGE, FIRST_ARRAY_LANE, Cost, Unit
from neuron_mlir.wire import enums, pe_tiles
from neuron_mlir.wire.addresses import place_of
from neuron_mlir.wire.descriptors import Indirect, MxIndirect, Tensor
from neuron_mlir.wire.enums import AccumulateFlag, PerfMode, Tag, TransposeMode
from neuron_mlir.wire.fields import U16, Choice, Field
from neuron_mlir.wire.formats import DTYPE, FROM_GEN3, MASK, ONLY_GEN2, ONLY_GEN4, with_header
from neuron_mlir.wire.opcode import Bundle, Decoded, Limits, Violations
from neuron_mlir.wire.templates import Slot

_MODES = {mode.value: mode for mode in Fp32Mode}
_START, _ALWAYS = AccumulateFlag.start.value, AccumulateFlag.always.value  # flags are slow to test


def _pe_source(offset: int, template: str) -> Field:
    slot = Slot(template, "in_dtype", partitions="num_active_rows", memories=(Memory.SBUF,))
    return Field("src", offset, slot)


_PE_TILE = (
    Field("in_dtype", 32, DTYPE),
    Field("num_active_rows", 38),
    Field("num_active_cols", 39),
    Field("row_grp", 44, MASK),
    Field("col_grp", 45, MASK),
)

_PE_MODES = (Field("fp32_mode", 33, Choice(Fp32Mode)), Field("perf_opt", 35, Choice(PerfMode)))

_PE_DENSE = (
    _pe_source(16, "MEM_PATTERN3D"),
    *_PE_TILE,
    *_PE_MODES,
    Field("quant_offset", 36, U16, generations=ONLY_GEN2),
    Field("xbus_sel", 46, MASK, generations=ONLY_GEN2),
)

S3_LW = with_header(
    "S3_LW",
    Field("bg_xpose_mode", 12, generations=ONLY_GEN4),
    *_PE_DENSE,
    Field("transpose_mode", 34, Choice(TransposeMode)),
    Field("flags", 47, generations=ONLY_GEN4),
)


def _group(b: Bundle, rule: str, mask: str, count: str, operand: str) -> Violations:
    i = b.instruction
    yield from b.among(rule, mask, pe_tiles.GROUPS)
    if lanes := pe_tiles.GROUPS.get(i[mask]):
        yield from b.among(rule, count, range(1, len(lanes) + 1), f"1 to {len(lanes)}")
        if operand in i.opcode.slots and (place := place_of(i[operand].address)):
            reason = f"must start on partition {lanes.start}, as {mask} does"
            yield from b.require(rule, operand, place.partition == lanes.start, reason)


def _check_tile(i: Decoded, b: Bundle) -> Violations:
    for name, slot in i.opcode.slots.items():
        place = place_of(i[name].address)
        in_place = place is None or place.memory in slot.memories
        yield from b.require("P1", name, in_place, f"must lie in {slot.memories[0].name}")
    yield from _group(b, "P3", "row_grp", "num_active_rows", "src")
    yield from _group(b, "P4", "col_grp", "num_active_cols", "dst")
    if b.generation == 2:
        yield from b.among("P8", "col_grp", pe_tiles.XBUS_SELECTORS)
        if selector := pe_tiles.XBUS_SELECTORS.get(i.col_grp):
            if i.opcode is LDWEIGHTS:
                selector = pe_tiles.weights_selector(i.col_grp, i.in_dtype)
            yield from b.among("P8", "xbus_sel", [selector])
    if i.opcode not in _DENSE:
        yield from b.among("P9", "col_grp", [pe_tiles.ALL_LANES])
        yield from b.among("P9", "num_active_rows", pe_tiles.TILE_EDGES)


def _check_dtype(i: Decoded, b: Bundle) -> Violations:
    yield from b.among(
        "P2", "in_dtype", enums.FLOAT_TAGS | ({Tag.uint8} if b.generation == 2 else set())
    )
    matches = bool(i.fp32_mode) == (i.in_dtype == Tag.fp32)
    yield from b.require("P2", "fp32_mode", matches, "must be set exactly when in_dtype is fp32")


def _check_double_row(i: Decoded, b: Bundle) -> Violations:
    if i.perf_opt == PerfMode.double_row:
        is_narrow = enums.TAG_SIZES.get(i.in_dtype) == 1
        yield from b.require("P10", "in_dtype", is_narrow, "must be one byte wide for double_row")
        is_paired = isinstance(i.src, Tensor) and i.src.counts[-1] == 2
        yield from b.require("P10", "src", is_paired, "needs the pair as its outermost dimension")
        yield from b.among("P10", "col_grp", [pe_tiles.ALL_LANES])
        yield from b.among("P10", "transpose_mode", [TransposeMode.off])


def values_per_cell(i: Decoded) -> int:
    """How many values of a partition of `src` meet in one cell of the array."""
    if i.opcode.slots["src"].is_mx:
        return LANES
    if i.opcode is MATMUL_SPARSE:
        return i.src.counts[-1] if isinstance(i.src, Tensor) else 1
    return 2 if i.perf_opt == PerfMode.double_row else 1


def _check_weights(i: Decoded, b: Bundle) -> Violations:
    columns = i.src.size // values_per_cell(i)
    yield from b.among("P4", "num_active_cols", [columns], f"{columns}, the columns of src")
    if i.opcode is LDWEIGHTS:
        yield from b.among("H3", "transpose_mode", [TransposeMode.off, TransposeMode.on])


def _depth(i: Decoded) -> int:
    """How many rows of the contraction each row of the array takes."""
    if vars(i).get("perf_opt", 0) > PerfMode.double_row:
        raise unsupported(f"a matmul in {i.show('perf_opt')} mode")
    return values_per_cell(i)


def _column_order(i: Decoded) -> slice:
    """A pattern's first element travels furthest, to the last column. Index i fills column i."""
    return slice(None, None, 1 if isinstance(i.src, Indirect | MxIndirect) else -1)


def _latch(latches: Latches, i: Decoded, read: Callable[[], Operand]) -> Issue:
    """Put an operand into a tile of the array, in place of whatever lay on those cells."""

    mode = _MODES[vars(i).get("fp32_mode", 0)]

    def complete() -> None:
        for rows, columns in list(latches):
            if rows & i.row_grp and columns & i.col_grp:
                del latches[rows, columns]
        latches[i.row_grp, i.col_grp] = Weights(read(), mode)

    return lambda: complete


def _run_load_weights(core: Core, i: Decoded) -> Issue:
    src, rows, order = core.slot(i, "src"), i.num_active_rows * _depth(i), _column_order(i)
    return _latch(
        core.weights, i, lambda: Operand(src.cells.reshape(rows, -1)[:, order].copy(), src.dtype)
    )


def _latch_cost(work: Work) -> Cost:
    """Weights load in the background, so they delay a matmul only when the array is idle."""
    return Cost(work.i.opcode.name, Unit.DATAPATH, lead=work.speeds.weights_ns)


LDWEIGHTS = Datapath(
    0x01, "ldweights", S3_LW, TENSOR,
    "Latch the stationary operand: a pattern from the last column back, an index from the first.",
    rules=(_check_tile, _check_dtype, _check_double_row, _check_weights), run=_run_load_weights,
    cost=_latch_cost,
)  # fmt: skip


def _pe_result(template: str) -> tuple[Field, ...]:
    lanes, psum = "num_active_cols", (Memory.PSUM,)
    return (
        Field("psum_accumulate_flags", 43),
        Field("psum_zero_region", 47),
        Field("dst", 48, Slot(template, "out_dtype", partitions=lanes, writes=True, memories=psum)),
    )


S3D3_MM = with_header(
    "S3D3_MM",
    *_PE_DENSE,
    Field("transpose_mode", 34, Choice(TransposeMode), generations=FROM_GEN3),
    Field("out_dtype", 40, DTYPE, generations=ONLY_GEN4),
    Field("flags", 42, generations=ONLY_GEN4),
    *_pe_result("MEM_PATTERN3D"),
)


def _check_result(i: Decoded, b: Bundle) -> Violations:
    arch = ARCHS[b.generation]
    flags = [*range(AccumulateFlag.always)]
    if arch.has(Feature.ACCUMULATE_ONTO_PRESET):
        flags += [int(AccumulateFlag.always), int(AccumulateFlag.always | AccumulateFlag.stop)]
    yield from b.among("P5", "psum_accumulate_flags", flags)
    yield from b.among("P6", "psum_zero_region", range(arch.core.pe.max_result_banks.bit_length()))
    tags = [Tag.fp32, Tag.bf16] if arch.has(Feature.BFLOAT16_MATMUL_RESULT) else []
    yield from b.among("P7", "out_dtype", [Tag.invalid, *tags])
    size = i.src.size // (values_per_cell(i) or 1)
    yield from b.require("G3", "dst", i.dst.size == size, f"must hold {size} elements")
    if i.opcode is MATMUL and i.transpose_mode == TransposeMode.widened:
        narrow = enums.TAG_SIZES.get(i.in_dtype, 0) <= 2
        yield from b.require("A5", "transpose_mode", narrow, "needs an 8- or 16-bit in_dtype")


@lru_cache(4096)
def _reach(
    dst: Tensor | Indirect, cell: DType, columns: int, order: int
) -> tuple[object, range, range, range]:
    """The rest of a `Destination`. Its zero region is 2 ** `order` banks."""
    psum, place = COMMON.psumbuf, place_of(dst.address)
    assert place is not None
    key, low, high = None, place.offset, psum.partition_step
    if isinstance(dst, Tensor):
        key = dst, cell, columns
        low, high = View(cell, low // cell.size, dst.counts, dst.steps).byte_extent()
    first = place.offset // psum.bank_size >> order << order
    banks = range(low // psum.bank_size, -(-high // psum.bank_size))
    return (
        key,
        range(place.partition, place.partition + columns),
        banks,
        range(first, first + 2**order),
    )


class _Result:
    """A matmul's cells in PSUM, and their written marks."""

    def __init__(self, core: Core, i: Decoded) -> None:
        self.cell, flags = core.dtype(pe_tiles.result_tag(i)), i.psum_accumulate_flags
        self._cells = core.operand(i, i.dst, self.cell, i.num_active_cols)
        self._marks, self._starts = core.psum_marks, bool(flags & _START)
        self._always_adds = bool(flags & _ALWAYS)
        self._dst = Destination(
            core.operand(i, i.dst, self.cell, i.num_active_cols, core.psum_marks.memory),
            *_reach(i.dst, self.cell, i.num_active_cols, i.psum_zero_region),
        )

    def accumulate(self, values: Floats) -> None:
        marked = self._marks.write(self._dst, starts=self._starts)
        matmul.accumulate(self._cells, values, self._always_adds or marked)

    def overwrite(self, bits: Bits) -> None:
        self._marks.write(self._dst, starts=self._starts)
        self._cells.store(bits)


def _latched(latches: Latches, i: Decoded, what: str, shape: tuple[int, int]) -> Weights:
    held = latches.get((i.row_grp, i.col_grp))
    if held is None or held.operand.cells.shape != shape:
        found = "none" if held is None else "{} x {}".format(*held.operand.cells.shape)
        message = f"this multiplies by {shape[0]} x {shape[1]} {what}, but its tile holds {found}"
        raise Error(message, "undefined-state")
    return held


def _weights(core: Core, i: Decoded, depth: int) -> Weights:
    return _latched(core.weights, i, "weights", (depth * i.num_active_rows, i.num_active_cols))


def _run_matmul(core: Core, i: Decoded) -> Issue:
    src, dst, depth = core.slot(i, "src"), _Result(core, i), _depth(i)
    moving_mode = _MODES[i.fp32_mode]

    def complete() -> None:
        stationary, mode = _weights(core, i, depth)
        if i.transpose_mode:
            dst.overwrite(matmul.transpose(stationary, src, dst.cell))
        else:
            # A copy, since BLAS would sum a strided operand in another order.
            moving = matmul.part(src.floats(), moving_mode)
            dst.accumulate(matmul.product(stationary.floats_to_read(), moving, mode, depth))

    return lambda: complete


def _array_lanes(rows: int, columns: int) -> int:
    """Matmuls on different tiles of the array run side by side."""
    cells = sum(columns << row * ARRAY_EDGE for row in range(ARRAY_EDGE) if rows >> row & 1)
    return cells << FIRST_ARRAY_LANE


def _matmul_cost(work: Work) -> Cost:
    i, speeds = work.i, work.speeds
    pipeline, array = speeds.engines[EngineType.PE], COMMON.pe.dimensions
    is_transpose = bool(vars(i).get("transpose_mode"))
    is_float32 = vars(i).get("fp32_mode") in (Fp32Mode.low, Fp32Mode.low_high)
    cycles = 2 if is_float32 else 1  # and a product of float32s has two passes
    shortest = cycles * min(speeds.shortest_matmul_cycles, i.num_active_cols)
    products = 0 if is_transpose else i.num_active_rows * i.num_active_cols * i.dst.size
    return Cost(
        "transpose" if is_transpose else i.opcode.name,
        Unit.DATAPATH,
        busy=max(shortest, cycles * i.dst.size + speeds.matmul_gap_cycles) / pipeline.ghz,
        throttled=max(shortest, 2 * cycles * i.dst.size) / pipeline.ghz,
        tail=pipeline.drain / pipeline.ghz,
        lanes=_array_lanes(i.row_grp, i.col_grp),
        work=products * values_per_cell(i) * (1 if is_float32 else 2),
        ideal=products / (array.num_rows * array.num_cols) * cycles / pipeline.ghz,
    )


MATMUL = Datapath(
    0x02, "matmul", S3D3_MM, TENSOR,
    "dst[c, i] = sum over r of W[r, c] * src[r, i], added to cells that are marked as written.",
    rules=(_check_tile, _check_dtype, _check_double_row, _check_result), run=_run_matmul,
    cost=_matmul_cost,
)  # fmt: skip

SMX1_LW = with_header("SMX1_LW", _pe_source(16, "MXMEM_PATTERN1D"), *_PE_TILE)
_MX_LIMITS = Limits("P9", in_dtype=enums.MX_DTYPES)


def _check_mx(i: Decoded, b: Bundle) -> Violations:
    yield from b.require("X3", "src", i.src.size % LANES == 0, "must hold whole containers")


def _dequantized(core: Core, i: Decoded) -> Callable[[], Floats]:
    data, scales = core.mx_slot(i, "src")
    return lambda: mx.dequantize(data.bits(), data.dtype, scales.bits())


def _run_load_mx_weights(core: Core, i: Decoded) -> Issue:
    values, order = _dequantized(core, i), _column_order(i)
    return _latch(
        core.weights, i, lambda: Operand(values()[:, order].view(np.uint32), DType.float32)
    )


LDWEIGHTS_MX = Datapath(
    0x09, "ldweights_mx", SMX1_LW, TENSOR,
    "LDWEIGHTS of packed containers and their scales.",
    rules=(_check_tile, _MX_LIMITS, _check_mx, _check_weights), run=_run_load_mx_weights,
    cost=_latch_cost, generation=4,
)  # fmt: skip

SMX1D3_MM = with_header(
    "SMX1D3_MM",
    _pe_source(16, "MXMEM_PATTERN1D"),
    *_PE_TILE,
    Field("out_dtype", 40, DTYPE),
    *_pe_result("MEM_PATTERN3D"),
)


def _run_matmul_mx(core: Core, i: Decoded) -> Issue:
    moving, dst = _dequantized(core, i), _Result(core, i)

    def complete() -> None:
        stationary, _ = _weights(core, i, _depth(i))
        dst.accumulate(mx.product(stationary.floats(), moving()))

    return lambda: complete


MATMUL_MX = Datapath(
    0x0A, "matmul_mx", SMX1D3_MM, TENSOR,
    "MATMUL of scaled values, summed over partitions and over each container's four.",
    rules=(_check_tile, _MX_LIMITS, _check_mx, _check_result), run=_run_matmul_mx,
    cost=_matmul_cost, generation=4,
)  # fmt: skip

S3_LT = with_header(
    "S3_LT",
    _pe_source(16, "TENSOR3D"),
    *_PE_TILE,
    Field("force_tag_bits", 33),
    Field("active_row_mode", 46),
)


def _check_tags(i: Decoded, b: Bundle) -> Violations:
    words = -(-i.num_active_cols // TAGS_PER_WORD)
    yield from b.require("P11", "src", i.src.size == words, f"must hold {words} words of tags")
    if rows := pe_tiles.GROUPS.get(i.row_grp):
        yield from b.among("P11", "force_tag_bits", [pe_tiles.forced_tag_bits(rows)])


def _run_load_tags(core: Core, i: Decoded) -> Issue:
    src = core.slot(i, "src")
    return _latch(core.tags, i, lambda: Operand(src.bits(), src.dtype))


LDTAGS = Datapath(
    0x06, "ldtags", S3_LT, TENSOR,
    "Latch the tags of a sparse stationary operand.",
    rules=(_check_tile, Limits("P11", in_dtype=Tag.int16), _check_tags), run=_run_load_tags,
    cost=_latch_cost, generation=3,
)  # fmt: skip

S4D3_MM = with_header(
    "S4D3_MM",
    _pe_source(12, "TENSOR4D"),
    *_PE_TILE,
    *_PE_MODES,
    Field("out_dtype", 34, DTYPE),
    Field("active_row_mode", 46),
    *_pe_result("TENSOR3D"),
)


def _check_sparse(i: Decoded, b: Bundle) -> Violations:
    has_candidates = isinstance(i.src, Tensor) and i.src.counts[-1] in RATIOS
    yield from b.require("P11", "src", has_candidates, "needs 2 to 4 candidates in dimension 3")


def _run_matmul_sparse(core: Core, i: Decoded) -> Issue:
    src, dst, ratio = core.slot(i, "src"), _Result(core, i), values_per_cell(i)
    words = i.num_active_rows, -(-i.num_active_cols // sparse.TAGS_PER_WORD)

    def complete() -> None:
        (stationary, mode), (tags, _) = _weights(core, i, 1), _latched(core.tags, i, "tags", words)
        weights = matmul.part(stationary.floats(), mode)
        moving = matmul.part(src.floats(), Fp32Mode(i.fp32_mode))
        dst.accumulate(sparse.product(weights, tags.bits(), moving, ratio))

    return lambda: complete


MATMUL_SPARSE = Datapath(
    0x07, "matmul_sparse", S4D3_MM, TENSOR,
    "MATMUL in which each weight's tag picks its candidate from dimension 3 of src.",
    rules=(_check_tile, _check_dtype, Limits("P11", perf_opt=PerfMode.none),
           _check_sparse, _check_result),
    run=_run_matmul_sparse, cost=_matmul_cost, generation=3,
)  # fmt: skip

S3DMX1_QUANT = with_header(
    "S3DMX1_QUANT",
    Field("src", 16, Slot("MEM_PATTERN3D", "in_dtype", memories=(Memory.SBUF,))),
    Field("num_active_channels", 33),
    Field("in_dtype", 34, DTYPE),
    Field("out_dtype", 35, DTYPE),
    Field("dst", 48, Slot("MXMEM_PATTERN1D", "out_dtype", writes=True, memories=(Memory.SBUF,))),
)


def _check_quantize(i: Decoded, b: Bundle) -> Violations:
    if place := place_of(i.src.address):
        yield from b.require("V11", "src", place.offset % 4 == 0, "is read as aligned 4-byte words")
    yield from b.require("X3", "dst", i.dst.size % LANES == 0, "must hold whole containers")


def _run_quantize(core: Core, i: Decoded) -> Issue:
    src, (data, scale_tile) = core.slot(i, "src"), core.mx_slot(i, "dst")

    def issue() -> Complete:
        containers, scales = mx.quantize(src.floats(), data.dtype)

        def complete() -> None:
            data.store(containers)
            scale_tile.store(scales, mx.scale_partitions(src.partitions))

        return complete

    return issue


QUANTIZE_MX = Datapath(
    0xE3, "quantize_mx", S3DMX1_QUANT, VECTOR,
    "Pack src into FP8 containers, with a scale for each 8 partitions of a container.",
    rules=(Limits("V6", num_active_channels=WHOLE_QUADRANTS), Limits("V11",
           in_dtype=[Tag.bf16, Tag.fp16], out_dtype=[Tag.fp8_e4, Tag.fp8_e5]), _check_quantize),
    run=_run_quantize, cost=each(1 / 4), generation=4,
)  # fmt: skip

_DENSE = (LDWEIGHTS, MATMUL)
