"""A job takes the memory that it needs, and gets a diagnostic if that cannot be had."""

import os
import subprocess
import sys
from pathlib import Path

import nki
import nki.language as nl
import numpy as np
import pytest
from support import refused, stored

import neuron_mlir
from neuron_mlir.tools import objdump, opt, run

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")

JOB = """\
import re, resource, sys
import neuron_mlir, nki.language as nl, numpy as np

def square(x):
    nl.store(x, nl.copy(nl.matmul(tile := nl.load(x), tile, transpose_x=True)))

def job(ranks):
    arguments = [(np.ones((128, 128), np.float32),) for _ in range(ranks)]
    neuron_mlir.simulate_ranks(square, arguments, check=True)

def peak(kind):
    return int(re.search(rf"{kind}:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10

job(3)
"""


def run_job(folder, rest):
    (script := folder / "job.py").write_text(JOB + rest)
    command = [Path(sys.executable).with_name("neuron-run"), script]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@on_linux
def test_a_rank_pays_for_what_it_writes_of_sbuf_and_psum(tmp_path):
    done = run_job(
        tmp_path,
        "import nki.collectives as ncc\n"
        "alone = square\n"
        "def square(x):\n"
        "    alone(x)\n"
        "    ncc.all_reduce([t := nl.load(x[:, :1])], [t], [list(range(16))], nl.add)\n"
        "before = peak('VmHWM')\n"
        "job(16)\n"
        "print((peak('VmHWM') - before) // 16)",
    )
    assert int(done.stdout) < 8 << 20, done.stderr


@on_linux
def test_a_job_beyond_the_address_space_is_refused_at_its_line(tmp_path):
    cap = "resource.setrlimit(resource.RLIMIT_AS, (peak('VmSize') + (20 << 20),) * 2)\n"
    done = run_job(tmp_path, f"{cap}job(3)")
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "job.py:9: error: this needs more memory than the host can give" in done.stderr


def exhaust(*args, **kwargs):
    np.empty(1 << 60, np.uint8)


def test_from_python_it_is_an_error_that_changes_no_argument(monkeypatch):
    def kernel(x):
        nl.store(x, zeros := nl.zeros(x.shape, x.dtype))
        return stored(zeros)

    x = np.ones((2, 2), np.float32)
    program = neuron_mlir.compile(neuron_mlir.trace(kernel, (x,)))
    monkeypatch.setattr("neuron_mlir.machine.Hbm.results", exhaust)
    for call in (nki.jit(kernel), program.run, lambda x: neuron_mlir.trace(exhaust, (x,))):
        with refused("limit", "more memory(?s:.*)1.00 EiB") as caught:
            call(x)
        assert caught.value.stack[0].file == __file__ and x.all()


@pytest.mark.parametrize("tool", [objdump, opt, run])
def test_each_command_gives_a_diagnostic(tool, monkeypatch, capsys):
    monkeypatch.setattr(Path, "read_bytes", exhaust)
    assert tool.main(["k.nprog"]) == 1
    assert "error: this needs more memory than the host can give" in capsys.readouterr().err
