"""Minimising the quadratic model of a loss with an L1 term, in lanes.

Coordinate sweeps choose the support, and exact solves on it follow.
"""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..lasso_solver.problem import HUGE
from ..linalg.lane_algebra import get, lane_factorise, lane_solve, put
from ..prox import shrink
from ..simd import LANES, Vector, any_lane, minimum, where, zeros
from ..simd.workspace import Arena, take
from .fit import MOST_MAGNIFICATION, SAFE

_SWEEPS = 2


class Model(NamedTuple):
    """Each array is (q, LANES), or as marked."""

    hessian: Array  # (q·q), as `lane_gram` lays it out
    factor: Array  # (q·q), of its part on the support
    spare: Array  # (2·q)
    l1: Array  # 0 for the intercept
    l2: Array
    correlation: Array  # minus the loss's gradient at w
    goal: Array
    pull: Array  # the same, at `goal`
    step: Array


@inline
def take_model(memory: Arena, hessian: Array, spare: Array, q: int) -> Model:
    factor, rows = take(memory, (q * q, LANES)), take(memory, (6, q, LANES))
    return Model(hessian, factor, spare, rows[0], rows[1], rows[2], rows[3], rows[4], rows[5])


@helper
def minimise(model: Model, start: Array, low: float, going: Vector) -> None:
    """Find a lower `goal`, most often the minimum. Only lanes where `going` is 1 count."""
    for j in range(len(start)):
        put(model.goal, j, get(start, j))
        put(model.pull, j, get(model.correlation, j))
    for _ in range(_SWEEPS):
        _sweep(model, low)
    for j in range(len(model.goal)):
        w, l1 = get(model.goal, j), get(model.l1, j)
        slope = where(w > 0, l1, -l1) + get(model.l2, j) * w
        put(model.pull, j, get(model.pull, j) - slope)
    while any_lane(going > 0):
        going = _solve_on_support(model, going)


@inline
def _sweep(model: Model, low: float) -> None:
    q = len(model.goal)
    for j in range(q):
        w, l1, curvature = get(model.goal, j), get(model.l1, j), get(model.hessian, j * q + j)
        below = where(l1 > 0, -HUGE, l1) if low == 0 else -l1
        share = where(curvature > 0, 1 / (curvature + get(model.l2, j)), 0)
        new = share * shrink(get(model.pull, j) + curvature * w, below, l1)
        put(model.goal, j, new)
        for i in range(q):
            entry = get(model.hessian, min(i, j) * q + max(i, j))
            put(model.pull, i, get(model.pull, i) - (new - w) * entry)


@inline
def _solve_on_support(model: Model, going: Vector) -> Vector:
    """Go as far as every sign holds. `pull` must include the penalty's gradient.

    Returns 1 in the lanes where a coefficient has stopped at 0.
    """
    q, zero = len(model.goal), zeros(model.goal)
    for j in range(q):
        used = get(model.goal, j) != 0
        put(model.step, j, where(used, get(model.pull, j), 0))
        diagonal = get(model.hessian, j * q + j) + get(model.l2, j)
        put(model.factor, j * q + j, where(used, diagonal, 1))
        for i in range(j + 1, q):
            entry = where(get(model.goal, i) != 0, get(model.hessian, j * q + i), 0)
            put(model.factor, j * q + i, where(used, entry, 0))
    magnification = lane_factorise(model.factor, zero, SAFE, model.spare, None)
    lane_solve(model.factor, model.step, None)
    going, length = where(magnification < MOST_MAGNIFICATION, going, 0), zero + 1
    for j in range(q):
        reach = -get(model.goal, j) / get(model.step, j)
        reach = where(reach * get(model.l1, j) > 0, reach, np.inf)
        put(model.spare, j, reach)
        length = minimum(reach, length)
    for j in range(q):
        w = get(model.goal, j)
        new = where(get(model.spare, j) <= length, 0, w + length * get(model.step, j))
        put(model.goal, j, where(going > 0, new, w))
        put(model.pull, j, (1 - length) * get(model.pull, j))
    return where(length < 1, going, 0)
