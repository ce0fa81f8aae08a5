"""Rules of searches."""

from neuron_mlir.arch import Arch
from neuron_mlir.chip.search import (
    DVE_READ_INDICES,
    GET_SEQUENCE_BOUNDS,
    NONZERO_WITH_COUNT,
    POSITION_TAGS,
    REPLACE_TAGS,
    WORD_TAGS,
    topk_results,
    topk_sizes,
)
from neuron_mlir.diagnostics import Error
from neuron_mlir.dialects import nki
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.search import SEARCH_SIZES
from neuron_mlir.passes.nki.rules.base import (
    Refs,
    require_dtype,
    require_opcode,
    require_size,
    require_tag,
    rule,
)
from neuron_mlir.wire.fields import I32


@rule(nki.Max8Op)
def _max8(op: nki.Max8Op, refs: Refs, arch: Arch) -> None:
    require_size(op, refs, "src", SEARCH_SIZES)


@rule(nki.FindIndex8Op)
def _find_index(op: nki.FindIndex8Op, refs: Refs, arch: Arch) -> None:
    require_size(op, refs, "data", SEARCH_SIZES)
    require_tag(refs, "dst", POSITION_TAGS)


@rule(nki.MatchReplace8Op)
def _match_replace(op: nki.MatchReplace8Op, refs: Refs, arch: Arch) -> None:
    searches = "dst_idx" in refs and arch.generation < DVE_READ_INDICES.generation
    require_size(op, refs, "data", SEARCH_SIZES if searches else range(1, SEARCH_SIZES.stop))
    for role in ("dst", "data"):
        require_tag(refs, role, REPLACE_TAGS)
    require_tag(refs, "dst_idx", POSITION_TAGS)


@rule(nki.NonzeroWithCountOp)
def _nonzero(op: nki.NonzeroWithCountOp, refs: Refs, arch: Arch) -> None:
    require_opcode(op, arch, NONZERO_WITH_COUNT)
    require_tag(refs, "src", WORD_TAGS)
    require_dtype(refs, "dst", (DType.int32,))
    for name, constant in (("index_offset", op.index_offset), ("padding_val", op.padding_val)):
        if not I32.low <= constant.value.data <= I32.high:
            raise Error(f"{name} is {constant.value.data}, which int32 cannot hold", "bad-argument")


@rule(nki.SequenceBoundsOp)
def _sequence_bounds(op: nki.SequenceBoundsOp, refs: Refs, arch: Arch) -> None:
    require_opcode(op, arch, GET_SEQUENCE_BOUNDS)
    for role in refs:
        require_tag(refs, role, WORD_TAGS)


@rule(nki.TopkOp)
def _topk(op: nki.TopkOp, refs: Refs, arch: Arch) -> None:
    for role in refs:
        require_dtype(refs, role, (DType.uint32 if role == "idx_dst" else DType.bfloat16,))
    columns, size = refs["src"].pattern.elements, op.n.value.data
    if size not in (sizes := topk_sizes(columns)):
        message = f"with {columns} columns of src, n is {sizes[0]} to {sizes[-1]}, not {size}"
        raise Error(message, "bad-argument")
    require_size(op, refs, "val_dst", topk_results(size))
