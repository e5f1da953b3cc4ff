"""For a few columns: the whole Gram matrix stays in lanes, and is swept on the support.

A column enters or leaves by the same sweep (Goodnight, 1979), so no lane waits for another. With no
line search the moves can cycle, if rarely.
"""

import math
from typing import NamedTuple

import numpy as np

from ...compiler.jit import Array, inline
from ...linalg.lane_algebra import Upcoming, add_product, fetch, get, put
from ...simd import LANES, Vector, bits, maximum, minimum, sqrt, tagged, where, zeros
from ...simd.workspace import Arena, take
from ..gap import Sums, add_column
from ..problem import Settings, pull, unit_column
from .optimality import REFINEMENTS, Precision, judge
from .state import MOST_MOVES

_MOVES_A_COLUMN = 4
# A coefficient with the wrong sign leaves before any column enters.
_URGENT = 1e100
# Cache lines of the next instances that each row of a sweep fetches.
_LINES = 2


class Tableau(NamedTuple):
    """Lassos on columns of length 1. Each array is (p·p, LANES) or (p, LANES)."""

    gram: Array
    swept: Array  # from gram + l2; on the support, minus its inverse
    target: Array  # Xᵀy
    l1: Array
    l2: Array
    sign: Array
    value: Array  # w on the support, and the correlation elsewhere
    w: Array
    chosen: Array  # scores, and then 1 at the column that moves
    spare: Array


@inline
def take_tableau(memory: Arena, p: int) -> Tableau:
    squares, rows = take(memory, (2, p * p, LANES)), take(memory, (8, p, LANES))
    columns = rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6], rows[7]
    return Tableau(squares[0], squares[1], *columns)


@inline
def minimise(
    tableau: Tableau,
    squares: Vector,
    awaited: int,
    settings: Settings,
    precision: Precision,
    upcoming: Upcoming,
) -> tuple[Vector, Vector, Vector]:
    """Fill `w`, for targets of these `squares`. Returns what `judge` does, and the moves."""
    p, moves = len(tableau.w), zeros(tableau.w)
    for entry in range(p * p):
        put(tableau.swept, entry, get(tableau.gram, entry))
    for j in range(p):
        put(tableau.swept, j * p + j, get(tableau.gram, j * p + j) + get(tableau.l2, j))
        put(tableau.value, j, get(tableau.target, j))
        put(tableau.sign, j, zeros(tableau.w))
    length_of_y, refinements = sqrt(squares), 0
    while True:
        for _ in range(min(_MOVES_A_COLUMN * p, MOST_MOVES // (REFINEMENTS + 1))):
            best, length = _score(tableau, settings.low)
            moving = best > precision.noise * (length_of_y + length)
            if not bits(moving) & awaited:
                break
            _sweep(tableau, where(moving, best, np.nan), precision.noise, upcoming)
            moves += where(moving, 1, zeros(tableau.w))
        gap, objective = _certify(tableau, squares, settings, precision)
        if not awaited & bits(gap == np.inf) or refinements == REFINEMENTS:
            return gap, objective, moves
        for j in range(p):
            put(tableau.chosen, j, where(gap == np.inf, get(tableau.chosen, j), 0))
            stale = where(get(tableau.sign, j) == 0, gap, 0) == np.inf
            put(tableau.value, j, where(stale, get(tableau.spare, j), get(tableau.value, j)))
        add_product(tableau.swept, (p, p, p, 1), tableau.chosen, -1.0, tableau.value)
        refinements += 1


@inline
def _score(tableau: Tableau, low: float) -> tuple[Vector, Vector]:
    """How much each column ought to move, with no two alike. Returns the most, and ‖w‖₁."""
    best, length = zeros(tableau.w) - np.inf, zeros(tableau.w)
    for j in range(len(tableau.w)):
        value, sign = get(tableau.value, j), get(tableau.sign, j)
        score = where(sign == 0, pull(value, low) - get(tableau.l1, j), -_URGENT * sign * value)
        put(tableau.chosen, j, tagged(score, 2.0**52 + j))
        best, length = maximum(get(tableau.chosen, j), best), length + sign * value
    return best, length


@inline
def _sweep(tableau: Tableau, score: Vector, noise: float, upcoming: Upcoming) -> None:
    """Move the column that has this score on to the support, or off it."""
    p, swept, chosen, column = len(tableau.w), tableau.swept, tableau.chosen, tableau.spare
    zero = value = old_sign = l1 = pivot = zeros(swept)
    for j in range(p):
        here = get(chosen, j) == score
        value, l1 = where(here, get(tableau.value, j), value), where(here, get(tableau.l1, j), l1)
        old_sign = where(here, get(tableau.sign, j), old_sign)
        put(chosen, j, where(here, 1, zero))
        put(column, j, zero)
    add_product(swept, (p, p, p, 1), chosen, 1.0, column)
    entering = old_sign == 0
    sign = where(entering, where(value < 0, -1, 1), 0)
    for j in range(p):
        here = get(chosen, j) != 0
        pivot = where(here, get(column, j), pivot)
        put(column, j, where(here, where(entering, -1, 1), get(column, j)))
        put(tableau.sign, j, where(here, sign, get(tableau.sign, j)))
        put(chosen, j, 1 - get(chosen, j))
    sound = where(entering, pivot - math.sqrt(noise), -pivot) > 0
    inverse = where(score == score, where(sound, 1 / pivot, np.nan), 0)
    for i in range(p):
        fetch(upcoming, _LINES)
        kept, share = get(chosen, i), inverse * get(column, i)
        before = where(kept != 0, get(tableau.value, i), l1 * old_sign)
        put(tableau.value, i, before - share * (value - l1 * sign))
        for j in range(p):
            entry = kept * get(chosen, j) * get(swept, i * p + j)
            put(swept, i * p + j, entry - share * get(column, j))


@inline
def _certify(
    tableau: Tableau, squares: Vector, settings: Settings, precision: Precision
) -> tuple[Vector, Vector]:
    """As `judge`. Leaves the correlations in `spare`, and the support's imbalances in `chosen`."""
    p, correlations = len(tableau.w), tableau.spare
    zero = length = explained = zeros(tableau.w)
    for j in range(p):
        value = get(tableau.value, j)
        put(tableau.w, j, where(get(tableau.sign, j) * value <= 0, 0, value))
        put(correlations, j, get(tableau.target, j))
        length += abs(get(tableau.w, j))
    add_product(tableau.gram, (p, p, p, 1), tableau.w, -1.0, correlations)
    slack = precision.noise * (sqrt(squares) + length)
    sums, cheapest = Sums(zero, zero, zero, zero, zero), zero + np.inf
    for j in range(p):
        w, correlation, sign = get(tableau.w, j), get(correlations, j), get(tableau.sign, j)
        l1, l2 = get(tableau.l1, j), get(tableau.l2, j)
        explained += w * (correlation + get(tableau.target, j))
        sums = add_column(sums, w, correlation, l2, unit_column(l1, settings.low))
        tied = where(w == 0, pull(correlation, settings.low) - l1, -np.inf) > -slack
        cheapest = minimum(where(tied, l1, np.inf), cheapest)
        put(tableau.chosen, j, where(sign != 0, correlation - l2 * w - l1 * sign, 0))
    return judge(sums, squares, explained, slack, cheapest, settings.tol, precision)
