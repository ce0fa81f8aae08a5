"""The warning for a buffer whose reuse keeps a transfer from overlapping the work before it."""

from collections.abc import Iterator

from neuron_mlir.diagnostics import KernelWarning
from neuron_mlir.timing.reports.words import show_share, show_time
from neuron_mlir.timing.summary import Summary
from neuron_mlir.timing.timeline import Timeline

_WORTH_A_WARNING = 0.1
"""The share of the whole time."""


def serialised_buffers(timeline: Timeline, summary: Summary) -> Iterator[KernelWarning]:
    for stall in summary.stalls:
        link = stall.links[-1]
        starts_a_transfer = timeline.cost[link.waiter].unit.is_dma
        if (
            link.is_false
            and starts_a_transfer
            and stall.total >= _WORTH_A_WARNING * summary.duration
        ):
            message = (
                f"this transfer waits for {timeline.name(link.awaited)}, {link.reason}, so "
                f"{stall.track.name} idles for {show_time(stall.total)}, "
                f"{show_share(stall.total, summary.duration)} of the time; allocate the tile "
                "inside the loop, or alternate between two"
            )
            warning = KernelWarning(message, "serialised-buffer", timeline.source(link.waiter))
            yield warning.noting("it waits for this", timeline.source(link.awaited))
