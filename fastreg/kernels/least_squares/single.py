"""OLS and ridge for one instance, inside your own compiled code."""

from typing import Any

import numpy as np

from ..compiler.jit import Array, allocating, helper, inline, kernel
from ..design.dense import Design, load_target, row_count, take_design
from ..design.staging import rounding_of, stage
from ..design.units import to_caller_units
from ..linalg.arrays import contiguous, copy, copy_matrix, fill
from ..linalg.magnitudes import peak
from ..simd.views import operand, optional, unless_converted
from ..simd.workspace import Arena, arena, measuring_arena, overflowed, take, words_needed
from ..status import Status
from .normal_equations import HOPELESS, form_gram, in_range, plan, solve_targets, take_normal
from .orthogonal import penalise, project, read_coef, recover, reveal_rank, take_orthogonal


@inline
def _take_problem(scratch: Arena, n: int, p: int) -> tuple[Design, Array, Array, Array]:
    return take_design(scratch, n, p), take(scratch, (1, n)), take(scratch, p), take(scratch, p)


@inline
def _take_all(scratch: Arena, n: int, p: int) -> Arena:
    take_normal(scratch, n, p, 1, _take_problem(scratch, n, p)[1])
    take_orthogonal(scratch, n, p, 1)
    return scratch


@allocating
def ridge_workspace(n: int, p: int, dtype: Any = np.float64) -> Array:
    """Scratch for `ridge` or `ols` on any problem up to n × p, of either dtype."""
    return np.empty(words_needed(_take_all(measuring_arena(), n, p)))


ols_workspace = ridge_workspace


@kernel
def ridge(
    X: Array,
    y: Array,
    l2: float,
    coef: Array,
    work: Array,
    intercept: bool = False,
    standardize: bool = False,
    weights: Array | None = None,
) -> tuple[Status, float]:
    """Minimise ½‖y − Xw‖² + ½·l2·‖w‖² into `coef`, and return (status, intercept)."""
    status, _, offset = _fit(X, y, l2, coef, work, intercept, standardize, weights)
    return status, offset


@kernel
def ols(
    X: Array,
    y: Array,
    coef: Array,
    work: Array,
    intercept: bool = False,
    weights: Array | None = None,
) -> tuple[Status, int, float]:
    """Write the shortest least-squares solution to `coef`; return (status, rank, intercept)."""
    return _fit(X, y, 0.0, coef, work, intercept, False, weights)


@inline
def _fit(
    X: Array,
    y: Array,
    l2: float,
    coef: Array,
    work: Array,
    intercept: bool,
    standardize: bool,
    weights: Array | None,
) -> tuple[Status, int, float]:
    (n, p), scratch = X.shape, arena(work)
    design, target, rounding, solution = _take_problem(scratch, n, p)
    fits = len(y) == n and len(coef) == p and min(n, p) > 0
    roomy = work.itemsize == 8 and not overflowed(_take_all(arena(work), n, p))
    if not (fits and roomy) or (weights is not None and len(weights) != n):
        return Status.BAD_SHAPE, 0, np.nan
    plain = weights is None and not (intercept or standardize)
    in_place = plain and X.itemsize == 8 and contiguous(X)
    worst = rounding_of(np.finfo(X.dtype).eps, p)
    fill(rounding, worst)
    if plain:
        rows, y_mean = n, 0.0
        if not in_place:
            copy_matrix(X, design.matrix)
        copy(y, target[0])
    else:
        worst = stage(operand(X), optional(weights, work), intercept, standardize, design, rounding)
        rows, y_mean = row_count(design), load_target(y, design, target[0])
    if worst >= 0 and 0 <= l2 < np.inf:
        A, Y = operand(design.matrix[:rows, :p]), operand(target[:, :rows])
        if in_place:
            A = unless_converted(X, A)
        rank = _solve(A, Y, np.float64(l2), rounding, worst, solution, scratch)
        offset = 0.0
        if not plain:
            offset = to_caller_units(design, solution, design.norm, 1.0, y_mean, solution)
        if rank >= 0 and peak(solution) + 0 * offset <= np.finfo(coef.dtype).max:
            copy(solution, coef)
            return Status.CONVERGED, rank, offset
    fill(coef, np.nan)
    return Status.NOT_FINITE, 0, np.nan


@helper
def _solve(
    X: Array, Y: Array, l2: float, rounding: Array, worst: float, out: Array, scratch: Arena
) -> int:
    """The normal equations if they are accurate, else QR. Returns the rank, or −1."""
    n, p = X.shape
    normal = take_normal(scratch, n, p, 1, out)
    form_gram(X, normal)
    needed = plan(normal, n * p, l2, worst)
    if needed != HOPELESS:
        solve_targets(X, Y, l2, 1 + needed, normal)
        if in_range(normal.coef[0], Y[0]):
            copy(normal.coef[0], out)
            return min(n, p)
    factors = take_orthogonal(scratch, n, p, 1)
    rank = reveal_rank(X, operand(rounding), factors) if peak(Y[0]) >= 0 else -1
    if rank >= 0:
        penalise(factors, rank, l2)
        copy_matrix(Y, factors.long)
        project(factors, rank, 1)
        recover(factors, rank, l2, 1)
        read_coef(factors, rank, l2, 0, out)
    return rank
