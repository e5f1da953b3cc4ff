"""Between the caller's units and the solver's, in which columns and target have length near 1."""

import numpy as np

from ..compiler.jit import Array, inline
from ..design.dense import Design, deviation, load_target, row_count, total_weight
from ..linalg.arrays import EPS, norm
from ..linalg.magnitudes import power_of_two
from ..simd import (
    LANES,
    any_lane,
    largest,
    load,
    maximum,
    minimum,
    store,
    store_first,
    total,
    where,
    zeros,
)
from .basis import Basis
from .problem import HUGE, Problem, pull, slack

_L1, _L2 = range(2)
_GRID_RATIO, _SIMILAR_UNITS = 1e-3, 10.0


@inline
def scale_target(y: Array, basis: Basis, out: Array) -> tuple[float, float, float]:
    """Load y into `out`, divided by a power of two.

    Returns that scale (NaN if y is not finite), the mean of y, and the squared length of `out`.
    """
    mean, n, zero = load_target(y, basis.design, out), row_count(basis.design), zeros(out)
    length = norm(out[:n])
    scale = power_of_two(length)
    for i in range(0, n, LANES):
        store((1 / scale) * load(zero, out, i), out, i)
    return scale if length < np.inf else np.nan, mean, (length / scale) ** 2


@inline
def set_units(basis: Basis, factors: Array, standardize: bool, unit: Array) -> bool:
    """Each column's share of the penalties. Returns whether some column is free of l1."""
    zero, free, p = zeros(unit), False, len(factors)
    for j in range(0, unit.shape[1], LANES):
        share = load(zero, basis.inverse_norm, j)
        if standardize:
            share = where(share > 0, deviation(basis.design, 1.0), zero)
        store(share, unit, (_L1, j))
        store(share, unit, (_L2, j))
    for j in range(p):
        unit[_L1, j] *= factors[j]
        free |= factors[j] == 0
    return free


@inline
def set_penalties(problem: Problem, unit: Array, l1: float, l2: float) -> None:
    """`l1` is in units of the target's scale, and may be infinite."""
    zero = zeros(unit)
    for j in range(0, unit.shape[1], LANES):
        first, second = load(zero, unit, (_L1, j)), load(zero, unit, (_L2, j))
        unused = where(second > 0, zero, 1)  # an empty column must not pass for a free one
        store(where(first > 0, minimum(l1 * first, HUGE), unused), problem.l1, j)
        store(minimum(l2 * second * second, HUGE), problem.l2, j)


@inline
def entry_penalty(problem: Problem, unit: Array, positive: bool) -> float:
    """The least l1 that keeps every penalised coefficient at 0, once the others are fitted."""
    zero = top = zeros(unit)
    for j in range(0, unit.shape[1], LANES):
        share, needed = (
            load(zero, unit, (_L1, j)),
            pull(load(zero, problem.correlation, j), positive),
        )
        top = maximum(top, where(share > 0, where(needed > slack(problem), needed / share, 0), 0))
    return largest(top)


@inline
def unscale(problem: Problem, basis: Basis, scale: float, out: Array) -> bool:
    """Write the coefficients in the caller's units; say whether they fit the dtype of `out`."""
    zero = size = zeros(problem.w)
    for j in range(0, len(out), LANES):
        coef = scale * load(zero, problem.w, j) * load(zero, basis.inverse_norm, j)
        store_first(coef, out, j, len(out) - j)
        size = maximum(abs(coef), size)
    return not any_lane(size > np.finfo(out.dtype).max)


@inline
def rounding_cost(problem: Problem, eps: float) -> float:
    """More than the objective can rise when each coefficient changes by a share `eps`."""
    zero = length = penalty = zeros(problem.w)
    for j in range(0, len(problem.w), LANES):
        w = abs(load(zero, problem.w, j))
        length += w
        penalty += w * (load(zero, problem.l1, j) + load(zero, problem.l2, j) * w)
    return eps * total(penalty) + (eps * total(length)) ** 2


@inline
def intercept_cost(design: Design, intercept: float, coef: Array, scale: float) -> float:
    """More than rounding the intercept can add to the objective."""
    slip = abs(intercept - coef.dtype.type(intercept)) + EPS * abs(intercept)
    for j in range(len(coef)):
        slip += EPS * abs(design.mean[j] * coef[j])
    return 0.5 * total_weight(design) * (slip / scale) ** 2


@inline
def default_ratio(unit: Array) -> float:
    """Where a grid ends: lower if small units or large factors would keep columns from entering."""
    least, most = np.inf, 0.0
    for share in unit[_L1]:
        least, most = min(least, share if share else least), max(most, share)
    return (
        _GRID_RATIO * min(max(_SIMILAR_UNITS * least / most, _GRID_RATIO**3), 1)
        if most
        else _GRID_RATIO
    )
