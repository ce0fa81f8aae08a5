"""docs/diagnostics.md lists every code, and each of its examples gives that code and no other."""

import ast
import re
import shlex
import sys
import textwrap

import numpy as np
import pytest
from support import ROOT

from neuron_mlir.diagnostics import STRICT_CODES, WARNING_CODES
from neuron_mlir.tools import objdump, opt, run

PAGE = (ROOT / "docs" / "diagnostics.md").read_text()
BLOCKS = re.findall(r"^\*\*`([\w-]+)`\*\*( \(warning\))?:.*\n```(\w+)\n((?s:.*?))```", PAGE, re.M)
COMMANDS = re.findall(r"^\| \*\*`([\w-]+)`\*\* \|.*\| `(.*)` \|$", PAGE, re.M)
KERNEL = re.search(r"^def tile(?s:.*?)(?=    \.\.\.)", PAGE, re.M)[0]
FILL = re.search(r"`FILL` stands for `([^`]*)`", PAGE)[1]
IMPORTS = "import nki, nki.collectives as ncc, nki.isa as nisa, nki.language as nl"

RAISERS = {"Error", "InvalidIR", "KernelWarning", "UnknownName", "error_at", "exceeded", "warn"}

pytestmark = pytest.mark.filterwarnings("default")


def codes_in(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] in RAISERS:
            yield from (arg.value for arg in node.args[1:] if isinstance(arg, ast.Constant))


def test_the_page_lists_every_code():
    folders = ("neuron_mlir", "dialects", "passes", "tools")
    files = (file for folder in folders for file in (ROOT / folder).rglob("*.py"))
    raised = {code for file in files for code in codes_in(ast.parse(file.read_text()))}
    listed = [code for code, *_ in BLOCKS + COMMANDS]
    assert len(raised) > 50 and len(listed) == len(set(listed))
    assert {code for code in raised if isinstance(code, str) and " " not in code} <= set(listed)
    warnings = {code for code, is_warning, *_ in BLOCKS if is_warning}
    assert warnings | {"python-state", "unwritten-output", *STRICT_CODES} == set(WARNING_CODES)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["neuron"])
    monkeypatch.setattr("sys.path", ["", *sys.path])
    monkeypatch.delenv("NEURON_PLATFORM_TARGET_OVERRIDE")
    return tmp_path


def reported(capsys):
    text = capsys.readouterr().err
    return set(re.findall(r"(error|warning): .*\[([\w-]+)\]$", text, re.M)), text


def script(body, words):
    if "host" in words:
        return f"{IMPORTS}, numpy as np\n{body}"
    call = "nki.jit(kernel)" + "[2]" * ("kernel[2]" in words)
    if "ranks" in words:
        call = f"neuron_mlir.simulate_ranks({call}, [(x.copy(), rank) for rank in range(2)])"
    else:
        call += "(x)"
    lines = [f"{IMPORTS}, neuron_mlir, numpy as np", KERNEL, textwrap.indent(body, "    ")]
    lines[0] += "\nimport neuronxcc.nki as nki, neuronxcc.nki.language as nl" * ("legacy" in words)
    writeable = f"x.flags.writeable = {'read-only' not in words}"
    lines += ["x = np.ones((128, 512), np.float32)", writeable]
    if "requires_grad" in words:
        pytest.importorskip("torch")
        lines += ["import torch", "x = torch.tensor(x, requires_grad=True)"]
    return "\n".join([*lines, call])


def function(body):
    if "isa.stream" in body:
        body = f"isa.program() {{\n{body.replace('FILL', FILL)}}}\n"
    return f"func.func @k() {{\n{body}return\n}}\n"


@pytest.mark.parametrize(("code", "is_warning", "kind", "body"), BLOCKS, ids=[b[0] for b in BLOCKS])
def test_example(code, is_warning, kind, body, folder, monkeypatch, capsys):
    words = body.split("\n")[0].split()[1:] if body.startswith(("#", "//")) else []
    for name, _, value in (word.partition("=") for word in words if "=" in word):
        monkeypatch.setenv(name, value)
    flags = re.findall(
        r"--[\w-]+|(?<=--arch )\w+|(?<=--level )\w+|(?<=--algorithm )\w+", " ".join(words)
    )
    file = folder / ("k.py" if kind == "python" else "k.mlir")
    file.write_text(script(body, words) if kind == "python" else function(body))
    status = run.main([*flags, str(file)])
    found, text = reported(capsys)
    assert (found, status) == ({("warning" if is_warning else "error", code)}, not is_warning), text
    assert re.match(rf"{re.escape(str(file))}:\d+: ", text), text


@pytest.mark.parametrize(("code", "command"), COMMANDS)
def test_command(code, command, folder, capsys):
    kind = 'memref<4xf32, "hbm">'
    body = f"nki.dma_copy %x, %x\nreturn %x : {kind}"
    (folder / "k.mlir").write_text(f"func.func @k(%x: {kind}) -> {kind} {{\n{body}\n}}\n")
    np.save("x.npy", np.ones(4, np.float32))
    np.save("other.npy", np.zeros(4, np.float32))
    name, *arguments = shlex.split(command)
    tool = {"neuron-run": run, "neuron-opt": opt, "neuron-objdump": objdump}[name]
    assert tool.main(arguments) == 1
    found, text = reported(capsys)
    assert found == {("error", code)} and text.count("\n") == 1, text
