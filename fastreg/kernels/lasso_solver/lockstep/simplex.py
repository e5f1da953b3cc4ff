"""Fits on the simplex, for a register's worth of instances.

There y equals y·Σw/total, which makes the objective a quadratic form in w. Its least value along
each ray is a non-negative least-squares problem for `tableau` (Lawson and Hanson, 1974).
"""

from typing import NamedTuple

import numpy as np

from ...compiler.jit import Array, helper, inline
from ...linalg.arrays import fill
from ...linalg.lane_algebra import add_product, get, put
from ...simd import LANES, Vector, bits, load_at, load_down, maximum, sqrt, where, zeros
from ...simd.views import shaped
from ...simd.workspace import arena, take
from ..gap import Sums
from ..problem import Settings
from .optimality import Precision, judge
from .state import Problems, State
from .tableau import Tableau, minimise, take_tableau


class Simplex(NamedTuple):
    """w ≥ 0 and Σw = total, which is above 0. It does not go with `standardize`."""

    total: float


class Original(NamedTuple):
    """The problems in lanes, as in `Tableau`."""

    gram: Array
    target: Array
    l1: Array
    rate: Array  # Σ rateⱼ·wⱼ is 1. It is NaN for an empty column, which this method cannot use


@helper
def minimise_on_simplex(
    simplex: Simplex,
    state: State,
    awaited: int,
    settings: Settings,
    precision: Precision,
    upcoming: tuple[Array, Array],
) -> tuple[int, int]:
    """As `cohort._minimise_lasso`, with a slot for each column."""
    problems, supports, inverse, standing = state
    p, memory = problems.gram.shape[1], arena(shaped(inverse.vectors, (inverse.vectors.size,)))
    tableau, rows = take_tableau(memory, p), take(memory, (3, p, LANES))
    original, squares = (
        Original(take(memory, (p * p, LANES)), rows[0], rows[1], rows[2]),
        get(problems.squares, 0),
    )
    _pose(problems, simplex.total, original, tableau)
    put(standing.moves, 0, minimise(tableau, squares, awaited, settings, precision, upcoming)[2])
    reached = zeros(tableau.w)
    for j in range(p):
        reached += get(original.rate, j) * get(tableau.w, j)
    for j in range(p):
        put(supports.w, j, get(tableau.w, j) * (1 / reached))
        fill(supports.column[j], j)
    gap, objective = _certify(original, tableau, supports.w, squares, settings.tol, precision)
    put(standing.gap, 0, gap)
    put(standing.objective, 0, objective)
    return awaited & bits(gap < np.inf), p


@inline
def _pose(problems: Problems, total: float, original: Original, tableau: Tableau) -> None:
    """The quadratic form plus ‖y‖²·(Σ rateⱼ·wⱼ − 1)², which picks a point on each ray."""
    zero, p, design, squares = (
        zeros(tableau.w),
        len(tableau.w),
        problems.design,
        get(problems.squares, 0),
    )
    for i in range(p):
        root, l1 = (
            load_at(zero, problems.l2_root[:, i], design),
            load_at(zero, problems.l1_share[:, i], design),
        )
        rate, target = (
            where(root > 0, root * (1 / total), np.nan),
            load_down(zero, problems.correlation, 0, i),
        )
        put(original.rate, i, rate)
        put(original.target, i, target)
        put(original.l1, i, l1 * get(problems.l1, 0))
        put(tableau.l1, i, zero)
        put(tableau.l2, i, get(problems.l2, 0) * root * root)
        put(tableau.target, i, squares * rate)
        put(tableau.spare, i, squares * rate - target + get(original.l1, i))
        for j in range(i + 1):
            entry = load_at(zero, problems.gram[:, i, j], design)
            form = (
                entry + rate * get(tableau.spare, j) + get(original.rate, j) * get(tableau.spare, i)
            )
            for place in i * p + j, j * p + i:
                put(original.gram, place, entry)
                put(tableau.gram, place, form)


@inline
def _certify(
    original: Original,
    tableau: Tableau,
    w: Array,
    squares: Vector,
    tol: float,
    precision: Precision,
) -> tuple[Vector, Vector]:
    """As `judge`. No fit gains more than the slope promises for the best vertex."""
    p, correlations = len(tableau.w), tableau.spare
    zero = length = lasso = ridge = fit = explained = slopes = zeros(w)
    for j in range(p):
        put(correlations, j, get(original.target, j))
        length += get(w, j)
    add_product(original.gram, (p, p, p, 1), w, -1.0, correlations)
    slack, best = precision.noise * (sqrt(squares) + length), zero - np.inf
    for j in range(p):
        value, correlation, l1 = get(w, j), get(correlations, j), get(original.l1, j)
        downhill = correlation - get(tableau.l2, j) * value
        best = maximum((downhill - l1 + slack) / get(original.rate, j), best)
        lasso, ridge, fit = (
            lasso + l1 * value,
            ridge + get(tableau.l2, j) * value * value,
            fit + downhill * value,
        )
        explained += value * (correlation + get(original.target, j))
        slopes += abs(correlation) * value
    # Rounding the result moves it off the simplex, where the objective has a slope.
    sums = Sums(length, lasso, ridge, fit - best - precision.eps * slopes, zero)
    return judge(sums, squares, explained, slack, zero + np.inf, tol, precision)
