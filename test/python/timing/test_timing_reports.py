"""--profile, --trace and --report."""

import base64
import hashlib
import json
import os
import re
import shutil
import subprocess
import zlib
from collections import defaultdict
from html.parser import HTMLParser

import numpy as np
import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

from neuron_mlir.tools import run

NAME = "</script><img src=x onerror=alert(1)> [bold] $style"

SCRIPT = f"""\
import nki, nki.isa as nisa, nki.language as nl, numpy as np

@nki.jit
def squares(x, count):
    out = x
    nisa.register_load(passes := nisa.register_alloc(), count)
    for i in nl.dynamic_range(passes):
        row = nl.ndarray(x.shape[1:], x.dtype, name={NAME!r})
        nisa.dma_copy(row, x[i])  # </script><b>[red]
        nl.store(out[i], nl.square(row))
    return out

for passes in (3, 3, 2):
    squares(np.ones((4, 128, 256), np.float32), np.full((1, 1), passes, np.int32))
"""


@pytest.fixture
def neuron_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [])
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "k.py").write_text(SCRIPT)

    def command(*args, status=0):
        assert run.main(args) == status
        return capsys.readouterr()

    return command


def test_profile_prints_each_distinct_run_once(neuron_run):
    text = neuron_run("--profile", "k.py").out
    assert len(re.findall(r"^squares on trn2: about [\d.]+ us", text, re.M)) == 2
    assert "768 KiB in 6 transfers" in text
    assert "512 KiB in 4 transfers" in text
    assert "load x at " in text
    assert "k.py:9" in text
    assert "nisa.dma_copy(row, x[i])  # </script><b>[red]" in text
    assert "[bold]" in text


def test_a_file_is_timed_without_data(neuron_run):
    ran, _ = neuron_run("--profile", "--format", "json", "--dump", "ir", "k.py").out.splitlines()
    for file in ("ir/squares.nprog", "ir/squares.nki.mlir"):
        timed = neuron_run("--profile", "--format", "json", "--trips", "3", file).out
        assert json.loads(timed)["seconds"] == json.loads(ran)["seconds"]
    error = neuron_run("--profile", "ir/squares.nprog", status=1).err
    assert re.match(r"k\.py:7: error: .*--trips \[unknown-trips\]", error)


def test_what_cannot_be_timed_or_written_is_refused(neuron_run, tmp_path):
    (tmp_path / "empty.py").touch()
    assert "nothing was timed" in neuron_run("--profile", "empty.py", status=1).err
    assert "cannot write" in neuron_run("--report", "no/r.html", "k.py", status=1).err
    for flags in (["--level", "nki", "--profile"], ["--trips", "2"], ["--trace", "k.py"]):
        with pytest.raises(SystemExit):
            neuron_run(*flags, "k.py")
    with pytest.raises(SystemExit):
        neuron_run("--profile", "--check", "k.nprog")
    assert (tmp_path / "k.py").read_text() == SCRIPT


def test_the_trace_is_one_that_perfetto_defines(neuron_run, tmp_path):
    neuron_run("--trace", "t.pftrace", "k.py")
    assert (tmp_path / "t.2.pftrace").exists()
    trace = Trace.FromString((tmp_path / "t.pftrace").read_bytes())
    tracks = {p.track_descriptor.uuid: p.track_descriptor.name for p in trace.packet}
    interned = trace.packet[0].interned_data
    names = {name.iid: name.name for name in interned.event_names}
    lines = {line.iid: (line.file_name, line.line_number) for line in interned.source_locations}
    on_track, sources, targets = defaultdict(list), {}, {}
    for packet in (packet for packet in trace.packet if packet.HasField("track_event")):
        event = packet.track_event
        on_track[event.track_uuid].append((packet.timestamp, event.type))
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            what = tracks[event.track_uuid], names[event.name_iid], lines[event.source_location_iid]
            sources |= dict.fromkeys(event.flow_ids, (packet.timestamp, what))
            targets |= dict.fromkeys(event.terminating_flow_ids, (packet.timestamp, what))

    for events in on_track.values():
        times, kinds = zip(*events, strict=True)
        assert list(times) == sorted(times)
        assert kinds == (TrackEvent.TYPE_SLICE_BEGIN, TrackEvent.TYPE_SLICE_END) * (len(kinds) // 2)
    assert sources.keys() == targets.keys()
    assert 0 not in sources
    assert all(sources[flow][0] < targets[flow][0] for flow in sources)
    arrows = [(sources[flow][1], targets[flow][1]) for flow in sources]
    load, square = (
        ("DMA from Sync", "load x", ("k.py", 9)),
        ("Scalar", "activate square", ("k.py", 10)),
    )
    assert (load, square) in arrows


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], defaultdict(list)
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.tags and data.strip():
            self.texts[self.tags[-1][0]].append(data)


def column(text, dtype="<i4"):
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype)


def test_the_page_stands_alone_and_holds_the_memory_map(neuron_run, tmp_path):
    neuron_run("--report", "r.html", "k.py")
    page = Page((tmp_path / "r.html").read_text())
    assert not [tag for tag, attributes in page.tags if {"src", "href"} & attributes.keys()]
    data, script = page.texts["script"]
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    assert any(digest in attributes.get("content", "") for _, attributes in page.tags)

    (sbuf,) = json.loads(data)["memories"]
    number = [tensor["name"] for tensor in sbuf["tensors"]].index(NAME)
    own = column(sbuf["tensor"]) == number
    starts, lengths = column(sbuf["start"], "<f8")[own], column(sbuf["length"], "<f4")[own]
    assert column(sbuf["bytes"])[own].tolist() == [1024] * 3
    assert (starts[:-1] + lengths[:-1] < starts[1:]).all()
    assert sbuf["peak"] == 2048


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_a_browser_shows_the_kernel_s_text_as_text(neuron_run, tmp_path):
    neuron_run("--report", "r.html", "k.py")
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    command = ["chromium", "--headless", "--no-first-run", *(f"--disable-{x}" for x in quiet)]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command += [f"--user-data-dir={tmp_path}/profile", "--virtual-time-budget=9000", "--dump-dom"]
    url = (tmp_path / "r.html").as_uri()
    page = Page(subprocess.run([*command, url], capture_output=True, text=True, check=True).stdout)
    tags = [tag for tag, _ in page.tags]
    assert not {"img", "b"} & set(tags)
    assert "nisa.dma_copy(row, x[i])  # </script><b>[red]" in page.texts["code"]
    assert any(NAME in text for text in page.texts["div"])
