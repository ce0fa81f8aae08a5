"""The bundles of searches. The ops' `BACKWARDS` roles turn the engine's order into NKI's."""

from neuron_mlir.arch import Arch
from neuron_mlir.chip.search import (
    DVE_READ_INDICES,
    FIND_INDEX8,
    GET_SEQUENCE_BOUNDS,
    MATCH_REPLACE8,
    MATCH_VALUE_LOAD,
    MAX8,
    NONZERO_WITH_COUNT,
    TOPK,
)
from neuron_mlir.dialects import bir
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.passes.bir.bundles.compute import destination_only, source_only, unary
from neuron_mlir.passes.bir.bundles.operands import (
    Bundles,
    Refs,
    dense_address,
    descriptor,
    encodes,
    immediate_field,
    immediates,
)
from neuron_mlir.wire.descriptors import Tensor
from neuron_mlir.wire.enums import output_tag


@encodes(bir.Max8Op)
def _max8(op: bir.Max8Op, refs: Refs, arch: Arch) -> Bundles:
    return [(MAX8, unary(op, refs, "src"))]


@encodes(bir.FindIndex8Op)
def _find_index(op: bir.FindIndex8Op, refs: Refs, arch: Arch) -> Bundles:
    load = MATCH_VALUE_LOAD, source_only(op, refs, "vals")
    return [load, (FIND_INDEX8, unary(op, refs, "data"))]


@encodes(bir.MatchReplace8Op)
def _match_replace(op: bir.MatchReplace8Op, refs: Refs, arch: Arch) -> Bundles:
    load = MATCH_VALUE_LOAD, source_only(op, refs, "vals")
    _, value = immediate_field(op, refs, "imm")
    return [load, (MATCH_REPLACE8, unary(op, refs, "data") | {"immediate": value})]


@encodes(bir.ReadIndicesOp)
def _read_indices(op: bir.ReadIndicesOp, refs: Refs, arch: Arch) -> Bundles:
    return [(DVE_READ_INDICES, destination_only(op, refs, output_tag(refs["dst"].dtype)))]


@encodes(bir.NonzeroWithCountOp)
def _nonzero(op: bir.NonzeroWithCountOp, refs: Refs, arch: Arch) -> Bundles:
    fields = immediates(
        op, refs, DType.int32, index_offset="index_offset", padding_val="padding_val"
    )
    return [(NONZERO_WITH_COUNT, unary(op, refs, "src") | fields)]


@encodes(bir.SequenceBoundsOp)
def _sequence_bounds(op: bir.SequenceBoundsOp, refs: Refs, arch: Arch) -> Bundles:
    count = refs["segment_ids"].pattern.elements
    halves = Tensor(dense_address(op, refs, "dst"), (1, 1, count), (count, 1, 2))
    return [(GET_SEQUENCE_BOUNDS, unary(op, refs, "segment_ids") | {"dst": halves})]


@encodes(bir.TopkOp)
def _topk(op: bir.TopkOp, refs: Refs, arch: Arch) -> Bundles:
    fields = source_only(op, refs, "src", "in_dtype") | {
        "dst": descriptor(op, refs, "val_dst"),
        "out_dtype": output_tag(refs["val_dst"].dtype),
        "index_dst": descriptor(op, refs, "idx_dst"),
        "index_dtype": output_tag(refs["idx_dst"].dtype),
        "count": op.n.value.data,
        "descending": op.descending is not None,
    }
    return [(TOPK, fields)]
