"""Uses that the vendor's API reference allows, and that no single bundle can express."""

import ml_dtypes
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import BF16, F32, assert_same, on_tiles, run, small_integers, stored, tile, warned


@pytest.mark.parametrize("second", [None, True, False])
def test_an_mx_matmul_takes_three_quadrants(second):
    values = [small_integers((96, 4 * n), ml_dtypes.float8_e5m2, n) for n in (8, 24)]
    scales = [126 + small_integers((96, n), np.int8, n).view(np.uint8) % 3 for n in (8, 24)]

    def body(left, right, left_scale, right_scale):
        factors = (each.view(nl.float8_e5m2_x4) for each in (left, right))
        operands = tile(8, 24, buffer=nl.psum), *factors, left_scale, right_scale
        nisa.nc_matmul_mx(*operands)
        nisa.nc_matmul_mx(*operands, accumulate=second)
        return operands[0]

    rows = np.arange(96) // 32 * 32 + np.arange(96) % 32 // 8
    left, right = (
        value.astype(F32).reshape(96, -1, 4) * 2.0 ** (scale[rows, :, None] - 127.0)
        for value, scale in zip(values, scales, strict=True)
    )
    want = np.einsum("pmk,pnk->mn", left, right) * (1 if second is False else 2)
    assert_same(on_tiles(body, *values, *scales, arch="trn3"), want.astype(F32))


@pytest.mark.parametrize("partitions", [32, 128])
def test_an_indirect_view_takes_its_engines_whole_list_by_default(partitions):
    x = small_integers((partitions, 40), BF16)
    index = np.tile(np.random.default_rng(0).integers(0, 40, (32, 2), np.uint32), (4, 1))

    def body(data, offsets):
        view, product = data.indirect(offsets), tile(40, 64, buffer=nl.psum)
        nisa.nc_matmul(product, data, view)
        return nl.copy(view), product

    copied, product = on_tiles(body, x, index[:partitions], arch="trn3")
    for start in range(0, partitions, 16):
        rows = slice(start, start + 16)
        assert_same(copied[rows], x[rows][:, index[rows].T.ravel()])
    assert_same(product, x.T.astype(F32) @ x[:, index[:32].T.ravel()].astype(F32))


def test_trn3_presets_bfloat16_in_psum_for_a_matmul():
    x = small_integers((16, 7), BF16)

    def body(t):
        nisa.memset(total := tile(7, 15, dtype=nl.bfloat16, buffer=nl.psum), 3)
        nisa.activation(total[:, 1:8], nl.square, t[:7])
        nisa.nc_matmul(total[:, 1:8], t, t, accumulate=True)
        return total

    want, wide = np.full((7, 15), 3, F32), x.astype(F32)
    want[:, 1:8] = wide[:7] ** 2 + wide.T @ wide
    assert_same(on_tiles(body, x, arch="trn3"), want.astype(BF16))


def test_a_register_carries_the_bits_of_a_float():
    def body(t):
        nisa.register_store(bits := tile(1, 1, dtype=nl.uint32), held := nisa.register_alloc(t))
        nisa.register_store(again := tile(1, 1), held)
        return bits, again

    with warned("float-bits"):
        bits, again = on_tiles(body, F32([[-1.5]]))
    assert (bits.item(), again.item()) == (0xBFC00000, -1.5)


@pytest.mark.parametrize("dtype", [BF16, np.int16, ml_dtypes.float8_e5m2])
def test_trn1_transposes_into_narrow_psum(dtype):
    x = small_integers((48, 40), dtype)

    def body(t):
        turned = tile(40, 64, dtype=t.dtype, buffer=nl.psum)[:, 8:56]
        nisa.nc_transpose(turned, t)
        return turned

    assert_same(on_tiles(body, x, arch="trn1"), x.T)


def test_tensor_scalar_squares_and_rectifies_on_every_chip(chip):
    x = small_integers((8, 16))

    def body(t):
        nisa.tensor_scalar(squared := tile(8, 16), t, nl.square, 0.0, op1=nl.add, operand1=1.0)
        nisa.tensor_scalar(t, t, nl.relu, None)
        return squared, t

    squared, rectified = on_tiles(body, x)
    assert_same(squared, x * x + 1)
    assert_same(rectified, np.maximum(x, 0))


def test_an_exponential_sums_an_odd_row_of_narrow_floats():
    x = small_integers((8, 15), BF16)

    def body(t):
        command = nisa.reduce_cmd.reset_reduce
        nisa.exponential(tile(8, 15), t, reduce_res=(sums := tile(8, 1)), reduce_cmd=command)
        return sums

    want = np.exp(x.astype(np.float64)).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(on_tiles(body, x, arch="trn3"), want, rtol=1e-6)


def test_a_transpose_with_a_dynamic_offset_takes_software_descriptors():
    def kernel(x):
        rows = x[nl.ds(nisa.register_alloc(8), 16)]
        turned = tile(8, 16, dtype=x.dtype)
        nisa.dma_transpose(turned, rows, dge_mode=nisa.dge_mode.swdge)
        return stored(turned)

    assert_same(run(kernel, x := small_integers((32, 8), BF16)), x[8:24].T)
