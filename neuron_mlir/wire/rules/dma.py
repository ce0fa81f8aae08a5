"""Rules of DMA transfers."""

from neuron_mlir.wire import opcodes
from neuron_mlir.wire.addresses import Marker, marker_of, show_variable
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.enums import TAG_DTYPES, TAG_SIZES, Tag
from neuron_mlir.wire.formats import DTYPE
from neuron_mlir.wire.rules.base import Bundle, Violation, Violations, rule_for
from neuron_mlir.wire.transfers import MAX_RUN, Side, Transfer, direct_transfer

_BOUND_ENABLED = 0x80
_MARKERS = frozenset(Marker)


def transfer_violations(transfer: Transfer) -> Violations:
    """The rules that direct and queued transfers share."""
    src, dst = transfer
    if src.dtype not in TAG_DTYPES or src.dtype == Tag.fp32r:
        yield Violation("D2", "in_dtype", DTYPE.show(src.dtype), "cannot be read by DMA")
    elif dst.dtype not in TAG_DTYPES:
        yield Violation("D2", "out_dtype", DTYPE.show(dst.dtype), "cannot be written by DMA")
    else:
        casts = src.dtype != dst.dtype
        yield from _side_violations("src", src, casts)
        yield from _side_violations("dst", dst, casts)
        wanted = src.total_bytes * TAG_SIZES[dst.dtype] // TAG_SIZES[src.dtype]
        if dst.total_bytes != wanted:
            reason = f"moves {dst.total_bytes} bytes, but the source yields {wanted}"
            yield Violation("D1", "dst_num_elem", str(list(dst.counts)), reason)


def _side_violations(name: str, side: Side, casts: bool) -> Violations:
    if min(side.counts, default=1) < 1 or len(side.counts) != len(side.steps):
        reason = "must hold a positive count for each step"
        yield Violation("D1", f"{name}_num_elem", str(list(side.counts)), reason)
    if not 0 < side.run <= MAX_RUN:
        yield Violation("D1", f"{name}_elem_size", str(side.run), f"must be 1 to {MAX_RUN}")
    if casts:
        size = TAG_SIZES[side.dtype]
        steps = [step for step, count in zip(side.steps, side.counts, strict=False) if count > 1]
        if any(number % size for number in (side.offset, side.run, *steps)):
            address = show_variable(side.variable, side.offset)
            reason = f"needs its address, run and steps aligned to {size} bytes for a cast"
            yield Violation("D1", f"{name}_start_addr", address, reason)


@rule_for(opcodes.DMA_DIRECT2D)
def _direct(i: Instruction, b: Bundle) -> Violations:
    for side in ("src", "dst"):
        address, bound = f"{side}_start_addr", f"{side}_bound_reg"
        known = marker_of(i[address]) in _MARKERS
        yield from b.require("H3", address, known, "has an undefined marker in its top byte")
        clean = not i[bound] or bool(i[bound] & _BOUND_ENABLED)
        yield from b.require("D3", bound, clean, "must be zero unless it is enabled")
    yield from transfer_violations(direct_transfer(i))
