"""The tutorial and the architecture's walk-through show what really happens."""

import re
import shlex
import sys

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import ROOT

from neuron_mlir.driver.options import RunOptions, using_options
from neuron_mlir.tools import opt, run

pytestmark = pytest.mark.filterwarnings("default")


def blocks(text):
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S)


def assert_excerpt(excerpt, whole):
    """Its lines come in this order. Three dots stand for anything."""
    whole, position = " ".join(whole.split()), 0
    for piece in re.split(r"\n|\.\.\.", excerpt):
        position = whole.find(" ".join(piece.split()), position)
        assert position >= 0, f"{piece!r} is not in {whole}"


def patched(script, diff):
    old, new = (re.sub(r"(?m)^.", "", re.sub(rf"(?m)^\{sign}.*\n", "", diff)) for sign in "+-")
    assert old in script
    return script.replace(old, new)


def test_the_tutorial(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["neuron"])
    monkeypatch.setattr("sys.path", ["", *sys.path])
    (_, first), *steps = blocks((ROOT / "docs" / "tutorial.md").read_text())
    script, commands = first, 0
    for kind, text in steps:
        if kind == "diff":
            script = patched(first, text)
        for command, output in re.findall(r"^\$ neuron-run (.*)\n((?:[^$].*\n)*)", text, re.M):
            (tmp_path / "matmul.py").write_text(script)
            assert run.main(shlex.split(command)) == ("error:" in output)
            assert_excerpt(output, shown := "".join(capsys.readouterr()[::-1]))
            assert "not-portable" not in shown
            commands += 1
            script = first if "error:" in output or "[uninitialised]" in output else script
    assert commands == 6 and (tmp_path / "report.html").exists()


def test_one_kernel_at_each_level(tmp_path):
    page = (ROOT / "docs" / "architecture.md").read_text()
    (_, source), *levels = blocks(page.split("## One kernel at each level")[1].split("\n## ")[0])
    exec(source, names := {"nki": nki, "nisa": nisa, "nl": nl})
    with using_options(RunOptions(dump=tmp_path)):
        names["row_sums"](np.ones((8, 16), np.float32))
    for level, (_, excerpt) in zip(("nki", "penguin", "bir", "isa"), levels, strict=True):
        assert_excerpt(excerpt, (tmp_path / f"row_sums.{level}.mlir").read_text())


def test_the_five_excerpts_of_an_instruction_are_in_their_five_places():
    page = (ROOT / "docs" / "architecture.md").read_text().split("## Adding an instruction")[1]
    places = re.findall(r"goes in `(.*?)`", page)
    assert len(places) == 5
    for place, (_, excerpt) in zip(places, blocks(page), strict=True):
        assert excerpt.strip() in (ROOT / place / "search.py").read_text()


@pytest.mark.filterwarnings("error")
def test_the_port_of_a_legacy_kernel(tmp_path, monkeypatch):
    page = (ROOT / "docs" / "legacy.md").read_text()
    old, new, test = (text for kind, text in blocks(page) if kind == "python")
    monkeypatch.syspath_prepend(tmp_path)
    for name, source in ("old", old), ("new", new):
        (tmp_path / f"{name}.py").write_text(source)
    exec(test, names := {})
    names["test_the_port_gives_the_same_bits"]()
    x = np.arange(1, 401, dtype=np.float32).reshape(200, 2)
    got = sys.modules.pop("old").normalise(x)
    del sys.modules["new"]
    np.testing.assert_allclose(got, x / x.sum(axis=1, keepdims=True), rtol=1e-6)


def test_the_lit_test_of_the_readme(tmp_path, capsys):
    source = dict(blocks((ROOT / "README.md").read_text()))["mlir"]
    (file := tmp_path / "test.mlir").write_text(source)
    flags = re.search(r"RUN: neuron-opt %s (.*) \| filecheck %s", source)[1]
    assert not opt.main([str(file), *shlex.split(flags)])
    assert_excerpt(re.search(r"CHECK: (.*)", source)[1], capsys.readouterr().out)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_each_link_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text())
        for file, anchor in re.findall(r"\]\((?!https?:)([^#)]*)#?([^)]*)\)", prose):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {file}#{anchor}"
