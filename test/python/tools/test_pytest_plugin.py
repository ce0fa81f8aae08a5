"""`pytest --neuron`, on a suite that knows nothing of us."""

import subprocess
import sys

import pytest

SUITE = """
import os
import nki
import nki.language as nl
import numpy as np
import pytest
from neuronxcc.nki.typing import tensor

@nki.jit
def negate(a: tensor):
    nl.store(a, nl.negative(nl.load(a)))
    return a

def test_right():
    assert os.environ["NKI_SIMULATOR"] == "1"
    assert nki.simulate(negate)(np.ones((2, 2), np.float32)).sum() == -4

def test_too_tall():
    negate(np.ones((200, 2), np.float32))
"""


def pytest_in(folder, *flags):
    command = [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest", *flags]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_an_existing_suite_runs(tmp_path):
    (tmp_path / "conftest.py").write_text("import nki.isa\n")
    (tmp_path / "test_kernels.py").write_text(SUITE)
    report = pytest_in(tmp_path, "--neuron").stdout
    assert "a simulated trn2" in report
    assert "1 failed, 1 passed" in report
    assert "test_kernels.py:11: error: a tile of shape (200, 2)" in report


def test_without_the_flag_nothing_is_imported(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys\n"
        "def test_modules():\n"
        "    assert 'neuron_mlir.tools.pytest_plugin' in sys.modules\n"
        "    assert not {'nki', 'xdsl', 'numpy'} & sys.modules.keys()\n"
    )
    assert "1 passed" in pytest_in(tmp_path).stdout


def test_an_unknown_chip_is_a_usage_error(tmp_path, monkeypatch):
    monkeypatch.setenv("NEURON_PLATFORM_TARGET_OVERRIDE", "trn9")
    done = pytest_in(tmp_path, "--neuron")
    assert done.stderr.startswith("ERROR: chip 'trn9' is unknown")


UNWRITTEN = """
import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np

@nki.jit
def kernel(a):
    nl.store(a, nl.ndarray(a.shape, a.dtype))
    return nisa.get_nc_version()

def test_on_trn1():
    assert kernel(np.ones((2, 2), np.float32)) == 2
"""


@pytest.mark.parametrize(
    ("flag", "shown"),
    [
        ("--neuron", "1 passed, 1 warning"),
        ("--neuron-check", "1 failed"),
        ("--neuron-no-check", "1 passed in"),
        ("--neuron-profile", "estimated time on the chip: test_kernels.py::test_on_trn1"),
    ],
)
def test_flags_choose_the_chip_the_checks_and_a_profile(flag, shown, tmp_path):
    (tmp_path / "test_kernels.py").write_text(UNWRITTEN)
    report = pytest_in(tmp_path, "--neuron-arch=trn1", flag).stdout
    assert "a simulated trn1" in report and shown in report
