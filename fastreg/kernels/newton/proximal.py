"""Proximal Newton steps in lanes, for any built-in loss with an L1 term.

The proof needs no value of the loss. Scaling the rows' slopes by 1 − ε adds at most ε times the
loss to their duality gap, since the conjugate is convex. So if each optimality condition holds to a
share ε of its l1, the relative gap is at most 2ε. With an intercept, the slopes of one sign are
first scaled until all sum to 0. A lane that does not get there is left to the general solver.
"""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..lasso_solver.problem import Settings, noise, pull
from ..linalg.lane_algebra import Upcoming, get, put
from ..losses import Loss
from ..simd import Vector, any_lane, maximum, minimum, sqrt, where, zeros
from .columns import correlate, times, weighted_gram
from .fit import mean_of_y
from .group import LaneGroup, present
from .model import Model, minimise

MOST_STEPS = 20
# A step is cut back if it ends on a slope uphill of this share of the one that it started down.
_OVERSHOT, _SHORTEST = 0.7, 0.1
# Each step keeps this share of the last one's trust in `Loss.secant`.
_CAUTION = 0.2
# Shares of `tol`: for the gap before the result is rounded, and for the correlations' rounding.
_AIM, _NOISY = 0.9, 0.2


class Slopes(NamedTuple):
    """Sums over the rows, with their weights."""

    steepness: Vector  # of |slope|
    squares: Vector


@helper
def descend(
    loss: Loss,
    group: LaneGroup,
    model: Model,
    lengths: Array,
    settings: Settings,
    upcoming: Upcoming,
) -> tuple[Vector, Vector]:
    """Fill `w` and `eta`. Returns the relative gap, which is NaN on failure, and the steps."""
    zero, caution = zeros(group.w), 1.0
    going, gap = zero + 1, zero + np.nan
    steps = penalty_rise = first_slope = zero
    _start(loss, group, settings.intercept)
    for turn in range(MOST_STEPS + 1):
        slopes = _linearise(loss, group, caution)
        correlate(group.columns, group.slopes, model.correlation)
        bound, rounding = _bound_gap(group, model, lengths, slopes, settings)
        gap = where(going > 0, where(bound <= _AIM * settings.tol, bound, np.nan), gap)
        going = where(gap == gap, 0, going)
        if turn == 0:
            going = where(rounding + 0 * bound < _NOISY * settings.tol, going, 0)
        if turn == MOST_STEPS or not any_lane(going > 0):
            break
        slope = penalty_rise
        for j in range(len(group.w)):
            slope -= get(model.correlation, j) * get(group.step, j)
        onward = where(slope <= -_OVERSHOT * first_slope, going, 0)
        weighted_gram(group.columns, group.curvatures, len(group.w), group.hessian, upcoming)
        minimise(model, group.w, settings.low, onward)
        kept = minimum(maximum(first_slope / (first_slope - slope), _SHORTEST), 1)
        kept = where(going > 0, kept, 1)
        rise, fall = _move(group, model, onward, kept)
        penalty_rise = where(onward > 0, rise, kept * penalty_rise)
        first_slope = where(onward > 0, rise - fall, kept * first_slope)
        steps, caution = steps + going, _CAUTION * caution
    return gap, steps


@inline
def _start(loss: Loss, group: LaneGroup, intercept: bool) -> None:
    """From w = 0 and about the best intercept; from NaN if y or the offset is unusable."""
    offset = weight = zeros(group.w)
    for i in range(len(group.y)):
        weight += get(group.weights, i)
        offset += get(group.weights, i) * present(group, group.offset, i)
    mean = mean_of_y(loss, group)
    for j in range(len(group.w)):
        put(group.w, j, 0 * abs(mean + offset))
        put(group.step, j, zeros(group.w))
    if intercept:
        put(group.w, len(group.w) - 1, loss.link(mean) - offset / weight)


@inline
def _linearise(loss: Loss, group: LaneGroup, caution: float) -> Slopes:
    """Take `eta`, `slopes` and `curvatures` at w."""
    steepness = squares = zeros(group.w)
    times(group.columns, group.w, group.eta)
    for i in range(len(group.y)):
        eta = get(group.eta, i) + present(group, group.offset, i)
        y, weight = present(group, group.y, i), get(group.weights, i)
        slope, curvature = loss.slope(eta, y), loss.curvature(eta, y)
        put(group.eta, i, eta)
        put(group.slopes, i, -weight * slope)
        put(group.curvatures, i, weight * (curvature + caution * (loss.secant(eta, y) - curvature)))
        steepness, squares = steepness + weight * abs(slope), squares + weight * slope * slope
    return Slopes(steepness, squares)


@inline
def _bound_gap(
    group: LaneGroup, model: Model, lengths: Array, slopes: Slopes, settings: Settings
) -> tuple[Vector, Vector]:
    """The relative gap at w, and the part of it that is owed to rounding."""
    p, error, spread = len(group.w) - settings.intercept, noise(len(group.y)), sqrt(slopes.squares)
    worst = widest = doubt = imbalance = zeros(group.w)
    if settings.intercept:
        imbalance = 2 * (abs(get(model.correlation, p)) / slopes.steepness + error)
    for j in range(p):
        w, l1 = get(group.w, j), get(model.l1, j)
        downhill = get(model.correlation, j) - get(model.l2, j) * w
        excess = abs(downhill - where(w > 0, l1, -l1))
        excess = where(w == 0, pull(downhill, settings.low) - l1, excess)
        reach, share = get(lengths, j) * spread, 1 / l1
        excess = share * (excess + (error + imbalance) * reach)
        worst, widest = maximum(excess, worst), maximum(share * reach, widest)
        doubt += 0 * excess
    return 2 * worst + imbalance + doubt, 2 * error * widest


@inline
def _move(group: LaneGroup, model: Model, onward: Vector, kept: Vector) -> tuple[Vector, Vector]:
    """Step to the model's goal, or keep a share of the last step.

    Returns what a new step adds to the penalty, and what the loss's first slope takes off.
    """
    rise = fall = zeros(group.w)
    for j in range(len(group.w)):
        w, goal, last = get(group.w, j), get(model.goal, j), get(group.step, j)
        put(group.w, j, where(onward > 0, goal, where(kept < 1, w - (1 - kept) * last, w)))
        put(group.step, j, where(onward > 0, goal - w, kept * last))
        rise += get(model.l1, j) * (abs(goal) - abs(w))
        rise += 0.5 * get(model.l2, j) * (goal - w) * (goal + w)
        fall += get(model.correlation, j) * (goal - w)
    return rise, fall
