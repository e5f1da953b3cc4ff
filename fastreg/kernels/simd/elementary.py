"""exp and log on float64 vectors, to a few units in the last place. Numba has only scalar ones."""

import math

from ..compiler.jit import inline
from . import (
    Vector,
    biased_exponent,
    floor,
    low_bits_as_exponent,
    maximum,
    minimum,
    polynomial,
    where,
)

_LN2 = math.log(2)
# Split so that a whole multiple of the first part is exact.
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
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
def log1p(x: Vector) -> Vector:
    """At x = −1 it is finite, but low enough that its exp is 0."""
    n = biased_exponent((1 + x) * math.sqrt(2)) - 1023
    rest = where(n == 0, x, (1 + x) * _power_of_two(-n) - 1)
    ratio = rest / (2 + rest)
    return n * _LN2 + ratio * polynomial(_ATANH_SERIES, ratio * ratio)
