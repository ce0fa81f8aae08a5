"""No output of a command replaces one of its inputs, or another output."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from neuron_mlir.tools import opt, run

TYPE = 'memref<4xf32, "hbm">'
KERNEL = f"func.func @k(%x: {TYPE}) -> {TYPE} {{\nnki.dma_copy %x, %x\nreturn %x : {TYPE}\n}}\n"
SCRIPT = """\
import nki, numpy as np
def k(x):
    return x
for size in (2, 3):
    nki.jit(k)[size - 1](np.load("x.npy")[:size])
"""
INTERPRET = "neuron-opt k.mlir -p 'neuron-pipeline,interpret{%s}'"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.mlir").write_text(KERNEL)
    Path("two.mlir").write_text(KERNEL + KERNEL.replace("@k", "@other"))
    Path("k.py").write_text(SCRIPT)
    for name in ("x", "x0", "x1", "x10"):
        np.save(name, np.ones(4, np.float32))
    np.savez("want", np.ones(4, np.float32))
    assert main("neuron-run k.mlir --dump ir -i x.npy -o /dev/null") == 0
    os.symlink("x.npy", "soft.npy")
    os.link("x.npy", "hard.npy")
    os.symlink("new.npz", "dangling.npz")
    os.symlink(".", "here")


def main(command):
    name, *arguments = shlex.split(command)
    return {"neuron-run": run, "neuron-opt": opt}[name].main(arguments)


def in_shell(command):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path}
    return subprocess.run(command, shell=True, env=environment, capture_output=True, text=True)


def contents():
    paths = (Path(folder, name) for folder, _, names in os.walk(".") for name in names)
    return {path: path.read_bytes() for path in paths if path.exists()}


@pytest.mark.parametrize(
    "command",
    [
        *(
            f"neuron-run k.mlir -i x.npy -o {name}"
            for name in ("k.mlir", "x.npy", "soft.npy", "hard.npy", "here/ir/../x.npy")
        ),
        "neuron-run k.mlir -i soft.npy --trace x.npy",
        "neuron-run k.mlir -i x.npy --expect want.npz -o want.npz",
        "neuron-run k.mlir -i x.npy --expect want.npz --report want.npz",
        "neuron-run k.mlir -i x.npy -o new.npz --report dangling.npz",
        "neuron-run k.mlir --trace new --report here/new",
        "neuron-run k.mlir -i x0.npy -o x{rank}.npy",
        "neuron-run k.mlir --ranks 2 -i x1.npy -o x{rank}.npy",
        "neuron-run k.mlir --ranks 11 -i x{rank}.npy -o x1{rank}.npy",
        "neuron-run k.mlir --ranks 2 -i x.npy -o new{rank} --trace new1",
        "neuron-run ir/k.nprog -i x.npy -o ir/k.nprog",
        "neuron-run ir/k.bir.mlir -i x.npy --dump here/ir",
        "neuron-run ir/k.nki.mlir -i x.npy --level nki --dump ir",
        "neuron-run k.mlir -i x.npy --dump new -o new/k.nprog",
        "neuron-opt k.mlir -o k.mlir",
        "neuron-opt k.mlir -t nki-python -o here/k.mlir",
        INTERPRET % 'output="k.mlir"',
        INTERPRET % 'inputs="x.npy" output="hard.npy"',
        INTERPRET % 'inputs="x.npy"' + " -o soft.npy",
        INTERPRET % 'output="new.npz"' + " -o dangling.npz",
        INTERPRET % 'output="new.npz"},interpret{seed=1 output="new.npz"',
        INTERPRET % 'output="new.npz"' + " --split-input-file",
    ],
)
def test_a_clash_is_refused_and_nothing_is_written(command, capsys):
    before = contents()
    assert main(command) == 1
    out, err = capsys.readouterr()
    assert "would replace" in err and err.count("\n") == 1 and not out
    assert contents() == before


@pytest.mark.parametrize(
    "command",
    [
        "neuron-run --trace hard.npy k.py",
        "ln -s ../x.npy ir/k.isa.mlir -f && neuron-run --dump ir k.py",
        "ln k.py r.2.html && neuron-run --report r.html k.py",
        "neuron-opt -o k.mlir < k.mlir",
        """xdsl-opt k.mlir -p 'neuron-pipeline,interpret{inputs="x.npy" output="soft.npy"}'""",
    ],
)
def test_inputs_that_no_option_names(command):
    before = {name: Path(name).read_bytes() for name in ("k.py", "k.mlir", "x.npy")}
    done = in_shell(command)
    assert done.returncode == 1 and "would replace" in done.stderr
    assert before == {name: Path(name).read_bytes() for name in before}


def test_the_results_of_two_programs_do_not_go_to_one_file(capsys):
    assert main((INTERPRET % 'output="new.npz"').replace("k.mlir", "two.mlir")) == 1
    assert "has 2 programs" in capsys.readouterr().err and not Path("new.npz").exists()


@pytest.mark.parametrize(
    "command",
    [
        "neuron-run k.mlir -i x.npy --expect x.npy -o want.npz --dump ir --trace t --report r",
        "neuron-run k.mlir -i x.npy -o /dev/null --trace /dev/null",
        "neuron-run k.mlir --ranks 2 -i x{rank}.npy -o x1{rank}.npy",
        INTERPRET % 'output="new.npz"},interpret{inputs="x.npy" output="want.npz"',
    ],
)
def test_earlier_outputs_and_devices_may_be_written(command):
    assert main(command) == 0
