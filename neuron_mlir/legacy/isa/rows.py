"""Instructions that take a whole row, or a whole column, at a time."""

from typing import Any

from neuron_mlir.legacy import boxes, moves
from neuron_mlir.legacy.dtypes import dtype_or
from neuron_mlir.legacy.isa.frames import Frame
from neuron_mlir.legacy.results import issued, operation, operator_of, produce, tile
from neuron_mlir.legacy.tensors import Tensor
from neuron_mlir.nki import isa
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.numerics.search import KEYS
from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import current_target
from neuron_mlir.tracing.views import whole_number

__all__ = [
    "bn_aggr",
    "bn_stats",
    "local_gather",
    "max8",
    "nc_find_index8",
    "nc_match_replace8",
    "sequence_bounds",
    "tensor_partition_reduce",
]


def _by_row(instruction: Any, frame: Frame, free: tuple[int, ...], dtype: Any) -> Tensor:
    return frame.result_by_row(lambda dst: instruction(dst, *frame.sources()), free, dtype, None)


def _with_rows(frame: Frame, value: Any, role: str) -> list[NkiTensor]:
    return moves.side_by_side(*frame.sources(), moves.source(frame.rows(value, role).read()))


@operation
def bn_stats(data: Any, *, mask: Any = None, dtype: Any = None) -> Tensor:
    """Six numbers from which `bn_aggr` gets the mean and variance of up to 512 elements."""
    return _by_row(isa.bn_stats, Frame(mask, data=data), (6,), dtype)


@operation
def bn_aggr(data: Any, *, mask: Any = None, dtype: Any = None) -> Tensor:
    """The mean and the variance, from any number of `bn_stats` results."""
    return _by_row(isa.bn_aggr, Frame(mask, data=data), (2,), dtype)


@operation
def max8(*, src: Any, mask: Any = None, dtype: Any = None) -> Tensor:
    """The eight largest elements of each partition, largest first."""
    return _by_row(isa.max8, Frame(mask, src=src), (KEYS,), dtype)


@operation
def sequence_bounds(*, segment_ids: Any, dtype: Any = None) -> Tensor:
    """result[0, 0] and result[0, 1] are where each element's segment starts and ends."""
    frame = Frame(None, segment_ids=segment_ids)
    return _by_row(isa.sequence_bounds, frame, (2, *frame.shape[1:]), dtype)


@operation
def nc_find_index8(*, data: Any, vals: Any, mask: Any = None, dtype: Any = None) -> Tensor:
    """Where each of eight values first occurs, among the elements that the mask leaves."""
    frame = Frame(mask, data=data)

    def write(dst: NkiTensor) -> None:
        x, keys = _with_rows(frame, vals, "vals")
        isa.nc_find_index8(dst, x, keys)

    return frame.result_by_row(write, (KEYS,), dtype, DType.uint32)


@operation
def nc_match_replace8(
    *, data: Any, vals: Any, imm: Any, dst_idx: Any = None, mask: Any = None, dtype: Any = None
) -> Tensor:
    """data with `imm` for one occurrence of each of eight values. `dst_idx` takes the places."""
    frame = Frame(mask, data=data)

    def write(dst: NkiTensor) -> None:
        x, keys = _with_rows(frame, vals, "vals")
        with frame.writing(dst_idx, "dst_idx") as places:
            isa.nc_match_replace8(dst, x, keys, imm, places)

    return frame.result(write, dtype)


@operation
def local_gather(
    src_buffer: Any,
    index: Any,
    num_elem_per_idx: int = 1,
    num_valid_indices: int | None = None,
    *,
    mask: Any = None,
) -> Tensor:
    """Gather runs of src_buffer. Every 16 partitions share the offsets in their rows of index."""
    frame, index = Frame(mask, src_buffer=src_buffer), tile(index, "index")
    group = current_target().core.pool.partitions_per_core
    run, listed = whole_number(num_elem_per_idx, "num_elem_per_idx"), index.size // len(index)
    count = group * listed if num_valid_indices is None else num_valid_indices
    runs = (listed, group) if count == group * listed else (whole_number(count, "the count"),)

    def write(dst: NkiTensor) -> None:
        x, offsets = map(moves.in_sbuf, _with_rows(frame, index, "index"))
        isa.local_gather(dst, x, offsets, run, count)

    return frame.result_by_row(write, (*runs, run), None, None)


@operation
def tensor_partition_reduce(op: Any, data: Any, *, mask: Any = None, dtype: Any = None) -> Tensor:
    """Fold the partitions that the mask leaves into one."""
    frame, operator = Frame(mask, data=data), operator_of(op)
    box, element = (range(bool(frame)), *frame.box[1:]), dtype_or(dtype, frame.main[0].element)

    def compute() -> NkiTensor:
        x = moves.in_sbuf(*frame.sources())
        return issued(isa.tensor_partition_reduce, boxes.shape_of(box), element, operator, x)

    return produce((1, *frame.shape[1:]), box, element, compute)
