"""Casts and activation functions, against ml_dtypes, Python's math and exact arithmetic."""

import math

import ml_dtypes
import nki.isa as nisa
import nki.language as nl
import numpy as np
import pytest
from support import BF16, F16, F32, assert_same, on_tiles, run, stored

from neuron_mlir import KernelWarning
from neuron_mlir.numerics.activation import Activation

E4M3, E4M3FN, E5M2 = ml_dtypes.float8_e4m3, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32]
SCALARS = [*INTEGERS, np.bool_, F16, BF16, F32, E4M3, E4M3FN, E5M2, ml_dtypes.float8_e8m0fnu]


def casts(x, dtype):
    """The same conversion by DMA and by an engine."""
    by_dma, by_engine = run(
        lambda a: (stored(nl.load(a, dtype)), stored(nl.copy(nl.load(a), dtype))), x
    )
    assert_same(by_dma, by_engine)
    return by_dma


@pytest.mark.parametrize("dtype", SCALARS)
def test_copies_keep_every_bit(dtype, chip):
    noise = np.random.default_rng(0).integers(
        0, 2 if dtype is np.bool_ else 256, (8, 256), np.uint8
    )
    got = on_tiles(nl.copy, noise.view(dtype))
    assert got.dtype == dtype
    assert_same(got.view(np.uint8), noise)


@pytest.mark.parametrize("dtype", [F16, BF16, E4M3, E4M3FN, E5M2])
def test_narrow_floats_widen_exactly_and_round_to_nearest_even(dtype):
    patterns = np.arange(256 ** np.dtype(dtype).itemsize).astype(f"u{np.dtype(dtype).itemsize}")
    values = patterns.view(dtype).reshape(16, -1)
    with np.errstate(invalid="ignore"):
        wide = values.astype(F32)
        assert_same(casts(values, nl.float32), wide)
    finite = np.unique(wide[np.isfinite(wide)]).astype(np.float64)
    halves = ((finite[:-1] + finite[1:]) / 2).astype(F32)
    probes = np.resize([halves, np.nextafter(halves, F32(0))], (16, len(halves) // 8 + 1))
    assert_same(casts(probes, np.dtype(dtype)), probes.astype(dtype))


@pytest.mark.parametrize(
    ("dtype", "beyond"), [(E4M3, 240), (E4M3FN, 448), (E5M2, 57344), (F16, np.inf)]
)
def test_fp8_saturates_and_fp16_overflows(dtype, beyond):
    got = casts(np.array([[1e9, -1e9, np.nan]], F32), dtype)
    assert_same(got.astype(F32), np.array([[beyond, -beyond, np.nan]], F32))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_round_to_nearest_even_and_saturate(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = np.array([[0.5, 1.5, 2.5, 2.51, -1.5, 1e20, -1e20, np.nan, -np.nan]], F32)
    assert casts(x, dtype).tolist() == [[0, 2, 2, 3, max(low, -2), high, low, high, low]]


def test_casts_go_through_float32():
    def cast(source):
        nisa.tensor_copy(result := nl.ndarray(source.shape, nl.uint32), source)
        return result

    with pytest.warns(KernelWarning, match="rounded-integer"):
        assert on_tiles(cast, np.array([[2**24 + 1]], np.int32)).tolist() == [[2**24]]


def test_tfloat32_keeps_ten_mantissa_bits_like_float16():
    x = np.random.default_rng(0).uniform(1, 2, (4, 256)).astype(F32)
    x[0, :3] = 1 + 2**-11, 1 + 3 * 2**-11, np.nan
    assert_same(casts(x, nl.tfloat32), x.astype(F16).astype(F32))


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


def gelu(x):
    return x * math.erfc(-x / math.sqrt(2)) / 2


def derivative(function, step=1e-5):
    return lambda x: (function(x + step) - function(x - step)) / (2 * step)


FUNCTIONS = {
    "copy": lambda x: x,
    "relu": lambda x: max(x, 0),
    "prelu": lambda x: max(x, 0),
    "square": lambda x: x * x,
    "sign": lambda x: (x > 0) - (x < 0),
    "abs": abs,
    "exp": math.exp,
    "log": math.log,
    "sqrt": math.sqrt,
    "rsqrt": lambda x: x**-0.5,
    "reciprocal": lambda x: 1 / x,
    "sin": math.sin,
    "arctan": math.atan,
    "tanh": math.tanh,
    "sigmoid": sigmoid,
    "softplus": lambda x: math.log1p(math.exp(x)),
    "mish": lambda x: x * math.tanh(math.log1p(math.exp(x))),
    "silu": lambda x: x * sigmoid(x),
    "silu_dx": derivative(lambda x: x * sigmoid(x)),
    "erf": math.erf,
    "erf_dx": derivative(math.erf),
    "gelu": gelu,
    "gelu_dx": derivative(gelu),
    "gelu_apprx_tanh": lambda x: (
        x / 2 * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    ),
    "gelu_apprx_sigmoid": lambda x: x * sigmoid(1.702 * x),
    "gelu_apprx_sigmoid_dx": derivative(lambda x: x * sigmoid(1.702 * x)),
}


@pytest.mark.parametrize("name", Activation.__members__)
@pytest.mark.filterwarnings("ignore:(?s).*activation-range")
def test_activation_functions(name, chip):
    x = np.concatenate([np.geomspace(1e-6, 9, 200), np.linspace(0.05, 3, 56)]).astype(F32)
    x = np.stack([x, x if name in ("log", "sqrt", "rsqrt") else -x])

    def body(tile):
        op = getattr(nl, name)
        called = nl.relu(tile) if name == "prelu" else op(tile)  # the first is only an `op`
        nisa.activation(tile, op, tile)
        return tile, called

    want = np.vectorize(lambda value: float(FUNCTIONS[name](float(value))))(x)
    noise = 1e-9 if name.endswith(("_dx", "_tanh")) else 0  # of the formulas above
    instruction, called = on_tiles(body, x)
    np.testing.assert_allclose(instruction, want, rtol=3e-7, atol=noise)
    np.testing.assert_allclose(called, want, rtol=3e-7, atol=1e-6 if name == "sin" else noise)


@pytest.mark.parametrize("name", ["silu", "gelu", "gelu_apprx_tanh", "mish", "softplus"])
def test_masked_scores_do_not_become_nan(name):
    x = np.array([[-np.inf, -3e38, 3e38, np.inf]], F32)
    assert_same(on_tiles(getattr(nl, name), x), np.maximum(x, 0))
