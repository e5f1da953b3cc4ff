"""exp and log on vectors, to a few units in the last place. Numba has only scalar ones.

They take float64 unless they say otherwise.
"""

import math

from ..compiler.jit import inline
from . import (
    Vector,
    biased_exponent,
    floor,
    is_single,
    low_bits_as_exponent,
    maximum,
    minimum,
    polynomial,
    where,
)

_LN2 = math.log(2)
# Split so that a whole multiple of the first part is exact.
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_LN2_HIGH32 = 0.693359375
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, 0, -1))
_ATANH_SERIES = tuple(2 / k for k in range(21, 0, -2))


@inline
def _power_of_two(n: Vector) -> Vector:
    """2ⁿ for whole n; 0 at −1023 and infinity at 1024."""
    return low_bits_as_exponent(n + (2.0**52 + 1023))


@inline
def exp_and_expm1(x: Vector) -> tuple[Vector, Vector]:
    x = minimum(1024 * _LN2, maximum(-1023 * _LN2, x))
    n = floor(x * (1 / _LN2) + 0.5)
    rest = x - n * _LN2_HIGH - n * _LN2_LOW
    small = rest * polynomial(_EXP_SERIES, rest)
    exp = _power_of_two(n) * (1 + small)
    return exp, where(n == 0, small, exp - 1)


@inline
def exp_as_ratio(x: Vector) -> tuple[Vector, Vector]:
    """eˣ as a numerator and a denominator, both finite, in either precision.

    A Padé approximant takes half the terms of a series, and a logistic function divides anyway.
    """
    single = is_single(x)
    limit, shifter = (87.0, 1.5 * 2**23 + 127) if single else (708.0, 1.5 * 2**52 + 1023)
    x = minimum(limit, maximum(-limit, x))
    shifted = x * (1 / _LN2) + shifter  # its last bits are the rounded exponent
    n = shifted - shifter
    if single:
        rest = x - n * _LN2_HIGH32 - n * (_LN2 - _LN2_HIGH32)
        square = rest * rest
        even, odd = 1 + square * (1 / 10), 1 / 2 + square * (1 / 120)
    else:
        rest = x - n * _LN2_HIGH - n * _LN2_LOW
        square = rest * rest
        even = 1 + square * (5 / 44 + square * (1 / 792 + square * (1 / 665280)))
        odd = 1 / 2 + square * (1 / 66 + square * (1 / 15840))
    return low_bits_as_exponent(shifted) * (even + rest * odd), even - rest * odd


@inline
def exp(x: Vector) -> Vector:
    """In either precision, and for float64 scalars. It overflows a little early, and is never 0."""
    above, below = exp_as_ratio(x)
    return where(x > (87.0 if is_single(x) else 708.0), math.inf, above / below)


@inline
def _log_of(n: Vector, rest: Vector) -> Vector:
    """Of 2ⁿ·(1 + rest), where 1 + rest is within a factor √2 of 1."""
    ratio = rest / (2 + rest)
    return n * _LN2 + ratio * polynomial(_ATANH_SERIES, ratio * ratio)


@inline
def log1p(x: Vector) -> Vector:
    """At x = −1 it is finite, but low enough that its exp is 0."""
    n = biased_exponent((1 + x) * math.sqrt(2)) - 1023
    return _log_of(n, where(n == 0, x, (1 + x) * _power_of_two(-n) - 1))


@inline
def log(x: Vector) -> Vector:
    """Finite at 0, and just below 0 through rounding, so that x·log(x) is 0 there."""
    n = biased_exponent(abs(x) * math.sqrt(2)) - 1023
    return _log_of(n, abs(x) * _power_of_two(-n) - 1)
