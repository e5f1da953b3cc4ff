"""A lasso problem in Gram form."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..compiler.jit import Array, formula, inline
from ..linalg.arrays import EPS
from ..penalties import L1
from ..penalties.base import Column
from ..simd import LANES, Vector
from ..simd.workspace import Arena, take

#: Stands for an infinite penalty, and keeps 0·penalty at 0.
HUGE = 1e300
PENALTY = L1()
# Roundings in a pivot that is clearly not 0.
_CLEAR_PIVOT = 1e3
TALLY = np.dtype(
    [
        ("target_squares", float),
        ("anchor_squares", float),  # the residual's squared length at the anchor
        ("noise", float),  # see `noise`
        ("column_error", float),  # free columns within this of others' span depend on them
        ("least_pivot", float),  # of a column that stays when the support is factored anew
        ("error_scale", float),  # that residual's length, plus the distance travelled since
        ("inherited", float),  # the largest error that the support passed to a column in its span
    ]
)


class Problem(NamedTuple):
    """min ½‖y − Xw‖² + Σ l1ⱼ|wⱼ| + ½ Σ l2ⱼwⱼ² over w ≥ low. Zeros pad arrays to whole registers.

    The anchor is the last point at which the correlations were computed from X itself.
    """

    w: Array
    correlation: Array  # Xᵀ(y − Xw)
    l1: Array
    l2: Array
    anchor_w: Array
    anchor_correlation: Array
    tally: Array  # one record of TALLY
    low: float  # 0 or −∞
    structure: Any  # a `Structure`, which may add bounds, a total or groups


class Settings(NamedTuple):
    low: float
    intercept: bool
    standardize: bool
    tol: float
    max_iter: int


@inline
def take_problem(memory: Arena, size: int, tally: Array, low: float, structure: Any) -> Problem:
    rows = take(memory, (6, (size + LANES - 1) & -LANES))
    return Problem(rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], tally, low, structure)


@inline
def unit_column(l1: Vector, low: float) -> Column:
    return Column(l1, 1.0, low, np.inf, True)


@inline
def pull(correlation: Vector, low: float) -> Vector:
    """How hard the data pulls a coefficient from 0, in a direction that it may take."""
    return PENALTY.dual_norm(correlation, unit_column(1.0, low))


@inline
def noise(n: int) -> float:
    """The rounding error of a correlation over n rows, for columns and a residual of length 1."""
    return EPS * (8 + math.sqrt(n) / 4)


@inline
def slack(problem: Problem) -> float:
    """How far rounding may have moved a correlation."""
    return problem.tally[0].noise * problem.tally[0].error_scale


@inline
def keep_clear_pivots(problem: Problem) -> None:
    """For Newton steps, which factor anew: to drop a column and find it again costs accuracy."""
    tally = problem.tally[0]
    tally.least_pivot = max(_CLEAR_PIVOT * tally.noise, tally.column_error**2)


@formula
def default_tol(itemsize: int) -> float:
    return 1e-8 if itemsize == 8 else 1e-6


@formula
def lower_bound(positive: bool) -> float:
    return 0.0 if positive else -np.inf
