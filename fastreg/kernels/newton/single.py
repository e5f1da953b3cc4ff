"""A generalised linear model for one problem, for users' own loops."""

from typing import Any

import numpy as np

from ..compiler.jit import Array, allocating, formula, kernel
from ..lasso_solver.paths import DEFAULT_MAX_ITER
from ..lasso_solver.problem import default_tol
from ..lasso_solver.single import lasso, lasso_workspace
from ..linalg.arrays import copy
from ..losses import Loss, as_loss
from ..simd.views import optional
from ..simd.workspace import arena, overflowed, take
from ..status import Status
from .rows import sum_rows

#: The l1 that leaves out a column whose penalty factor is 1.
PROHIBITIVE = 1e300
# Words that the kernel's own arrays may lose to cache lines.
_ALIGNMENT = 64


@formula
def tol_for(itemsize: int) -> float:
    """Tighter than the lasso's in float64, so that coefficients have the digits that lanes give."""
    return 1e-10 if itemsize == 8 else default_tol(itemsize)


@allocating
def glm_workspace(n: int, p: int, dtype: Any = np.float64) -> Array:
    """Scratch for `glm`, with any loss, on up to n rows and p columns."""
    return np.empty(len(lasso_workspace(n, p)) + 4 * n + p + _ALIGNMENT)


@kernel
def glm(
    X: Array,
    y: Array,
    loss: Loss | str,
    coef: Array,
    work: Array,
    l2: float = 0.0,
    intercept: bool = False,
    standardize: bool = False,
    weights: Array | None = None,
    offset: Array | None = None,
    support: Array | None = None,
) -> tuple[Status, int, float]:
    """Minimise the loss + ½·l2·‖w‖² from `coef` into `coef`: (status, n_iter, deviance).

    The options are those of `fastreg.glm`, and `work` comes from `glm_workspace`. With `intercept`,
    `coef` has one more element, which receives it. Here columns outside `support` must be finite,
    and of several w that fit equally well the result may be any.
    """
    (n, p), term, memory = X.shape, as_loss(loss), arena(work)
    factors, rows, deviance = take(memory, p), take(memory, (4, 1, n)), take(memory, 1)
    used = optional(support, deviance)
    if overflowed(memory) or len(coef) != p + intercept or (support is not None and len(used) != p):
        return Status.BAD_SHAPE, 0, np.nan
    for j in range(p):
        factors[j] = len(used) > 0 and used[j] == 0
    options = l2, False, intercept, standardize, weights, factors, tol_for(coef.itemsize)
    rest = work[4 * n + p + _ALIGNMENT :]
    status, n_iter, _ = lasso(
        X, y, PROHIBITIVE, coef, rest, *options, DEFAULT_MAX_ITER, term, offset
    )
    if status == Status.BAD_SHAPE:
        return status, 0, np.nan
    eta, given = rows[0], (optional(weights, deviance), optional(offset, deviance))
    for i in range(n):
        eta[0, i] = coef[p] if intercept else 0.0
        for j in range(p):
            eta[0, i] += X[i, j] * coef[j]
    copy(y, rows[1, 0])
    copy(given[0], rows[2, 0])
    copy(given[1], rows[3, 0])
    row_weights, offsets = rows[2, :, : len(given[0])], rows[3, :, : len(given[1])]
    sum_rows(term, eta, rows[1], row_weights, offsets, deviance, eta[:0], eta[:0])
    return status, n_iter, deviance[0]
