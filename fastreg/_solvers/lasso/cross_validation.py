"""The lasso with its penalty chosen by cross-validation."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ..._batch import Chunk, Job, Spec, repeated, run
from ..._inputs.checks import NON_NEGATIVE, Array, choice, is_lazy, real_array, whole_number
from ..._results.base import Fit
from ..._selection.splits import shuffled
from ...kernels.lasso_solver.paths import DEFAULT_MAX_ITER
from ...kernels.lasso_solver.scores import choose_penalties, held_out_errors
from ...kernels.status import Status
from .chunks import DESIGN, GRID_SIZE, INPUTS, cost, data_of, grid_of, options_of
from .fits import L1S
from .resampling import row_weights, solve_on
from .results import LassoFit, fit_outputs
from .routes import find_top, solve_at


@dataclass(frozen=True, eq=False)
class LassoCVFit(LassoFit):
    """The fit to all rows at the chosen `l1`.

    `scores` is the held-out weighted mean squared error at each of `l1s`, and `score_errors` its
    standard error over folds. `at_edge` says that the best score lies at an end of the grid.
    """

    l1: Array
    l1s: Array
    scores: Array
    score_errors: Array
    at_edge: Array

    advice = {
        **Fit.advice,
        Status.NOT_FINITE: Fit.advice[Status.NOT_FINITE] + ". At least two folds must have weight",
    }


def _cross_validate(c: Chunk) -> None:
    if c.given_l1s.size:
        c.l1s[:] = repeated(c.given_l1s, c.count)
    else:
        find_top(c, grid=c.l1s)
    rows = max(len(c.weights), len(c.folds))
    weights = repeated(row_weights(c), rows)
    if c.folds.size:
        labels = repeated(c.folds, rows)
    else:
        labels = shuffled(weights, c.seed, range(1))[:, 0] % c.n_folds
    names, done = np.unique(labels), itertools.count(1)

    def score(label: float) -> tuple[Array, Array, Array]:
        held, errors = weights * (labels == label), np.empty((c.count, c.A))
        out = solve_on(c, weights, labels[:, None] != label, c.l1s)
        held_out_errors(c.X, c.y, held, out.coef, out.intercept, errors)
        c.tick(next(done) / len(names))
        return errors, repeated(held.sum(1), c.count), out.status.max(1)

    errors, sizes, statuses = map(np.array, zip(*c.map(score, names), strict=True))
    choose_penalties(errors, sizes, c.l1s, c.one_se, c.scores, c.score_errors, c.l1, c.at_edge)
    solve_at(c, np.nan_to_num(c.l1))
    np.maximum(c.status, statuses.max(0), out=c.status)
    # Squared errors that overflow or vanish cannot be compared.
    worst, fitted = errors.sum(0).max(1), c.coef.any(1) | (c.l1 > 0) & (c.given_l1s.size == 0)
    c.status[~(worst < np.inf) | (worst == 0) & fitted] = Status.NOT_FINITE
    failed = c.status == Status.NOT_FINITE
    c.coef[failed] = c.intercept[failed] = c.gap[failed] = c.l1[failed] = np.nan


_CV = Job(
    inputs={**INPUTS, "l1s": L1S, "folds": Spec("n", float, NON_NEGATIVE, optional=True)},
    outputs={
        **fit_outputs(),
        "l1": Spec("", float),
        "l1s": Spec("A", float),
        "scores": Spec("A"),
        "score_errors": Spec("A"),
        "at_edge": Spec("", bool),
    },
    result=LassoCVFit,
    solve=_cross_validate,
    cost=lambda c: 2 * cost(c, c.A),
    design=(*DESIGN, "folds"),
    grain=16,
)


def _fold_labels(folds: Any) -> Any:
    if is_lazy(folds):
        return folds
    names, labels = np.unique(folds, return_inverse=True)
    if len(names) < 2 or names[-1] != names[-1]:
        raise ValueError(f"folds must label each row, with at least two labels, but has {names}")
    return labels.reshape(np.shape(folds))


def lasso_cv(
    X: ArrayLike,
    y: ArrayLike,
    l1s: ArrayLike | None = None,
    *,
    n_l1s: int = GRID_SIZE,
    min_ratio: float | None = None,
    folds: int | ArrayLike = 5,
    rule: Literal["min", "1se"] = "min",
    seed: int = 0,
    l2: ArrayLike = 0.0,
    positive: bool = False,
    intercept: bool = False,
    standardize: bool = False,
    weights: ArrayLike | None = None,
    penalty_factor: ArrayLike | None = None,
    tol: float | None = None,
    max_iter: int = DEFAULT_MAX_ITER,
    threads: int | None = None,
    progress: bool | None = None,
) -> LassoCVFit:
    """`lasso` at a penalty chosen for each instance by cross-validation over `lasso_path`'s grid.

    `folds` is a number of folds, into which `seed` shuffles the rows, or a label for each row,
    (..., n). Rule "min" takes the best score, and "1se" the largest penalty within one standard
    error of it. Each fold's penalties are scaled by its share of the weight. `LassoCVFit` describes
    the result, and `lasso` the other options. **No intercept is fitted unless `intercept=True`.**
    """
    if hasattr(folds, "split") and not isinstance(folds, str):
        raise TypeError(
            "folds must be a number or a label for each row; for a splitter, use estimators.LassoCV"
        )
    counted = np.ndim(folds) == 0
    if not counted and seed != 0:
        raise ValueError("seed shuffles rows into a number of folds: pass it or labels, not both")
    arguments = data_of(X, y, weights, l2, penalty_factor)
    n_folds = whole_number("folds", folds, 2) if counted else 0
    rows = real_array("X", arguments["X"]).shape[-2:-1]
    if rows and n_folds > rows[0]:
        raise ValueError(f"folds must be at most the {rows[0]} rows of X, but got {n_folds}")
    arguments |= {"l1s": l1s, "folds": None if counted else _fold_labels(folds)}
    return run(
        _CV,
        arguments,
        threads,
        progress,
        n_folds=n_folds,
        one_se=choice("rule", rule, ("min", "1se")) == "1se",
        seed=whole_number("seed", seed, 0),
        **options_of(positive, intercept, standardize, tol, max_iter),
        **grid_of(l1s, n_l1s, min_ratio),
    )
