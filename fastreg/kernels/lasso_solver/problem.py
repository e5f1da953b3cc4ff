"""A lasso problem in Gram form, and the duality gap that certifies a point."""

import math
from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, formula, helper, inline
from ..linalg.arrays import EPS
from ..simd import (
    LANES,
    Vector,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    splat,
    total,
    where,
    zeros,
)
from ..simd.workspace import Arena, padded, take

#: Stands for an infinite penalty, and keeps 0·penalty at 0.
HUGE = 1e300
#: A gap below this share of ‖y‖² counts as converged.
FLOOR = 64 * EPS
#: Positions in `Problem.tally`. Rounding errors in the correlations are proportional to REACH:
#: the residual's length at the anchor, plus the distance travelled since.
#: INHERITED is the largest such error that the support has passed on to a column in its span.
ANCHOR_SQUARES, REACH, TARGET_SQUARES, NOISE, INHERITED = range(5)
# While REACH is within this many residuals, rounding errors are no worse than those of X itself.
_NEAR = 3.0


class Problem(NamedTuple):
    """min ½‖y − Xw‖² + Σ l1ⱼ|wⱼ| + ½ Σ l2ⱼwⱼ², with zeros padding each array to whole registers.

    The anchor is the last point at which the correlations were computed from X itself.
    """

    w: Array
    correlation: Array  # Xᵀ(y − Xw)
    l1: Array
    l2: Array
    anchor_w: Array
    anchor_correlation: Array
    tally: Array


class Settings(NamedTuple):
    positive: bool
    intercept: bool
    standardize: bool
    tol: float
    max_iter: int


@inline
def take_problem(memory: Arena, size: int, tally: Array) -> Problem:
    rows = take(memory, (6, padded(size, tally)))
    return Problem(rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], tally)


@inline
def slack(problem: Problem) -> float:
    """How far rounding may have moved a correlation."""
    return problem.tally[NOISE] * problem.tally[REACH]


@inline
def pull(correlation: Vector, positive: bool) -> Vector:
    """How hard the data pulls a coefficient in a direction that it may take."""
    return maximum(correlation, (1.0 if positive else -1.0) * correlation)


@inline
def noise(n: int) -> float:
    """The rounding error of a correlation over n rows, for columns and a residual of length 1."""
    return EPS * (8 + math.sqrt(n) / 4)


@formula
def tolerated(objective: Vector, target_squares: Vector, tol: float) -> Vector:
    """The largest gap that counts as converged."""
    return tol * objective + FLOOR * target_squares


@formula
def tolerated_when_rounded(
    objective: float, target_squares: float, tol: float, eps: float
) -> float:
    """The same for coefficients that are rounded to precision `eps`."""
    return tolerated(objective, target_squares, tol) + min(tol, eps) * target_squares


@formula
def default_tol(itemsize: int) -> float:
    return 1e-8 if itemsize == 8 else 1e-6


@inline
def good_enough(problem: Problem, gap: float, objective: float, tol: float) -> bool:
    return gap <= tolerated(objective, problem.tally[TARGET_SQUARES], tol)


@helper
def duality_gap(problem: Problem, size: int, positive: bool) -> tuple[float, float]:
    """A bound on the objective's distance from its minimum, rounding included, and the objective.

    The dual point is the residual, shrunk until it is feasible. A constraint that holds to
    rounding counts as met, which is how unpenalised columns are certified.
    """
    zero, allowance = zeros(problem.w), slack(problem) + problem.tally[INHERITED]
    length = lasso = ridge = fit = explained = excess = zero
    cheapest = splat(zero, HUGE)  # the least l1 of a zero coefficient that rounding may hold back
    for j in range(0, size, LANES):
        w, correlation = load(zero, problem.w, j), load(zero, problem.correlation, j)
        l1, shrinkage = load(zero, problem.l1, j), load(zero, problem.l2, j) * w
        moved = w - load(zero, problem.anchor_w, j)
        explained += moved * (correlation + load(zero, problem.anchor_correlation, j))
        length += abs(w)
        lasso += l1 * abs(w)
        ridge += shrinkage * w
        fit += (correlation - shrinkage) * w
        beyond = pull(correlation - shrinkage, positive) - l1
        excess = maximum(excess, beyond)
        cheapest = minimum(cheapest, where(w == 0, where(beyond > -allowance, l1, HUGE), HUGE))
    squares = max(problem.tally[ANCHOR_SQUARES] - total(explained), 0.0) + total(ridge)
    objective, rounding = 0.5 * squares + total(lasso), allowance * total(length)

    gap = abs(total(lasso - fit))
    if largest(excess) > allowance:
        scale, conjugate_gap = _repair_dual(problem, size, positive, allowance)
        gap = abs(total(lasso - scale * fit)) + 0.5 * (1 - scale) ** 2 * squares
        gap = min(gap, conjugate_gap)
    if problem.tally[REACH] ** 2 > _NEAR**2 * squares:
        # Such a coefficient could grow until its penalty used up the whole objective.
        gap += objective * allowance / (smallest(cheapest) + allowance)
    # The dual point 0 bounds the gap by the objective, which settles exact fits.
    gap = min(gap + rounding, objective + allowance * problem.tally[REACH])
    # After a far start the objective is mostly cancellation, so only what is sure of it counts.
    doubt = problem.tally[NOISE] * problem.tally[ANCHOR_SQUARES]
    return gap + (EPS * total(length)) ** 2, max(objective - doubt, 0.0)


@inline
def _repair_dual(
    problem: Problem, size: int, positive: bool, allowance: float
) -> tuple[float, float]:
    """The scale that makes the residual feasible; and its gap unscaled, finite if l2 > 0."""
    zero = zeros(problem.w)
    scale, gap = splat(zero, 1), zero
    for j in range(0, size, LANES):
        w, correlation = load(zero, problem.w, j), load(zero, problem.correlation, j)
        l1, l2 = load(zero, problem.l1, j), load(zero, problem.l2, j)
        needed = pull(correlation - l2 * w, positive)
        scale = minimum(scale, where(needed > l1 + allowance, (l1 + allowance) / needed, 1))
        beyond = pull(correlation, positive) - l1
        conjugate = where(beyond > allowance, 0.5 * beyond * beyond / l2, 0)
        gap += abs(l1 * abs(w) + (0.5 * l2 * w - correlation) * w + conjugate)
    return smallest(scale), total(gap) if total(gap) >= 0 else np.inf
