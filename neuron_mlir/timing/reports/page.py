"""The report as one web page. It holds its data as JSON, which its script shows as text only."""

import json
import zlib
from base64 import b64encode
from collections import defaultdict
from collections.abc import Hashable
from hashlib import sha256
from html import escape
from importlib.resources import files
from string import Template
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from neuron_mlir.arch import Memory
from neuron_mlir.sources import SourceLine
from neuron_mlir.timing.cost import Unit
from neuron_mlir.timing.occupancy import Stay, Tensor, peak, stays
from neuron_mlir.timing.reports import words
from neuron_mlir.timing.reports.words import show_share, show_time
from neuron_mlir.timing.summary import Summary
from neuron_mlir.timing.timeline import Timeline

_MOST_LINES = 14

_Json = dict[str, Any]
_Key = TypeVar("_Key", bound=Hashable)


class _Numbering(dict[_Key, int], Generic[_Key]):
    def __missing__(self, key: _Key) -> int:
        return self.setdefault(key, len(self))


def as_page(timeline: Timeline, summary: Summary) -> str:
    lines: _Numbering[SourceLine | None] = _Numbering()
    data = _summary(timeline, summary, lines) | _spans(timeline, lines)
    data["memories"] = [
        _memory(timeline, core, memory, found, lines)
        for core in range(len(timeline.image.cores))
        for memory, found in stays(timeline, core).items()
        if found
    ]
    data["lines"] = [(words.show_line(line), words.code_of(line)) for line in lines]
    script = _asset("page.js") + _asset("page.charts.js")
    return Template(_asset("page.html")).substitute(
        title=escape(f"{timeline.image.interface.name} on {timeline.image.arch}"),
        style=_asset("page.css"),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _packed(values: ArrayLike, dtype: str = "<i4") -> str:
    return b64encode(zlib.compress(np.asarray(values, dtype).tobytes(), 3)).decode()


def _summary(timeline: Timeline, summary: Summary, lines: dict[SourceLine | None, int]) -> _Json:
    def part(time: float) -> _Json:
        share = show_share(time, summary.duration)
        return {"part": time / (summary.duration or 1), "share": share, "time": show_time(time)}

    return {
        "duration": summary.duration,
        "time": show_time(summary.duration),
        "launch": show_time(summary.launch),
        "caveat": f"{words.CAVEAT} {words.guess_note(summary)}",
        "cores": [
            [
                part(time) | {"name": name, "rate": words.rates(core, summary.duration).get(name)}
                for name, time in core.busy.items()
            ]
            for core in summary.cores
        ],
        "limiters": [
            part(time) | {"kind": limiter.name, "label": limiter.label}
            for limiter, time in summary.limiters
        ],
        "advice": summary.advice,
        "work": [
            part(time) | {"line": lines[where], "name": name, "engine": label}
            for label, (where, time, name) in words.busiest_lines(summary)
        ],
        "hot": [
            part(time) | {"line": lines[where], "name": name}
            for where, time, name in summary.lines[:_MOST_LINES]
        ],
        "stalls": [
            part(stall.total)
            | {
                "title": words.show_idling(timeline, stall),
                "why": words.explain(timeline, stall),
                "at": timeline.start[stall.span] - stall.longest,
                "longest": stall.longest,
                "span": stall.span,
            }
            for stall in summary.stalls
        ],
    }


def _spans(timeline: Timeline, lines: dict[SourceLine | None, int]) -> _Json:
    names: _Numbering[str] = _Numbering()
    spans = range(len(timeline.cost))
    path = [span for span, _ in timeline.critical_path]
    tracks = [
        {
            "name": track.name,
            "core": track.core,
            "group": track.group,
            "isMinor": track.unit is Unit.SEQUENCER,
            "spans": _packed(np.diff(own, prepend=0)),
        }
        for track, own in timeline.spans_of.items()
    ]
    columns = {
        "start": _packed(timeline.starts, "<f8"),
        "length": _packed(timeline.ends - timeline.starts, "<f4"),
        "causeBack": _packed(np.arange(len(spans)) - timeline.cause),
        "name": _packed([names[timeline.name(span)] for span in spans]),
        "line": _packed([lines[timeline.line(span)] for span in spans]),
        "path": _packed(np.diff(path, prepend=0)),
    }
    return {"tracks": tracks, "spans": columns, "names": list(names)}


def _memory(
    timeline: Timeline,
    core: int,
    memory: Memory,
    found: list[Stay],
    lines: dict[SourceLine | None, int],
) -> _Json:
    sbuf, psum = timeline.image.arch.core.statebuf, timeline.image.arch.core.psumbuf
    is_sbuf = memory is Memory.SBUF
    first, size = (sbuf.first_usable, sbuf.usable_size) if is_sbuf else (0, psum.partition_size)
    of_tensor: defaultdict[Tensor, list[Stay]] = defaultdict(list)
    for stay in found:
        of_tensor[stay.tensor].append(stay)
    peaks = {tensor: peak(own) for tensor, own in of_tensor.items()}
    numbers = {tensor: n for n, tensor in enumerate(sorted(peaks, key=lambda t: -peaks[t]))}
    return {
        "name": memory.name,
        "core": core,
        "size": size,
        "peak": peak(found),
        "tensors": [{"name": t.name, "line": lines[t.where], "peak": peaks[t]} for t in numbers],
        "tensor": _packed([numbers[stay.tensor] for stay in found]),
        "start": _packed([stay.start for stay in found], "<f8"),
        "length": _packed([stay.end - stay.start for stay in found], "<f4"),
        "low": _packed([stay.tile.span.start - first for stay in found]),
        "bytes": _packed([len(stay.tile.span) for stay in found]),
    }
