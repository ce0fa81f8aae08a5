"""Rules of DMA transfers."""

from collections.abc import Sequence
from math import prod

from neuron_mlir.arch import Memory
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.addresses import Marker, marker_of, place_of, show_variable
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.enums import TAG_DTYPES, TAG_SIZES, DgeOp, Tag
from neuron_mlir.wire.formats import DTYPE
from neuron_mlir.wire.rules.base import Bundle, Violation, Violations, rule_for
from neuron_mlir.wire.transfers import MAX_RUN, Side, Transfer, direct_transfer

_BOUND_ENABLED = 0x80
_DGE_OP = opcodes.DMA_DIRECT2D.format.fields["dge_op"].offset
_MARKERS = frozenset(Marker)


def transfer_violations(transfer: Transfer) -> Violations:
    """The rules that direct and queued transfers share."""
    src, dst, transpose = transfer
    if src.dtype not in TAG_DTYPES or src.dtype == Tag.fp32r:
        yield Violation("D2", "in_dtype", DTYPE.show(src.dtype), "cannot be read by DMA")
    elif dst.dtype not in TAG_DTYPES:
        yield Violation("D2", "out_dtype", DTYPE.show(dst.dtype), "cannot be written by DMA")
    else:
        casts = src.dtype != dst.dtype
        yield from _side_violations("src", src, casts or bool(transpose))
        yield from _side_violations("dst", dst, casts or bool(transpose))
        elements = src.total_bytes // TAG_SIZES[src.dtype]
        wanted = src.total_bytes * TAG_SIZES[dst.dtype] // TAG_SIZES[src.dtype]
        if dst.total_bytes != wanted:
            reason = f"moves {dst.total_bytes} bytes, but the source yields {wanted}"
            yield Violation("D1", "dst_num_elem", str(list(dst.counts)), reason)
        divides = len(transpose) == 2 and min(transpose) > 0 and elements % prod(transpose) == 0
        if transpose and (casts or not divides):
            reason = "must be two sizes that divide the transfer, which cannot also cast"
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


@rule_for(opcodes.DMA_DIRECT2D, opcodes.DMAMEMCPY)
def _direct(i: Instruction, b: Bundle) -> Violations:
    for side in ("src", "dst"):
        address, bound = f"{side}_start_addr", f"{side}_bound_reg"
        known = marker_of(i[address]) in _MARKERS
        yield from b.require("H3", address, known, "has an undefined marker in its top byte")
        clean = not i[bound] or bool(i[bound] & _BOUND_ENABLED)
        yield from b.require("D3", bound, clean, "must be zero unless it is enabled")
    yield from transfer_violations(direct_transfer(i))


@rule_for(opcodes.DMA_EXTENSION)
def _extension(i: Instruction, b: Bundle) -> Violations:
    for field in ("src_idx_start_addr", "dst_idx_start_addr"):
        place = place_of(i[field])
        is_legal = place is not None and place[:2] == (Memory.SBUF, 0) and place.offset % 4 == 0
        yield from b.require("D5", field, is_legal, "must be a word of SBUF's partition 0")


def pairing_violations(stream: Sequence[bytes], index: int) -> Violations:
    """An extension directly follows each transfer that is not a plain one, and nothing else."""

    def needs_extension(at: int) -> bool:
        is_dma = at >= 0 and stream[at][0] == opcodes.DMA_DIRECT2D.code
        return is_dma and stream[at][_DGE_OP] != DgeOp.direct

    def is_extension(at: int) -> bool:
        return at < len(stream) and stream[at][0] == opcodes.DMA_EXTENSION.code

    if needs_extension(index) and not is_extension(index + 1):
        yield Violation("D4", "dge_op", str(stream[index][_DGE_OP]), "needs a dma_extension next")
    if is_extension(index) and not needs_extension(index - 1):
        yield Violation("D4", "opcode", "dma_extension", "must follow a DMA whose dge_op is set")
