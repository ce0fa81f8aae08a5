"""Rules of DMA transfers."""

from collections.abc import Callable
from math import prod

from neuron_mlir.arch import Memory
from neuron_mlir.diagnostics import one_of
from neuron_mlir.wire import transfers
from neuron_mlir.wire.addresses import SHAPED_MARKER, marker_of, place_of, show_variable
from neuron_mlir.wire.enums import TAG_DTYPES, TAG_SIZES, DgeOp, Tag
from neuron_mlir.wire.formats import DTYPE
from neuron_mlir.wire.opcode import Bundle, Decoded, Violation, Violations
from neuron_mlir.wire.rules.descriptors import addr8_violations
from neuron_mlir.wire.transfers import MAX_INDICES, MAX_RUN, Bound, Indexing, Side, Transfer

_PRIORITY_MASK, MAX_PRIORITY = 7, 4
_TILE_ROWS, _TILE_ROW_BYTES, TRANSPOSE_ALIGN = 16, 256, 32


def transfer_violations(transfer: Transfer) -> Violations:
    """The rules that direct and queued transfers share."""
    src, dst, transpose, adds = transfer
    if src.dtype not in TAG_DTYPES or src.dtype == Tag.fp32r:
        yield Violation("D2", "in_dtype", DTYPE.show(src.dtype), "cannot be read by DMA")
    elif dst.dtype not in TAG_DTYPES:
        yield Violation("D2", "out_dtype", DTYPE.show(dst.dtype), "cannot be written by DMA")
    else:
        casts = src.dtype != dst.dtype
        yield from _side_violations("src", src, casts or adds or bool(transpose))
        yield from _side_violations("dst", dst, casts or adds or bool(transpose))
        elements = src.total_bytes // TAG_SIZES[src.dtype]
        wanted = src.total_bytes * TAG_SIZES[dst.dtype] // TAG_SIZES[src.dtype]
        if dst.total_bytes != wanted:
            reason = f"moves {dst.total_bytes} bytes, but the source yields {wanted}"
            yield Violation("D1", "dst_num_elem", str(list(dst.counts)), reason)
        divides = (
            len(transpose) in (2, 3) and min(transpose) > 0 and elements % prod(transpose) == 0
        )
        if transpose and (casts or not divides):
            reason = "must be the sizes of a tile that divides the transfer, which cannot also cast"
            yield Violation("D6", "transpose", str(list(transpose)), reason)


def _side_violations(name: str, side: Side, by_element: bool) -> Violations:
    if min(side.counts, default=1) < 1 or len(side.counts) != len(side.steps):
        reason = "must hold a positive count for each step"
        yield Violation("D1", f"{name}_num_elem", str(list(side.counts)), reason)
    if not 0 < side.run <= MAX_RUN:
        yield Violation("D1", f"{name}_elem_size", str(side.run), f"must be 1 to {MAX_RUN}")
    if by_element:
        size = TAG_SIZES[side.dtype]
        steps = [step for step, count in zip(side.steps, side.counts, strict=False) if count > 1]
        if any(number % size for number in (side.offset, side.run, *steps)):
            address = show_variable(side.variable, side.offset)
            reason = f"needs its address, run and steps aligned to its {size}-byte elements"
            yield Violation("D1", f"{name}_start_addr", address, reason)


def direct(i: Decoded, b: Bundle) -> Violations:
    is_ranked = i.dma_configs & _PRIORITY_MASK <= MAX_PRIORITY
    yield from b.require("H3", "dma_configs", is_ranked, f"takes a priority up to {MAX_PRIORITY}")
    for side in ("src", "dst"):
        yield from addr8_violations(b, f"{side}_start_addr")
        bound = f"{side}_bound_reg"
        clean = not i[bound] or bool(i[bound] & Bound.enabled)
        yield from b.require("D3", bound, clean, "must be zero unless it is enabled")
    is_shaped = marker_of(i.src_start_addr | i.dst_start_addr) & SHAPED_MARKER
    for violation in transfer_violations(transfers.direct_transfer(i)):
        if not (is_shaped and violation.rule == "D1"):
            yield violation


def extension(i: Decoded, b: Bundle) -> Violations:
    has_mode = bool(Indexing.of(i.flags).sides)
    yield from b.require("H3", "flags", has_mode, "must gather, scatter or do both")
    for field in ("src_idx_start_addr", "dst_idx_start_addr"):
        place = place_of(i[field])
        is_legal = place is not None and place[:2] == (Memory.SBUF, 0) and place.offset % 4 == 0
        yield from b.require("D5", field, is_legal, "must be a word of SBUF's partition 0")


def _indirect(dma: Bundle, extension: Bundle) -> Violations:
    yield from extension.among("D5", "idx_num_active_channels", [transfers.INDEX_CHANNELS])
    sides, _, dimensions = Indexing.of(extension.instruction.flags)
    for side in sides:
        is_innermost = dimensions[side == "dst"] == 0
        yield from extension.require("D5", "flags", is_innermost, "must index dimension X")
        counts = f"{side}_num_elem"
        fits = dma.instruction[counts][0] <= MAX_INDICES
        yield from dma.require("D5", counts, fits, f"takes at most {MAX_INDICES} indices")


def _transpose(dma: Bundle, extension: Bundle) -> Violations:
    yield from _transposed_data(dma, "D6", sizes=(2, 4))
    yield from extension.among("D6", "tile_rows", [_TILE_ROWS])
    columns = _TILE_ROW_BYTES // TAG_SIZES.get(dma.instruction.in_dtype, 1)
    yield from extension.among("D6", "tile_cols", range(1, columns + 1), f"1 to {columns}")


def _gather_transpose(dma: Bundle, extension: Bundle) -> Violations:
    yield from _transposed_data(dma, "D7", sizes=(2,))
    runs = range(2, _TILE_ROW_BYTES + 1, 2)
    yield from dma.among("D7", "dst_elem_size", runs, f"even, and 2 to {_TILE_ROW_BYTES}")
    rows = dma.instruction.src_num_elem[1]
    is_tiled = dma.instruction.dst_num_elem[0] == rows and rows % _TILE_ROWS == 0
    reason = f"must start with the source's outer count, a multiple of {_TILE_ROWS}"
    yield from dma.require("D7", "dst_num_elem", is_tiled, reason)
    yield from extension.among("D7", "idx_num_active_channels", [transfers.INDEX_CHANNELS])
    gathers_rows = Indexing.of(extension.instruction.flags).dimensions[0] == 1
    yield from extension.require("D7", "flags", gathers_rows, "must gather dimension Y")


def _transposed_data(dma: Bundle, rule: str, sizes: tuple[int, ...]) -> Violations:
    is_sized = TAG_SIZES.get(dma.instruction.in_dtype) in sizes
    yield from dma.require(rule, "in_dtype", is_sized, f"must be {one_of(sizes)} bytes wide")
    yield from dma.equal(rule, "out_dtype", "in_dtype")
    dst = transfers.direct_transfer(dma.instruction).dst
    steps = [step for step, count in zip(dst.steps, dst.counts, strict=True) if count > 1]
    for field, numbers in (("dst_start_addr", [dst.offset]), ("dst_step_elem", steps)):
        is_aligned = not any(number % TRANSPOSE_ALIGN for number in numbers)
        yield from dma.require(rule, field, is_aligned, f"must align to {TRANSPOSE_ALIGN} bytes")


PAIR_RULES: dict[int, Callable[[Bundle, Bundle], Violations]] = {
    DgeOp.indirect: _indirect,
    DgeOp.transpose: _transpose,
    DgeOp.gather_transpose: _gather_transpose,
}
