"""32-bit integers stay exact, booleans stay 0 or 1, and dtypes keep their meaning."""

import ml_dtypes
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import CHIPS, assert_same, checked, in_hbm, refused, run, stored

INTS = np.int32([[123456789, 2**24 + 1, -(2**24) - 1, 2**31 - 1, -(2**31) + 1, 0, 2**24]] * 2)
INTS[1] = np.roll(INTS[1], 3) // 3
WORDS = INTS.view(np.uint32)
FLOATS = np.float32([[0.4, -1, 0, 256, np.nan, 1e-9, -0.0, 2]] * 2)
MASK = np.array([[True, False, True, True, False, False, True, False]] * 2)


def agree(cases, x, arch):
    """Under the checks, so that a rounded integer would be reported."""

    def kernel(x):
        return [stored(compute(nl.load(x))) for compute, _ in cases]

    for got, (_, want) in zip(checked(kernel, x, arch=arch), cases, strict=True):
        assert_same(got, want)


@pytest.mark.parametrize("arch", CHIPS)
@pytest.mark.parametrize("x", [INTS, WORDS], ids=["int32", "uint32"])
def test_integers_are_exact(x, arch):
    wide, big = x.astype(np.int64), 2**24 + 1
    cases = [
        (lambda t: nl.add(t, big), wide + big),
        (lambda t: nl.subtract(5, t), 5 - wide),
        (lambda t: nl.multiply(t, -3), wide * -3),
        (lambda t: nl.add(t, nl.full(t.shape, -7, nl.int8), t.dtype), wide - 7),
        (nl.negative, -wide),
        (nl.abs, np.abs(wide)),
        (nl.square, x * x),
        (nl.sign, np.sign(wide)),
        (nl.relu, np.maximum(wide, 0)),
        (lambda t: nl.maximum(t, big), np.maximum(wide, big)),
        (lambda t: nl.minimum(big, t), np.minimum(wide, big)),
        (lambda t: nl.equal(t, 2**24), wide == 2**24),
        (lambda t: nl.greater(t, -big), wide > -big),
        (lambda t: nl.less(t, 2**31), wide < 2**31),
        (nl.logical_not, wide == 0),
        (lambda t: nl.logical_and(t, t), wide != 0),
        (lambda t: nl.where(t, t, big), np.where(wide, wide, big)),
        (lambda t: nl.where(t, big, t), np.where(wide, big, wide)),
        (lambda t: nl.max(t, 1), wide.max(1, keepdims=True)),
        (lambda t: nl.min(t, 1), wide.min(1, keepdims=True)),
        (lambda t: nl.sum(t, 1), wide.sum(1, keepdims=True)),
        (lambda t: nl.sum(t[:, :6].reshape((2, 2, 3)), 2), wide[:, :6].reshape(2, 2, 3).sum(2)),
        (nl.transpose, wide.T),
        (lambda t: nl.all(t, 1), wide.all(1, keepdims=True)),
    ]
    agree([(compute, want.astype(x.dtype)) for compute, want in cases], x, arch)


def test_narrow_integers_give_exact_wide_results():
    x = np.full((1, 1001), 32767, np.int16)
    wide = x.astype(np.int32)
    cases = [
        (lambda t: nl.multiply(t, t, nl.int32), wide**2),
        (lambda t: nl.square(t, nl.int32), wide**2),
        (lambda t: nl.maximum(t, 2**24 + 1, nl.int32), np.maximum(wide, 2**24 + 1)),
        (lambda t: nl.sum(t, 1, nl.int32), wide.sum(1, np.int32, keepdims=True)),
    ]
    agree(cases, x, "trn2")


@pytest.mark.parametrize("arch", CHIPS)
@pytest.mark.parametrize(("x", "other"), [(INTS, np.uint32), (WORDS, np.int32)])
def test_a_change_of_sign_is_exact_and_saturates(x, other, arch):
    def kernel(x):
        nl.store(out := nl.ndarray(x.shape, other, nl.shared_hbm), t := nl.load(x))
        tiles = nl.load(x, other), nl.copy(t, other), nl.broadcast_to(t, t.shape, other)
        return [out, *map(stored, tiles)]

    for got in checked(kernel, x, arch=arch):
        assert_same(got, x.astype(np.int64).clip(0, 2**31 - 1).astype(other))


def into_boolean(instruction):
    def compute(t):
        instruction(result := nl.zeros(t.shape, nl.bool_), t)
        return result

    return compute


def bytes_of(cases):
    """The host would read any byte but 0 as True."""
    return [(lambda t, f=f: f(t).view(nl.uint8), np.uint8(want)) for f, want in cases]


@pytest.mark.parametrize(
    "x", [FLOATS, INTS, np.uint8([[0, 2, 255, 1]])], ids=lambda x: x.dtype.name
)
def test_a_cast_to_boolean(x):
    casts = [
        lambda t: nl.copy(t, nl.bool_),
        lambda t: nl.load(in_hbm(t), nl.bool_),
        into_boolean(nisa.tensor_copy),
        into_boolean(nisa.dma_copy),
        into_boolean(lambda d, t: nisa.tensor_copy_predicated(d, t, nl.ones(t.shape, nl.uint8))),
    ]

    def through_hbm(t, source):
        nisa.dma_copy(flags := nl.ndarray(t.shape, nl.bool_, nl.shared_hbm), source)
        return nl.load(flags)

    casts += [lambda t: through_hbm(t, t), lambda t: through_hbm(t, in_hbm(t))]
    agree(bytes_of([(cast, x != 0) for cast in casts]), x, "trn2")


@pytest.mark.parametrize("arch", CHIPS)
def test_results_in_boolean_tiles(arch):
    ramp = np.arange(8) * np.ones((2, 1))
    cases = [
        (nl.invert, ~MASK),
        (nl.logical_not, ~MASK),
        (lambda t: nl.add(t, t), MASK),
        (lambda t: nl.left_shift(t, 3), MASK),
        (lambda t: nl.bitwise_or(t, 6), MASK | True),
        (lambda t: nl.multiply(t, 0.25, nl.bool_), MASK),
        (nl.exp, MASK | True),
        (lambda t: nl.dropout(t, 0.0), MASK),
        (lambda t: nl.full(t.shape, 256, nl.bool_), MASK | True),
        (lambda t: nl.where(t, 5, 0, nl.bool_), MASK),
        (lambda t: nl.sum(t, 1, nl.bool_), MASK.any(1, keepdims=True)),
        (into_boolean(lambda d, t: nisa.memset(d, 0.25)), MASK | True),
        (into_boolean(lambda d, t: nisa.iota(d, [[-1, 8]])), ramp != 0),
        (into_boolean(lambda d, t: nisa.tensor_tensor(d, d, t, nl.subtract)), MASK),
        (into_boolean(lambda d, t: nisa.dma_compute(d, [t, t], nl.add)), MASK),
    ]
    agree(bytes_of(cases), MASK, arch)


def test_a_sum_beside_an_activation():
    def compute(t):
        total = nl.ndarray((2, 1), nl.bool_)
        nisa.activation_reduce(nl.ndarray(t.shape, nl.float32), nl.copy, t, nl.add, total)
        return total

    agree(bytes_of([(compute, np.ones((2, 1)))]), MASK, "trn2")


def test_counting_booleans_gives_integers():
    counts = MASK.sum(1, np.int32, keepdims=True)
    cases = [(lambda t: nl.sum(t, 1), counts), (lambda t: nl.multiply(t, 3), np.int32(MASK * 3))]
    agree(cases, MASK, "trn2")


def test_a_gather_into_booleans_keeps_the_rows_that_it_skips():
    def kernel(x, rows):
        flags, picked = nl.ones((2, 8), nl.bool_), x.vector_select(0, nl.load(rows))
        nisa.dma_copy(flags, picked, oob_mode=nisa.oob_mode.skip)
        return stored(flags.view(nl.uint8))

    assert_same(run(kernel, FLOATS, np.uint32([[9], [0]])), np.uint8([[1] * 8, FLOATS[0] != 0]))


def test_rsqrt_takes_inputs_beyond_the_range_of_the_scalar_engine():
    got = checked(lambda x: stored(nl.rsqrt(nl.load(x))), np.float32([[2.0**-100, 2.0**100]]))
    assert_same(got, np.float32([[2.0**50, 2.0**-50]]))


def test_a_constant_from_a_file_of_float8_e5m2(tmp_path):
    np.save(path := tmp_path / "c.npy", want := np.array([[1.5, -57344]], ml_dtypes.float8_e5m2))
    assert_same(run(lambda: stored(nl.load(nl.shared_constant(path)))), want)


@pytest.mark.parametrize("module", ["numpy", "jax.numpy", "torch"])
def test_a_framework_s_dtype_becomes_that_of_nki(module):
    framework = pytest.importorskip(module)
    seen = []

    def kernel(plain, nested, default=framework.float16):
        seen.extend([plain, nested["a"][0], nested["b"].dtype, default])
        assert plain == framework.float16 and plain != framework.float32

    holder = nl.NKIObject(dtype=ml_dtypes.bfloat16)
    run(kernel, framework.float16, {"a": (np.dtype("int8"),), "b": holder})
    assert seen == [nl.float16, nl.int8, nl.bfloat16, nl.float16]
    assert all(isinstance(dtype, nl.DType) for dtype in seen[:3])
    with refused("bad-dtype", "argument 'plain': float64"):
        run(kernel, framework.float64, {})
