"""Sweeps over constant arguments, and tracing with shapes that have no data."""

import nki.language as nl
import numpy as np
import pytest
from support import BF16, F32, estimate, line_of, refused, stored

import neuron_mlir

X = np.zeros((128, 4096), F32)


def tiled(x, width, rows=128):
    assert x.shape[1] % width == 0
    for start in range(0, x.shape[1], width):
        nl.exp(nl.load(x.reshape((256, -1))[:rows, start // 2 : (start + width) // 2]))


def test_every_combination_is_estimated_or_refused(capsys):
    choices = {"width": [64, 1024, 100], "rows": (128, 256)}
    trials = neuron_mlir.sweep(tiled, (X,), choices, arch="trn2")
    assert [trial.choice for trial in trials[:2]] == [{"width": w, "rows": 128} for w in (1024, 64)]
    assert [t.seconds for t in trials[:2]] == [estimate(tiled, X, w).seconds for w in (1024, 64)]
    assert [trial.seconds for trial in trials[2:]] == [None] * 4
    timed, refusals = capsys.readouterr().out.split("\n\n")
    assert timed.splitlines()[1].split()[:2] == ["1024", "128"]
    assert f"test_sweep.py:{line_of(tiled, 'assert')}: AssertionError" in refusals
    assert f"test_sweep.py:{line_of(tiled, 'nl.exp')}: " in refusals


def test_a_closure_goes_to_the_workers_and_huge_arrays_do_not(capsys):
    huge, columns = np.broadcast_to(F32(0), (1 << 12, 1 << 18)), 64

    def kernel(x, dtype):
        return stored(nl.load(x[:128, :columns], dtype))

    trials = neuron_mlir.sweep(kernel, [huge], {"dtype": [nl.float32, nl.bfloat16]}, arch="trn3")
    assert all(trial.seconds for trial in trials)


REPEATS = 1


def repeating(x, width):
    for _ in range(REPEATS):
        nl.exp(nl.load(x[:, :width]))


def test_workers_see_what_the_caller_has_set(monkeypatch, capsys):
    monkeypatch.setitem(globals(), "REPEATS", 20)
    trials = neuron_mlir.sweep(repeating, (X,), {"width": [64, 512]}, arch="trn2")
    assert [t.seconds for t in trials] == [estimate(repeating, X, w).seconds for w in (64, 512)]


@pytest.mark.parametrize(
    "choices",
    [[1], {"width": np.array(4)}, {"width": 4}, {"width": []}, {"depth": [1]}, {"x": [1]}],
)
def test_bad_choices(choices):
    with refused("bad-argument"):
        neuron_mlir.sweep(tiled, (X,), choices)


def test_too_many_combinations():
    with refused("limit", "combinations"):
        neuron_mlir.sweep(tiled, (X,), {"width": range(10**12), "rows": [1]})


def assert_traced_like_an_array(shaped):
    modules = (neuron_mlir.trace(tiled, (x, 1024)) for x in (shaped, X.astype(BF16)))
    assert len(set(map(str, modules))) == 1


def test_a_meta_tensor_is_traced():
    torch = pytest.importorskip("torch")
    assert_traced_like_an_array(torch.empty(X.shape, dtype=torch.bfloat16, device="meta"))


def test_a_shape_of_jax_is_traced():
    assert_traced_like_an_array(pytest.importorskip("jax").ShapeDtypeStruct(X.shape, BF16))
