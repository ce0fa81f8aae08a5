"""Which algorithm each collective of a job took, and why it took no other."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from neuron_mlir.collectives import accessors
from neuron_mlir.collectives.entry import ENTRY_BYTES
from neuron_mlir.collectives.ports import Port
from neuron_mlir.collectives.requests import Ranks, show_ranks
from neuron_mlir.sources import SourceLine


@dataclass(frozen=True)
class Decision:
    """One op of one group, on one core of its ranks."""

    source: SourceLine | None
    op: str
    """Its type, such as "all_reduce"."""
    description: str
    ranks: Ranks
    core: int
    algorithm: str
    variant: str
    """The algorithm with its mesh type, or with the stages of a hierarchy."""
    rejected: dict[str, str]
    """For each other algorithm, why not."""
    is_in_place: bool
    cc_op_entry: bytes
    bytes_sent: dict[int, int]
    """By each rank of this process."""


class Report(list[Decision]):
    """Printing it merges the ops of a line that went alike."""

    @staticmethod
    def of(ports: Mapping[int, Sequence[Port]]) -> "Report":
        decisions: dict[object, Decision] = {}
        for rank, cores in ports.items():
            for core, port in enumerate(cores):
                for index, flight in port.flights.items():
                    if (name := port.name_of(index)) not in decisions:
                        decisions[name] = _decision(port, core, index)
                    decisions[name].bytes_sent[rank] = flight.bytes_sent
        return Report(decisions.values())

    def __str__(self) -> str:
        alike: dict[object, list[Decision]] = {}
        for d in self:
            alike.setdefault((d.source, d.description, len(d.ranks), d.variant), []).append(d)
        return "\n".join(line for decisions in alike.values() for line in _lines(decisions))


def _decision(port: Port, core: int, index: int) -> Decision:
    context = port.context
    operation = context.all_posted_ops[index]
    return Decision(
        source=next(iter(operation.op.source), None),
        op=accessors.operation_type(context, index).name,
        description=str(operation),
        ranks=operation.comm.members,
        core=core,
        algorithm=accessors.operation_algorithm(context, index).name,
        variant=str(operation.choice),
        rejected={algorithm.name: reason for algorithm, reason in operation.choice.reasons},
        is_in_place=operation.op.is_in_place,
        cc_op_entry=operation.entries,
        bytes_sent={},
    )


def _lines(decisions: Sequence[Decision]) -> Iterator[str]:
    first, groups = decisions[0], {decision.ranks for decision in decisions}
    others = f" and {len(groups) - 1} more such group{'s' * (len(groups) > 2)}" * (len(groups) > 1)
    times = sum(decision.ranks == first.ranks for decision in decisions)
    what = f"{first.description}{', in place' * first.is_in_place}"
    where = f"{first.source}: " if first.source else ""
    repeats = f", {times} times" * (times > 1)
    yield f"{where}{what}, among {show_ranks(first.ranks)}{others}{repeats}"
    sent = sorted({count for decision in decisions for count in decision.bytes_sent.values()})
    amount = " to ".join(f"{count:,}" for count in dict.fromkeys((sent[0], sent[-1])))
    entries = first.cc_op_entry.hex(" ", ENTRY_BYTES)
    yield f"  {first.variant}; a rank sends {amount} bytes; cc_op_entry {entries}"
    yield from (f"  not {name}: {reason}" for name, reason in first.rejected.items())
