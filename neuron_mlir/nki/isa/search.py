"""Searches."""

from neuron_mlir.dialects import nki
from neuron_mlir.dialects.neuron.attributes import flag, immediate
from neuron_mlir.tracing.operands import number, optional_ref, refs, whole
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import NkiInstruction, emit

__all__ = [
    "max8",
    "nc_find_index8",
    "nc_match_replace8",
    "nonzero_with_count",
    "sequence_bounds",
    "topk",
]


def max8(dst: NkiTensor, src: NkiTensor, name: str | None = None) -> NkiInstruction:
    """dst = the eight largest elements, largest first."""
    return emit(nki.Max8Op, **refs(dst=dst, src=src))


def nc_find_index8(
    dst: NkiTensor, data: NkiTensor, vals: NkiTensor, name: str | None = None
) -> NkiInstruction:
    """dst = where each of eight values first occurs, or all ones. Repeats take later places."""
    return emit(nki.FindIndex8Op, **refs(dst=dst, data=data, vals=vals))


def nc_match_replace8(
    dst: NkiTensor,
    data: NkiTensor,
    vals: NkiTensor,
    imm: float,
    dst_idx: NkiTensor | None = None,
    name: str | None = None,
) -> NkiInstruction:
    """dst = data with imm for one occurrence of each of eight values. dst_idx takes the places."""
    return emit(
        nki.MatchReplace8Op,
        **refs(dst=dst, data=data, vals=vals),
        imm=immediate(float(number(imm, "imm"))),
        dst_idx=optional_ref(dst_idx, "dst_idx"),
    )


def nonzero_with_count(
    dst: NkiTensor,
    src: NkiTensor,
    index_offset: int = 0,
    padding_val: int = -1,
    name: str | None = None,
) -> NkiInstruction:
    """In every 16th partition, dst = the indices of the nonzeros, padding, and last their count."""
    return emit(
        nki.NonzeroWithCountOp,
        **refs(dst=dst, src=src),
        index_offset=whole(index_offset, "index_offset"),
        padding_val=whole(padding_val, "padding_val"),
    )


def sequence_bounds(
    dst: NkiTensor, segment_ids: NkiTensor, name: str | None = None
) -> NkiInstruction:
    """dst[0, 0] and dst[0, 1] = where each element's segment starts and ends. Id 0 is padding."""
    return emit(nki.SequenceBoundsOp, **refs(dst=dst, segment_ids=segment_ids))


def topk(
    val_dst: NkiTensor,
    idx_dst: NkiTensor,
    src: NkiTensor,
    n: int,
    name: str | None = None,
    sorted: bool = False,
) -> NkiInstruction:
    """The k largest of n elements, smallest first, and their indices; val_dst has k columns.

    Input and results alike run down each 16 partitions, column by column. With `sorted`, the
    largest comes first.
    """
    tiles = refs(val_dst=val_dst, idx_dst=idx_dst, src=src)
    return emit(nki.TopkOp, **tiles, n=whole(n, "n"), descending=flag(sorted))
