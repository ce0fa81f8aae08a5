"""What searches mean."""

from neuron_mlir.dialects.instructions.search import (
    FindIndex8,
    MatchReplace8,
    Max8,
    NonzeroWithCount,
    SequenceBounds,
    Topk,
)
from neuron_mlir.dialects.neuron.refs import Refs
from neuron_mlir.numerics import search
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.reference.meaning import means, operands
from neuron_mlir.reference.state import State


@means(Max8)
def _max8(op: Max8, refs: Refs, state: State) -> None:
    dst, src = operands(refs, state, "dst", "src")
    dst.store(search.max8(src, dst.dtype)[:, ::-1])


@means(FindIndex8)
def _find_index(op: FindIndex8, refs: Refs, state: State) -> None:
    dst, data, vals = operands(refs, state, "dst", "data", "vals")
    dst.store(search.indices(search.match(data, vals.floats()), dst.dtype))


@means(MatchReplace8)
def _match_replace(op: MatchReplace8, refs: Refs, state: State) -> None:
    dst, data, vals = operands(refs, state, "dst", "data", "vals")
    positions = search.match(data, vals.floats()[:, ::-1])[:, ::-1]
    dst.store(search.replace(data, positions, state.scalar(op.imm), dst.dtype))
    if "dst_idx" in refs:
        found = state.operand(refs["dst_idx"])
        found.store(search.indices(positions, found.dtype))


@means(NonzeroWithCount)
def _nonzero(op: NonzeroWithCount, refs: Refs, state: State) -> None:
    dst, src = operands(refs, state, "dst", "src")
    offset, padding = (state.scalar(n, DType.int32) for n in (op.index_offset, op.padding_val))
    group = state.arch.core.pool.partitions_per_core
    dst.update(search.nonzero_with_count(src, offset, padding, group))


@means(SequenceBounds)
def _sequence_bounds(op: SequenceBounds, refs: Refs, state: State) -> None:
    dst, segments = operands(refs, state, "dst", "segment_ids")
    dst.store(search.sequence_bounds(segments, dst.dtype))


@means(Topk)
def _topk(op: Topk, refs: Refs, state: State) -> None:
    *destinations, src = operands(refs, state, "val_dst", "idx_dst", "src")
    k, group = refs["val_dst"].pattern.elements, state.arch.core.pool.partitions_per_core
    results = search.topk(src, op.n.value.data, k, group, descending=op.descending is not None)
    for dst, result in zip(destinations, results, strict=True):
        dst.update(result)
