"""The generated pages of docs/reference."""

import ast
import re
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


def test_each_label_of_a_rule_is_explained_once():
    """Validators are in `chip/` and `wire/`, and spell each label out as a string."""
    package = ROOT / "neuron_mlir"
    files = [*(package / "chip").rglob("*.py"), *(package / "wire").rglob("*.py")]
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_text())))
    constants = {str(node.value) for node in nodes if isinstance(node, ast.Constant)}
    labels = [text for text in constants if re.fullmatch(r"[A-Z]{1,2}\d+", text)]
    page = (ROOT / "docs" / "reference" / "rules.md").read_text()
    explained = re.findall(r"^\| `(\w+)` \| \S", page, re.M)
    assert len(labels) > 100
    assert sorted(explained) == sorted(labels), "update docs/rules.toml"
