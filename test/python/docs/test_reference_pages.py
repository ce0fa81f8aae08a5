"""The generated pages of docs/reference."""

import runpy

import pytest
from support import ROOT


@pytest.fixture(scope="module")
def generator():
    return runpy.run_path(str(ROOT / "docs" / "generate.py"))


def test_the_committed_pages_are_current(generator):
    stale = [
        path.name
        for path, text in generator["pages"]().items()
        if not path.exists() or path.read_text(encoding="utf-8") != text
    ]
    assert not stale, "docs/reference is out of date; run `make docs` and commit the result"


def test_formulas_and_examples_do_not_read_as_markup(generator):
    text, example = generator["prose"]("a * b < c, as in `%x<f32>`.\n\n%y = op : memref<f32>")
    assert text == r"a \* b \< c, as in `%x<f32>`."
    assert example == "```\n%y = op : memref<f32>\n```"
    assert generator["table"](["Type"], [["`int | None`"]]).endswith(r"| `int \| None` |")
