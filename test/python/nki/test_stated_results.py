"""Results that the vendor's API reference states, on the machine and the reference executor."""

import itertools
import operator

import ml_dtypes
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import F32, assert_same, on_tiles, tile

WORDS = [0, 1, 0xFFFF, 0x10000, 2**24, 2**24 + 1, 2**31 - 2, 2**31 - 1, 2**31, 2**31 + 1, 2**32 - 1]
ON_INTEGERS = {
    nl.equal: operator.eq,
    nl.not_equal: operator.ne,
    nl.less: operator.lt,
    nl.less_equal: operator.le,
    nl.greater: operator.gt,
    nl.greater_equal: operator.ge,
    nl.maximum: max,
    nl.minimum: min,
    nl.add: operator.add,
    nl.subtract: operator.sub,
    nl.multiply: operator.mul,
}


def assert_exact(functions, signs):
    left, right = np.meshgrid(*(np.uint32(WORDS).view(f"{sign}4") for sign in signs[1:]))
    out = np.dtype(f"{signs[0]}4")

    def body(x, y):
        results = tuple(tile(*x.shape, dtype=out) for _ in functions)
        for result, op in zip(results, functions, strict=True):
            nisa.tensor_tensor(result, x, y, op)
        return results

    for got, function in zip(on_tiles(body, left, right), functions.values(), strict=True):
        pairs = zip(left.ravel().tolist(), right.ravel().tolist(), strict=True)
        want = np.uint32([function(x, y) % 2**32 for x, y in pairs]).view(out)
        assert_same(got.ravel(), want)


@pytest.mark.parametrize("signs", list(map("".join, itertools.product("iu", repeat=3))))
def test_tensor_tensor_is_exact_on_32_bit_integers(chip, signs):
    assert_exact(ON_INTEGERS, signs)


@pytest.mark.parametrize("chip", ["trn3"], indirect=True)
def test_magnitudes_of_unsigned_integers_compare_exactly(chip):
    assert_exact({nl.abs_max: max, nl.abs_min: min}, "uuu")


def test_an_exact_maximum_works_in_place_on_a_later_quadrant():
    x = (2**30 + np.random.default_rng(0).integers(0, 9, (64, 8))).astype(np.int32)

    def body(t):
        nisa.tensor_tensor(t[32:, ::2], t[32:, ::2], t[32:, 1::2], nl.maximum)
        return t

    want = x.copy()
    want[32:, ::2] = np.maximum(x[32:, ::2], x[32:, 1::2])
    assert_same(on_tiles(body, x, arch="trn1"), want)


@pytest.mark.parametrize(
    ("op", "want"), [(nl.abs_max, [-5, -7, -2, np.nan]), (nl.abs_min, [1, -0.5, -2, np.nan])]
)
def test_a_fold_by_magnitude_keeps_the_sign(op, want):
    x = F32([[1, -5, 3, 4], [2, 6, -0.5, -7], [2, -2, 2, -2], [1, np.nan, 9, 0]])

    def body(t):
        top, stages = tile(4, 1), (0.0, 0.0, nl.bypass, nl.bypass)
        commands = nisa.reduce_cmd.reset_reduce, nisa.reduce_cmd.reduce
        for half, command in zip((t[:, :2], t[:, 2:]), commands, strict=True):
            nisa.activate2(
                tile(4, 2), nl.copy, half, *stages, reduce_op=op, reduce_res=top, reduce_cmd=command
            )
        return top

    assert_same(on_tiles(body, x, arch="trn3").ravel(), F32(want))


LOWEST = float(np.finfo(F32).min)
FIRST_TWO = {
    "range_select": lambda dst, x, keep: nisa.range_select(
        dst, x, nl.less, nl.less, *[nl.full((1, 1), 2.0, nl.float32)] * 2
    ),
    "select_reduce": lambda dst, x, keep: nisa.select_reduce(dst, keep, x, LOWEST),
    "affine_select": lambda dst, x, keep: nisa.affine_select(
        dst, [[1, 4]], 0, x, -np.inf, nl.less, offset=-2
    ),
}


@pytest.mark.parametrize("select", FIRST_TWO)
@pytest.mark.parametrize(
    ("dtype", "fill"),
    [("float8_e5m2", -np.inf), ("float8_e4m3", -np.inf), ("float8_e4m3fn", -448)],
)
def test_the_fill_of_a_select_masks_in_fp8(select, dtype, fill):
    def body(x, keep):
        FIRST_TWO[select](dst := tile(1, 4, dtype=dtype), x, keep)
        return dst

    got = on_tiles(body, F32([[1.5, 1e9, 3, 4]]), np.uint8([[1, 1, 0, 0]]), arch="trn3")
    largest = float(ml_dtypes.finfo(dtype).max)
    assert_same(got.astype(F32), F32([[1.5, largest, fill, fill]]))
