"""The certificate of `gap`, for points that meet the optimality conditions to rounding."""

from typing import NamedTuple

import numpy as np

from ...compiler.jit import Array, inline
from ...linalg.arrays import EPS
from ...linalg.lane_algebra import get, put
from ...simd import LANES, Vector, bits, load, maximum, store, where, zeros
from ...simd.workspace import stack
from ..gap import Sums, add_column, gap_at, rounding_cost, tolerated
from ..problem import Settings, noise, unit_column
from .state import Problems, State, Supports, row_start

#: Rounds of iterative refinement before an instance is left to the general solver.
REFINEMENTS = 2


class Precision(NamedTuple):
    noise: float  # of a correlation
    eps: float  # of a float32 result, or 0


@inline
def precision_of(n: int, coef: Array) -> Precision:
    return Precision(noise(n), np.finfo(coef.dtype).eps if coef.itemsize == 4 else 0.0)


@inline
def judge(
    sums: Sums,
    squares: Vector,
    explained: Vector,
    slack: Vector,
    cheapest: Vector,
    tol: float,
    precision: Precision,
) -> tuple[Vector, Vector]:
    """The gap, which is infinite in a lane that is not optimal, and the objective.

    `cheapest` is the least l1 of a zero coefficient that rounding may hold back.
    """
    penalty = sums.lasso + 0.5 * sums.ridge
    objective = 0.5 * maximum(squares - explained, 0) + penalty
    gap = gap_at(sums, 1.0, squares, slack) + (EPS * sums.length) * (EPS * sums.length)
    gap += objective * slack / (cheapest + slack)
    objective = maximum(objective - precision.noise * squares, 0)
    gap = where(gap <= tolerated(objective, squares, tol, 0.0), gap, np.inf)
    gap += rounding_cost(penalty, sums.length, precision.eps)
    gap = where(gap <= tolerated(objective, squares, tol, precision.eps), gap, np.inf)
    return where(sums.excess <= slack, gap, np.inf), objective


@inline
def certify(state: State, k: int, settings: Settings, precision: Precision) -> int:
    """Record each lane's gap, and its imbalances in `given`. Returns the optimal lanes, as bits."""
    problems, supports, _, standing = state
    excess, slack, squares = (
        get(standing.excess, 0),
        get(standing.slack, 0),
        get(problems.squares, 0),
    )
    zero = explained = zeros(supports.w)
    sums = Sums(zero, zero, zero, zero, excess)
    _correlate(supports, k, supports.given)
    for slot in range(k):
        w, sign = get(supports.w, slot), get(supports.sign, slot)
        l1, l2 = get(supports.l1, slot), get(supports.l2, slot)
        correlation = where(sign != 0, get(supports.given, slot), 0)
        explained += w * (correlation + get(supports.target, slot))
        sums = add_column(sums, w, correlation, l2, unit_column(l1, settings.low))
        put(supports.given, slot, correlation - l2 * w - l1 * sign)
    cheapest = _least_l1(problems, bits(excess > -slack))
    gap, objective = judge(sums, squares, explained, slack, cheapest, settings.tol, precision)
    put(standing.gap, 0, gap)
    put(standing.objective, 0, objective)
    return bits(gap < np.inf)


@inline
def _correlate(supports: Supports, k: int, out: Array) -> None:
    """Each slot's column with the residual."""
    for slot in range(k):
        w, entries = get(supports.w, slot), supports.gram[row_start(slot) :]
        correlation = get(supports.target, slot) - get(entries, slot) * w
        for other in range(slot):
            correlation -= get(entries, other) * get(supports.w, other)
            put(out, other, get(out, other) - get(entries, other) * w)
        put(out, slot, correlation)


@inline
def _least_l1(problems: Problems, chosen: int) -> Vector:
    """Among the columns that could enter; infinite but in the chosen lanes."""
    least = stack(LANES, np.float64)
    store(zeros(least) + np.inf, least, 0)
    for lane in range(LANES):
        if not chosen >> lane & 1:
            continue
        for j in range(problems.gram.shape[1]):
            if not np.isnan(problems.correlation[lane, j]):
                l1 = problems.l1[0, lane] * problems.l1_share[problems.design[lane], j]
                least[lane] = min(least[lane], l1)
    return load(zeros(least), least, 0)
