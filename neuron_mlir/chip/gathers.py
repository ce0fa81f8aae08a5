"""GpSimd's gathers."""

from functools import partial

from neuron_mlir.arch import COMMON
from neuron_mlir.chip.parts import GPSIMD, whole_cores
from neuron_mlir.diagnostics import Error
from neuron_mlir.machine.core import Complete, Core, Issue, latched, pipelined
from neuron_mlir.numerics import gathers
from neuron_mlir.numerics.casts import Bits
from neuron_mlir.numerics.operand import Operand, index_columns
from neuron_mlir.timing.compute_costs import Datapath, guess
from neuron_mlir.wire import formats
from neuron_mlir.wire.addresses import AddressMode, mode_of, without_mode
from neuron_mlir.wire.descriptors import Tensor
from neuron_mlir.wire.enums import GatherMiss, Source, Tag
from neuron_mlir.wire.fields import U16, U32, Addr4, Choice, Field
from neuron_mlir.wire.opcode import Bundle, Decoded, Limits, Violations
from neuron_mlir.wire.rules.descriptors import immediate_violations, pointer_violations

LOCAL_RUNS = (1, 2, 4, 8, 16, 32)
LOCAL_COUNTS = range(1, 4096 + 1)
LOCAL_INDEX_TAG = Tag.uint16

S4_PB = formats.with_header(
    "S4_PB",
    formats.source_field(12, 4, "dtype"),
    *formats.ONE_TYPE,
    Field("start_index", 40, U32),
    Field("mask", 44, formats.IMMEDIATE),
)


def _check_load(i: Decoded, b: Bundle) -> Violations:
    capacity = COMMON.pool.gather_buffer_elements
    yield from b.holds("U1", "src", range(1, capacity + 1))
    is_low_bits = i.mask < capacity and not i.mask & i.mask + 1
    yield from b.require("U1", "mask", is_low_bits, f"must be low bits, below {capacity}")
    yield from b.require("U1", "start_index", not i.start_index & i.mask, "overlaps the mask")


def _run_load(core: Core, i: Decoded) -> Issue:
    src = core.slot(i, "src")

    def issue() -> None:
        core.pool_buffer = src.bits()[:, : i.mask + 1], i.start_index

    return issue


POOL_BUFFER_LOAD = Datapath(
    0x67, "pool_buffer_load", S4_PB, GPSIMD,
    "Latch src, to serve the indices that equal start_index but for the bits of mask.",
    rules=(_check_load,), run=_run_load, cost=guess, resizes=True,
)  # fmt: skip

S4D4_GT = formats.with_header(
    "S4D4_GT",
    formats.source_field(12, 4),
    *formats.TYPED,
    Field("miss", 36, Choice(GatherMiss)),
    Field("free_pool_buffer", 37),
    Field("immediate", 40, formats.IMMEDIATE),
    formats.result_field(44, 4),
)


def _check_gather(i: Decoded, b: Bundle) -> Violations:
    yield from b.among("U2", "in_dtype", [Tag.uint8, Tag.uint16, Tag.uint32])
    yield from immediate_violations(b, "U2", "immediate", Source.inline, i.out_dtype)


def _run_gather(core: Core, i: Decoded) -> Issue:
    indices, dst = core.slot(i, "src"), core.slot(i, "dst")

    def issue() -> Complete:
        held, first = core.pool_buffer or (None, 0)
        rows = latched(held, dst.partitions, "elements to gather")
        if rows.itemsize != dst.dtype.size:
            message = (
                f"this gathers {dst.dtype}, but the buffer holds {rows.itemsize}-byte elements"
            )
            raise Error(message, "bad-dtype")
        if i.free_pool_buffer:
            core.pool_buffer = None
        gathered = gathers.gather(rows, offsets := indices.bits(), first)
        core.note_gather(offsets, gathered.mask, is_continued=i.miss == GatherMiss.skip)
        if i.miss == GatherMiss.skip:
            return partial(dst.update, gathered)
        return partial(dst.store, gathers.or_else(gathered, i.immediate))

    return issue


GATHER = Datapath(
    0x68, "gather", S4D4_GT, GPSIMD,
    "dst = the latched elements that src indexes. A miss writes immediate, or nothing.",
    rules=(Limits("U2", free_pool_buffer=[0, 1]), _check_gather), run=_run_gather, cost=guess,
)  # fmt: skip

S4D4_IC = formats.with_header(
    "S4D4_IC",
    Field("index_addr", 12, Addr4()),
    Field("data_addr", 16, Addr4()),
    Field("count", 20, U16),
    *formats.TYPED,
    Field("elems_per_index", 35),
    Field("src_buffer_size", 38, U16),
    formats.result_field(44, 4),
)


def _check_indirect_copy(i: Decoded, b: Bundle) -> Violations:
    yield from whole_cores(b, "U3")
    yield from b.require("U3", "src_buffer_size", i.src_buffer_size > 1, "must be at least 2")
    yield from b.holds("G3", "dst", i.count * i.elems_per_index)
    is_marked = mode_of(i.index_addr) == AddressMode.INDIRECT
    yield from b.require("U3", "index_addr", is_marked, "must carry the indirect marker")
    yield from pointer_violations(
        b, "U3", "index_addr", without_mode(i.index_addr), LOCAL_INDEX_TAG
    )
    yield from pointer_violations(b, "U3", "data_addr", i.data_addr, i.in_dtype)


def _run_indirect_copy(core: Core, i: Decoded) -> Issue:
    def row(address: int, count: int, tag: int) -> Operand:
        return core.operand(i, Tensor(address, (1,), (count,)), core.dtype(tag), dst.partitions)

    dst, group = core.slot(i, "dst"), core.model.pool.partitions_per_core
    src = row(i.data_addr, i.src_buffer_size, i.in_dtype)
    index = row(without_mode(i.index_addr), index_columns(i.count, group), LOCAL_INDEX_TAG)

    def compute() -> Bits:
        offsets = gathers.local_offsets(index, i.count, i.elems_per_index, group)
        gathered = gathers.gather(src.bits(), offsets)
        core.note_gather(offsets, gathered.mask, is_continued=False)
        return gathers.or_else(gathered)

    return pipelined(dst, compute)


INDIRECT_COPY = Datapath(
    0xE7, "indirect_copy", S4D4_IC, GPSIMD,
    "dst = a run of the data at each of count indices, which every 16 partitions share.",
    rules=(Limits("U3", out_dtype="in_dtype", elems_per_index=LOCAL_RUNS,
           count=LOCAL_COUNTS), _check_indirect_copy),
    run=_run_indirect_copy, cost=guess,
)  # fmt: skip
