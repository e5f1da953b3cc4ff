"""From the caller's units to the solver's, in which columns and target have length near 1."""

from typing import NamedTuple

import numpy as np

from ..compiler.jit import Array, helper, inline
from ..design.dense import deviation
from ..linalg.arrays import EPS, norm
from ..linalg.magnitudes import power_of_two
from ..penalties import Sloped
from ..simd import LANES, load, minimum, store, total, where, zeros
from .basis import Basis
from .problem import HUGE, Problem, unit_column

FACTS = np.dtype(
    [
        ("scale", float),  # a power of two, or NaN if the target is not finite
        ("mean", float),  # the intercept for centred columns
        ("squares", float),  # the squared length of the scaled target
        ("deviance", float),  # at w = 0, on that scale
        ("curvature", float),  # a bound on the loss's mean
    ]
)
_GRID_RATIO, _SIMILAR_UNITS = 1e-3, 10.0


class Target(NamedTuple):
    """The residual at w = 0, weighted as the design's rows are."""

    scaled: Array
    facts: Array  # one record of FACTS


class Shares(NamedTuple):
    """Each column's penalties, for an l1 and an l2 of 1."""

    l1: Array
    l2_root: Array


@inline
def normalise(target: Target, n: int) -> None:
    length, facts = norm(target.scaled[:n]), target.facts[0]
    scale = power_of_two(length)
    for i in range(0, n, LANES):
        store((1 / scale) * load(zeros(target.scaled), target.scaled, i), target.scaled, i)
    facts.scale, facts.squares = scale if length < np.inf else np.nan, (length / scale) ** 2


@inline
def set_shares(basis: Basis, factors: Array, standardize: bool, shares: Shares) -> bool:
    """Returns whether some column is free of l1."""
    (l1, l2_root), zero, free = shares, zeros(shares.l1), False
    for j in range(0, len(l1), LANES):
        share = load(zero, basis.inverse_norm, j)
        if standardize:
            share = where(share > 0, deviation(basis.design, 1.0), zero)
        store(share, l1, j)
        store(share, l2_root, j)
    for j in range(len(factors)):
        l1[j], l2_root[j] = (l1[j] * factors[j], l2_root[j]) if factors[j] < np.inf else (0.0, 0.0)
        free |= factors[j] == 0
    return free


@inline
def set_penalties(problem: Problem, shares: Shares, l1: float, l2: float) -> None:
    zero = zeros(problem.w)
    for j in range(0, len(problem.w), LANES):
        share, root = load(zero, shares.l1, j), load(zero, shares.l2_root, j)
        unused = where(root > 0, zero, HUGE)  # a column that is empty or left out is not free
        store(where(share > 0, minimum(l1 * share, HUGE), unused), problem.l1, j)
        store(minimum(l2 * root * root, HUGE), problem.l2, j)


@helper
def reweigh(penalty: Sloped, problem: Problem, l1_share: Array, l1: float) -> float:
    """Make each column's l1 the penalty's slope at its coefficient (Zou and Li, 2008).

    Returns by how much that changes the L1 term, column by column: 0 at a stationary point.
    """
    zero = change = zeros(l1_share)
    for j in range(0, len(l1_share), LANES):
        share, w, old = load(zero, l1_share, j), load(zero, problem.w, j), load(zero, problem.l1, j)
        column = unit_column(minimum(l1 * share, HUGE), problem.low)
        new = where(share > 0, penalty.slope(w, column), old)
        store(new, problem.l1, j)
        change += abs((new - old) * w)
    return total(change)


@inline
def intercept_cost(
    intercept: float, shifts: float, weight: float, like: Array, scale: float
) -> float:
    """More than rounding the intercept to `like`'s dtype can add to the objective.

    `shifts` is Σ|meanⱼ·coefⱼ|, and `weight` that of all rows.
    """
    slip = abs(intercept - like.dtype.type(intercept)) + EPS * (abs(intercept) + shifts)
    return 0.5 * weight * (slip / scale) ** 2


@inline
def default_ratio(l1_share: Array) -> float:
    """Where a grid ends: lower if small units or large factors would keep columns from entering."""
    least, most = np.inf, 0.0
    for share in l1_share:
        least, most = min(least, share if share else least), max(most, share)
    return _GRID_RATIO * min(max(_SIMILAR_UNITS * least / most, _GRID_RATIO**3), 1)
