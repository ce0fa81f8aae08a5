"""The U rules: GpSimd's gathers."""

from neuron_mlir.arch import COMMON
from neuron_mlir.wire import opcodes
from neuron_mlir.wire.addresses import Form, form_of, without_form
from neuron_mlir.wire.codec import Instruction
from neuron_mlir.wire.enums import Source, Tag
from neuron_mlir.wire.rules.base import Bundle, Violations, rule_for
from neuron_mlir.wire.rules.descriptors import immediate_violations, pointer_violations

LOCAL_RUNS = (1, 2, 4, 8, 16, 32)
LOCAL_COUNTS = range(1, 4096 + 1)
LOCAL_INDEX_TAG = Tag.uint16


@rule_for(opcodes.POOL_BUFFER_LOAD)
def _load(i: Instruction, b: Bundle) -> Violations:
    capacity = COMMON.pool.gather_buffer_elements
    yield from b.holds("U1", "src", range(1, capacity + 1))
    is_low_bits = i.mask < capacity and not i.mask & i.mask + 1
    yield from b.require("U1", "mask", is_low_bits, f"must be low bits, below {capacity}")
    yield from b.require("U1", "start_index", not i.start_index & i.mask, "overlaps the mask")


@rule_for(opcodes.GATHER)
def _gather(i: Instruction, b: Bundle) -> Violations:
    yield from b.among("U2", "in_dtype", [Tag.uint8, Tag.uint16, Tag.uint32])
    yield from b.among("U2", "free_pool_buffer", [0, 1])
    yield from immediate_violations(b, "U2", "immediate", Source.inline, i.out_dtype)


@rule_for(opcodes.INDIRECT_COPY)
def _indirect_copy(i: Instruction, b: Bundle) -> Violations:
    yield from whole_cores(b, "U3")
    yield from b.equal("U3", "out_dtype", "in_dtype")
    yield from b.among("U3", "elems_per_index", LOCAL_RUNS)
    yield from b.among("U3", "count", LOCAL_COUNTS, f"1 to {LOCAL_COUNTS[-1]}")
    yield from b.require("U3", "src_buffer_size", i.src_buffer_size > 1, "must be at least 2")
    yield from b.holds("G3", "dst", i.count * i.elems_per_index)
    is_marked = form_of(i.index_addr) == Form.INDIRECT
    yield from b.require("U3", "index_addr", is_marked, "must carry the indirect marker")
    yield from pointer_violations(
        b, "U3", "index_addr", without_form(i.index_addr), LOCAL_INDEX_TAG
    )
    yield from pointer_violations(b, "U3", "data_addr", i.data_addr, i.in_dtype)


def whole_cores(b: Bundle, rule: str) -> Violations:
    group = COMMON.pool.partitions_per_core
    is_whole = b.instruction.num_active_channels % group == 0
    yield from b.require(rule, "num_active_channels", is_whole, f"must be a multiple of {group}")
