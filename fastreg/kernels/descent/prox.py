"""The pieces of a proximal gradient step, each for scalars and vectors alike."""

import math

from ..base.jit import Array, inline, kernel
from ..base.simd import Vector, bits, lanes, load_first, maximum, minimum, splat, store_first, zeros
from ..base.status import Status
from ..linalg.arrays import fill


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


@kernel
def soft_threshold_chunk(x: Array, threshold: Array, status: Array, out: Array) -> None:
    """Each of x and threshold has one element, or as many as `out`."""
    zero = zeros(out)
    fill(status, Status.CONVERGED)
    for i in range(0, len(out), lanes(out)):
        left = len(out) - i
        value = load_first(zero, x, i, left) if len(x) > 1 else splat(zero, x[0])
        t = (
            load_first(zero, threshold, i, left)
            if len(threshold) > 1
            else splat(zero, threshold[0])
        )
        value = shrink(value, -t, t)
        store_first(value, out, i, left)
        if bits(value == value) + 1 < 1 << lanes(out):
            for k in range(i, i + min(left, lanes(out))):
                status[k] = Status.NOT_FINITE.value * (out[k] != out[k])
