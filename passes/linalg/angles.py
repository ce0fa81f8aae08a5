"""The trigonometric functions. The Scalar engine's hold only near 0, so angles are reduced first.

An angle of any size is reduced as by Payne and Hanek: its significand is a whole number, so only
those bits of 1 / 2pi matter that its exponent does not turn into whole turns.
"""

import math
from functools import reduce
from itertools import pairwise

from neuron_mlir.numerics.activation import Activation
from neuron_mlir.passes.linalg.operators import (
    BIAS,
    F32,
    FRACTION,
    FRACTION_BITS,
    I32,
    absolute,
    activation,
    add,
    bit_and,
    bit_or,
    bit_xor,
    bitcast,
    bits_of,
    cast,
    clamp,
    equal,
    greater,
    less,
    maximum,
    minimum,
    multiply,
    power_of_two,
    reciprocal,
    select,
    shift_left,
    shift_right,
    sign_bit,
    sign_mask,
    signed_as,
    subtract,
    to_multiple,
    toward_range,
    unequal,
)
from neuron_mlir.passes.linalg.rounding import times_reciprocal
from neuron_mlir.passes.linalg.terms import Term

_TURNS_PER_RADIAN = 0x28BE60DB_9391054A_7F09D5F4_7D4D3770_36D8A566_4F10E410_7F9458EA
"""1 / 2pi, to 224 binary places."""
_WORDS = 7
_QUARTER = 1 << 30  # of a turn, in the units of a word
_PI_PARTS = (3.140625, 9.675025939941406e-4, 1.509957990978376e-7)  # after Cody and Waite
_RIGHT_ANGLE = math.pi / 2


def _digits(x: Term) -> list[Term]:
    """Three words of the fraction of the turns that the last bit of `x` stands for, if x >= 1."""
    table = _TURNS_PER_RADIAN >> FRACTION_BITS
    words = [x.filled(table >> 32 * n & 0xFFFFFFFF, I32) for n in reversed(range(_WORDS))]
    field = shift_right(bit_and(bits_of(x), ~sign_mask(F32)), FRACTION_BITS)
    exponent = maximum(subtract(field, BIAS), 0.0, I32)
    for skipped in (2, 1):
        skips = unequal(bit_and(exponent, 32 * skipped), 0)
        words = [select(skips, *pair) for pair in zip(words[skipped:], words, strict=False)]
    rest = bit_xor(count := bit_and(exponent, 31), 31)
    return [
        bit_or(shift_left(word, count), shift_right(shift_right(following, 1), rest))
        for word, following in pairwise(words)
    ]


def _turns(x: Term) -> tuple[Term, Term]:
    """The fraction of a turn in |x|: 24 bits at the top of a word, and a word of the next ones."""
    first, second, third = _digits(x)
    significand = bit_or(bit_and(bits_of(x), FRACTION), FRACTION + 1)
    as_float = cast(significand, F32)

    def fraction(word: Term, next_24_bits: Term) -> Term:
        carry = multiply(multiply(cast(next_24_bits, F32), 2.0**-24), as_float, I32)
        return add(multiply(significand, word, I32), carry, I32)

    coarse = fraction(first, middle := shift_right(second, 8))
    last = bit_or(shift_left(bit_and(second, 0xFF), 16), shift_right(third, 16))
    fine = fraction(bit_or(shift_left(first, 24), middle), last)
    # The two overlap by 8 bits, in which the coarse one is off by a few units.
    overlap = subtract(shift_right(fine, 24), 128.0, I32, bound=128)
    return bit_and(subtract(coarse, overlap, I32), -256), fine


def _sine_of_turns(x: Term, turns: tuple[Term, Term], quarters: int) -> Term:
    """The angle within a right angle of 0 that has the sine of |x| and so many quarter turns."""
    coarse, fine = turns
    coarse = add(coarse, (quarters + 1) * _QUARTER, I32)
    units = subtract(bit_and(coarse, ~sign_mask(I32)), float(_QUARTER))
    for half, weight in ((shift_right(fine, 16), 2.0**-8), (bit_and(fine, 0xFFFF), 2.0**-24)):
        units = add(multiply(cast(half, F32), weight), units)
    angle = add(multiply(x, 0.0), multiply(units, _RIGHT_ANGLE / _QUARTER))  # infinity gives NaN
    return _flipped(angle, sign_bit(coarse))


def _flipped(x: Term, sign: Term) -> Term:
    return bitcast(bit_xor(bits_of(x), sign), F32)


def sine_and_cosine(x: Term) -> tuple[Term, Term]:
    turns, size = _turns(x := cast(x, F32)), absolute(x)
    is_small = less(size, 1.0)
    odd = select(is_small, x, _flipped(_sine_of_turns(x, turns, 0), sign_bit(x)))
    even = select(is_small, subtract(_RIGHT_ANGLE, size), _sine_of_turns(x, turns, 1))
    return activation(Activation.sin, odd), activation(Activation.sin, even)


def rough_sine(x: Term, phase: float = 0.0) -> Term:
    """sin(x + phase * pi), losing digits once |x| is past ten thousand."""
    half_turns = to_multiple(add(multiply(x, 1 / math.pi), phase), 1.0)
    multiple = subtract(half_turns, phase)
    angle = reduce(lambda rest, part: subtract(rest, multiply(multiple, part)), _PI_PARTS, x)
    is_odd = shift_left(cast(half_turns, I32), 31)
    return activation(Activation.sin, _flipped(clamp(angle, -2.0, 2.0), is_odd))


def rough_tangent(x: Term) -> Term:
    return times_reciprocal(rough_sine(x), rough_sine(x, 0.5))


def arctan(x: Term) -> Term:
    """Beyond 1 it is a right angle less that of 1 / x."""
    is_large = greater(size := absolute(x), 1.0)
    angle = activation(Activation.arctan, select(is_large, reciprocal(size), size))
    return signed_as(select(is_large, subtract(_RIGHT_ANGLE, angle), angle), x)


def arctan2(y: Term, x: Term) -> Term:
    """The angle within the first octant, mirrored into its own."""
    rise, run = absolute(y), absolute(x)
    scale = power_of_two(toward_range(longer := maximum(rise, run), 2.0**-64, 2.0**64, 32))
    slope = times_reciprocal(multiply(minimum(rise, run), scale), multiply(longer, scale))
    slope = select(equal(rise, run), greater(run, 0.0, dtype=F32), slope)  # 0 / 0 and inf / inf
    angle = activation(Activation.arctan, slope)
    angle = select(greater(rise, run), subtract(_RIGHT_ANGLE, angle), angle)
    return signed_as(select(less(sign_bit(x), 0), subtract(math.pi, angle), angle), y)
