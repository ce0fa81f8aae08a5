"""Kernels, programs, estimates and diagnostics can be pickled and copied."""

import copy
import functools
import pickle
import subprocess
import sys
from pathlib import Path

import nki
import nki.collectives as ncc
import nki.isa as nisa
import nki.language as nl
import pytest
from support import assert_same, normal, stored

import neuron_mlir

X = normal((4, 8))


def scaled(a, factor=2):
    """Multiplies."""
    return stored(nl.multiply(nl.load(a), factor))


@nki.jit
def doubled(a):
    """Multiplies."""
    return scaled(a)


class Library:
    @staticmethod
    @nki.jit
    def doubled(a):
        return scaled(a)


@pytest.fixture(
    params=[copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))],
    ids=["copy", "deepcopy", "pickle"],
)
def twin_of(request):
    return request.param


@pytest.mark.parametrize(
    "kernel",
    [
        doubled,
        doubled[1, 1],
        nki.simulate(doubled[1]),
        nki.jit(scaled),
        nki.jit(functools.partial(scaled, factor=2)),
        Library.doubled,
    ],
)
def test_a_kernel(twin_of, kernel):
    twin = twin_of(twin_of(kernel))
    assert (twin.grid, twin.__doc__) == (kernel.grid, kernel.__doc__)
    assert twin.__wrapped__ is twin.func
    assert_same(twin(X), X * 2)


def test_a_kernel_keeps_its_own_attributes(twin_of):
    kernel = doubled[1]
    kernel.tuning = {"tile": 128}
    assert twin_of(kernel[2]).tuning == {"tile": 128}
    assert not hasattr(doubled, "tuning") and doubled.grid == ()


def test_a_kernel_that_takes_the_name_of_one_that_it_wraps(twin_of, monkeypatch):
    inner = doubled
    twin_of(inner)
    outer = nki.jit(functools.wraps(inner)(lambda a: inner(inner(a))))
    monkeypatch.setitem(globals(), "doubled", outer)
    assert_same(twin_of(outer)(X), X * 4)


def test_a_local_kernel_is_copied():
    assert_same(copy.deepcopy(nki.jit(lambda a: scaled(a, 3)))(X), X * 3)


def test_a_program_before_and_after_its_use(twin_of, tmp_path):
    program = neuron_mlir.compile(neuron_mlir.trace(doubled, (X,)))
    program.save(tmp_path / "first.nprog")
    for use in (lambda: None, lambda: program.run(X, check=True), program.estimate):
        use()
        twin = twin_of(program)
        assert_same(twin.run(X), X * 2)
        assert twin.estimate().seconds == program.estimate().seconds
        assert_same(neuron_mlir.simulate_ranks(twin, [(X,)], arch="trn2")[0], X * 2)
        twin.save(tmp_path / "twin.nprog")
        assert (tmp_path / "twin.nprog").read_bytes() == (tmp_path / "first.nprog").read_bytes()


def summed(a):
    ncc.all_reduce([tile := nl.load(a)], [tile], ncc.ReplicaGroup([[0, 1]]), nl.add)
    return stored(tile)


@pytest.mark.parametrize("kernel", [doubled, summed])
def test_an_estimate_before_and_after_it_is_shown(twin_of, kernel):
    estimate = neuron_mlir.compile(neuron_mlir.trace(kernel, (X,))).estimate()
    for _ in range(2):
        twin = twin_of(estimate)
        assert (str(twin), twin.as_dict()) == (str(estimate), estimate.as_dict())


def test_the_results_of_ranks(twin_of):
    twin = twin_of(results := neuron_mlir.simulate_ranks(summed, [(X,), (X,)]))
    assert str(twin.report) == str(results.report) != ""
    assert_same(twin[1], X * 2)


def two_faults(a):
    nki.isa.dma_copy(a, nl.zeros(a.shape, a.dtype, nl.psum))
    nl.zeros((256, 1), nl.float32)


@pytest.mark.parametrize(
    "kernel",
    [
        two_faults,
        lambda a: nl.load(a, dtyp=1),
        lambda a: nl.laod(a),
        lambda a: nl.mgrid,
        lambda a: __import__("neuronxcc.nki.kernels"),
        lambda a: nl.load(a[0:9]),
    ],
)
def test_a_diagnostic(twin_of, kernel):
    with pytest.raises((neuron_mlir.Error, neuron_mlir.KernelWarning)) as caught:
        nki.jit(kernel)(X)
    twin, error = twin_of(caught.value), caught.value
    assert (type(twin), str(twin)) == (type(error), str(error))
    assert (twin.code, twin.stack, twin.notes) == (error.code, error.stack, error.notes)


POOL = """\
import multiprocessing, sys
import nki, nki.isa as nisa, nki.language as nl, numpy as np

@nki.jit
def with_generation(a):
    nl.store(a, nl.add(nl.load(a), int(nisa.get_nc_version().name[-1])))
    return a

if __name__ == "__main__":
    arrays = [np.full((1, 1), value, np.float32) for value in (10, 20)]
    with_generation(arrays[0])
    with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
        print([a.item() for a in pool.map_async(with_generation[1], arrays).get(50)])
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_runs_a_script_s_kernel_for_the_same_chip(method, tmp_path):
    (script := tmp_path / "pool.py").write_text(POOL)
    command = [Path(sys.executable).with_name("neuron-run"), "--arch", "trn1", script, method]
    assert subprocess.check_output(command, text=True) == f"{[14.0, 22.0]}\n"


def test_every_operator_stays_itself(twin_of):
    operators = [each for each in vars(nl).values() if isinstance(each, type(nl.add))]
    assert len(operators) > 50 and all(twin_of(each) is each for each in operators)


def test_every_instruction_stays_itself(twin_of):
    functions = [each for each in vars(nisa).values() if hasattr(each, "__wrapped__")]
    assert len(functions) > 40 and all(twin_of(each) is each for each in functions)
