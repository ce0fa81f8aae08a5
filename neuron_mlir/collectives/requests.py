"""What a program asks of a group of ranks."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from itertools import groupby

from neuron_mlir.diagnostics import Error
from neuron_mlir.numerics.alu import AluOp
from neuron_mlir.numerics.dtypes import DType

Ranks = tuple[int, ...]


class OpType(IntEnum):
    """The runtime's `enc_op_type`, under the names of `nki.collectives` where it has one."""

    all_gather = 0
    all_reduce = 1
    broadcast = 2
    reduce = 3
    reduce_scatter = 4
    send = 5
    recv = 6
    all_to_all = 7
    permute = 8
    permute_reduce = 9
    permute_implicit = 10
    permute_implicit_reduce = 11
    all_to_all_v = 12
    invalid = 13


REFUSED = (OpType.broadcast, OpType.reduce, OpType.permute_reduce, OpType.invalid)
PHASED = (OpType.all_gather, OpType.all_reduce, OpType.reduce_scatter)
"""Made of a reduce-scatter, an all-gather or both. Only these have a choice of algorithms."""
ALL_TO_ALL = (OpType.all_to_all, OpType.all_to_all_v)
IMPLICIT = (OpType.permute_implicit, OpType.permute_implicit_reduce)


def require_supported(op: OpType) -> None:
    if op in REFUSED:
        raise Error(f"the runtime does not support {op.name} (op type {op.value})", "unsupported")


def input_size(size: int, rank_n: int, op: OpType) -> int:
    require_supported(op)
    return size * rank_n if op is OpType.reduce_scatter else size


def output_size(size: int, rank_n: int, op: OpType) -> int:
    require_supported(op)
    return size * rank_n if op is OpType.all_gather else size


@dataclass(frozen=True)
class Request:
    """One op of one group. All its members must ask for the same."""

    op: OpType
    members: Ranks
    """In the group's order, which is that of the shares."""
    size: int
    """In elements: one rank's share for an all-gather or a reduce-scatter, else the tensor."""
    dtype: DType
    reduction: AluOp = AluOp.add
    pairs: tuple[Ranks, ...] = ()
    """Each (source, target) of a permute, a send or a receive."""
    channel: int = 0
    """The ring of an implicit permute."""
    in_sbuf: bool = False
    is_gather: bool = False
    """Whether an all_to_all_v stands for an all_gather_v."""
    rows: int = 1
    """More than one if an all-gather lays its shares side by side."""

    @property
    def input_size(self) -> int:
        return input_size(self.size, len(self.members), self.op)

    @property
    def output_size(self) -> int:
        return output_size(self.size, len(self.members), self.op)

    @property
    def nbytes(self) -> int:
        """Of the larger side, which is what the gates measure."""
        return max(self.input_size, self.output_size) * self.dtype.size

    def __str__(self) -> str:
        name = "all_gather_v" if self.is_gather else self.op.name
        reduction = f" ({self.reduction})" * ("reduce" in name)
        text = f"{name}{reduction} of {self.input_size} {self.dtype}"
        text += " in SBUF" * self.in_sbuf + f" on channel {self.channel}" * (self.op in IMPLICIT)
        text += f", along dimension 1 of {self.rows} partitions" * (self.rows > 1)
        return text + f" along {list(self.pairs)}" * bool(self.pairs)


def show_ranks(ranks: Iterable[int]) -> str:
    """`rank 3`, or `ranks 0-3, 8`"""
    ranks = list(ranks)
    runs = ([r for _, r in run] for _, run in groupby(enumerate(ranks), lambda p: p[1] - p[0]))
    spans = (f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"rank{'s' * (len(ranks) != 1)} {', '.join(spans)}"
