"""Newton's method in lanes, for squared loss and for the logistic and Poisson likelihoods.

For those, a step that moves no row's η far proves that a finite optimum lies just beyond it
(Bach, 2010). On separable data the steps never get short. There is no line search: a lane that
does not settle is left to the general solver.
"""

import numpy as np

from ..compiler.jit import helper, inline
from ..compiler.terms import by_class
from ..linalg.lane_algebra import (
    Upcoming,
    get,
    lane_factorise,
    lane_gram,
    lane_solve,
    layout_of,
    put,
)
from ..losses import Loss
from ..simd import Vector, any_lane, maximum, where, zeros
from .columns import Own, Shared, correlate, times, weighted_gram
from .group import LaneGroup, present

_MOST_STEPS = 16
# The bound on what the last step leaves of the error in η, which is usually ten times less.
_SETTLED = 1e-8
# A Hessian serves until some η has drifted this far for each unknown: larger ones cost more.
_STALE = 0.005
# Lanes of X up to this size stay in the cache, and need no panels.
_CACHED = 4096
# Rounding errors grow by a system's magnification: up to the first that needs no second solve,
# and beyond the second a Gram matrix loses the standard errors' ninth digit.
_BENIGN, MOST_MAGNIFICATION = 1e3, 1e7
# Squares between this and its reciprocal can be multiplied and divided freely.
SAFE = 1e-100


@helper
def mean_of_y(loss: Loss, group: LaneGroup) -> Vector:
    """NaN if some y is outside the loss's domain."""
    (low, high), zero = loss.domain(), zeros(group.y)
    weight = weighted = zero
    for i in range(len(group.y)):
        y = present(group, group.y, i)
        y = where(y < low, np.nan, where(y > high, np.nan, y))
        weight, weighted = weight + get(group.weights, i), weighted + get(group.weights, i) * y
    return weighted / weight


@inline
def _own_hessian(own: Own, group: LaneGroup, uniform: bool, upcoming: Upcoming) -> None:
    n, q = len(group.y), len(group.w)
    if uniform and n * q <= _CACHED:
        lane_gram(own.X, layout_of(n, q, False), group.hessian, upcoming)
    else:
        weighted_gram(own, group.curvatures, q, group.hessian, upcoming)


@inline
def _shared_hessian(shared: Shared, group: LaneGroup, uniform: bool, upcoming: Upcoming) -> None:
    weighted_gram(shared, group.curvatures, len(group.w), group.hessian, upcoming)


_gram = by_class({Own: _own_hessian, Shared: _shared_hessian})


@helper
def factor_hessian(group: LaneGroup, l2: Vector, uniform: bool, upcoming: Upcoming) -> Vector:
    """From `curvatures`, which are all 1 if `uniform`.

    Returns its magnification, or NaN if that is too large.
    """
    q = len(group.w)
    _gram(group.columns, group, uniform, upcoming)
    for j in range(q):
        extra = l2 * get(group.ridge, j) + (1 - get(group.used, j))
        put(group.hessian, j * q + j, get(group.hessian, j * q + j) + extra)
    magnification = lane_factorise(group.hessian, zeros(group.w), SAFE, group.spare, upcoming)
    return where(magnification < MOST_MAGNIFICATION, magnification, np.nan)


@helper
def linearise(loss: Loss, group: LaneGroup, renew: Vector) -> None:
    """Take the slopes at `eta`, and the curvatures in the lanes where `renew` is above 0."""
    for i in range(len(group.y)):
        eta, y, weight = get(group.eta, i), present(group, group.y, i), get(group.weights, i)
        put(group.slopes, i, -weight * loss.slope(eta, y))
        curvature = weight * loss.curvature(eta, y)
        put(group.curvatures, i, where(renew > 0, curvature, get(group.curvatures, i)))


@inline
def _start(loss: Loss, group: LaneGroup, mean: Vector) -> None:
    """From η = 0 if the curvature is largest there. If not, near each row's y, however large."""
    zero = zeros(group.w)
    for j in range(len(group.w)):
        put(group.w, j, zero)
    for i in range(len(group.y)):
        y, weight = present(group, group.y, i), get(group.weights, i)
        eta = zero if loss.max_curvature() < np.inf else loss.link(0.5 * (y + mean))
        curvature, away = loss.curvature(eta, y), eta - present(group, group.offset, i)
        put(group.eta, i, eta)
        put(group.curvatures, i, weight * curvature)
        put(group.slopes, i, weight * (curvature * away - loss.slope(eta, y)))


@inline
def _move(group: LaneGroup) -> Vector:
    """Bring `eta` to w. Returns how far any row moved."""
    farthest = zeros(group.w)
    times(group.columns, group.w, group.fit)
    for i in range(len(group.y)):
        eta = get(group.fit, i) + present(group, group.offset, i)
        move = where(get(group.weights, i) > 0, abs(eta - get(group.eta, i)), 0)
        farthest = maximum(move, farthest)
        put(group.eta, i, eta)
    return farthest


@helper
def fit_group(
    loss: Loss, group: LaneGroup, mean: Vector, l2: Vector, uniform: bool, upcoming: Upcoming
) -> Vector:
    """Fill `w` and `eta`. Returns each lane's count of steps, or NaN where it did not settle."""
    zero, q = zeros(group.w), len(group.w)
    steps, going = 0 * mean, where(mean == mean, 1, zero)
    renew, magnification, drift = zero + 1, zero, zero
    _start(loss, group, mean)
    for turn in range(_MOST_STEPS):
        if any_lane(renew > 0):
            magnification = factor_hessian(group, l2, uniform, upcoming)
        correlate(group.columns, group.slopes, group.step)
        for j in range(q):
            put(group.step, j, get(group.step, j) - l2 * get(group.ridge, j) * get(group.w, j))
        lane_solve(group.hessian, group.step, upcoming)
        for j in range(q):
            put(group.w, j, get(group.w, j) + where(going > 0, get(group.step, j), 0))
        steps += where(going > 0, 1 + 0 * magnification, 0)
        moved = _move(group)
        if loss.is_squared():
            renew, going = zero, where(magnification > _BENIGN, going * (1 - turn), 0)
        else:
            going = where(moved * (drift + 0.5 * moved) + 0 * steps > _SETTLED, going, 0)
            renew = where(drift + moved > _STALE * q, going, 0)
            drift = where(renew > 0, 0, drift + moved)
        if not any_lane(going > 0):
            break
        linearise(loss, group, renew)
    return where(going > 0, np.nan, steps)


@helper
def deviance(loss: Loss, group: LaneGroup) -> Vector:
    """At the present `eta`."""
    sums = zeros(group.y)
    for i in range(len(group.y)):
        sums += get(group.weights, i) * loss.value(get(group.eta, i), present(group, group.y, i))
    return 2 * sums
