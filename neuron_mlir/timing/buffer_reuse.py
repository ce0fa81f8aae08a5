"""The warning for a buffer whose reuse keeps a transfer from overlapping other work."""

from collections.abc import Iterator

from neuron_mlir.diagnostics import KernelWarning
from neuron_mlir.timing.causes import Limiter
from neuron_mlir.timing.reports.words import show_share, show_time
from neuron_mlir.timing.summary import Summary
from neuron_mlir.timing.timeline import Timeline

_WORTH_A_WARNING = 0.1
"""The share of the whole time."""


def buffer_reuse_warnings(timeline: Timeline, summary: Summary) -> Iterator[KernelWarning]:
    least = _WORTH_A_WARNING * summary.duration
    if dict(summary.limiters).get(Limiter.buffers, 0) < least:
        return
    for stall in summary.stalls:
        if stall.awaits_a_buffer(timeline) and stall.total >= least:
            link = stall.links[-1]
            waiter = "transfer" if timeline.cost[link.waiter].unit.is_dma else "instruction"
            message = (
                f"this {waiter} waits for {timeline.name(link.awaited)}, {link.reason}, so "
                f"{stall.track.name} idles for {show_time(stall.total)}, "
                f"{show_share(stall.total, summary.duration)} of the time; allocate the tile "
                "inside the loop, or alternate between two"
            )
            warning = KernelWarning(message, "serialised-buffer", timeline.source(link.waiter))
            yield warning.noting("it waits for this", timeline.source(link.awaited))
