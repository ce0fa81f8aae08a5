"""Walking a dense tensor in HBM a tile at a time."""

from math import gcd

from neuron_mlir.tracing.tensor import NkiTensor
from neuron_mlir.tracing.trace import current_target

_ROW = 512  # elements: long enough for DMA to be efficient, short enough to find room


def row_length(x: NkiTensor) -> int:
    return gcd(x.size, _ROW)


def by_tile(x: NkiTensor) -> list[NkiTensor]:
    """The tensor, in pieces that each fit a tile."""
    rows, most = x.reshape((-1, row_length(x))), current_target().core.statebuf.num_partitions
    return [rows[top : min(top + most, len(rows))] for top in range(0, len(rows), most)]
