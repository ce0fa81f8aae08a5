"""Imports point down the layers only, and the lower ones know nothing of xDSL."""

import ast
import graphlib
import subprocess
import sys

import pytest
from support import ROOT

LAYERS = [
    ["tools"],
    ["nki", "legacy", "frameworks"],
    ["tracing"],
    ["driver"],
    ["passes"],
    ["reference"],
    ["parsing"],
    ["dialects"],
    ["chip"],
    ["timing"],
    ["machine"],
    ["collectives"],
    ["wire"],
    [
        "arch",
        "numerics",
        "ambient",
        "families",
        "collector",
        "diagnostics",
        "files",
        "limits",
        "progress",
        "portability",
        "sources",
    ],
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names} | {"__init__": 1}
FOLDERS = ("neuron_mlir", "dialects", "passes", "tools")
SOURCES = sorted(path for folder in FOLDERS for path in (ROOT / folder).rglob("*.py"))


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_down():
    assert len(SOURCES) > 100
    wrong = []
    for path in SOURCES:
        top, *rest = path.relative_to(ROOT).with_suffix("").parts
        depth = DEPTH[rest[0] if top == "neuron_mlir" else top]
        if (top, *rest) == ("dialects", "reader"):  # the documented name of what `parsing` does
            depth = DEPTH["parsing"]
        for name in imports(path):
            package, part, *_ = (*name.split("."), "__init__")
            is_upward = package == "neuron_mlir" and DEPTH.get(part, DEPTH["__init__"]) < depth
            if is_upward or (package == "xdsl" and depth >= DEPTH["chip"]):
                wrong.append(f"{path.relative_to(ROOT)} imports {name}")
    assert not wrong


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import neuron_mlir", "numpy"),
        ("import neuron_mlir; neuron_mlir.load", "xdsl"),
        ("import neuron_mlir; neuron_mlir.trace", "nki"),
    ],
)
def test_nothing_is_imported_before_it_is_needed(code, absent):
    check = f"{code}; import sys; assert {absent!r} not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_no_modules_import_each_other_in_a_circle():
    names = {}
    for path in SOURCES:
        parts = path.relative_to(ROOT).with_suffix("").parts
        name = ".".join(("neuron_mlir", *parts)[parts[0] == "neuron_mlir" :])
        names[name.removesuffix(".__init__")] = path
    graph = {
        name: {each if each in names else each.rpartition(".")[0] for each in imports(path)}
        & names.keys() - {name}
        for name, path in names.items()
    }
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(names)


def test_no_module_rebinds_a_global():
    nodes = (node for path in SOURCES for node in ast.walk(ast.parse(path.read_text())))
    assert not any(isinstance(node, ast.Global) for node in nodes)
