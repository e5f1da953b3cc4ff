"""Adding a column to a fit by the sweep operator on the Gram matrix (Goodnight, 1979).

One vector holds the coefficient of each chosen column, and the correlation of each other one with
the residual. Row k of `swept` is the change in it along the k-th orthogonal direction. Both kinds
of entry obey one recurrence, so a step is one sum of rows, with no triangular solve.
Meanwhile the span keeps only the support, the rss and, in `shares`, one over each pivot.
"""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, inline
from ..linalg.arrays import SAFE_SQUARE
from ..simd import LANES, Vector, iota, largest, load, maximum, store, where, zeros
from ..simd.views import shaped
from .gram_rows import add_rows_to, ensure_row
from .instances import Outputs, Units, record_columns
from .leader import challenge, no_leader, place_of
from .pursuit import RESOLVED, Pursuit

#: A squared length that subtractions have taken below this share of itself is measured again.
STALE = 1e-6


class Gains(NamedTuple):
    """What greedy steps keep in a pursuit's spare rows, by column."""

    outside: Array  # the squared length of its part outside the span
    stale_below: Array
    scratch: Array


@inline
def gains_of(pursuit: Pursuit) -> Gains:
    return Gains(pursuit.spare[0], pursuit.spare[1], pursuit.spare[2])


@inline
def best_column(pursuit: Pursuit) -> int:
    zero, leader = zeros(pursuit.scores), no_leader(pursuit.scores)
    for j in range(0, len(pursuit.scores), LANES):
        correlation = load(zero, pursuit.correlation, j)
        score = correlation * correlation * load(zero, pursuit.priority, j)
        store(score, pursuit.scores, j)
        leader = challenge(leader, score)
    return place_of(leader)


@inline
def _with_lane(array: Array, j: int, keep: float, add: float) -> None:
    """array[j] = keep·array[j] + add, as a vector: loading one just after a scalar store stalls."""
    first, zero = j & -LANES, zeros(array)
    values = load(zero, array, first)
    store(where(iota(zero) == j - first, keep * values + add, values), array, first)


@inline
def new_direction(X: Array, pursuit: Pursuit, column: int) -> float:
    """Fill the next row of `swept`, and return its pivot; or 0 if that has lost too many digits."""
    gram, swept = pursuit.gram, pursuit.swept
    factor, tally = pursuit.span.factor, pursuit.span.tally[0]
    if not ensure_row(X, pursuit.basis, gram, column, pursuit.scores):
        return 0.0
    k, entries, inverse_pivots = tally.size, gram.rows[gram.row_of[column]], pursuit.span.shares
    pivot, at = 1.0, np.uintp(column)
    for i in range(np.uintp(k)):
        factor.half[i] = share = -swept[i, at] * inverse_pivots[i]
        pivot += share * swept[i, at]
    # The row's entries for the chosen columns are this one's regression on them.
    limit = pivot * (1 / max(RESOLVED, (k + 1) * tally.rounding**2))
    out, slots = shaped(swept[k], pursuit.start.shape), shaped(factor.slots, (k,))
    if not limit > 1 or add_rows_to(entries, swept, factor.half, slots, limit, out):
        return 0.0
    _with_lane(out, column, 1.0, -1.0)
    return pivot


@inline
def _gain_priority(outside: Vector) -> Vector:
    """A stale column comes first, so that it is measured."""
    return where(outside > STALE, 1 / outside, 1 / SAFE_SQUARE)


@inline
def sweep(pursuit: Pursuit, column: int, pivot: float, by_gain: bool) -> int:
    """Add the column of the new direction. Returns the next in line, or -1."""
    values, priorities = pursuit.correlation, pursuit.priority
    span, outside = pursuit.span, gains_of(pursuit).outside
    tally, inverse_pivot, zero = span.tally[0], 1 / pivot, zeros(values)
    k, step = np.uintp(tally.size), values[np.uintp(column)] * inverse_pivot
    span.factor.support[k], span.factor.slots[k], span.shares[k] = column, k, inverse_pivot
    tally.size, tally.rss = tally.size + 1, tally.rss - step * values[np.uintp(column)]
    _with_lane(priorities, column, 0.0, 0.0)
    leader, most = no_leader(values), zero
    for j in range(0, len(values), LANES):
        change, priority = load(zero, pursuit.swept, (k, j)), load(zero, priorities, j)
        value = load(zero, values, j) - step * change
        store(value, values, j)
        if by_gain:
            left = load(zero, outside, j) - change * change * inverse_pivot
            priority = where(priority > 0, _gain_priority(left), 0)
            store(left, outside, j)
            store(priority, priorities, j)
        score = value * value * priority
        store(score, pursuit.scores, j)
        leader, most = challenge(leader, score), maximum(abs(value), most)
    tally.coef_squares = largest(most) ** 2  # only its order of magnitude matters
    return place_of(leader)


@inline
def record_sweep(pursuit: Pursuit, units: Units, out: Outputs, at: tuple[int, int]) -> None:
    tally, basis, coef = pursuit.span.tally[0], pursuit.basis, gains_of(pursuit).scratch
    for j in range(0, len(coef), LANES):
        chosen = load(zeros(coef), pursuit.priority, j) == 0
        store(where(chosen, load(zeros(coef), pursuit.correlation, j), 0), coef, j)
    record_columns(coef, tally.size, tally.rss, basis.design, basis.inverse_norm, units, out, at)
