"""A timeline in Perfetto's protobuf format: a track for each unit, and an arrow for each wait."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import (
    Trace,
    TracePacket,
    TrackDescriptor,
    TrackEvent,
)

from neuron_mlir.sources import SourceLine
from neuron_mlir.timing.reports import words
from neuron_mlir.timing.timeline import NO_SPAN, Timeline

_SEQUENCE = 1
_PACKETS_AT_ONCE = 10_000


def as_trace(timeline: Timeline) -> bytes:
    writer, flows = _Writer(), _flows(timeline)
    critical = {span for span, _ in timeline.critical_path}
    image = timeline.image
    cores = [
        writer.track(f"{image.interface.name} on {image.arch}, core {core}", 0, core)
        for core in range(len(image.cores))
    ]
    for rank, (track, spans) in enumerate(timeline.spans_of.items()):
        rows: list[int] = []  # Perfetto shows tracks of one name together
        for span, row, start, end in _in_rows(timeline, spans.tolist()):
            if row == len(rows):
                rows.append(writer.track(track.name, cores[track.core], rank))
            event = writer.event(TrackEvent.TYPE_SLICE_BEGIN, rows[row], start)
            writer.describe(event, timeline.name(span), timeline.line(span), span in critical)
            event.flow_ids.extend(flows.get(span, ()))
            if span in flows.get(timeline.cause[span], ()):
                event.terminating_flow_ids.append(span)
            writer.event(TrackEvent.TYPE_SLICE_END, rows[row], end)
    return writer.finish()


def _flows(timeline: Timeline) -> dict[int, set[int]]:
    """For each span, those of other tracks that it held up. They give their numbers to arrows."""
    flows: defaultdict[int, set[int]] = defaultdict(set)
    for span, cause in enumerate(timeline.cause):
        if cause != NO_SPAN and timeline.track[cause] != timeline.track[span]:
            flows[cause].add(span)
    return flows


def _in_rows(timeline: Timeline, spans: list[int]) -> Iterator[tuple[int, int, int, int]]:
    """Each span with its row and its times in whole nanoseconds. Those of a row do not overlap."""
    ends: list[int] = []
    for span in spans:
        start, end = round(timeline.start[span]), round(timeline.end[span])
        row = next((row for row, taken in enumerate(ends) if taken <= start), len(ends))
        ends[row : row + 1] = [end]
        yield span, row, start, end


class _Writer:
    """Names and lines are interned, so that an event takes some forty bytes."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []
        self._trace, self._tracks = Trace(), 0
        self._opening = Trace()
        first = self._opening.packet.add(
            trusted_packet_sequence_id=_SEQUENCE,
            sequence_flags=TracePacket.SEQ_INCREMENTAL_STATE_CLEARED,
        )
        self._interned = first.interned_data
        self._interned.event_categories.add(iid=1, name="critical path")
        self._interned.debug_annotation_names.add(iid=1, name="source")
        self._names: dict[str, int] = {}
        self._lines: dict[SourceLine, int] = {}

    def track(self, name: str, parent: int, rank: int) -> int:
        self._tracks += 1
        track = self._opening.packet.add(trusted_packet_sequence_id=_SEQUENCE).track_descriptor
        track.uuid, track.name, track.sibling_order_rank = self._tracks, _clean(name), rank
        if parent:
            track.parent_uuid = parent
        else:
            track.child_ordering = TrackDescriptor.EXPLICIT
        return self._tracks

    def event(self, type: int, track: int, time: int) -> Any:
        if len(self._trace.packet) == _PACKETS_AT_ONCE:  # traces join end to end
            self._chunks.append(self._trace.SerializeToString())
            self._trace = Trace()
        packet = self._trace.packet.add(
            timestamp=time,
            trusted_packet_sequence_id=_SEQUENCE,
            sequence_flags=TracePacket.SEQ_NEEDS_INCREMENTAL_STATE,
        )
        event: Any = packet.track_event
        event.type, event.track_uuid = type, track
        return event

    def describe(self, event: Any, name: str, line: SourceLine | None, is_critical: bool) -> None:
        if name not in self._names:
            self._names[name] = len(self._names) + 1
            self._interned.event_names.add(iid=self._names[name], name=_clean(name))
        event.name_iid = self._names[name]
        if is_critical:
            event.category_iids.append(1)
        if line is None:
            return
        if line not in self._lines:
            iid = self._lines[line] = len(self._lines) + 1
            self._interned.source_locations.add(
                iid=iid, file_name=_clean(line.file), line_number=line.line
            )
            text = _clean(f"{words.show_line(line)}  {words.code_of(line)}".rstrip())
            self._interned.debug_annotation_string_values.add(iid=iid, str=text.encode())
        event.source_location_iid = self._lines[line]
        event.debug_annotations.add(name_iid=1, string_value_iid=self._lines[line])

    def finish(self) -> bytes:
        first, last = self._opening.SerializeToString(), self._trace.SerializeToString()
        return b"".join((first, *self._chunks, last))


def _clean(text: str) -> str:
    """A file's name may hold bytes that are not UTF-8, which protobuf refuses."""
    return text.encode(errors="replace").decode()
