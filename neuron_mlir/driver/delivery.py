"""The end of a call. All that can fail comes first, so a call that fails changes no argument."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from neuron_mlir.diagnostics import Error, warn
from neuron_mlir.driver.frameworks import like_arguments, note_write, tracks_gradient
from neuron_mlir.machine import Hbm
from neuron_mlir.machine.overlaps import overlaps_itself, shared_pair
from neuron_mlir.numerics.arrays import Array
from neuron_mlir.sources import Stack
from neuron_mlir.wire import structure


class _Outcome:
    """What one run has for its caller. Making it changes nothing of the caller's."""

    def __init__(self, hbm: Hbm, arguments: Sequence[Array], where: Stack, prefix: str) -> None:
        interface, self.arguments = hbm.interface, arguments
        self.names = [interface.variables[id].name for id in interface.arguments]
        for line in hbm.printed():
            print(prefix + line)
        written = hbm.updated_arguments()
        # Each argument is a copy on the device, so a write to one would never reach its alias.
        if pair := shared_pair(arguments, written):
            writer, other = (self.names[position] for position in pair)
            message = f"the kernel writes {writer!r}, which shares memory with {other!r}"
            raise Error(f"{message}; pass a copy as one of them", "bad-argument", where)
        self.updates: dict[int, Array] = {}
        for position, contents in written.items():
            if overlaps_itself(array := arguments[position]) or not array.flags.writeable:
                message = f"the kernel writes {self.names[position]!r}, but that array is read-only"
                warn(message, "read-only", where)
            else:
                is_raw = array.dtype.type is np.void
                self.updates[position] = contents.view(array.dtype) if is_raw else contents
        tracked = (n for n, a in zip(self.names, arguments, strict=True) if tracks_gradient(a))
        if (interface.results or self.updates) and (name := next(tracked, None)) is not None:
            warn(
                f"{name!r} needs a gradient, but none flows through a kernel; call it within a "
                "torch.autograd.Function or under torch.no_grad(), or detach the tensor",
                "dropped-gradient",
                where,
            )
        self.result = structure.build(interface.structure, like_arguments(hbm.results(), arguments))

    def update_arguments(self, where: Stack) -> None:
        for position, contents in self.updates.items():
            np.asarray(self.arguments[position])[...] = contents
            note_write(self.arguments[position], self.names[position], where)


def deliver(hbm: Hbm, arguments: Sequence[Any], where: Stack) -> Any:
    """Update the caller's arrays, and nest the results as the kernel did."""
    outcome = _Outcome(hbm, arguments, where, "")
    outcome.update_arguments(where)
    return outcome.result


def deliver_to_ranks(
    memories: Mapping[int, Hbm], arguments: Mapping[int, Sequence[Any]], where: Stack
) -> dict[int, Any]:
    """The same for a job: every rank's arrays are updated, or none."""
    outcomes = {
        rank: _Outcome(hbm, arguments[rank], where, f"[rank {rank}] ")
        for rank, hbm in memories.items()
    }
    places = [(rank, position) for rank in outcomes for position in range(len(arguments[rank]))]
    updated = {i for i, (rank, position) in enumerate(places) if position in outcomes[rank].updates}
    if pair := shared_pair([arguments[rank][position] for rank, position in places], updated):
        (rank, position), (other, _) = (places[i] for i in pair)
        name = outcomes[rank].names[position]
        message = f"rank {rank} writes {name!r}, which shares memory with rank {other}"
        raise Error(f"{message}; give each rank a copy", "bad-argument", where)
    for outcome in outcomes.values():
        outcome.update_arguments(where)
    return {rank: outcome.result for rank, outcome in outcomes.items()}
