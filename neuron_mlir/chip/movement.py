"""Copies, fills, shuffles and transposes within a core."""

import numpy as np

from neuron_mlir.arch import ARCHS, EngineType, Feature
from neuron_mlir.chip.parts import (
    GPSIMD,
    NO_REDUCTION,
    QUADRANT,
    SCALAR,
    VECTOR,
    WHOLE_QUADRANTS,
    whole_blocks,
)
from neuron_mlir.diagnostics import Error
from neuron_mlir.machine.core import Complete, Core, Issue, pipelined, unsupported
from neuron_mlir.numerics import operations
from neuron_mlir.numerics.casts import from_float
from neuron_mlir.numerics.operations import KEEP_LANE
from neuron_mlir.timing.compute_costs import HALVES, Datapath, Work, each, guess, one_input
from neuron_mlir.timing.cost import Cost
from neuron_mlir.wire.enums import Source
from neuron_mlir.wire.fields import U8, Array, Field
from neuron_mlir.wire.formats import D4_MR, S4D4_TR, with_header
from neuron_mlir.wire.opcode import Bundle, Decoded, Limits, Violations
from neuron_mlir.wire.rules.descriptors import INPUT_TAGS, immediate_violations

_UNMASKED = Limits("V5", mask_enable=0)
_BIT_FOR_BIT = Limits("V5", out_dtype="in_dtype")


def _check_engine(i: Decoded, b: Bundle) -> Violations:
    if b.engine is EngineType.ACTIVATION:
        allowed = ARCHS[b.generation].has(Feature.SCALAR_ENGINE_COPY)
        yield from b.require("H1", "src", allowed, "cannot be copied by this chip's Scalar engine")


def _run_copy(core: Core, i: Decoded) -> Issue:
    return pipelined(core.slot(i, "dst"), core.slot(i, "src").bits)


def _copy_cost(work: Work) -> Cost:
    is_measured = work.engine is EngineType.POOL and work.i.opcode is COPY
    cost = work.taking(work.elements) if is_measured else one_input(work)
    if all(access.memory for access in work.accesses):
        return cost
    pipeline = work.speeds.engines[work.engine]
    busy = max(cost.busy, (pipeline.opening + work.speeds.dynamic_copy_cycles) / pipeline.ghz)
    return cost._replace(busy=busy, pitch=busy)


COPY = Datapath(
    0x46, "copy", S4D4_TR, VECTOR + SCALAR + GPSIMD,
    "dst = src, bit for bit.",
    rules=(NO_REDUCTION, _UNMASKED, _BIT_FOR_BIT, _check_engine), run=_run_copy, cost=_copy_cost,
)  # fmt: skip


def _run_cast(core: Core, i: Decoded) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")
    return pipelined(dst, lambda: from_float(src.floats(), dst.dtype))


CAST = Datapath(
    0x47, "cast", S4D4_TR, VECTOR + SCALAR + GPSIMD,
    "dst = src, through float32.",
    rules=(NO_REDUCTION, _UNMASKED, _check_engine), run=_run_cast, cost=_copy_cost,
)  # fmt: skip


def _check_memset(i: Decoded, b: Bundle) -> Violations:
    yield from b.among("V8", "dtype", INPUT_TAGS)
    yield from immediate_violations(b, "V8", "set_value", Source.inline, i.dtype)


def _run_memset(core: Core, i: Decoded) -> Issue:
    dst = core.slot(i, "dst")
    return lambda: lambda: dst.fill(i.set_value)


def _memset_cost(work: Work) -> Cost:
    if work.engine is EngineType.POOL:
        return guess(work)
    is_packed = work.is_all(*HALVES) and not work.i.set_value
    rate = 2 if is_packed else work.speeds.vector_ports if work.is_in_sbuf else 1
    return work.taking(work.elements / rate)


MEMSET = Datapath(
    0x49, "memset", D4_MR, VECTOR + GPSIMD,
    "Fill dst with the bits set_value.",
    rules=(Limits("V8", serialization=0), _check_memset), run=_run_memset, cost=_memset_cost,
)  # fmt: skip

CTRL_IM = with_header("CTRL_IM", Field("mask", 32, Array(U8, 32)))


def _check_mask(i: Decoded, b: Bundle) -> Violations:
    legal = all(lane < 2 * QUADRANT or lane == KEEP_LANE for lane in i.mask)
    yield from b.require("V7", "mask", legal, f"takes lanes below {2 * QUADRANT}, or {KEEP_LANE}")


def _run_load_mask(core: Core, i: Decoded) -> Issue:
    if any(len(i.mask) <= lane != KEEP_LANE for lane in i.mask):
        raise unsupported("a mask that selects lanes outside the quadrant")

    def issue() -> None:
        core.lane_mask = i.mask

    return issue


LOAD_MASK_SELECT = Datapath(
    0x69, "load_mask_select", CTRL_IM, VECTOR,
    "Latch the lane mask that shuffles and masked transposes use.",
    rules=(_check_mask,), run=_run_load_mask, cost=each(1),
)  # fmt: skip


def _lane_mask(core: Core) -> tuple[int, ...]:
    if core.lane_mask is None:
        raise Error("this uses the lane mask, but none has been loaded", "undefined-state")
    return core.lane_mask


def _run_shuffle(core: Core, i: Decoded) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")

    def issue() -> Complete:
        rows, partitions = operations.shuffle(src, _lane_mask(core), dst.partitions)
        return lambda: dst.store(rows, partitions)

    return issue


STREAM_SHUFFLE = Datapath(
    0x6A, "stream_shuffle", S4D4_TR, VECTOR,
    "In each quadrant, lane i of dst takes lane mask[i] of src; 255 leaves it alone.",
    rules=(NO_REDUCTION, _UNMASKED, _BIT_FOR_BIT, Limits("V6",
           num_active_channels=WHOLE_QUADRANTS)),
    run=_run_shuffle, cost=each(1),
)  # fmt: skip


def _run_transpose(core: Core, i: Decoded) -> Issue:
    src, dst = core.slot(i, "src"), core.slot(i, "dst")

    def issue() -> Complete:
        blocks = operations.transpose_blocks(src, core.model.partitions_per_quadrant, i.dst.size)
        mask = _lane_mask(core) if i.mask_enable else (0,)
        lanes = np.flatnonzero(np.resize(mask, dst.partitions) != KEEP_LANE)
        return lambda: dst.store(blocks[lanes, : i.dst.size], lanes)

    return issue


STREAM_TRANSPOSE = Datapath(
    0x6B, "stream_transpose", S4D4_TR, VECTOR,
    "Transpose each 32 x 32 block where it lies; with mask_enable, skip lanes masked 255.",
    rules=(NO_REDUCTION, Limits("V5", mask_enable=(0, 1)), _BIT_FOR_BIT, whole_blocks("V6")),
    run=_run_transpose, cost=each(1), resizes=True,
)  # fmt: skip
