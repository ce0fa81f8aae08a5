"""`tensor[...] = value`."""

import nki.language as nl
import numpy as np
import pytest
from support import assert_same, normal, refused, run, stored, tile

X = normal((8, 16))
HOMES = [nl.sbuf, nl.psum, nl.shared_hbm]


@pytest.mark.parametrize("buffer", HOMES)
def test_assignments_follow_numpy(buffer, chip):
    def fill(target, source):
        target[...] = 7
        target[:, 2:6] = source[:, 8:12]
        target[:, 8::2] = source[:, 3:4]
        target[0, :2] = -1.5
        target[:, 7] = source[:, 0]
        return target

    want = fill(np.empty_like(X), X)
    assert_same(run(lambda x: stored(fill(tile(8, 16, buffer=buffer), nl.load(x))), X), want)


def test_a_tile_loads_and_casts():
    def kernel(x):
        narrow = tile(8, 16, dtype=nl.float16)
        narrow[:] = x
        x[:4] = narrow[4:]

    run(kernel, x := X.copy())
    assert_same(x[:4], X[4:].astype(np.float16).astype(np.float32))


@pytest.mark.parametrize(
    ("value", "code"),
    [
        (lambda: tile(16, 8), "bad-view"),
        (lambda: tile(8, 4, 4), "shape-mismatch"),
        (lambda: [1, 2], "bad-argument"),
    ],
)
def test_refusals(value, code):
    def kernel(x):
        x[...] = value()

    with refused(code):
        run(kernel, X.copy())


@pytest.mark.parametrize("buffer", HOMES)
@pytest.mark.parametrize("value", [lambda: 1.0, lambda: tile(8, 1)])
def test_an_empty_slice_is_refused_as_such(buffer, value):
    def kernel():
        tile(8, 16, buffer=buffer)[:, 2:2] = value()

    with refused("out-of-bounds", r"this slice of a tensor of shape \(8, 16\) is empty"):
        run(kernel)
