"""The check that refuses to load ranks whose programs disagree on a group's collectives."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from neuron_mlir.collectives.context import Context
from neuron_mlir.collectives.requests import Ranks, show_ranks
from neuron_mlir.diagnostics import Error
from neuron_mlir.sources import Stack

_MOST_NOTES = 16


class _Line(NamedTuple):
    members: Ranks
    signed: str
    text: str
    source: Stack


class Signature(NamedTuple):
    """What one core tells the other ranks: digests to compare, and lines to explain them."""

    digests: dict[Ranks, str]
    lines: list[_Line]

    @staticmethod
    def of(context: Context) -> "Signature":
        ops = context.all_posted_ops
        lines = [_Line(op.comm.members, op.signed, str(op), op.op.source) for op in ops]
        return Signature(context.digests(), lines)

    def lines_of(self, members: Ranks) -> list[_Line]:
        return [line for line in self.lines if line.members == members]


def require_agreement(signatures: Mapping[int, Sequence[Signature]]) -> None:
    """`signatures` has one for each core of each rank."""
    if len(core_counts := set(map(len, signatures.values()))) > 1:
        raise Error("the ranks' programs must all have one core, or all two", "unmatched-ranks")
    for core, cores in enumerate(zip(*signatures.values(), strict=True)):
        by_rank = dict(zip(signatures, cores, strict=True))
        for members in dict.fromkeys(ranks for own in cores for ranks in own.digests):
            if len({by_rank[rank].digests.get(members) for rank in members}) > 1:
                raise _disagreement(members, by_rank, f" on core {core}" * (core_counts != {1}))


def _disagreement(members: Ranks, by_rank: Mapping[int, Signature], where: str) -> Error:
    lines = {rank: by_rank[rank].lines_of(members) for rank in members}
    number = next(
        n
        for n in range(max(map(len, lines.values())))
        if len({own[n].signed if n < len(own) else None for own in lines.values()}) > 1
    )
    having = next(rank for rank in members if number < len(lines[rank]))
    position = [i for i, line in enumerate(by_rank[having].lines) if line.members == members][
        number
    ]
    stances: dict[tuple[str, Stack], list[int]] = {}
    for rank, own in lines.items():
        instead = [line for line in by_rank[rank].lines[position:][:1] if line.members != members]
        if number < len(own):
            stance = own[number].text, own[number].source
        elif instead:
            stance = f"{instead[0].text} among {show_ranks(instead[0].members)}", instead[0].source
        else:
            stance = ("none after this one", own[-1].source) if own else ("none", ())
        stances.setdefault(stance, []).append(rank)
    if len({text for text, _ in stances}) == 1:
        where += ", whose algorithm differs with their streams or options"
    message = f"{show_ranks(members)} disagree on their collective {number + 1}{where}"
    error = Error(message, "unmatched-ranks", lines[having][number].source)
    return with_stances(error, stances, "{ranks} ha{has} {text}")


def with_stances(error: Error, stances: Mapping[tuple[str, Stack], list[int]], form: str) -> Error:
    """Add a note for each set of ranks that are at the same line, doing the same."""
    for (text, source), ranks in list(stances.items())[:_MOST_NOTES]:
        one = len(ranks) == 1
        note = form.format(
            ranks=show_ranks(ranks), text=text, has="s" if one else "ve", s="s" * one
        )
        error.noting(note, source or None)
    left = len(stances) - _MOST_NOTES
    return error.noting(f"and {left} more") if left > 0 else error
