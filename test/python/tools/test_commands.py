"""neuron-run, neuron-opt and neuron-objdump, as a user runs them."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from isa_support import compiled, encoded, op
from support import BF16, ROOT, assert_same, normal

from neuron_mlir.tools import objdump, opt, run

LEVELS = ["nki", "penguin", "bir", "isa"]
A = normal((64, 40), BF16)
WANT = np.exp(A.astype(np.float32).T).astype(BF16)

KERNEL = """\
import sys
import ml_dtypes, nki, nki.isa as nisa, nki.language as nl, numpy as np

@nki.jit
def flip(a):
    out = nl.ndarray(a.shape[::-1], a.dtype, nl.shared_hbm, name='a "näme"')
    flipped = nl.ndarray(out.shape, nl.float32, nl.psum); nisa.nc_transpose(flipped, nl.load(a))
    nl.store(out, nl.exp(flipped, a.dtype))
    return out

print(__name__, sys.argv[1:], nisa.get_nc_version().name)
np.save("out.npy", flip(np.load("a.npy").view(ml_dtypes.bfloat16)))
"""


def neuron_run(*args, cwd):
    command = [Path(sys.executable).with_name("neuron-run"), *args]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def dumped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with space")
    (folder / "kernel.py").write_text(KERNEL, encoding="utf-8-sig", newline="\r\n")
    np.save(folder / "a.npy", A)
    np.savez(folder / "want.npz", WANT)
    done = neuron_run("--arch", "TRN1", "--dump", "ir", "kernel.py", "--arch", "x", cwd=folder)
    assert (done.stdout, done.stderr) == ("__main__ ['--arch', 'x'] gen2\n", "")
    return folder


@pytest.fixture
def here(dumped, monkeypatch):
    monkeypatch.chdir(dumped)
    return dumped


def test_a_script_runs_and_dumps_each_level(dumped):
    assert_same(np.load(dumped / "out.npy").view(BF16), WANT)
    for level in LEVELS:
        text = (dumped / "ir" / f"flip.{level}.mlir").read_text()
        assert [other for other in LEVELS if f" {other}." in text] == [level]
        assert 'loc("kernel.py":8:0)' in text


@pytest.mark.parametrize("file", [*(f"{level}.mlir" for level in LEVELS), "nprog"])
def test_ir_of_every_level_and_the_program_give_the_same(here, file, capsys):
    options = ["-i", "a.npy", "-o", "got.npz", "--expect", "want.npz", "--schedule", "3"]
    assert run.main([f"ir/flip.{file}", *options]) == 0
    assert capsys.readouterr().out == "1 array matches want.npz\n"
    assert_same(np.load("got.npz")["result0"].view(BF16), WANT)


@pytest.mark.parametrize("mode", [["--level", "nki"], ["--check-lowering"]])
def test_the_reference_executor_runs_nki_ir_only(here, mode, capsys):
    assert run.main([*mode, "ir/flip.nki.mlir", "-i", "a.npy", "--expect", "want.npz"]) == 0
    for file in "ir/flip.bir.mlir", "ir/flip.nprog":
        assert run.main([*mode, file, "-i", "a.npy"]) == 1
        assert "[wrong-level]" in capsys.readouterr().err


def test_results_are_printed_by_default(here, capsys):
    assert run.main(["ir/flip.nprog", "-i", "a.npy"]) == 0
    assert capsys.readouterr().out.startswith(
        f"result0: bfloat16[40, 64]\n[[{float(WANT[0, 0]):g},"
    )


@pytest.mark.parametrize(
    ("args", "text"),
    [
        ("ir/flip.nprog", "ir/flip.nprog: error: flip takes 1 array (a), but 'a' is missing"),
        ("ir/flip.nprog -i want.npz", "must be bfloat16[64, 40]"),
        ("ir/flip.nprog -i kernel.py", "kernel.py: error: this is not a .npy or .npz file"),
        ("ir/flip.nprog -i a.npy --expect a.npy", "a.npy: error: result0 does not match"),
        ("ir/flip.nprog -i a.npy -o no/out.npz", "no/out.npz: error: cannot write this"),
        ("ir/flip.nprog -i a.npy --arch trn2", "compiled for trn1, not trn2"),
        ("missing.mlir", "missing.mlir: error: cannot read this"),
        ("missing.py", "missing.py: error: cannot read this"),
        ("--arch core_v5 kernel.py", "neuron-run: error: chip 'core_v5' has no public model"),
    ],
)
def test_bad_input_is_one_line_and_exit_1(here, args, text, capsys):
    assert run.main(args.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert text in line


@pytest.mark.parametrize(
    ("name", "data", "text"),
    [
        ("k.mlir", b"", ":1: error: there is no IR here"),
        ("k.mlir", b"// nothing\n", ":1: error: there is no IR here"),
        ("k.mlir", b"// CR\rfunc.func @k() {\r  return\r}\r}", ":5: error: expected an operation"),
        ("k.mlir", "\n\xa0".encode(), r":2: error: unexpected character '\xa0'"),
        ("k.mlir", b"ML\xefR\x01", ":1: error: this is not UTF-8 text; it is MLIR bytecode"),
        ("k.py", b"\nx = )", ":2: error: unmatched ')' [syntax]"),
    ],
)
def test_odd_text_is_explained(name, data, text, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", [])
    monkeypatch.syspath_prepend(tmp_path)
    (path := tmp_path / name).write_bytes(data)
    assert run.main([str(path)]) == 1
    assert capsys.readouterr().err.startswith(f"{path}{text}")


def test_an_argument_in_two_files_is_refused(here, capsys):
    np.savez("named.npz", a=A)
    assert run.main(["ir/flip.nprog", "-i", "named.npz", "-i", "named.npz"]) == 1
    assert "'a', which an earlier file gave" in capsys.readouterr().err


@pytest.mark.parametrize("mode", [0o600, 0o400])
def test_an_output_file_keeps_its_protection(here, mode, tmp_path):
    (path := tmp_path / "out.npz").touch(mode)
    may_write = os.access(path, os.W_OK)  # root may write any file
    status = run.main(["ir/flip.nprog", "-i", "a.npy", "-o", str(path)])
    assert (status == 0, path.stat().st_size > 0) == (may_write, may_write)
    assert (path.stat().st_mode & 0o777, list(tmp_path.iterdir())) == (mode, [path])


def test_expect_notices_a_small_error(here, capsys):
    wrong = WANT.astype(np.float32)
    wrong[3, 5] += 0.5
    np.save("wrong.npy", wrong)
    assert run.main(["ir/flip.nprog", "-i", "a.npy", "--expect", "wrong.npy"]) == 1
    assert "1 of 2560 elements differ, first at [3, 5]" in capsys.readouterr().err
    assert run.main(["ir/flip.nprog", "-i", "a.npy", "--expect", "wrong.npy", "--atol", "1"]) == 0


def test_a_scripts_diagnostics_have_no_traceback(tmp_path):
    (tmp_path / "bad.py").write_text(
        "import nki, nki.language as nl\n"
        "def kernel():\n"
        "    tile = nl.ndarray((8, 8), nl.float32)[:, :99]\n"
        "    nl.exp(tile[1:])\n"
        "nki.simulate(kernel)()\n"
    )
    done = neuron_run("bad.py", cwd=tmp_path)
    warning, error = done.stderr.splitlines()[::3]
    assert done.returncode == 1
    assert warning.startswith("bad.py:3: warning: the slice :99")
    assert error.startswith("bad.py:4: error: data 'tile' starts on partition 1")


def test_a_script_fails_and_exits_as_under_python(tmp_path):
    (tmp_path / "neighbour.py").write_text("STATUS = 7\n")
    (tmp_path / "exits.py").write_text("import sys, neighbour\nsys.exit(neighbour.STATUS)\n")
    (tmp_path / "fails.py").write_text("assert False, 'mine'\n")
    assert neuron_run(tmp_path / "exits.py", cwd=ROOT).returncode == 7
    done = neuron_run("fails.py", cwd=tmp_path)
    assert done.returncode == 1
    assert done.stderr.splitlines()[1:2] == ['  File "fails.py", line 1, in <module>']


def test_objdump_shows_fields_and_source_lines(here, capsys):
    assert objdump.main(["ir/flip.nprog", "--bytes"]) == 0
    text = capsys.readouterr().out
    for expected in (
        "var 1: argument 'a', bfloat16[64, 40]",
        "; kernel.py:8",
        "func = exp",
        "21100000",
    ):
        assert expected in text


def test_objdump_flags_invalid_bundles(here, capsys):
    with zipfile.ZipFile("ir/flip.nprog") as good, zipfile.ZipFile("bad.nprog", "w") as bad:
        for name in good.namelist():
            bad.writestr(name, good.read(name) + bytes(64) * name.endswith("SP.bin"))
    assert objdump.main(["bad.nprog"]) == 1
    out, err = capsys.readouterr()
    assert "^ invalid: opcode = 0x0 is not one that we know (rule H1)" in out
    assert err == "bad.nprog: error: 1 entry is invalid [invalid-bundle]\n"


def test_objdump_decodes_descriptors_and_goes_on_past_a_broken_rule(here, capsys):
    fields = {"in_dtype": "fp32", "out_dtype": "fp32", "num_active_channels": 32}
    gather = op("copy", fields, src="sbuf<0, 64> index reg<3> num 8", dst="reg<4> step [2] num [8]")
    compiled({"vector": [gather] * 3}).save("gathers.nprog")
    (apart,) = encoded(gather.replace("reg<3>", "sbuf<32, 0>"))
    with zipfile.ZipFile("gathers.nprog") as good, zipfile.ZipFile("bad.nprog", "w") as bad:
        for name in good.namelist():
            data = good.read(name)
            bad.writestr(name, data[:64] + apart + data[128:] if name.endswith("DVE.bin") else data)
    assert objdump.main(["bad.nprog"]) == 1
    out, err = capsys.readouterr()
    sound, wrong = (f"src = sbuf<0, 0x40> index {x} num 8" for x in ("reg<3>", "sbuf<32, 0x0>"))
    rest = "in_dtype = fp32, out_dtype = fp32, num_active_channels = 32, "
    rest += "dst = reg<4> step [2, 1, 1, 1] num [8, 1, 1, 1]"
    assert [line.strip() for line in out.splitlines() if "src = " in line] == [
        f"0  copy {sound}, {rest}",
        f"1  copy {wrong}, {rest}",
        f"^ invalid: {wrong} has its data and its index in different quadrants (rule I4)",
        f"2  copy {sound}, {rest}",
    ]
    assert err == "bad.nprog: error: 1 entry is invalid [invalid-bundle]\n"


def test_opt_failures_leave_the_output_file_alone(here, capsys):
    Path("kept.mlir").write_text("precious")
    assert opt.main(["ir/flip.nki.mlir", "-p", "validate-isa", "-o", "kept.mlir"]) == 1
    assert capsys.readouterr().err.startswith("kernel.py:7: error: nki.dma_copy is not")
    assert opt.main(["ir/flip.nki.mlir", "-p", "no-such-pass", "-o", "kept.mlir"]) == 1
    assert Path("kept.mlir").read_text() == "precious"
    assert opt.main(["ir/flip.nki.mlir", "-p", "neuron-pipeline", "-o", "kept.mlir"]) == 0
    assert "isa.program" in Path("kept.mlir").read_text()


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.name)
def test_examples_match_numpy(example):
    done = neuron_run("--check-lowering", "--arch", "trn3", example, cwd=ROOT)
    assert (done.returncode, done.stderr) == (0, "")
