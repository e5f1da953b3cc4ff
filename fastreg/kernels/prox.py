"""The pieces of a proximal gradient step, each for scalars and vectors alike."""

import math

from .compiler.jit import inline, kernel
from .simd import Vector, maximum, minimum


@inline
def shrink(x: Vector, low: Vector, high: Vector) -> Vector:
    """What is left of x beyond [low, high]: the proximal step of a penalty with those slopes."""
    return x - minimum(maximum(x, low), high)


@kernel
def soft_threshold(x: float, t: float) -> float:
    """sign(x)·max(|x| − t, 0), the proximal step of t·|x|."""
    return shrink(x, -t, t)


@inline
def momentum(t: float) -> tuple[float, float]:
    """FISTA's next t (from t = 1), and the share of the last move to repeat."""
    following = (1 + math.sqrt(1 + 4 * t * t)) / 2
    return following, (t - 1) / following
