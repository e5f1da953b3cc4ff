"""Many ISTA steps at once, where it can be proved that none of them changes a sign.

With the signs fixed, a step moves the support by d, and the next by A·d, where A = I − step·(XᵀX +
l2·I). So m steps take log₂m squarings of A. For a step of at most 1/L, each eigencomponent moves
one way only, so every iterate on the way lies in the ball whose diameter joins the two ends. If no
point of that ball has other signs, or frees a zero, the far end is the m-th iterate.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..linalg.arrays import dot
from ..linalg.products import matmul
from ..simd import LANES, any_lane, lanes, load, load_at, sqrt, store, where, zeros
from ..simd.views import shaped
from ..simd.workspace import padded

#: Longer leaps would let rounding errors drift along directions that X does not see.
LONGEST_LEAP = 1024
WIDEST_LEAP = 64


class Rates(NamedTuple):
    keep: float  # 1 − step·l2
    step: float
    threshold: float  # step·l1


@inline
def leap_shape(p: int) -> tuple[int, int]:
    """The shape of the float64 scratch array."""
    side = min(p, WIDEST_LEAP)
    return 2, (side + 2) * (side + LANES)


@inline
def leap_cost(size: int, p: int) -> int:
    """In steps, roughly."""
    return 4 * size * size // p + 250 // (p + 8) + 4


@helper
def leap(
    gram: Array, origin: Array, rates: Rates, support: Array, m: int, w: Array, scratch: Array
) -> bool:
    """Advance w by m steps, or leave it and return False."""
    keep, step, threshold = rates
    size, zero = len(support), zeros(scratch)
    # Below a power of A lie the move that so many steps make, and the move for m's lower bits.
    power = shaped(scratch[0], (size + 2, padded(size, scratch)))
    product = shaped(scratch[1], power.shape)
    for j in range(0, size, LANES):
        places = support[j:]
        own, gradient = load_at(zero, w, places), load_at(zero, origin, places)
        for i in range(size):
            entries = load_at(zero, gram[support[i]], places)
            store(-step * entries, power, (i, j))
            gradient += w[support[i]] * entries
        slope = where(own > 0, threshold, zero - threshold)
        store((keep - 1) * own - step * gradient - slope, power, (size, j))
        store(zero, power, (size + 1, j))
    for i in range(size):
        power[i, i] += keep
    first = power[size, :size]
    if not dot(first, first) > (8 * np.finfo(w.dtype).eps) ** 2 * dot(w, w):
        return False  # mere rounding, which a leap would multiply
    while m:
        matmul(power[:, :size], power[:size], product)
        for j in range(0, size, LANES):
            span = load(zero, power, (size, j))
            store(span + load(zero, product, (size, j)), product, (size, j))
            after = span + load(zero, product, (size + 1, j))
            store(after if m & 1 else load(zero, power, (size + 1, j)), product, (size + 1, j))
        power, product, m = product, power, m >> 1
    move = power[size + 1, :size]
    if not _signs_hold(gram, origin, rates, support, w, move):
        return False
    for i in range(size):
        w[support[i]] += move[i]
    return True


@inline
def _signs_hold(
    gram: Array, origin: Array, rates: Rates, support: Array, w: Array, move: Array
) -> bool:
    (_, step, threshold), radius, zero = rates, 0.5 * math.sqrt(dot(move, move)), zeros(gram)
    for i in range(len(support)):
        if not math.copysign(1, w[support[i]]) * (w[support[i]] + 0.5 * move[i]) > radius:
            return False
    for j in range(0, len(w), lanes(zero)):
        gradient, squares = load(zero, origin, j), zero
        for i in range(len(support)):
            entries = load(zero, gram, (support[i], j))
            gradient += (w[support[i]] + 0.5 * move[i]) * entries
            squares += (step * entries) * (step * entries)
        farthest = step * abs(gradient) + radius * sqrt(squares)
        if any_lane(where(load(zero, w, j) == 0, farthest, 0) > threshold):
            return False
    return True
