"""The bundles of GpSimd's gathers."""

from neuron_mlir.arch import Arch
from neuron_mlir.chip.gathers import GATHER, INDIRECT_COPY, POOL_BUFFER_LOAD
from neuron_mlir.dialects import bir
from neuron_mlir.passes.bir.bundles.compute import source_only, unary
from neuron_mlir.passes.bir.bundles.operands import (
    Bundles,
    Refs,
    dense_address,
    descriptor,
    encodes,
)
from neuron_mlir.wire.addresses import AddressMode, with_mode
from neuron_mlir.wire.enums import GatherMiss, input_tag


@encodes(bir.GatherOp)
def _gather(op: bir.GatherOp, refs: Refs, arch: Arch) -> Bundles:
    part = {"start_index": op.start, "mask": arch.core.pool.gather_buffer_elements - 1}
    fields = unary(op, refs, "indices", moves_bits=True) | {
        "in_dtype": input_tag(refs["indices"].dtype.bits),
        "miss": GatherMiss.skip if op.start else GatherMiss.immediate,
        "free_pool_buffer": 1,
    }
    return [
        (POOL_BUFFER_LOAD, source_only(op, refs, "data") | part),
        (GATHER, fields),
    ]


@encodes(bir.IndirectCopyOp)
def _indirect_copy(op: bir.IndirectCopyOp, refs: Refs, arch: Arch) -> Bundles:
    dst = refs["dst"]
    fields = {
        "index_addr": with_mode(AddressMode.INDIRECT, dense_address(op, refs, "index")),
        "data_addr": dense_address(op, refs, "src_buffer"),
        "count": dst.pattern.elements // op.run,
        "elems_per_index": op.run,
        "src_buffer_size": refs["src_buffer"].pattern.elements,
        "dst": descriptor(op, refs, "dst"),
        "in_dtype": input_tag(dst.dtype),
        "out_dtype": input_tag(dst.dtype),
        "num_active_channels": dst.pattern.partitions,
    }
    return [(INDIRECT_COPY, fields)]
