"""The lasso for one problem at a time, for users' own loops."""

from typing import Any

import numpy as np

from ..compiler.jit import Array, allocating, helper, kernel
from ..linalg.arrays import contiguous, copy, fill
from ..linalg.products import correlate
from ..simd import LANES
from ..simd.views import operand, optional, shaped, target
from ..simd.workspace import arena, overflowed, stack, take
from ..status import Status, as_status
from .basis import WHOLE_COLUMNS
from .paths import DEFAULT_MAX_ITER, Inputs, Outputs, Task, lasso_words, path_chunk
from .problem import Settings, default_tol
from .top import largest_pull


@allocating
def lasso_workspace(n: int, p: int, dtype: Any = np.float64) -> Array:
    """Scratch for `lasso` and `l1_max` on any problem of up to n rows and p columns."""
    for_x, for_rest = lasso_words(n, p, 1, 0)  # with a working set, which `l1_max` always takes
    # A narrower problem may keep a whole Gram matrix instead.
    narrow, _ = lasso_words(1, min(p, WHOLE_COLUMNS), 1, 1)
    return np.empty(for_x + max(for_rest, lasso_words(n, p, 1, 1)[1]) + narrow + p + 32)


@kernel
def lasso(
    X: Array,
    y: Array,
    l1: float,
    coef: Array,
    work: Array,
    l2: float = 0.0,
    positive: bool = False,
    intercept: bool = False,
    standardize: bool = False,
    weights: Array | None = None,
    penalty_factor: Array | None = None,
    tol: float | None = None,
    max_iter: int = DEFAULT_MAX_ITER,
) -> tuple[Status, int, float]:
    """Minimise ½‖y − Xw‖² + l1·‖w‖₁ + ½·l2·‖w‖² from `coef` into `coef`: (status, n_iter, gap).

    The options are those of `fastreg.lasso`, and `work` comes from `lasso_workspace`.
    With `intercept`, `coef` may have one more element, which receives it.
    """
    limit = default_tol(coef.itemsize) if tol is None else tol
    settings = Settings(positive, intercept, standardize, float(limit), int(max_iter))
    none = stack(1, np.float64)[:0]
    rows, factors = optional(weights, none), optional(penalty_factor, none)
    return _solve(operand(X), operand(y), l1, l2, rows, factors, settings, target(coef), work, 1)


@kernel
def l1_max(
    X: Array,
    y: Array,
    work: Array,
    l2: float = 0.0,
    positive: bool = False,
    intercept: bool = False,
    standardize: bool = False,
    weights: Array | None = None,
    penalty_factor: Array | None = None,
) -> float:
    """The least l1 at which every penalised coefficient is 0; NaN if that cannot be found."""
    plain = weights is None and penalty_factor is None and not (intercept or standardize)
    if plain and l2 >= 0 and contiguous(y) and len(y) == len(X) and X.size:
        memory = arena(work)
        products = take(memory, (1, (X.shape[1] + LANES - 1) & -LANES))
        if overflowed(memory):
            return np.nan
        correlate(operand(X), operand(y[None]), products)
        return largest_pull(products[0], positive)
    settings = Settings(positive, intercept, standardize, default_tol(8), DEFAULT_MAX_ITER)
    none = target(stack(1, np.float64)[:0])
    rows, factors = optional(weights, none), optional(penalty_factor, none)
    return _solve(operand(X), operand(y), 0.0, l2, rows, factors, settings, none, work, 0)[2]


@helper
def _solve(
    X: Array,
    y: Array,
    l1: float,
    l2: float,
    weights: Array,
    factors: Array,
    settings: Settings,
    coef: Array,
    work: Array,
    A: int,
) -> tuple[Status, int, float]:
    """Run a chunk of one instance at A penalties: 1 gives the gap last, and 0 gives l1_max."""
    n, p = X.shape
    memory, sizes = arena(work), lasso_words(n, p, 1, A)
    for_x, for_rest, solution = (
        take(memory, sizes[0]),
        take(memory, sizes[1]),
        take(memory, (1, A, p), coef),
    )
    fits = len(y) == n and len(weights) in (0, n) and len(factors) in (0, p) and n * p > 0
    if overflowed(memory) or not fits or len(coef) not in (A * p, p + settings.intercept):
        return Status.BAD_SHAPE, 0, np.nan
    valid = l1 >= 0 and l2 >= 0 and settings.tol >= 0
    for factor in factors:
        valid &= 0 <= factor < np.inf
    if not valid:
        fill(coef, np.nan)
        return Status.NOT_FINITE, 0, np.nan

    reals, integers = shaped(stack(6, np.float64), (6, 1, 1)), shaped(stack(3, np.intp), (3, 1, 1))
    l1s, l2s, offset, gap, top = (
        reals[0],
        reals[1, 0],
        reals[2],
        reals[3],
        shaped(reals[4], (1 - A, 2)),
    )
    order, n_iter, status = integers[0], integers[1], integers[2, :, :A]
    l1s[0, 0], l2s[0], order[0, 0] = l1, l2, 0
    inputs = Inputs(weights[None], y[None], l1s, order, l2s, factors[None], coef[None, :p])
    out = Outputs(solution, offset, gap, n_iter, status, top, gap[:0])
    path_chunk(X[None], inputs, settings, Task(1, 0.0, False, False), out, for_x, for_rest, top[:0])
    if A == 0:
        return Status.CONVERGED, 0, np.nan if top[0, 1] else top[0, 0]
    copy(solution[0, 0], coef)
    fill(coef[p:], offset[0, 0])
    return as_status(status[0, 0]), n_iter[0, 0], gap[0, 0]
