"""The lasso for one problem at a time, for users' own loops."""

from typing import Any

import numpy as np
from numba import types

from ..compiler.jit import Array, allocating, helper, inline, kernel
from ..compiler.terms import by_class
from ..linalg.arrays import contiguous, copy, fill
from ..linalg.products import correlate
from ..losses import Logistic, Loss, as_loss
from ..penalties import Group, LassoPenalty, as_lasso_penalty
from ..simd import LANES
from ..simd.entries import has_entries, one_or_each
from ..simd.views import operand, optional, target
from ..simd.workspace import Arena, arena, measuring_arena, overflowed, stack, take, words_needed
from ..status import Status, as_status
from .basis import WHOLE_COLUMNS, wants_whole_gram
from .paths import DEFAULT_MAX_ITER, Inputs, Outputs, Task, lasso_words, path_chunk
from .problem import PENALTY, Settings, default_tol, lower_bound
from .structures import PLAIN, Limits, take_structures
from .top import TINY, largest_pull, tiny_top
from .working_set import gram_capacity

# Words for the one-element arrays of `_solve`, each on a cache line of its own.
_SMALL_ARRAYS = 96
_ANY_LOSS, _ANY_GROUPS = Logistic(), Group([0])
_ABSENT = types.NoneType, types.Omitted


@allocating
def lasso_workspace(n: int, p: int, dtype: Any = np.float64) -> Array:
    """Scratch for `lasso` and `l1_max`, with any options, on up to n rows and p columns."""
    return np.empty(plain_words(_ANY_LOSS, n, p) + _structure_words(n, p))


@kernel
def plain_words(loss: Loss, n: int, p: int) -> int:
    # A narrower problem may keep a whole Gram matrix instead of a working set.
    narrow = lasso_words(loss, PLAIN, n, min(p, WHOLE_COLUMNS), 1, True)
    return max(sum(lasso_words(loss, PLAIN, n, p, 1, False)), sum(narrow)) + p + _SMALL_ARRAYS


@kernel
def _structure_words(n: int, p: int) -> int:
    for_box, for_groups, order = measuring_arena(), measuring_arena(), gram_capacity(n, p)
    take_structures(_take_limits(for_box, p), for_box, order, p)
    take_structures(_ANY_GROUPS, for_groups, order, p)
    return max(words_needed(for_box), words_needed(for_groups))


@inline
def _take_limits(memory: Arena, p: int) -> Limits:
    return Limits(take(memory, (1, p)), take(memory, (1, p)), take(memory, 1))


@inline
def _as_limits(
    _: Any, penalty: LassoPenalty, bounds: Any, total: Any, memory: Arena, p: int
) -> tuple[Limits, bool]:
    """Also whether they suit the penalty and the columns."""
    (low, high), limits = _or_else(bounds, (-np.inf, np.inf)), _take_limits(memory, p)
    fits = has_entries(low, p) and has_entries(high, p) and not overflowed(memory)
    if fits:
        for j in range(p):
            limits.low[0, j], limits.high[0, j] = one_or_each(low, j), one_or_each(high, j)
        limits.total[0] = _or_else(total, 0.0)
    given = Limits(limits.low, limits.high, limits.total[: 0 if total is None else 1])
    return given, fits and penalty.is_separable()


@inline
def _without_limits(
    _: None, penalty: LassoPenalty, bounds: None, total: None, memory: Arena, p: int
) -> tuple[Any, bool]:
    return _groups_of(penalty), penalty.fits(p, False)


_or_else = by_class({_ABSENT: lambda _, other: other, object: lambda given, _: given})
_groups_of = by_class({Group: lambda groups: groups, object: lambda _: PLAIN})
_structure_of = by_class({_ABSENT: _without_limits, object: _as_limits})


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
    penalty: LassoPenalty | None = None,
    bounds: tuple[Any, Any] | None = None,
    total: float | None = None,
) -> tuple[Status, int, float]:
    """Minimise the loss + the penalty + ½·l2·‖w‖² from `coef` into `coef`: (status, n_iter, gap).

    The options are those of `fastreg.lasso`, and `work` comes from `lasso_workspace`.
    With `intercept`, `coef` may have one more element, which receives it.
    """
    limit = default_tol(coef.itemsize) if tol is None else tol
    settings = Settings(lower_bound(positive), intercept, standardize, float(limit), int(max_iter))
    none = stack(1, np.float64)[:0]
    options = optional(weights, none), optional(offset, none), optional(penalty_factor, none)
    term, memory, p = as_lasso_penalty(penalty), arena(work), X.shape[1]
    structure, fits = _structure_of(_or_else(bounds, total), term, bounds, total, memory, p)
    if not fits:
        return Status.BAD_SHAPE, 0, np.nan
    return _solve(
        as_loss(loss),
        (term, structure),
        operand(X),
        operand(y),
        l1,
        l2,
        options,
        settings,
        target(coef),
        memory,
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
    penalty: LassoPenalty | None = None,
    bounds: tuple[Any, Any] | None = None,
    total: float | None = None,
) -> float:
    """The least l1 at which every penalised coefficient is 0; NaN if that cannot be found."""
    low, term = lower_bound(positive), as_loss(loss)
    settings = Settings(low, intercept, standardize, default_tol(8), DEFAULT_MAX_ITER)
    plain = weights is None and penalty_factor is None and not (intercept or standardize)
    plain = plain and offset is None and term.is_squared()
    plain = plain and penalty is None and bounds is None and total is None
    memory = arena(work)
    if plain and l2 >= 0 and contiguous(y) and len(y) == len(X) and X.size:
        products = take(memory, (1, (X.shape[1] + LANES - 1) & -LANES))
        if overflowed(memory):
            return np.nan
        if X.size <= TINY:
            return tiny_top(X, y, low)
        correlate(operand(X), operand(y[None]), products)
        return largest_pull(products[0], low)
    none = target(stack(1, np.float64)[:0])
    options = optional(weights, none), optional(offset, none), optional(penalty_factor, none)
    given = _or_else(bounds, total)
    structure, fits = _structure_of(
        given, as_lasso_penalty(penalty), bounds, total, memory, X.shape[1]
    )
    if not fits:
        return np.nan
    terms = PENALTY, structure
    return _solve(
        term, terms, operand(X), operand(y), 0.0, l2, options, settings, none, memory, True
    )[2]


@helper
def _solve(
    loss: Loss,
    terms: tuple[LassoPenalty, Any],
    X: Array,
    y: Array,
    l1: float,
    l2: float,
    options: tuple[Array, Array, Array],
    settings: Settings,
    coef: Array,
    memory: Arena,
    only_top: bool,
) -> tuple[Status, int, float]:
    """Run a chunk of one instance. For `only_top`, l1_max takes the place of the gap."""
    (n, p), (penalty, structure), wanted = X.shape, terms, 0 if only_top else X.shape[1]
    weights, offset, factors = options
    whole = not only_top and wants_whole_gram(n, p, 1, 1, loss.is_squared())
    sizes = lasso_words(loss, structure, n, p, 1, whole)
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
        weights[None],
        y[None],
        offset[None],
        l1s,
        order,
        l2s,
        factors[None],
        coef[None, :p],
        structure,
    )
    task = Task(per_design=1, whole=whole, min_ratio=0.0, loaded=False, only_unsolved=False)
    path_chunk(loss, penalty, X[None], inputs, settings, task, out, for_x, for_rest, l2s[0, :0])
    status = as_status(out.status[0, 0])
    if only_top:
        return status, 0, l1s[0, 0] if status == Status.CONVERGED else np.nan
    copy(solution[0, 0], coef)
    fill(coef[p:], intercept[0, 0])
    return status, n_iter[0, 0], gap[0, 0]
