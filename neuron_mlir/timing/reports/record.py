"""The summary as plain data, for programs to read."""

from neuron_mlir.timing.reports.words import explain
from neuron_mlir.timing.summary import Line, Summary
from neuron_mlir.timing.timeline import Timeline

_SECONDS = 1e-9


def as_record(timeline: Timeline, summary: Summary) -> dict[str, object]:
    return {
        "kernel": timeline.image.interface.name,
        "chip": timeline.image.arch.name,
        "seconds": summary.duration * _SECONDS,
        "launch_seconds": summary.launch * _SECONDS,
        "cores": [
            {
                "busy_seconds": {name: time * _SECONDS for name, time in core.busy.items()},
                "lines": {name: _lines(lines) for name, lines in core.lines.items()},
                "flops": round(core.tensor.work),
                "tensor_share_of_peak": core.tensor.share_of_peak,
                "dma_bytes": round(core.dma.work),
                "dma_share_of_peak": core.dma.share_of_peak,
            }
            for core in summary.cores
        ],
        "causes": {limiter.name: time * _SECONDS for limiter, time in summary.limiters},
        "advice": summary.advice,
        "lines": _lines(summary.lines),
        "modules": {name: time * _SECONDS for name, time in summary.modules.items()},
        "stalls": [
            {
                "core": stall.track.core,
                "engine": stall.track.name,
                "times": stall.times,
                "seconds": stall.total * _SECONDS,
                "why": explain(timeline, stall),
            }
            for stall in summary.stalls
        ],
    }


def _lines(lines: list[Line]) -> list[dict[str, object]]:
    return [
        {"file": where and where.file, "line": where and where.line, "seconds": time * _SECONDS}
        for where, time, _ in lines
    ]
