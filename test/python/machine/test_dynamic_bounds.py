"""Offsets and indices stay inside their own views, and loops count past no limit."""

import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import assert_same, refused, run, stored, tile, warned

import neuron_mlir
from neuron_mlir.driver.options import RunOptions, using_options

X = np.arange(48, dtype=np.float32).reshape(6, 8)
VIEWS = {  # each with the largest count that it has room for
    "column of HBM": (lambda x, i: x[1:2, i], 7),
    "window of a row": (lambda x, i: x[1:2, nl.ds(i, 3)], 5),
    "rows of a slice": (lambda x, i: x[1:4][nl.ds(i, 2)], 1),
    "rows backwards": (lambda x, i: x[4:1:-1][nl.ds(i, 1)], 2),
    "select": (lambda x, i: x.reshape((2, 3, 8)).select(1, i), 2),
    "tile": (lambda x, i: nl.load(x)[:, 2:7][:, nl.ds(i, 2)], 3),
    "inner dimension": (lambda x, i: nl.load(x).reshape((6, 2, 4))[:, :1, nl.ds(i, 2)], 2),
    "listed rows": (lambda x, i: x[:3].vector_select(0, i), 2),
}


def read(view):
    def kernel(x, count):
        part = view(x, nl.load(count))
        nisa.dma_copy(copy := tile(*part.shape, *[1] * (part.ndim == 1)), part)
        return stored(copy)

    return kernel


def count(value):
    return np.array([[value]], np.int64).astype(np.int32)


@pytest.mark.parametrize("options", [{}, {"check": False}, {"use_reference": True}])
@pytest.mark.parametrize(("view", "most"), VIEWS.values(), ids=VIEWS)
def test_a_count_stays_in_its_view(view, most, options):
    with using_options(RunOptions(**options)):
        kernel = neuron_mlir.nki.jit(read(view))
        assert np.isin(kernel(X, count(most)), X).all()
        for wrong in (most + 1, -1, 2**30 + 1):
            with refused("out-of-bounds", f"is {wrong}, but its view has room for 0 to {most}"):
                kernel(X, count(wrong))


def test_a_saved_program_keeps_its_guards(tmp_path):
    module = neuron_mlir.trace(read(VIEWS["column of HBM"][0]), (X, count(0)))
    neuron_mlir.compile(module).save(tmp_path / "k.nprog")
    with refused("out-of-bounds", "offset into 'x' is 8"):
        neuron_mlir.load(tmp_path / "k.nprog").run(X, count(8))


def test_a_pattern_may_leave_its_dimension_with_a_warning():
    kernel = read(lambda x, i: x.ap([[8, 1], [1, 2]], scalar_offset=i, indirect_dim=1))
    assert_same(run(kernel, X, count(6)), X[:1, 6:8])
    with warned("stray-index", "is 9"):
        assert_same(run(kernel, X, count(9)), X[1:2, 1:3])


def test_a_pattern_on_chip_never_wraps_around():
    kernel = read(lambda x, i: nl.load(x).ap([[8, 6], [1, 2]], scalar_offset=i, indirect_dim=1))
    with refused("out-of-bounds"):
        neuron_mlir.nki.jit(kernel)(X, count(2**30 + 1))


def test_skipping_covers_only_what_leaves_the_tensor():
    def kernel(x, row):
        kept = nl.zeros((1, 8), nl.float32)
        nisa.dma_copy(kept, x[:2][nl.ds(nl.load(row), 1)], oob_mode=nisa.oob_mode.skip)
        return stored(kept)

    assert not run(kernel, X, count(-1)).any()
    with warned("stray-index"):
        run(kernel, X, count(3))


def trips(*bounds):
    total = nl.zeros((1, 1), nl.int32)
    for _ in nl.dynamic_range(*(nl.load(b) if isinstance(b, nl.ndarray) else b for b in bounds)):
        nisa.tensor_scalar(total, total, nl.add, 1)
    return stored(total)


@pytest.mark.parametrize(
    "bounds",
    [
        (0, 2**31 - 1, 2**30),
        (-(2**31), 2**31 - 1, 2**31 - 1),
        (2**31 - 4, 2**31 - 1, 2),
        (-3, 2, 2),
    ],
)
def test_a_counter_does_not_wrap_around(bounds):
    assert run(trips, *bounds) == len(range(*bounds))
    assert run(trips, bounds[0], count(bounds[1]), bounds[2]) == len(range(*bounds))


@pytest.mark.parametrize("options", [{}, {"use_reference": True}])
@pytest.mark.parametrize("stop", [2**31, np.array([[2**31 + 5]], np.uint32)])
def test_a_bound_beyond_int32_is_refused(stop, options):
    with using_options(RunOptions(**options)), refused("loop-overflow"):
        neuron_mlir.nki.jit(trips)(0, stop, 2**30)
