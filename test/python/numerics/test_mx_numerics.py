"""The microscaling arithmetic, against gfloat's independent reading of the OCP formats."""

import gfloat
import numpy as np
import pytest
from gfloat import formats
from numpy.testing import assert_array_equal

from neuron_mlir.numerics import mx
from neuron_mlir.numerics.dtypes import DType

E4M3, E5M2, E2M1 = DType.float8_e4m3fn_x4, DType.float8_e5m2_x4, DType.float4_e2m1fn_x4
ELEMENTS = {
    E4M3: formats.format_info_ocp_e4m3,
    E5M2: formats.format_info_ocp_e5m2,
    E2M1: formats.format_info_ocp_e2m1,
}
E8M0 = formats.format_info_ocp_e8m0


@pytest.fixture(autouse=True)
def overflow_is_silent_as_in_the_executors():
    with np.errstate(all="ignore"):
        yield


def decoded(format, codes):
    values = [gfloat.decode_float(format, code).fval for code in range(1 << format.k)]
    return np.array(values)[codes]


def assert_same_with_signs(got, want):
    assert_array_equal(got, want)
    assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


@pytest.mark.parametrize("dtype", ELEMENTS)
def test_every_element_code_under_every_scale(dtype):
    element = ELEMENTS[dtype]
    # Each block of 8 partitions holds 32 codes, and each column has one scale.
    codes = np.arange(256).reshape(64, 4) % (1 << element.k)
    words = (codes << element.k * np.arange(4)).sum(axis=1).astype(f"u{element.k // 2}")
    scales = np.arange(256, dtype=np.uint8)
    got = mx.dequantize(np.tile(words[:, np.newaxis], 256), dtype, np.tile(scales, (36, 1)))
    want = np.outer(decoded(element, codes), decoded(E8M0, scales)).astype(np.float32)
    assert got.dtype == np.float32
    assert_same_with_signs(got, want)


def test_each_block_takes_its_scale_from_its_own_quadrant():
    ones = np.full((128, 1), 0x2222, np.uint16)
    got = mx.dequantize(ones, E2M1, np.arange(100, 200, dtype=np.uint8)[:, np.newaxis])
    rows = np.add.outer([0, 32, 64, 96], range(4)).reshape(-1)
    assert_array_equal(got[:, 0], decoded(E8M0, 100 + rows).repeat(32))


def quantized(blocks, dtype):
    """Blocks of 32 values, two to a column, as decoded elements and scales."""
    values = blocks.astype(np.float32).reshape(2, -1, 8, 4).swapaxes(1, 2).reshape(16, -1)
    containers, scales = mx.quantize(values, dtype)
    codes = containers.view(np.uint8).reshape(2, 8, -1, 4).swapaxes(1, 2).reshape(-1, 32)
    return decoded(ELEMENTS[dtype], codes), decoded(E8M0, scales.reshape(-1, 1))


@pytest.mark.parametrize("dtype", [E4M3, E5M2])
@pytest.mark.parametrize("order", ["sorted", "shuffled", "narrow"])
def test_quantize_rounds_under_twice_the_sample_scale(dtype, order):
    element, rng = ELEMENTS[dtype], np.random.default_rng(0)
    bfloat16 = (np.arange(1 << 16, dtype=np.uint32) << 16).view(np.float32)
    values = bfloat16[np.isfinite(bfloat16)].astype(np.float64)
    if order == "narrow":  # these reach the subnormal elements, and ties among them
        values = values[(abs(values) >= 2.0**-32) & (abs(values) < 1)]
    blocks = (values if order == "sorted" else rng.permutation(values)).reshape(-1, 32)

    elements, scales = quantized(blocks, dtype)
    sample = np.array([[gfloat.compute_scale_amax(element.emax, block)] for block in blocks])
    # The sample algorithm clamps at the smallest scale, and ours does so after doubling.
    is_tiny = abs(blocks).max(axis=1, keepdims=True) < E8M0.smallest * 2.0**element.emax
    assert_array_equal(scales, np.where(is_tiny, E8M0.smallest, 2 * sample))
    assert_same_with_signs(elements, gfloat.round_ndarray(element, blocks / scales, sat=False))


@pytest.mark.parametrize("dtype", [E4M3, E5M2])
def test_blocks_of_zeros_infinities_and_nans(dtype):
    blocks = np.ones((4, 32))
    blocks[0], blocks[1, 5], blocks[2, 31] = 0, -np.inf, np.nan
    elements, scales = quantized(blocks, dtype)
    assert_array_equal(scales[:3, 0], [2.0**-127, np.nan, np.nan])
    assert_array_equal((elements * scales)[[0, 3]], blocks[[0, 3]])
