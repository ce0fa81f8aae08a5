"""The Scalar engine's functions, as exact mathematics: its polynomials are not public."""

import math
from collections.abc import Callable
from enum import StrEnum, auto
from functools import cache

import numpy as np
from numpy.typing import NDArray

from neuron_mlir.numerics.casts import Floats

Doubles = NDArray[np.float64]


class Activation(StrEnum):
    """A function, under its `nki.language` name."""

    copy = auto()
    relu = auto()
    prelu = auto()
    square = auto()
    sign = auto()
    abs = auto()
    exp = auto()
    log = auto()
    sqrt = auto()
    rsqrt = auto()
    reciprocal = auto()
    sin = auto()
    arctan = auto()
    tanh = auto()
    sigmoid = auto()
    softplus = auto()
    mish = auto()
    silu = auto()
    silu_dx = auto()
    erf = auto()
    erf_dx = auto()
    gelu = auto()
    gelu_dx = auto()
    gelu_apprx_tanh = auto()
    gelu_apprx_sigmoid = auto()
    gelu_apprx_sigmoid_dx = auto()

    @property
    def accurate_range(self) -> tuple[float, float] | None:
        """The magnitudes for which the chip's tables hold, as the NKI reference gives them."""
        return _RANGES.get(self)

    def apply(self, x: Floats, slope: Floats) -> Floats:
        """`slope` is the gradient of `prelu` below zero."""
        if self is Activation.prelu:
            return np.where(x < 0, slope * x, x)
        if self in _SINGLE_STEP:
            return _SINGLE_STEP[self](x)
        return _COMPOUND[self](x.astype(np.float64)).astype(np.float32)


_RANGES = {
    Activation.sqrt: (2.0**-116, 2.0**118),
    Activation.rsqrt: (2.0**-87, 2.0**97),
    Activation.log: (2.0**-64, 2.0**64),
    Activation.reciprocal: (2.0**-42, 2.0**42),
    Activation.sin: (0.0, math.pi),
    Activation.arctan: (0.0, math.pi / 2),
}
ERFC_LIMIT = 12.0  # erfc is below the smallest float32 from here on
_GELU_SIGMOID_SCALE = 1.702


@cache
def scaled_erfc(degree: int = 16) -> np.polynomial.Chebyshev:
    """`exp(x^2) erfc(x)` as a polynomial in `2 / (2 + x)`. NumPy has no erf of its own."""

    def sample(points: Doubles) -> Doubles:
        return np.array([math.exp(x * x) * math.erfc(x) for x in 2 / points - 2])

    return np.polynomial.Chebyshev.interpolate(sample, degree, domain=[2 / (2 + ERFC_LIMIT), 1])


def _erfc(x: Doubles) -> Doubles:
    tail: Doubles = np.exp(-x * x) * scaled_erfc()(2 / (2 + np.minimum(np.abs(x), ERFC_LIMIT)))
    return np.where(x < 0, 2 - tail, tail)


def _erf(x: Doubles) -> Doubles:
    series = 2 / math.sqrt(math.pi) * x * (1 - x * x / 3)  # 1 - erfc cancels near zero
    return np.where(np.abs(x) < 1e-2, series, 1 - _erfc(x))


def _normal_cdf(x: Doubles) -> Doubles:
    return 0.5 * _erfc(-x / math.sqrt(2))


def _sigmoid(x: Doubles) -> Doubles:
    decay: Doubles = np.exp(-x)
    return 1 / (1 + decay)


def _softplus(x: Doubles) -> Doubles:
    return np.logaddexp(0, x)


def _gated(x: Doubles, gate: Doubles) -> Doubles:
    """`x * gate` for a gate that vanishes faster than x grows, so that infinite x gives 0."""
    return np.where(gate == 0, 0.0, x * gate)


def _silu_dx(x: Doubles) -> Doubles:
    return _sigmoid(x) + _gated(x, _sigmoid(x) * _sigmoid(-x))


def _gelu_apprx_tanh(x: Doubles) -> Doubles:
    return _gated(x, _sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


_SINGLE_STEP: dict[Activation, Callable[[Floats], Floats]] = {
    Activation.copy: lambda x: x,
    Activation.relu: lambda x: np.maximum(x, 0),
    Activation.square: np.square,
    Activation.sign: np.sign,
    Activation.abs: np.abs,
    Activation.exp: np.exp,
    Activation.log: np.log,
    Activation.sqrt: np.sqrt,
    Activation.reciprocal: np.reciprocal,
    Activation.sin: np.sin,
    Activation.arctan: np.arctan,
    Activation.tanh: np.tanh,
}

# These take several steps, so they run in float64 and round once.
_COMPOUND: dict[Activation, Callable[[Doubles], Doubles]] = {
    Activation.rsqrt: lambda x: 1 / np.sqrt(x),
    Activation.sigmoid: _sigmoid,
    Activation.softplus: _softplus,
    Activation.mish: lambda x: _gated(x, np.tanh(_softplus(x))),
    Activation.silu: lambda x: _gated(x, _sigmoid(x)),
    Activation.silu_dx: _silu_dx,
    Activation.erf: _erf,
    Activation.erf_dx: lambda x: 2 / math.sqrt(math.pi) * np.exp(-x * x),
    Activation.gelu: lambda x: _gated(x, _normal_cdf(x)),
    Activation.gelu_dx: lambda x: (
        _normal_cdf(x) + _gated(x, np.exp(-x * x / 2) / math.sqrt(2 * math.pi))
    ),
    Activation.gelu_apprx_tanh: _gelu_apprx_tanh,
    Activation.gelu_apprx_sigmoid: lambda x: _gated(x, _sigmoid(_GELU_SIGMOID_SCALE * x)),
    Activation.gelu_apprx_sigmoid_dx: lambda x: _silu_dx(_GELU_SIGMOID_SCALE * x),
}
