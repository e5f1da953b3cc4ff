"""The duality gap that certifies a point, for one problem or for one in each lane."""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import formula, helper, inline
from ..linalg.arrays import EPS
from ..penalties.base import Column
from ..simd import LANES, Vector, largest, load, maximum, minimum, smallest, total, where, zeros
from .problem import HUGE, PENALTY, Problem, pull, slack, unit_column

#: A gap below this share of ‖y‖² counts as converged.
FLOOR = 64 * EPS
# While the error scale is within this many residuals, rounding is no worse than that of X itself.
_NEAR = 3.0


class Sums(NamedTuple):
    """Over columns of length 1."""

    length: Vector  # ‖w‖₁
    lasso: Vector  # the L1 term
    ridge: Vector  # twice the L2 term
    fit: Vector  # w times the gradient of the smooth terms, negated
    excess: Vector  # the most by which a pull exceeds its l1


class Certificate(NamedTuple):
    gap: float
    objective: float
    penalty: float
    length: float  # ‖w‖₁
    dual_scale: float  # the dual point is the residual times this


@inline
def bare_certificate(gap: float, objective: float) -> Certificate:
    """Of w = 0, or of a point that is yet to be judged."""
    return Certificate(gap, objective, penalty=0.0, length=0.0, dual_scale=1.0)


@inline
def add_column(sums: Sums, w: Vector, correlation: Vector, l2: Vector, column: Column) -> Sums:
    downhill = correlation - l2 * w
    return Sums(
        sums.length + abs(w),
        sums.lasso + PENALTY.cost(w, column),
        sums.ridge + l2 * w * w,
        sums.fit + downhill * w,
        maximum(PENALTY.dual_norm(downhill, column) - column.l1, sums.excess),
    )


@inline
def gap_at(sums: Sums, dual_scale: float, squares: Vector, allowance: Vector) -> Vector:
    """For a feasible multiple of a residual of these `squares`, with correlations so uncertain."""
    gap = abs(sums.lasso - dual_scale * sums.fit) + 0.5 * (1 - dual_scale) ** 2 * squares
    return gap + allowance * sums.length


@inline
def rounding_cost(penalty: Vector, length: Vector, eps: float) -> Vector:
    """More than the objective can rise when the coefficients are rounded to precision `eps`."""
    return eps * penalty + (eps * length) * (eps * length)


@formula
def tolerated(objective: Vector, target_squares: Vector, tol: float, eps: float) -> Vector:
    """The largest gap that counts as converged. `eps` is that of a float32 result, or 0."""
    return tol * objective + (FLOOR + min(tol, eps)) * target_squares


@inline
def good_enough(problem: Problem, found: Certificate, tol: float) -> bool:
    return found.gap <= tolerated(found.objective, problem.tally[0].target_squares, tol, 0.0)


@helper
def duality_gap(given: Problem, size: int) -> Certificate:
    """A bound on the objective's distance from its minimum, rounding included.

    The dual point is the residual, shrunk until it is feasible. A constraint that holds to
    rounding counts as met, which is how unpenalised columns are certified.
    """
    problem, constant, loose = given.structure.relaxed(given, size)
    tally, zero = problem.tally[0], zeros(problem.w)
    allowance = slack(problem) + tally.inherited
    by_lane, explained = Sums(zero, zero, zero, zero, zero), zero
    for j in range(0, size, LANES):
        w, correlation = load(zero, problem.w, j), load(zero, problem.correlation, j)
        moved = w - load(zero, problem.anchor_w, j)
        explained += moved * (correlation + load(zero, problem.anchor_correlation, j))
        column = unit_column(load(zero, problem.l1, j), problem.low)
        by_lane = add_column(by_lane, w, correlation, load(zero, problem.l2, j), column)
    length, lasso, ridge = total(by_lane.length), total(by_lane.lasso), total(by_lane.ridge)
    sums = Sums(length, lasso, ridge, total(by_lane.fit), largest(by_lane.excess))
    squares = max(tally.anchor_squares - total(explained), 0.0) + ridge
    objective, scale, other_gap, cheapest = 0.5 * squares + lasso, 1.0, np.inf, HUGE

    far = tally.error_scale**2 > _NEAR**2 * squares
    if far or sums.excess > allowance:
        scale, other_gap, cheapest = _constraints(problem, size, allowance)
    gap, other_gap = gap_at(sums, scale, squares, allowance), other_gap + allowance * length
    if other_gap < gap:
        gap, scale = other_gap, 1.0
    if far:  # a coefficient that rounding holds back could grow to use up the whole objective
        gap += objective * allowance / (cheapest + allowance)
    if gap > objective + allowance * tally.error_scale:  # the dual point 0 settles exact fits
        gap, scale = objective + allowance * tally.error_scale, 0.0
    # After a far start the objective is mostly cancellation, so only what is sure of it counts.
    objective = max(objective - tally.noise * tally.anchor_squares, 0.0)
    gap, rest = gap + (EPS * length) ** 2 + loose, constant + loose
    return Certificate(gap, objective + rest, lasso + 0.5 * ridge + rest, length, scale)


@inline
def _constraints(problem: Problem, size: int, allowance: float) -> tuple[float, float, float]:
    """The scale that makes the residual feasible; its gap unscaled, which is finite if l2 > 0;
    and the least l1 of a zero coefficient that rounding may hold back."""
    zero = gap = zeros(problem.w)
    scale, cheapest = zero + 1, zero + HUGE
    for j in range(0, size, LANES):
        w, correlation = load(zero, problem.w, j), load(zero, problem.correlation, j)
        l1, l2 = load(zero, problem.l1, j), load(zero, problem.l2, j)
        needed = pull(correlation - l2 * w, problem.low)
        scale = minimum(scale, where(needed - l1 > allowance, (l1 + allowance) / needed, 1))
        cheapest = minimum(cheapest, where(w == 0, where(needed - l1 > -allowance, l1, HUGE), HUGE))
        beyond = pull(correlation, problem.low) - l1
        conjugate = where(beyond > allowance, 0.5 * beyond * beyond / l2, 0)
        gap += abs(l1 * abs(w) + (0.5 * l2 * w - correlation) * w + conjugate)
    return smallest(scale), total(gap) if total(gap) >= 0 else np.inf, smallest(cheapest)
