"""`NKI_PRECISE_FP=0`."""

import ml_dtypes
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import BF16, F16, F32, assert_same, normal, on_tiles, run, stored

NARROW = [nl.bfloat16, nl.float16, nl.tfloat32, nl.float8_e4m3, nl.float8_e5m2]


@pytest.fixture(autouse=True)
def unrounded(monkeypatch):
    monkeypatch.setenv("NKI_PRECISE_FP", "0")


@pytest.mark.parametrize("dtype", NARROW)
def test_narrow_floats_lose_nothing_in_any_memory(chip, dtype):
    def kernel(a):
        tile = nl.add(nl.load(a, dtype), nl.full(a.shape, 0.1, dtype))
        assert tile.dtype == dtype
        nl.store(scratch := nl.ndarray(a.shape, dtype, nl.private_hbm), tile)
        tile = nl.load(scratch)
        return stored(tile), stored(nl.transpose(tile)), stored(nl.matmul(tile, tile, True))

    x = normal((40, 24)) * 1e5  # beyond the range of float16 and FP8
    moved, transposed, product = run(kernel, x)
    assert_same(moved, want := x + F32(0.1))
    assert_same(transposed, want.T)
    np.testing.assert_allclose(product, want.T @ want, 1e-5, 1e6)


def test_an_fp8_transpose_fills_its_sixteen_bit_cells():
    def body(tile):
        cells = nl.ndarray((8, 128), nl.float8_e4m3, nl.psum)
        nisa.nc_transpose(cells[:, ::2], nl.copy(tile, nl.float8_e4m3))
        return cells[:, ::2]

    assert_same(on_tiles(body, x := normal((64, 8))), x.T)


def test_reinterpreting_sees_the_rounded_bits(chip):
    def body(tile):
        narrow, negated = nl.copy(tile, nl.bfloat16), nl.copy(tile, nl.bfloat16)
        bits = negated.view(nl.uint16)
        nisa.tensor_scalar(bits, bits, nl.bitwise_xor, 0x8000)
        return narrow.view(nl.uint16), negated

    bits, negated = on_tiles(body, x := normal((8, 8)))
    assert_same(bits, x.astype(BF16).view(np.uint16))
    assert_same(negated, -x.astype(BF16).astype(F32))


@pytest.mark.parametrize("dtype", [BF16, F16, ml_dtypes.float8_e5m2])
def test_arguments_keep_their_dtype_and_prints_are_unrounded(capsys, dtype):
    def kernel(a):
        nl.store(a, tile := nl.add(nl.load(a), 1e-4))
        nl.device_print("a", a)
        return str(tile)

    a = np.ones((1, 1), dtype)
    assert run(kernel, a).endswith("[[1.0001]]")
    assert capsys.readouterr().out == "a: float32[1, 1]\n[[1.0001]]\n"
    assert_same(a, np.ones((1, 1), dtype))


def test_the_variable_is_read_at_each_call(monkeypatch):
    x = normal((8, 8))
    assert_same(on_tiles(lambda t: nl.copy(t, nl.bfloat16), x), x)
    monkeypatch.setenv("NKI_PRECISE_FP", "1")
    assert_same(on_tiles(lambda t: nl.copy(t, nl.bfloat16), x), x.astype(BF16))
