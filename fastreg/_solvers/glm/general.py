"""Fits of any size, rank and loss, by the solvers of ridge and of the lasso."""

from copy import copy

import numpy as np

from ..._batch import ABSENT, Chunk, frozen, repeated
from ..._inputs.containers import Array
from ...kernels.lasso_solver.paths import DEFAULT_MAX_ITER
from ...kernels.lasso_solver.problem import PENALTY
from ...kernels.newton.rows import sum_rows
from ...kernels.newton.single import PROHIBITIVE, tol_for
from ...kernels.status import Status
from ..lasso.routes import solve_at
from ..least_squares import routes as least_squares
from ..least_squares import supports
from ..least_squares.products import times
from ..sparse import solve_ridge
from .information import Information, used_columns

_SOLVED = "coef", "intercept", "n_iter", "status"
_NO_ROWS = np.empty((0, 0))
# A fit that is shorter by fewer roundings than this is the same fit.
_SHORTER = 100


def _least_squares(c: Chunk, y: Array) -> None:
    plain = not (c.centre or c.standardize or c.weights.size)
    vars(squares := copy(c)).update(y=frozen(y), plain=plain, penalties=1)
    if c.sparse_x:
        solve_ridge(squares)
    else:
        (supports if c.support.size else least_squares).solve(squares)


def fit_generally(c: Chunk) -> None:
    """Fill in `coef`, `intercept`, `n_iter` and `status`; for squared loss, `rank` too."""
    if c.loss.is_squared():
        count = max(len(c.y), len(c.offset))
        shifted = repeated(c.y, count) - repeated(c.offset, count) if c.offset.size else c.y
        _least_squares(c, shifted.astype(c.dtype, copy=False))
        c.n_iter.fill(1)
        return
    _by_lasso(c)
    if not c.l2.all():
        stalled = (c.status == Status.PRECISION_LIMIT) & (repeated(c.l2, c.count) == 0)
        if stalled.any() and c.p <= c.n and not c.sparse_x:
            _refit_whitened(c, np.flatnonzero(stalled))
        _shorten(c)


def _by_lasso(c: Chunk) -> None:
    factors = frozen(1.0 - c.support if c.support.size else np.zeros((1, c.p)))
    lasso = c.variant(
        X=frozen(used_columns(c)) if c.support.size and not c.sparse_x else c.X,
        penalty_factor=factors,
        gap=np.empty(c.count, c.dtype),
        tol=tol_for(c.dtype.itemsize),
    )
    vars(lasso).update(penalty=PENALTY, positive=False, max_iter=DEFAULT_MAX_ITER)
    lasso.low = lasso.high = lasso.total = ABSENT
    solve_at(lasso, np.array([PROHIBITIVE]))


@np.errstate(all="ignore")
def _refit_whitened(c: Chunk, which: Array) -> None:
    """Without a penalty, any basis of X's span gives the same fit: take an orthonormal one."""
    part = c.variant(which, _SOLVED)
    basis = Information(part, part.weights)
    Z = basis.whitened(repeated(basis.X, len(basis.means)) - basis.means[:, None])
    rotated = part.variant(outputs=_SOLVED, X=frozen(Z.astype(c.dtype)), support=ABSENT)
    _by_lasso(rotated)
    coef = times(rotated.coef.astype(float), basis.whitener)
    c.coef[which], c.status[which] = coef, rotated.status
    c.intercept[which] = rotated.intercept - np.vecdot(coef, repeated(basis.means, len(which)))
    c.n_iter[which] += rotated.n_iter


def _shorten(c: Chunk) -> None:
    """Where several w give the same fit, take the shortest, as `ols` does."""
    outputs = "coef", "intercept", "status", "rank"
    shortest = c.variant(outputs=outputs, l2=frozen(np.zeros(1)), standardize=False)
    with np.errstate(all="ignore"):
        _least_squares(shortest, predictors(c).astype(c.dtype))
    if c.sparse_x:  # its rank is not known
        lengths = [np.hypot.reduce(fit.coef, axis=1, initial=0) for fit in (shortest, c)]
        ambiguous = lengths[0] < (1 - _SHORTER * np.finfo(c.dtype).eps) * lengths[1]
    else:
        ambiguous = shortest.rank < (repeated(c.support.sum(1), c.count) if c.support.size else c.p)
    ambiguous &= (unpenalised := repeated(c.l2, c.count) == 0)
    unsettled = unpenalised & (c.status == Status.CONVERGED) & (shortest.status == Status.MAX_ITER)
    c.status[unsettled] = Status.MAX_ITER
    ambiguous &= (c.status == Status.CONVERGED) & (shortest.status == Status.CONVERGED)
    c.coef[ambiguous], c.intercept[ambiguous] = (
        shortest.coef[ambiguous],
        shortest.intercept[ambiguous],
    )


def predictors(c: Chunk) -> Array:
    """Each row's η, without the offset."""
    coef = c.coef.astype(float, copy=False)
    eta = c.X.times(coef) if c.sparse_x else times(coef, used_columns(c).mT)
    eta += c.intercept[:, None]
    return eta


@np.errstate(all="ignore")
def sum_deviance(c: Chunk, scores: Array = _NO_ROWS, curvatures: Array = _NO_ROWS) -> None:
    sum_rows(c.loss, predictors(c), c.y, c.weights, c.offset, c.deviance, scores, curvatures)


def null_deviance(c: Chunk, constant: Array) -> Array:
    """Of the offset alone, with the best intercept for the instances where `constant` holds."""
    ones = frozen(np.broadcast_to(constant[:, None, None], (len(constant), c.n, 1)).astype(c.dtype))
    changes = {"X": ones, "p": 1, "support": ABSENT, "centre": False}
    null = c.variant(None, ("intercept", "deviance", "n_iter", "rank", "status"), **changes)
    null.coef, null.precision = np.empty((c.count, 1), c.dtype), np.finfo(float).eps
    fit_generally(null)
    sum_deviance(null)
    return null.deviance
