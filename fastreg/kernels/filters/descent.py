"""The gradient-descent filter z ← t·z + a·s with t = 1 − a·(s² + l2), and its limit, ridge."""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, inline, tiny_kernel
from ..simd import (
    Vector,
    any_lane,
    floor,
    maximum,
    minimum,
    where,
)
from ..simd.elementary import exp_and_expm1, log1p
from ..status import Status

# Keeps a·s / (1 − t) finite where 1 − t is 0, and is too small to show in any number of steps.
SLOWEST, FARTHEST = 1e-290, 1e200
# A step of exactly 2 / (s² + l2) must not count as unstable through rounding.
_STABLE = 2 * (1 + 1e-15)


class Rate(NamedTuple):
    """How each element of a filter moves: three vectors, or three arrays of them."""

    decay: Vector  # 1 − t
    log: Vector  # log|t|
    limit: Vector  # s / (s² + l2)


@inline
def rate_of(s: Vector, step_size: Vector, l2: Vector) -> Rate:
    """For a float64 vector s; the others may be scalars."""
    decay = maximum(SLOWEST, step_size * (s * s + l2))
    return Rate(decay, log1p(where(decay > 1, decay - 2, -decay)), step_size * s / decay)


@inline
def powers_of(rate: Rate, steps: Vector) -> tuple[Vector, Vector]:
    """(tᵏ, z_k from 0) for a vector k, so that k steps take any z to tᵏ·z + z_k."""
    steps = minimum(steps, FARTHEST)
    size, size_less_one = exp_and_expm1(steps * rate.log)
    if not any_lane(rate.decay > 1):  # no t is negative
        return size, rate.limit * (0 - size_less_one)
    negative = where(rate.decay > 1, steps - 2 * floor(0.5 * steps), 0) > 0
    return where(negative, -size, size), rate.limit * where(negative, 1 + size, 0 - size_less_one)


@inline
def filter_at(rate: Rate, z0: Vector, steps: Vector) -> Vector:
    """z_k in closed form."""
    power, from_zero = powers_of(rate, steps)
    if not any_lane(rate.decay > 1):
        return power * z0 + from_zero
    # Once tᵏ may overflow, the usual form would subtract infinities.
    growing = rate.limit + where(z0 == rate.limit, 0, power * (z0 - rate.limit))
    return where(abs(power) > 2, growing, power * z0 + from_zero)


@inline
def ridge_factor(s: float, l2: float) -> float:
    """s / (s² + l2) without overflow, and 0 at s = 0; for vectors too."""
    return where(s == 0, 0, 1 / (s + l2 / s))


@inline
def stability(peak: float, step_size: float, l2: float) -> tuple[Status, float]:
    """The status of a filter whose largest |s| is `peak`, and the largest stable step size."""
    if not peak < np.inf:
        return Status.NOT_FINITE, np.nan
    curvature = np.float64(peak) * peak + l2
    return Status.DIVERGED if step_size * curvature > _STABLE else Status.CONVERGED, 2 / curvature


@inline
def spread(high: Vector, low: Vector) -> Vector:
    """high / low, which is infinite wherever low is 0 or high has overflowed."""
    return where(low == 0, np.inf, where(high == np.inf, np.inf, high / low))


@tiny_kernel
def condition(z: Array) -> float:
    """max|z| / min|z|: infinite if z holds a 0, and NaN if it holds a NaN or nothing."""
    high, low, undefined = 0.0, np.inf, len(z) == 0
    for i in range(len(z)):
        size = np.float64(abs(z[i]))
        high, low, undefined = maximum(size, high), minimum(size, low), undefined | (size != size)
    return np.nan if undefined else spread(high, low)
