"""What `Program.estimate` returns. Each kind of report is imported when it is asked for."""

from functools import cached_property
from os import PathLike

from neuron_mlir.diagnostics import KernelWarning
from neuron_mlir.files import write_bytes
from neuron_mlir.timing.buffer_reuse import buffer_reuse_warnings
from neuron_mlir.timing.reports.words import show_time
from neuron_mlir.timing.summary import Summary, summarise
from neuron_mlir.timing.timeline import Timeline


class Estimate:
    """How long a program would take on its chip, and why. `print` it for the summary."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline

    @property
    def seconds(self) -> float:
        """From the first bundle to the end of the last."""
        return self._timeline.duration * 1e-9

    @property
    def launch_seconds(self) -> float:
        """What the runtime adds to a kernel that is launched alone."""
        return self._summary.launch * 1e-9

    @property
    def busy(self) -> list[dict[str, float]]:
        """For each core, the share of the time in which each engine, and "DMA", is at work."""
        duration = self._timeline.duration or 1
        return [{n: t / duration for n, t in core.busy.items()} for core in self._summary.cores]

    @property
    def bottleneck(self) -> str:
        """What takes the most of the critical path, such as "the Tensor engine"."""
        return next((limiter.label for limiter, _ in self._summary.limiters), "nothing")

    @property
    def advice(self) -> str:
        """What would relieve the bottleneck."""
        return self._summary.advice

    @property
    def warnings(self) -> list[KernelWarning]:
        """The waste that has a known cure."""
        return list(buffer_reuse_warnings(self._timeline, self._summary))

    def as_dict(self) -> dict[str, object]:
        """The summary as plain data, with its times in seconds."""
        from neuron_mlir.timing.reports.record import as_record

        return as_record(self._timeline, self._summary)

    def save_trace(self, path: str | PathLike[str]) -> None:
        """Write the timeline for https://ui.perfetto.dev."""
        from neuron_mlir.timing.reports.perfetto import as_trace

        write_bytes(path, as_trace(self._timeline))

    def save_report(self, path: str | PathLike[str]) -> None:
        """Write one HTML page with the summary, the timeline and the memory maps."""
        from neuron_mlir.timing.reports.page import as_page

        write_bytes(path, as_page(self._timeline, self._summary).encode(errors="replace"))

    @cached_property
    def _summary(self) -> Summary:
        return summarise(self._timeline)

    def __rich__(self) -> object:
        from neuron_mlir.timing.reports.terminal import as_tables

        return as_tables(self._timeline, self._summary)

    def __str__(self) -> str:
        from neuron_mlir.timing.reports.terminal import as_plain_text, as_tables

        return as_plain_text(as_tables(self._timeline, self._summary))

    def __repr__(self) -> str:
        image = self._timeline.image
        time = show_time(self._timeline.duration)
        return f"<Estimate of {image.interface.name} on {image.arch}: {time}>"
