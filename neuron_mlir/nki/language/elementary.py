"""Rounding, remainders and trigonometry. No engine has these, so each takes a few instructions."""

import math
from typing import Any

import numpy as np

from neuron_mlir.diagnostics import Error
from neuron_mlir.nki import isa
from neuron_mlir.nki.language import arithmetic, restrictions, tiles
from neuron_mlir.nki.language.arithmetic import add, less, minimum, multiply, subtract
from neuron_mlir.numerics.dtypes import DType
from neuron_mlir.tracing import operands
from neuron_mlir.tracing.operands import Operator, as_operator, tensor
from neuron_mlir.tracing.tensor import NkiTensor

__all__ = ["ceil", "cos", "floor", "fmod", "mod", "sin", "tan", "trunc"]

_F32 = DType.float32
_WHOLE = 2.0**23  # every float32 of this magnitude or more is a whole number
_DIGIT_BITS = 12  # half a significand, so that a product of two digits is exact
_QUOTIENT_DIGITS = 3
_PI_PARTS = (3.140625, 9.675025939941406e-4, 1.509957990978376e-7)  # the first two are digits


def _chain(x: NkiTensor, op0: Operator, first: float, op1: Operator, second: float) -> NkiTensor:
    isa.tensor_scalar(result := tiles.tile_like(x, _F32), x, op0, first, op1=op1, operand1=second)
    return result


def _excess(x: NkiTensor) -> NkiTensor:
    """`x` less the nearest whole number, exactly."""
    clamped = _chain(x, arithmetic.maximum, -_WHOLE, minimum, _WHOLE)
    shift = multiply(arithmetic.sign(clamped), _WHOLE)  # a sum with it has no fraction
    return subtract(clamped, subtract(add(clamped, shift), shift))


def _rounded(x: NkiTensor, dtype: Any, direction: float | None) -> NkiTensor:
    """Round up (1), down (-1) or towards zero (None)."""
    if tensor(x, "x").dtype.is_integer:
        return tiles.copy(x, dtype)
    excess = _excess(x)
    step = multiply(arithmetic.sign(x, _F32), -1) if direction is None else direction
    falls_short = arithmetic.greater(multiply(excess, step), 0)
    return add(subtract(x, excess, _F32), multiply(falls_short, step), tiles.dtype_or(dtype, x))


@as_operator
def floor(x: NkiTensor, dtype: Any = None) -> NkiTensor:
    """Round down."""
    return _rounded(x, dtype, -1)


@as_operator
def ceil(x: NkiTensor, dtype: Any = None) -> NkiTensor:
    """Round up."""
    return _rounded(x, dtype, 1)


@as_operator
def trunc(x: NkiTensor, dtype: Any = None) -> NkiTensor:
    """Round towards zero."""
    return _rounded(x, dtype, None)


def _digit(x: NkiTensor) -> NkiTensor:
    """`x` rounded to its leading bits, by Veltkamp's splitting."""
    spread = multiply(x, 2**_DIGIT_BITS + 1)
    return subtract(spread, subtract(spread, x))


def _remainder(name: str, x: Any, y: Any, dtype: Any, *, signed_like_y: bool) -> NkiTensor:
    """Long division. Every step is exact, which `x - y * floor(x / y)` is not."""
    given = [side for side in (x, y) if isinstance(side, NkiTensor)]
    if not given:
        raise Error(f"nl.{name} needs a tile on at least one side", "bad-argument")
    natural = arithmetic.promote(given[0].dtype, given[-1].dtype)

    def as_tile(side: Any) -> NkiTensor:
        nonlocal natural
        if isinstance(side, NkiTensor):
            return side
        constant = operands.number(side, f"an operand of nl.{name}")
        natural = _F32 if natural.is_integer and constant % 1 else natural
        return tiles.full((given[0].shape[0], 1), constant, _F32)

    x, y = as_tile(x), as_tile(y)
    largest = float(np.finfo(np.float32).max)  # 0 times an infinite divisor would be NaN
    divisor = minimum(arithmetic.abs(y, _F32), largest)
    high = arithmetic.bitwise_and(divisor.view(DType.int32), -1 << _DIGIT_BITS).view(_F32)
    low, inverse, rest = subtract(divisor, high), arithmetic.reciprocal(divisor), x
    for _ in range(_QUOTIENT_DIGITS):
        quotient = multiply(rest, inverse, _F32)
        digit = _digit(_chain(quotient, add, 1.5 * _WHOLE, subtract, 1.5 * _WHOLE))
        rest = subtract(subtract(rest, multiply(digit, high), _F32), multiply(digit, low))
    sign = arithmetic.sign(y if signed_like_y else x, _F32)
    has_wrong_sign = less(multiply(rest, sign), 0)
    correction = multiply(has_wrong_sign, multiply(divisor, sign))
    return add(rest, correction, natural if dtype is None else dtype)


def _mod(x: Any, y: Any, dtype: Any = None) -> NkiTensor:
    """The remainder with the sign of `y`, as Python's `%` gives."""
    return _remainder("mod", x, y, dtype, signed_like_y=True)


def _fmod(x: Any, y: Any, dtype: Any = None) -> NkiTensor:
    """The remainder with the sign of `x`."""
    return _remainder("fmod", x, y, dtype, signed_like_y=False)


mod = Operator("mod", _mod, restrictions.remainder)
fmod = Operator("fmod", _fmod, restrictions.remainder)


def _sine(x: NkiTensor, phase: float, dtype: Any) -> NkiTensor:
    """sin(x + phase * pi). The Scalar engine's holds near 0 only, so half turns come off first.

    Pi is taken off in parts, after Cody and Waite, which keeps the result accurate near its zeros.
    """
    half_turns = tiles.copy(_chain(x, multiply, 1 / math.pi, add, phase), DType.int32)
    multiple, angle = subtract(half_turns, phase, _F32), x
    for part in _PI_PARTS:
        angle = subtract(angle, multiply(multiple, part), _F32)
    flip = _chain(arithmetic.bitwise_and(half_turns, 1), multiply, -2, add, 1)
    isa.activation(result := tiles.tile_like(x, dtype), sin, multiply(angle, flip))
    return result


@as_operator
def sin(x: NkiTensor, dtype: Any = None) -> NkiTensor:
    """Unlike the activation function, the call takes angles beyond one turn."""
    return _sine(x, 0, dtype)


@as_operator
def cos(x: NkiTensor, dtype: Any = None) -> NkiTensor:
    """A sine, a quarter turn on."""
    return _sine(x, 0.5, dtype)


@as_operator
def tan(x: NkiTensor, dtype: Any = None) -> NkiTensor:
    secant = arithmetic.reciprocal(cos(x, _F32))
    return multiply(sin(x, _F32), secant, tiles.dtype_or(dtype, x))
