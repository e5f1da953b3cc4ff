"""Standard errors and the null model, in lanes. Each needs the Hessian's factors at the fit."""

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..compiler.terms import by_class
from ..linalg.lane_algebra import get, lane_solve, put
from ..losses import Loss
from ..simd import Vector, any_lane, maximum, minimum, splat, where, zeros
from .columns import Own, Shared, correlate, weighted_gram
from .fit import deviance
from .group import LaneGroup, present

#: A row whose leverage is within this of 1 is fitted exactly, and says nothing of its own noise.
EXACT_FIT = 1e-8
#: A model holds the constant if it leaves less than this share of its squared length.
HOLDS_CONSTANT = 1e-8
_NULL_STEPS, _SHORT = 50, 1e-6


@helper
def inverse_form(factors: Array, a: Array, start: int) -> Vector:
    """aᵀH⁻¹a, for an `a` that is 0 before `start`. It spoils `a`."""
    q, form = len(a), zeros(a)
    for k in range(start, q):
        value = get(a, k) * get(factors, k * q + k)
        form += value * get(a, k)
        for i in range(k + 1, q):
            put(a, i, get(a, i) - value * get(factors, k * q + i))
    return form


_element = by_class(
    {
        Own: lambda own, i, j, q, like: get(own.X, i * q + j),
        Shared: lambda shared, i, j, q, like: splat(like, shared.X[i, j]),
    }
)


@helper
def form_meat(loss: Loss, group: LaneGroup, hc3: bool, out: Array) -> None:
    """The middle of the sandwich. It is NaN if a row is fitted exactly."""
    q = len(group.w)
    for i in range(len(group.y)):
        weight = get(group.weights, i)
        score = weight * loss.slope(get(group.eta, i), present(group, group.y, i))
        for j in range(q):
            put(group.step, j, _element(group.columns, i, j, q, weight))
        room = 1 - get(group.curvatures, i) * inverse_form(group.hessian, group.step, 0)
        score = where(room > EXACT_FIT, score / room if hc3 else score, np.nan)
        put(group.slopes, i, score * score)
    weighted_gram(group.columns, group.slopes, q, out, None)


@inline
def sandwich_form(factors: Array, meat: Array, a: Array) -> Vector:
    """aᵀH⁻¹·meat·H⁻¹a. It spoils `a`."""
    q, form = len(a), zeros(a)
    lane_solve(factors, a, None)
    for j in range(q):
        column = 0.5 * get(meat, j * q + j) * get(a, j)
        for i in range(j + 1, q):
            column += get(meat, j * q + i) * get(a, i)
        form += 2 * column * get(a, j)
    return form


@inline
def holds_constant(group: LaneGroup) -> Vector:
    """1 where the columns span a constant, and else 0."""
    weight = zeros(group.y)
    for i in range(len(group.y)):
        weight += get(group.curvatures, i)
    correlate(group.columns, group.curvatures, group.step)
    return where(inverse_form(group.hessian, group.step, 0) > (1 - HOLDS_CONSTANT) * weight, 1, 0)


@helper
def null_deviance(
    loss: Loss, group: LaneGroup, mean: Vector, constant: Vector, has_offset: bool
) -> Vector:
    """Of the offset alone, with the best intercept where `constant` is 1. It spoils `eta`."""
    n, going = len(group.y), constant * int(has_offset)
    level = where(constant > 0, loss.link(mean), 0)
    for _ in range(_NULL_STEPS):
        if not any_lane(going > 0):
            break
        slope = curvature = zeros(group.y)
        for i in range(n):
            eta, y = level + present(group, group.offset, i), present(group, group.y, i)
            slope += get(group.weights, i) * loss.slope(eta, y)
            curvature += get(group.weights, i) * loss.curvature(eta, y)
        step = -slope / curvature
        if not loss.is_squared():  # a longer one could overshoot by more than it gains
            step = minimum(1, maximum(-1, step))
        level += where(going > 0, step, 0)
        going = where(abs(step) > _SHORT, going * (1 - loss.is_squared()), 0)
    for i in range(n):
        put(group.eta, i, level + present(group, group.offset, i))
    return where(going > 0, np.nan, deviance(loss, group))
