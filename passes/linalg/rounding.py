"""Results that MLIR rounds once, although the engines take many steps to reach them.

Each works on significands, where nothing can overflow, and cuts them into pieces so short that
their products are exact. The exponent goes back on at the end.
"""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import product

from neuron_mlir.numerics.activation import Activation
from neuron_mlir.passes.linalg.operators import (
    BIAS,
    F32,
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
    both,
    cast,
    clamp,
    copysign,
    is_finite,
    is_ordinary,
    less,
    maximum,
    minimum,
    multiply,
    power_of_two,
    reciprocal,
    select,
    shift_right,
    signed_as,
    subtract,
    to_multiple,
    unequal,
    unpack,
)
from neuron_mlir.passes.linalg.terms import Term

_LOWEST = 1 - BIAS  # the exponent of the smallest normal number
_FIRST_DIGIT, _SECOND_DIGIT = 2.0**-13, 2.0**-25
_STAGE_BITS, _BOUND = 20, 1 << FRACTION_BITS + 1
_FAR_ABOVE, _FAR_BELOW = 30, -60  # binades from a product, past which only a sign still matters


def times_reciprocal(x: Term, y: Term) -> Term:
    """A quotient that may be off in its last bit, and by more if 1 / y is not a normal number."""
    return multiply(x, reciprocal(y))


def divide(x: Term, y: Term) -> Term:
    """Long division in two digits. The sign of what then remains settles the rounding.

    The second digit's unit is half of the smallest spacing of results, so every tie is a multiple
    of it. Half a unit toward the remainder therefore rounds as the true quotient does.
    """
    if x.constant == 1:
        return reciprocal(y)
    if y.constant is not None and _has_exact_reciprocal(y.constant):
        return times_reciprocal(x, y)
    (dividend, above), (divisor, below) = unpack(x), unpack(y)
    exponent = clamp(wanted := subtract(above, below), _LOWEST, -_LOWEST)
    dividend = multiply(dividend, power_of_two(clamp(subtract(wanted, exponent), -28, 3)))
    inverse = reciprocal(divisor)
    first = to_multiple(multiply(dividend, inverse), _FIRST_DIGIT)
    rest = _less_product(dividend, first, _pieces(divisor, 8))
    second = to_multiple(multiply(rest, inverse), _SECOND_DIGIT)
    rest = _less_product(rest, second, _pieces(divisor, 12))
    tail = add(multiply(activation(Activation.sign, rest), _SECOND_DIGIT / 2), second)
    # Adding 1 gives a subnormal result its coarser spacing.
    lift = multiply(less(exponent, _LOWEST + 1, dtype=F32), less(dividend, divisor))
    size = multiply(subtract(add(add(first, lift), tail), lift), power_of_two(exponent))
    # This has the quotient's sign, and its value if either side is zero, infinite or NaN.
    special = times_reciprocal(x, select(is_ordinary(y), signed_as(divisor, y), y))
    return select(is_ordinary(special), signed_as(size, special), special)


def remainder(x: Term, y: Term) -> Term:
    """C's `fmod`: the significand of x is shifted in stages, each time modulo that of y.

    A stage's quotient is only estimated, but what it leaves is small, so 32 bits that wrap hold it.
    """
    (dividend, above), (divisor, below) = unpack(x), unpack(y)
    rest, modulus = (
        multiply(each, 2.0**FRACTION_BITS, I32, _BOUND) for each in (dividend, divisor)
    )
    inverse, gap = reciprocal(cast(modulus, F32)), maximum(subtract(above, below), 0.0)
    lowest = _LOWEST - FRACTION_BITS if below.constant is None else below.constant
    for _ in range(max(int(BIAS - lowest), 0) // _STAGE_BITS + 1):
        scale = power_of_two(shift := minimum(gap, _STAGE_BITS))
        quotient = multiply(multiply(rest, scale), inverse, I32)
        shifted, taken = multiply(rest, cast(scale, I32), I32), multiply(quotient, modulus, I32)
        rest, gap = subtract(shifted, taken, I32, _BOUND), subtract(gap, shift)
    size = add(multiply(less(rest, 0.0, dtype=F32), modulus), rest)
    half = to_multiple(multiply(below, 0.5), 1.0)
    for exponent in (subtract(half, FRACTION_BITS), subtract(below, half)):
        size = multiply(size, power_of_two(exponent))
    exact = select(both(is_finite(x), is_ordinary(y)), signed_as(size, x), math.nan)
    return select(less(absolute(x), absolute(y)), cast(x, F32), exact)


def _has_exact_reciprocal(value: float) -> bool:
    fraction, exponent = math.frexp(value)
    return abs(fraction) == 0.5 and abs(exponent) < BIAS


def _pieces(x: Term, width: int) -> list[Term]:
    """Parts of `width` bits each that add up to a float32, the largest first."""
    pieces, dropped = [], FRACTION_BITS + 1 - width
    for _ in range(dropped // width):
        pieces.append(bitcast(bit_and(bits_of(x), -(1 << dropped)), F32))
        x = subtract(x, pieces[-1])
    return [*pieces, x]


def _less_product(x: Term, digit: Term, pieces: Sequence[Term]) -> Term:
    return reduce(lambda rest, piece: subtract(rest, multiply(digit, piece)), pieces, x)


def two_sum(x: Term, y: Term) -> tuple[Term, Term]:
    """The rounded sum and, as in Knuth's algorithm, exactly what it lacks."""
    share = subtract(total := add(x, y), x)
    return total, add(subtract(x, subtract(total, share)), subtract(y, share))


def odd_sum(x: Term, y: Term) -> Term:
    """Rounded to the neighbour with an odd last bit, which a coarser rounding can safely follow."""
    total, lack = two_sum(x, y)
    is_inexact = unequal(lack, 0.0, dtype=I32)
    is_too_large = bit_and(shift_right(bit_xor(bits_of(total), bits_of(lack)), 31), is_inexact)
    return bitcast(bit_or(subtract(bits_of(total), is_too_large, I32), is_inexact), F32)


def multiply_add(x: Term, y: Term, z: Term) -> Term:
    """After Boldo and Melquiond, "Emulation of a FMA and correctly rounded sums" (2008)."""
    (left, x_exponent), (right, y_exponent), (addend, z_exponent) = map(unpack, (x, y, z))
    left, right = signed_as(left, x), signed_as(right, y)
    exponent = maximum(add(x_exponent, y_exponent), subtract(z_exponent, _FAR_ABOVE))
    gap = power_of_two(maximum(subtract(z_exponent, exponent), _FAR_BELOW))
    addend = signed_as(multiply(multiply(addend, gap), unequal(z, 0.0)), z)
    excess = high = multiply(left, right)
    for pair in product(_pieces(left, 12), _pieces(right, 12)):
        excess = subtract(excess, multiply(*pair))
    total, lack = two_sum(addend, high)
    total, lack = two_sum(total, odd_sum(lack, multiply(excess, -1.0)))
    # Adding the smallest normal number gives a subnormal result its coarser spacing.
    smallest = power_of_two(clamp(subtract(_LOWEST, exponent), _LOWEST, -_FAR_BELOW))
    lift = signed_as(multiply(smallest, less(absolute(total), smallest)), total)
    lifted, dropped = two_sum(lift, total)
    last_sum = add if x.dtype is F32 else odd_sum
    size = subtract(last_sum(lifted, odd_sum(dropped, lack)), lift)
    half = to_multiple(multiply(exponent, 0.5), 1.0)
    size = multiply(multiply(size, power_of_two(half)), power_of_two(subtract(exponent, half)))
    exact = select(is_finite(z), copysign(size, total), z)
    return select(both(is_ordinary(x), is_ordinary(y)), exact, add(multiply(x, y), z))
