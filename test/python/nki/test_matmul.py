"""Matmuls, their accumulation groups and transposes, against NumPy."""

import ml_dtypes
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import (
    BF16,
    F16,
    F32,
    assert_same,
    normal,
    on_tiles,
    refused,
    run,
    small_integers,
    stored,
)

from neuron_mlir import KernelWarning

E4M3, E5M2 = ml_dtypes.float8_e4m3, ml_dtypes.float8_e5m2
A, B = small_integers((16, 128)), small_integers((16, 32))
PRODUCT = A.T @ B


def psum(*shape, dtype=nl.float32, **options):
    return nl.ndarray(shape, dtype, nl.psum, **options)


def product(a, b, dtype=nl.float32):
    nisa.nc_matmul(result := psum(a.size // len(a), b.size // len(b), dtype=dtype), a, b)
    return result


@pytest.mark.parametrize("dtypes", [(BF16, BF16), (F16, BF16), (F32, F32), (E4M3, E5M2)])
@pytest.mark.parametrize("shape", [(128, 128, 512), (1, 1, 1), (77, 5, 301)])
def test_product(dtypes, shape, chip):
    a, b = normal(shape[:2], dtypes[0]), normal(shape[::2], dtypes[1], seed=1)
    want = a.astype(np.float64).T @ b.astype(np.float64)
    np.testing.assert_allclose(on_tiles(product, a, b), want, atol=2e-5)


def test_a_tile_of_sixteen_takes_the_smallest_that_the_array_has():
    def product(x):
        total = nl.ndarray((16, 16), nl.float32, nl.psum)
        nisa.nc_matmul(total, x, x, tile_position=(0, 0), tile_size=(16, 16))
        return total

    x = small_integers((16, 16))
    assert_same(on_tiles(product, x, arch="trn2"), x.T @ x)


def test_float32_keeps_all_its_bits_and_tfloat32_ten():
    x, eye = np.abs(normal((8, 8))) + 1, np.eye(8, dtype=F32)
    assert_same(on_tiles(product, x, eye), x.T)
    got = on_tiles(lambda a, b: product(nl.copy(a, nl.tfloat32), b), x, eye)
    assert_same(got, x.T.astype(F16).astype(F32))


def test_float32_passes_make_no_nan_of_infinity():
    ones, masked = np.ones((2, 1), F32), np.array([[1, -np.inf], [2, 3]], F32)
    assert on_tiles(product, ones, masked).tolist() == [[3, -np.inf]]
    assert on_tiles(product, masked, ones).tolist() == [[3], [-np.inf]]


@pytest.mark.parametrize("start", [32, 64, 96])
def test_operands_on_later_partitions(start, chip):
    a, b = small_integers((128, 4, 6)), small_integers((128, 9))
    rows = nl.ds(start, 20)
    assert_same(
        on_tiles(lambda x, y: product(x[rows], y[rows]), a, b), a[rows].reshape(20, 24).T @ b[rows]
    )


@pytest.mark.parametrize(
    ("flags", "times"),
    [([None] * 3, 3), ([False, True, True], 3), ([None, None, False], 1), ([None, False, None], 2)],
)
def test_accumulate_flag(flags, times, chip):
    def body(a, b):
        total = psum(128, 32)
        for flag in flags:
            nisa.nc_matmul(total, a, b, accumulate=flag)
        return total

    assert_same(on_tiles(body, A, B), times * PRODUCT)


def test_overlapping_regions_accumulate_cell_by_cell(chip):
    want = np.zeros((128, 48), F32)
    for shift in (0, 16, 8):
        want[:, shift : shift + 32] += PRODUCT

    def body(a, b):
        total = psum(128, 48)
        for shift in (0, 16, 8):
            nisa.nc_matmul(total[:, nl.ds(shift, 32)], a, b)
        return total

    assert_same(on_tiles(body, A, B), want)


def test_overwriting_beside_a_live_group_in_the_same_bank(chip):
    def body(a, b):
        total = psum(128, 2, 32)
        for half, flag in (0, False), (1, False), (0, True), (1, False), (0, True), (1, True):
            nisa.nc_matmul(total[:, half], a, b, accumulate=flag)
        return total

    assert_same(on_tiles(body, A, B), np.stack([3 * PRODUCT, 2 * PRODUCT], axis=1))


def test_a_new_tile_at_a_reused_address_starts_afresh(chip):
    def body(a, b):
        nisa.nc_matmul(psum(128, 32, address=(0, 2048)), a, b)
        total = psum(128, 32, address=(0, 2048))
        nisa.nc_matmul(total[:20], a[:, :20], b)  # clears the old marks of 20 partitions only
        nisa.nc_matmul(total, a, b)
        return total

    assert_same(on_tiles(body, A, B), np.concatenate([2 * PRODUCT[:20], PRODUCT[20:]]))


def onto_preset(value, flag):
    def body(a, b):
        total = nl.full((128, 32), value, nl.float32, nl.psum)
        nisa.nc_matmul(total, a, b, accumulate=flag)
        nisa.nc_matmul(total, a, b, accumulate=flag)
        return total

    return body


def test_trn3_adds_to_a_preset():
    assert_same(on_tiles(onto_preset(5, True), A, B, arch="trn3"), 5 + 2 * PRODUCT)


@pytest.mark.parametrize("arch", ["trn1", "trn2"])
def test_older_chips_warn_of_a_preset_and_get_zero_right(arch):
    with pytest.warns(KernelWarning, match=f"undefined on {arch}"):
        assert_same(on_tiles(onto_preset(0, True), A, B, arch=arch), 2 * PRODUCT)


def test_the_default_flag_after_a_memset_is_no_fault(chip):
    assert_same(on_tiles(onto_preset(0, None), A, B), 2 * PRODUCT)


def test_adding_to_unwritten_psum_is_refused(chip):
    with refused("bad-accumulate", "start with accumulate=False"):
        on_tiles(lambda a, b: nisa.nc_matmul(psum(128, 32), a, b, accumulate=True) and a, A, B)


@pytest.mark.parametrize(("dtype", "width"), [(F32, 4096), (BF16, 8192), (BF16, 30)])
def test_trn3_results_span_banks_and_may_be_bfloat16(dtype, width):
    a, b = small_integers((16, 8), BF16), normal((16, width), BF16)

    def body(x, y):
        nisa.nc_matmul(total := product(x, y, dtype), x, y)
        return total

    once = a.astype(np.float64).T @ b.astype(np.float64)
    want = once.astype(dtype).astype(np.float64) + once
    got = on_tiles(body, a, b, arch="trn3")
    assert got.dtype == dtype
    np.testing.assert_allclose(got.astype(F32), want, rtol=ml_dtypes.finfo(dtype).eps, atol=1e-5)


@pytest.mark.parametrize("shape", [(32, 32), (32, 1), (1, 32), (16, 16), (5, 31)])
@pytest.mark.parametrize("dtype", [np.int8, BF16, F32])
def test_vector_transpose_writes_nothing_else(shape, dtype, chip):
    x, old = small_integers(shape, dtype), small_integers((64, 40), dtype, seed=1)
    region = np.s_[32 : 32 + shape[1], 3 : 3 + shape[0]]

    def body(data, dst):
        nisa.nc_transpose(dst[region], data)
        return dst

    want = old.copy()
    want[region] = x.T
    assert_same(on_tiles(body, x, old), want)


def pe_transpose(data, dtype=None, step=1):
    dst = psum(data.size // len(data), len(data) * step, dtype=dtype or data.dtype)[:, ::step]
    nisa.nc_transpose(dst, data, engine=nisa.tensor_engine)
    return dst


@pytest.mark.parametrize("arch", ["trn2", "trn3"])
@pytest.mark.parametrize("dtype", [F32, BF16, F16, np.int32, np.uint16, E4M3, np.int8])
def test_tensor_engine_transpose_is_bit_exact(dtype, arch):
    size = np.dtype(dtype).itemsize
    x = np.random.default_rng(0).integers(0, 256, (100, 72 * size), np.uint8).view(dtype)
    got = on_tiles(lambda t: pe_transpose(t, step=2 if size == 1 else 1), x, arch=arch)
    assert got.tobytes() == x.T.tobytes()


@pytest.mark.parametrize("dtype", [F32, BF16])
def test_transpose_of_later_partitions_into_float32(dtype, chip):
    x = normal((128, 5, 8), dtype)
    got = on_tiles(lambda t: pe_transpose(t[64:], nl.float32), x)
    assert_same(got, x[64:].reshape(64, 40).T.astype(F32))


def test_on_trn1_a_transpose_is_a_matmul_so_nan_spreads():
    x = np.array([[1, np.nan], [2, 3]], F32)
    assert_same(on_tiles(pe_transpose, x, arch="trn1"), np.array([[1, 2], [np.nan] * 2], F32))


def test_transpose_mode_follows_its_moving_operand(chip):
    x, order = normal((8, 5)), [3, 1, 0, 2, 7, 6, 4, 5]

    def body(data, permutation):
        nisa.nc_matmul(dst := psum(5, 8), data, permutation, is_transpose=True)
        return dst

    assert_same(on_tiles(body, x, np.eye(8, dtype=F32)[:, order]), x[order].T)


@pytest.mark.filterwarnings(r"ignore:(?s).*\[dropped-preset\]")
@pytest.mark.parametrize("trips", [0, 1, 3])
def test_sums_in_a_loop_leave_the_rest_of_a_preset_tile_alone(trips, chip):
    def kernel(x):
        t, psum = nl.load(x), nl.full((8, 16), 100.0, nl.float32, nl.psum)
        seen = nl.zeros((8, 16), nl.float32)
        for i in nl.dynamic_range(nisa.register_alloc(trips)):
            nisa.tensor_tensor(seen, seen, psum, nl.add)
            nisa.nc_matmul(psum[:, nl.ds(i, 8)], t, t)
        return stored(psum), stored(seen)

    x = small_integers((8, 8))
    cells, seen, is_sum = np.full((8, 16), 100, np.float32), 0, np.zeros(16, bool)
    for i in range(trips):
        seen, window = seen + cells, slice(i, i + 8)
        cells[:, window] = cells[:, window] * is_sum[window] + x.T @ x
        is_sum[window] = True
    got = run(kernel, x)
    assert_same(got[0], cells)
    assert (got[1] == seen).all()


def test_a_sum_does_not_go_on_in_another_tile_at_its_address():
    def kernel():
        ones = nl.ones((8, 8), nl.float32)
        first, second = (nl.ndarray((8, 8), nl.float32, nl.psum, address=(0, 0)) for _ in range(2))
        nisa.nc_matmul(first, ones, ones)
        nisa.nc_matmul(second, ones, ones, accumulate=True)
        return stored(second)

    with refused("bad-accumulate", "use views of one tile"):
        run(kernel)
