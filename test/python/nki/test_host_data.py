"""Constants that a program brings with it, and `device_print`."""

import ml_dtypes
import nki
import nki.language as nl
import numpy as np
import pytest
from support import BF16, F32, assert_same, normal, refused, run, stored

import neuron_mlir
from neuron_mlir.driver.options import RunOptions, using_options
from neuron_mlir.tools import objdump
from neuron_mlir.tools.run import main as neuron_run

DTYPES = [F32, BF16, np.uint8, np.int32, ml_dtypes.float8_e5m2]


@pytest.mark.parametrize("dtype", DTYPES)
def test_shared_constant(chip, dtype):
    table = np.abs(normal((6, 20)) * 9).astype(dtype).T[::2]
    assert_same(run(lambda: stored(nl.load(nl.shared_constant(table)))), table)


@pytest.mark.parametrize("dtype", [F32, BF16, ">i4"])
def test_shared_constant_from_a_file(chip, tmp_path, dtype):
    np.save(path := tmp_path / "table.npy", table := (normal((3, 5)) * 9).astype(dtype))
    for got in run(lambda: [nl.shared_constant(p) for p in (path, str(path))]):
        assert_same(got, table.astype(table.dtype.name))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [1, 48, 128])
def test_shared_identity_matrix(chip, n, dtype):
    assert_same(run(lambda: stored(nl.shared_identity_matrix(n, dtype))), np.eye(n).astype(dtype))


def test_identities_are_separate_tiles_of_one_constant():
    def kernel():
        first, dst = nl.shared_identity_matrix(4), nl.ndarray((4, 4), nl.uint8)
        nki.isa.memset(first, 7)
        assert nl.shared_identity_matrix(4, dst=dst) is dst
        return stored(dst)

    assert_same(run(kernel), np.eye(4, dtype=np.uint8))
    assert str(neuron_mlir.trace(kernel)).count("neuron.identity") == 1


TABLE = np.array([[0x7FC00001, 0x80000000]], np.uint32).view(F32)  # a NaN's payload, and -0
PRINTED = """\
before: float32[1, 2]
[[1, 2]]
"after": float32[1, 2]
[[2, 4]]
psum: float32[2, 1]
[[2],
 [4]]
hbm: float32[2]
[1, 2]
"""


def chatty(a):
    tile = nl.load(a)
    nl.device_print("before", tile)
    nki.isa.tensor_scalar(tile, tile, nl.multiply, 2)
    nl.device_print('"after"', tile)
    nl.device_print("psum", nl.transpose(tile))
    nl.device_print("hbm", a[0])
    return nl.shared_constant(TABLE)


@pytest.mark.parametrize(
    "options",
    [RunOptions(), RunOptions(use_reference=True), RunOptions(check_lowering=True, schedule=3)],
)
def test_device_print_shows_each_moment_once_and_in_order(chip, capsys, options):
    with using_options(options):
        nki.simulate(chatty)(np.array([[1, 2]], F32))
    assert capsys.readouterr().out == PRINTED


@pytest.mark.parametrize(
    "options", [RunOptions(use_reference=True), RunOptions(check=True), RunOptions(schedule=3)]
)
def test_device_print_shows_every_pass_of_a_loop(chip, capsys, options):
    def kernel(a):
        total = nl.zeros((1, 1), nl.float32)
        for i in nl.dynamic_range(3):
            nki.isa.tensor_tensor(total, total, nl.load(a[i]), nl.add)
            nl.device_print("total", total)
            nl.device_print("row", a[i])

    with using_options(options):
        nki.simulate(kernel)(np.array([[1], [2], [4]], F32))
    lines = [f"total (iteration {n}): float32[1, 1]\n[[{2**n - 1}]]\n" for n in (1, 2, 3)]
    lines += [f"row (iteration {n}): float32[1]\n[{2 ** (n - 1)}]\n" for n in (1, 2, 3)]
    assert capsys.readouterr().out == "".join(lines)


def test_constants_and_prints_survive_text_and_files(tmp_path, capsys):
    np.save(given := tmp_path / "a.npy", a := np.array([[1, 2]], F32))
    with using_options(RunOptions(dump=tmp_path)):
        nki.simulate(chatty)(a)
    assert neuron_mlir.load(tmp_path / "chatty.nprog").run(a).tobytes() == TABLE.tobytes()
    assert capsys.readouterr().out == PRINTED * 2
    for file in ("nki.mlir", "penguin.mlir", "bir.mlir", "isa.mlir", "nprog"):
        out = tmp_path / f"{file}.npy"
        assert neuron_run([f"{tmp_path}/chatty.{file}", "-i", str(given), "-o", str(out)]) == 0
        assert np.load(out).tobytes() == TABLE.tobytes()
        assert capsys.readouterr().out == PRINTED
    assert objdump.main([str(tmp_path / "chatty.nprog")]) == 0
    assert capsys.readouterr().out.count(": printed ") == 4


@pytest.mark.parametrize(
    ("code", "text", "mistake"),
    [
        ("bad-argument", "not a list", lambda: nl.shared_constant([1, 2])),
        ("bad-dtype", "convert it to float32", lambda: nl.shared_constant(np.eye(2))),
        ("bad-shape", "empty shape", lambda: nl.shared_constant(np.zeros(0, F32))),
        ("file", "absent.npy: ", lambda: nl.shared_constant("absent.npy")),
        ("bad-array-file", "not a .npz", lambda: nl.shared_constant("many.npz")),
        ("bad-dtype", "which FP8 type", lambda: nl.shared_constant("bytes.npy")),
        ("bad-dtype", "packed", lambda: nl.shared_identity_matrix(4, nl.float8_e5m2_x4)),
        ("too-many-partitions", "129", lambda: nl.shared_identity_matrix(129)),
        ("shape-mismatch", "dst", lambda: nl.shared_identity_matrix(2, dst=nl.ones((1, 4), F32))),
        ("bad-argument", "must be a string", lambda: nl.device_print(1, nl.ones((1, 1), F32))),
        ("bad-argument", "must be a tensor", lambda: nl.device_print("x", 1)),
    ],
)
def test_mistake(tmp_path, monkeypatch, code, text, mistake):
    monkeypatch.chdir(tmp_path)
    np.savez("many.npz", np.zeros(1, F32))
    np.save("bytes.npy", np.zeros(1, ml_dtypes.float8_e4m3))
    with refused(code, text) as caught:
        run(lambda: [mistake()].clear())
    assert caught.value.stack[0] == (__file__, mistake.__code__.co_firstlineno)
