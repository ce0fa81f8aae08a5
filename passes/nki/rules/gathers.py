"""Rules of GpSimd's gathers."""

from neuron_mlir.arch import Arch
from neuron_mlir.chip.gathers import LOCAL_COUNTS, LOCAL_INDEX_TAG
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.nki.rules.base import (
    Refs,
    require_dtype,
    require_size,
    require_tag,
    rule,
)
from neuron_mlir.wire.descriptors import MAX_COUNT


@rule(nki.GatherOp)
def _gather(op: nki.GatherOp, refs: Refs, arch: Arch) -> None:
    require_dtype(refs, "indices", (DType.uint32, DType.int32, DType.uint16, DType.uint8))


@rule(nki.LocalGatherOp)
def _local_gather(op: nki.LocalGatherOp, refs: Refs, arch: Arch) -> None:
    require_tag(refs, "index", [LOCAL_INDEX_TAG])
    require_size(op, refs, "src_buffer", range(2, MAX_COUNT + 1))
    if (count := refs["dst"].pattern.elements // op.run) not in LOCAL_COUNTS:
        message = f"{op.name} takes up to {LOCAL_COUNTS[-1]} indices, not {count}"
        raise Error(f"{message}; nisa.nc_n_gather has no such limit", "tile-too-large")
