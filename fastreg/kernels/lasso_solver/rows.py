"""The rows of a fit with any loss: their targets and linear predictors, and the fit at w = 0."""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..design.dense import Design, row_count, total_weight
from ..linalg.arrays import EPS
from ..losses import Loss
from ..simd import (
    LANES,
    Vector,
    any_lane,
    load,
    load_at,
    load_first,
    maximum,
    store,
    total,
    where,
    zeros,
)
from ..simd.workspace import Arena, padded, take
from .problem import HUGE, noise

#: Where an intercept that has no optimum is left: the mean is then within rounding of its limit.
_FAR_INTERCEPT = 36.0
# Enough to bisect the whole range of float64.
_MOST_STEPS = 2200


class Rows(NamedTuple):
    """The design's rows. The last one pads each array to whole registers, with a `root` of 0."""

    root: Array  # of the weight
    y: Array
    eta: Array
    slope: Array  # of the loss at eta
    least: Array  # slope, over all eta
    most: Array


class Totals(NamedTuple):
    """Over the rows, with their weights."""

    slope: float
    steepness: float  # of |slope|
    curvature: float


@inline
def take_rows(memory: Arena, n: int) -> Rows:
    arrays = take(memory, (6, (n + LANES - 1) & -LANES))
    return Rows(arrays[0], arrays[1], arrays[2], arrays[3], arrays[4], arrays[5])


@inline
def width_of(design: Design) -> int:
    return padded(row_count(design), design.root)


@helper
def load_rows(loss: Loss, y: Array, offset: Array, design: Design, rows: Rows) -> bool:
    """Start at η = offset, which may be empty. False if a value is not finite or not allowed."""
    n, (low, high), zero = row_count(design), loss.domain(), zeros(rows.y)
    faults = zero
    for i in range(0, n, LANES):
        target = load_at(zero, y, design.rows[i:n])
        eta = load_at(zero, offset, design.rows[i:n]) if len(offset) else zero
        faults += 0 * target + 0 * eta + where(target < low, 1, where(target > high, 1, zero))
        least, most = loss.slope_range(target)
        store(load_first(zero, design.root, i, n - i), rows.root, i)
        store(target, rows.y, i)
        store(eta, rows.eta, i)
        store(least, rows.least, i)
        store(most, rows.most, i)
    return not any_lane(faults != 0)


@helper
def fit_intercept(loss: Loss, design: Design, rows: Rows) -> tuple[float, Totals, bool]:
    """Add the design's best intercept to η. Returns it, the sums there, and whether it exists.

    Newton's method, with bisection or a growing stride where that does not converge fast.
    """
    width, weight, zero = width_of(design), total_weight(design), zeros(rows.y)
    wanted = design.summary[0].centred
    intercept, below, above, last, exists = 0.0, -np.inf, np.inf, np.inf, True
    if wanted:
        mean = offset = up = down = zero
        for i in range(0, width, LANES):
            share = load(zero, rows.root, i) * load(zero, rows.root, i) * (1 / weight)
            mean += share * load(zero, rows.y, i)
            offset += share * load(zero, rows.eta, i)
            up, down = (
                maximum(load(zero, rows.most, i), up),
                maximum(-load(zero, rows.least, i), down),
            )
        exists = any_lane(up > 0) and any_lane(down > 0)
        intercept = total(loss.link(zero + total(mean))) / LANES - total(offset)
        if not exists:
            intercept = -_FAR_INTERCEPT if any_lane(up > 0) else _FAR_INTERCEPT
    for _ in range(_MOST_STEPS):
        sums = _sums_at(loss, rows, width, intercept)
        if not (wanted and exists and abs(sums.slope) > min(noise(width) * sums.steepness, HUGE)):
            break
        below, above = (below, intercept) if sums.slope > 0 else (intercept, above)
        step = -sums.slope / sums.curvature
        if not abs(step) > 2 * EPS * abs(intercept) and abs(step) < np.inf:
            break
        if not (abs(step) < 0.5 * last and below < intercept + step < above):
            stride = 4 * last if last < np.inf else max(abs(intercept), min(abs(sums.slope), 1.0))
            step = 0.5 * (below + above) - intercept
            step = step if abs(step) < np.inf else -stride if sums.slope > 0 else stride
        if intercept + step == intercept:
            break
        intercept, last = intercept + step, abs(step)
    for i in range(0, width, LANES):
        store(load(zero, rows.eta, i) + intercept, rows.eta, i)
    return intercept, sums, exists


@inline
def _sums_at(loss: Loss, rows: Rows, width: int, shift: float) -> Totals:
    zero = slopes = steepness = curvature = zeros(rows.y)
    for i in range(0, width, LANES):
        eta, y = load(zero, rows.eta, i) + shift, load(zero, rows.y, i)
        slope, weight = loss.slope(eta, y), weight_at(rows, i)
        curvature += weight * loss.curvature(eta, y)
        slopes, steepness = slopes + weight * slope, steepness + weight * abs(slope)
        store(slope, rows.slope, i)
    return Totals(total(slopes), total(steepness), total(curvature))


@inline
def weight_at(rows: Rows, i: int) -> Vector:
    root = load(zeros(rows.root), rows.root, i)
    return root * root


@helper
def total_loss(loss: Loss, rows: Rows, eta: Array) -> tuple[float, float]:
    """The weighted sum of the rows' losses, and of their sizes: a custom loss may be negative."""
    zero = values = sizes = zeros(rows.y)
    for i in range(0, len(eta), LANES):
        value = weight_at(rows, i) * loss.value(load(zero, eta, i), load(zero, rows.y, i))
        values, sizes = values + value, sizes + abs(value)
    return total(values), total(sizes)
