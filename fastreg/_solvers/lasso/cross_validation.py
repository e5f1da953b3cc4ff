"""The lasso with its penalty chosen by cross-validation."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ..._batch import Chunk, Job, Spec, repeated, run
from ..._inputs.checks import Array
from ..._results.base import Fit
from ..._selection.choice import CHOICE_OUTPUTS, Scores, choose, instances
from ..._selection.folds import FOLDS, folds_of, path_errors, score_folds
from ...kernels.lasso_solver.paths import DEFAULT_MAX_ITER
from ...kernels.status import Status
from .chunks import DESIGN, GRID_SIZE, INPUTS, cost, data_of, grid_of, options_of
from .fits import L1S
from .resampling import solve_on
from .results import LassoFit, fit_outputs
from .routes import find_top, solve_at


@dataclass(frozen=True, eq=False)
class LassoCVFit(LassoFit):
    """The fit to all rows at the chosen `l1`.

    `scores` is the held-out weighted mean squared error at each of `l1s`, and `score_errors` its
    standard error over folds. `at_edge` says that the best score lies at an end of the grid, and
    `grid_too_short` that this is the low end of a grid that the caller set.
    """

    l1: Array
    l1s: Array
    scores: Array
    score_errors: Array
    at_edge: Array
    grid_too_short: Any = np.False_

    cautions = {
        "grid_too_short": "the best score is at the least penalty of the grid, so a smaller one "
        "may be much better; extend l1s, lower min_ratio, or leave both out"
    }
    advice = {
        **Fit.advice,
        Status.NOT_FINITE: Fit.advice[Status.NOT_FINITE] + ". At least two folds must have weight",
    }


def _cross_validate(c: Chunk) -> None:
    def score(which: Array | None, l1s: Array) -> Scores:
        part = instances(c, which, (*INPUTS, "folds"))

        def fit(kept: Array, held: Array) -> tuple[Array, Array]:
            out = solve_on(part, kept[:, None], l1s)
            return path_errors(part, held, out.coef, out.intercept), out.status.max(1)

        return score_folds(part, fit)

    if not c.given_l1s.size:
        find_top(c, grid=c.l1s)
    grids = c.given_l1s if c.given_l1s.size else c.l1s
    default = not (c.given_l1s.size or c.min_ratio)
    c.l1[:], grids, scores = choose(c, grids, score, extend=default, one_se=c.one_se)
    c.l1s[:], c.score_errors[:] = repeated(grids, c.count), scores.error
    solve_at(c, np.nan_to_num(c.l1))
    np.maximum(c.status, scores.status, out=c.status)
    # Squared errors that overflow or vanish cannot be compared.
    fitted = c.coef.any(1) | (c.l1 > 0) & (c.given_l1s.size == 0)
    c.status[np.isnan(c.l1) | fitted & ~scores.mean.any(1)] = Status.NOT_FINITE
    failed = c.status == Status.NOT_FINITE
    c.coef[failed] = c.intercept[failed] = c.gap[failed] = c.l1[failed] = np.nan


_CV = Job(
    inputs={**INPUTS, "l1s": L1S, "folds": FOLDS},
    outputs={
        **fit_outputs(),
        "l1": Spec("", float),
        "l1s": Spec("A", float),
        **CHOICE_OUTPUTS,
        "score_errors": Spec("A"),
    },
    result=LassoCVFit,
    solve=_cross_validate,
    cost=lambda c: 2 * cost(c, c.A),
    design=(*DESIGN, "folds"),
    grain=16,
)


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
    error of it. Each fold's penalties are scaled by its share of the weight. Without `l1s` or
    `min_ratio`, the grid goes on while the best score is at its low end. `LassoCVFit` describes
    the result, and `lasso` the other options. **No intercept is fitted unless `intercept=True`.**
    """
    arguments = data_of(X, y, weights, l2, penalty_factor)
    labels, options = folds_of(arguments["X"], folds, rule, seed)
    options |= options_of(positive, intercept, standardize, tol, max_iter)
    options |= grid_of(l1s, n_l1s, min_ratio)
    return run(_CV, arguments | {"l1s": l1s, "folds": labels}, threads, progress, **options)
