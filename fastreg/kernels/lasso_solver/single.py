"""The lasso for one problem at a time, for users' own loops."""

from typing import Any

import numpy as np

from ..compiler.jit import Array, allocating, helper, kernel
from ..linalg.arrays import contiguous, copy, fill
from ..linalg.products import correlate
from ..losses import Logistic, Loss, as_loss
from ..penalties import Sloped, as_sloped
from ..simd import LANES
from ..simd.views import operand, optional, target
from ..simd.workspace import arena, overflowed, stack, take
from ..status import Status, as_status
from .basis import WHOLE_COLUMNS, wants_whole_gram
from .paths import DEFAULT_MAX_ITER, Inputs, Outputs, Task, lasso_words, path_chunk
from .problem import PENALTY, Settings, default_tol, lower_bound
from .top import largest_pull

# Words for the one-element arrays of `_solve`, each on a cache line of its own.
_SMALL_ARRAYS = 96
_ANY_LOSS = Logistic()


@allocating
def lasso_workspace(n: int, p: int, dtype: Any = np.float64) -> Array:
    """Scratch for `lasso` and `l1_max`, with any loss, on up to n rows and p columns."""
    return workspace_for(_ANY_LOSS, n, p)


@allocating
def workspace_for(loss: Loss, n: int, p: int) -> Array:
    # A narrower problem may keep a whole Gram matrix instead of a working set.
    narrow = lasso_words(loss, n, min(p, WHOLE_COLUMNS), 1, True)
    return np.empty(max(sum(lasso_words(loss, n, p, 1, False)), sum(narrow)) + p + _SMALL_ARRAYS)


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
    loss: Loss | str = "squared",
    offset: Array | None = None,
    penalty: Sloped | None = None,
) -> tuple[Status, int, float]:
    """Minimise the loss + the penalty + ½·l2·‖w‖² from `coef` into `coef`: (status, n_iter, gap).

    The options are those of `fastreg.lasso`, and `work` comes from `lasso_workspace`.
    With `intercept`, `coef` may have one more element, which receives it.
    """
    limit = default_tol(coef.itemsize) if tol is None else tol
    settings = Settings(lower_bound(positive), intercept, standardize, float(limit), int(max_iter))
    none = stack(1, np.float64)[:0]
    options = optional(weights, none), optional(offset, none), optional(penalty_factor, none)
    return _solve(
        as_loss(loss),
        as_sloped(penalty),
        operand(X),
        operand(y),
        l1,
        l2,
        options,
        settings,
        target(coef),
        work,
        False,
    )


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
    loss: Loss | str = "squared",
    offset: Array | None = None,
) -> float:
    """The least l1 at which every penalised coefficient is 0; NaN if that cannot be found."""
    low, term = lower_bound(positive), as_loss(loss)
    settings = Settings(low, intercept, standardize, default_tol(8), DEFAULT_MAX_ITER)
    plain = weights is None and penalty_factor is None and not (intercept or standardize)
    plain = plain and offset is None and term.is_squared()
    if plain and l2 >= 0 and contiguous(y) and len(y) == len(X) and X.size:
        memory = arena(work)
        products = take(memory, (1, (X.shape[1] + LANES - 1) & -LANES))
        if overflowed(memory):
            return np.nan
        correlate(operand(X), operand(y[None]), products)
        return largest_pull(products[0], low)
    none = target(stack(1, np.float64)[:0])
    options = optional(weights, none), optional(offset, none), optional(penalty_factor, none)
    return _solve(
        term, PENALTY, operand(X), operand(y), 0.0, l2, options, settings, none, work, True
    )[2]


@helper
def _solve(
    loss: Loss,
    penalty: Sloped,
    X: Array,
    y: Array,
    l1: float,
    l2: float,
    options: tuple[Array, Array, Array],
    settings: Settings,
    coef: Array,
    work: Array,
    only_top: bool,
) -> tuple[Status, int, float]:
    """Run a chunk of one instance. For `only_top`, l1_max takes the place of the gap."""
    (n, p), memory, wanted = X.shape, arena(work), 0 if only_top else X.shape[1]
    weights, offset, factors = options
    whole = not only_top and wants_whole_gram(n, p, 1, 1, loss.is_squared())
    sizes = lasso_words(loss, n, p, 1, whole)
    for_x, for_rest = take(memory, sizes[0]), take(memory, sizes[1])
    solution, l1s, l2s = (
        take(memory, (1, 1, wanted), coef),
        take(memory, (1, 1)),
        take(memory, (1, 1)),
    )
    intercept, gap = take(memory, (1, 1)), take(memory, (1, 1))
    order, n_iter = take(memory, (1, 1), np.intp), take(memory, (1, 1), np.intp)
    out = Outputs(
        solution, intercept, gap, n_iter, take(memory, (1, 1), np.intp), l1s[: int(only_top)]
    )
    fits = len(y) == n and len(weights) in (0, n) and len(factors) in (0, p) and n * p > 0
    fits = fits and len(offset) in (0, n)
    if overflowed(memory) or not fits or len(coef) not in (wanted, p + settings.intercept):
        return Status.BAD_SHAPE, 0, np.nan
    valid = l1 >= 0 and l2 >= 0 and settings.tol >= 0
    for factor in factors:
        valid &= factor >= 0
    if not valid:
        fill(coef, np.nan)
        return Status.NOT_FINITE, 0, np.nan

    l1s[0, 0], l2s[0, 0], order[0, 0] = l1, l2, 0
    inputs = Inputs(
        weights[None], y[None], offset[None], l1s, order, l2s, factors[None], coef[None, :p]
    )
    task = Task(per_design=1, whole=whole, min_ratio=0.0, loaded=False, only_unsolved=False)
    path_chunk(loss, penalty, X[None], inputs, settings, task, out, for_x, for_rest, l2s[0, :0])
    status = as_status(out.status[0, 0])
    if only_top:
        return status, 0, l1s[0, 0] if status == Status.CONVERGED else np.nan
    copy(solution[0, 0], coef)
    fill(coef[p:], intercept[0, 0])
    return status, n_iter[0, 0], gap[0, 0]
