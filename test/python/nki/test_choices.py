"""`nl.where`, gathers, random tiles and ramps that start at a register, against NumPy."""

import ml_dtypes
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import BF16, CHIPS, F16, F32, assert_same, normal, on_tiles, refused, run, stored

X, Y = normal((40, 3, 8)), normal((40, 3, 8), seed=1)
CONDITION = (X > 0.3) * F32(0.25)


@pytest.mark.parametrize("arch", CHIPS)
def test_where_ignores_what_it_does_not_choose(arch):
    poisoned = np.where(CONDITION, X, np.nan)
    assert_same(on_tiles(nl.where, CONDITION, poisoned, Y, arch=arch), np.where(CONDITION, X, Y))


@pytest.mark.parametrize(
    ("x", "y", "dtype"),
    [(X.astype(BF16), -np.inf, BF16), (2, Y[:1, :1], F32), (X[..., :1].astype(F16), Y, F32)],
)
def test_where_takes_constants_and_broadcasts(x, y, dtype):
    def kernel(*sides):
        return nl.where(*(nl.load(s) if isinstance(s, nl.ndarray) else s for s in sides))

    got = run(lambda *sides: stored(kernel(*sides)), CONDITION[:, :1], x, y)
    assert_same(got, np.where(CONDITION[:, :1], x, y).astype(dtype))


def test_where_keeps_integers_exact():
    big = np.arange(960, dtype=np.int32).reshape(X.shape) + (1 << 30)
    assert_same(on_tiles(nl.where, CONDITION, big, -big), np.where(CONDITION, big, -big))


def test_gather_flattened():
    indices = np.random.default_rng(0).integers(0, 24, (40, 5, 7)).astype(np.uint32)
    got = on_tiles(lambda x, i: nl.gather_flattened(x, i, dtype=nl.float16), X, indices)
    want = np.take_along_axis(X.reshape(40, -1), indices.reshape(40, -1), axis=1)
    assert_same(got, want.reshape(indices.shape).astype(F16))
    with refused("bad-axis"):
        on_tiles(lambda x, i: nl.gather_flattened(x, i, axis=2), X, indices)


def test_dropout_zeroes_each_row_at_its_rate():
    x, rates = normal((3, 4000)), np.array([[0], [0.25], [1]], F32)
    got = on_tiles(lambda x, rate: nl.dropout(x, rate, nl.bfloat16), x, rates)
    assert_same(got, np.where(got == 0, 0, x).astype(BF16))
    np.testing.assert_allclose((got == 0).mean(axis=1), rates[:, 0], atol=0.03)


@pytest.mark.parametrize("arch", CHIPS)
@pytest.mark.parametrize("dtype", [F32, BF16, ml_dtypes.float8_e5m2])
def test_rand_is_uniform_and_never_one(arch, dtype):
    got = on_tiles(lambda: nl.rand((128, 128), dtype), arch=arch)
    counts, _ = np.histogram(values := got.astype(float), bins=8, range=(0, 1))
    assert got.dtype == dtype and values.min() >= 0 and values.max() < 1
    np.testing.assert_allclose(counts, 2048, rtol=0.1)


def test_rand_fills_hbm():
    got = run(lambda: nl.rand((3, 50, 512), nl.float32, nl.shared_hbm))
    assert np.unique(got).size > 0.99 * got.size and got.min() >= 0 and got.max() < 1
    with refused("bad-dtype"):
        run(lambda: nl.rand((3, 4), nl.int32))


def test_random_seed_repeats_the_numbers():
    def drawn(seed):
        nl.random_seed(seed)
        return nl.rand((4, 64), nl.float32)

    first, other, again = on_tiles(lambda s: (drawn(s), drawn(8), drawn(7)), np.int32([[7]]))
    assert_same(again, first)
    assert (other != first).all()


@pytest.mark.parametrize("arch", CHIPS)
@pytest.mark.parametrize(("start", "dtype"), [(-5, F32), ((1 << 30) + 1, np.int32)])
def test_iota_from_a_register(arch, start, dtype):
    def body():
        out = nl.ndarray(X.shape, dtype)
        nisa.iota(out, [[100, 3], [1, 8]], nisa.register_alloc(start), 2)
        return out

    p, i, j = np.indices(X.shape)
    assert_same(on_tiles(body, arch=arch), (start + 2 * p + 100 * i + j).astype(dtype))


@pytest.mark.parametrize("test", ["greater_equal", "less", "equal"])
def test_affine_select_from_a_loop_index(test):
    def kernel(x):
        out = nl.ndarray((3, *x.shape), x.dtype, nl.shared_hbm)
        for block in nl.dynamic_range(3):
            tile = nl.load(x)
            nisa.affine_select(tile, [[-8, 3], [-1, 8]], 1, tile, -9.0, getattr(nl, test), block)
            nl.store(out[block], tile)
        return out

    block, p, i, j = np.indices((3, *X.shape))
    passes = getattr(np, test)(block + p - 8 * i - j, 0)
    assert_same(run(kernel, X), np.where(passes, X, F32(-9)))
