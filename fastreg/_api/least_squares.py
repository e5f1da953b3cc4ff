"""Ordinary least squares and ridge."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Job, Spec, run
from .._batch.observations import REGRESSION_INPUTS
from .._inputs.checks import NON_NEGATIVE, choice, whole_number
from .._inputs.containers import is_sparse, real_array
from .._results.base import Fit
from .._results.least_squares import OlsFit, RidgeCVFit
from .._selection.choice import CHOICE_OUTPUTS
from .._selection.folds import FOLDS, folds_of
from .._solvers import sparse
from .._solvers.least_squares import cross_validation, reweighted, routes, spectra, supports
from .glm import ols_with_errors
from .regression import SUPPORT, regression

_GRID_SIZE = 50

_RIDGE: Job[Any] = Job(
    inputs={**REGRESSION_INPUTS, "l2": Spec("", float, NON_NEGATIVE)},
    outputs={"coef": Spec("p"), "intercept": Spec()},
    result=Fit,
    solve=routes.solve,
    cost=routes.cost,
    design=("X", "weights", "l2"),
    grain=8,
    least_chunk=routes.least_chunk,
    scratch=routes.scratch,
)
_OLS = replace(_RIDGE, outputs={**_RIDGE.outputs, "rank": Spec("", np.int64)}, result=OlsFit)
_RIDGE_ON_SUPPORT = replace(
    _RIDGE,
    inputs={**_RIDGE.inputs, "support": SUPPORT},
    solve=supports.solve,
    cost=supports.cost,
    design=("X", "weights"),
    least_chunk=spectra.least_chunk,
    scratch=lambda c: 8 * c.n * c.p,
)
_OLS_ON_SUPPORT = replace(_RIDGE_ON_SUPPORT, outputs=_OLS.outputs, result=OlsFit)
_MANY_PENALTIES = replace(
    _RIDGE,
    solve=routes.by_spectra,
    cost=spectra.cost,
    design=("X", "weights"),
    least_chunk=spectra.least_chunk,
    scratch=spectra.scratch,
)
_SPARSE_RIDGE = sparse.job_for_sparse(
    _RIDGE_ON_SUPPORT, sparse.solve_ridge, design=("X", "weights", "support")
)
_RIDGE_CV = replace(
    _MANY_PENALTIES,
    inputs={
        **REGRESSION_INPUTS,
        "l2s": Spec("A?", float, NON_NEGATIVE, optional=True),
        "folds": FOLDS,
    },
    outputs={
        **_RIDGE.outputs,
        "l2": Spec("", float),
        "l2s": Spec("A", float),
        "score_errors": Spec("A"),
        **CHOICE_OUTPUTS,
    },
    design=("X", "weights", "folds"),
    result=RidgeCVFit,
    solve=cross_validation.solve,
    cost=cross_validation.cost,
    scratch=lambda c: spectra.scratch(c) + 32 * c.A,
)


@cache
def _reweighted(job: Job[Any], masks: bool) -> Job[Any]:
    """Weights of True and False stay so: converting them would take a third of the time."""
    return replace(
        job,
        inputs={**job.inputs, "weights": Spec("n", bool)} if masks else job.inputs,
        solve=reweighted.solve,
        cost=reweighted.cost,
        design=("X",),
        least_chunk=lambda c: 1,
        scratch=lambda c: 8,
    )


def _for_weights(job: Job[Any], data: dict[str, Any]) -> Job[Any]:
    if not reweighted.pays(**data):
        return job
    return _reweighted(job, real_array("weights", data["weights"]).dtype == bool)


def ols(
    X: ArrayLike,
    y: ArrayLike,
    *,
    intercept: bool = False,
    weights: ArrayLike | None = None,
    support: ArrayLike | None = None,
    errors: Literal["classical", "robust"] | None = None,
    contrasts: ArrayLike | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> OlsFit:
    """Minimise ‖y − Xw‖², with **no intercept unless asked**.

    X is (..., n, p); y and `weights` are (..., n). Where several w fit equally well, the result is
    the one of least ‖w‖₂. The rank does not depend on the units of the columns. `support`,
    (..., p), is a mask of the columns that each instance may use; the others get 0.

    `errors`, "classical" or "robust" (HC3), adds the fields of `OlsErrors`. With `contrasts`,
    (..., C, p), they are for contrasts·w.
    """
    data, options = regression(X, y, weights, intercept, False)
    if errors is not None or contrasts is not None:
        data |= {"support": support, "contrasts": contrasts}
        return ols_with_errors(data, errors, threads, progress, **options)
    if support is not None:
        data |= {"l2": 0.0, "support": support}
        return run(_OLS_ON_SUPPORT, data, threads, progress, **options)
    data["l2"] = 0.0
    return run(_for_weights(_OLS, data), data, threads, progress, penalties=1, **options)


def ridge(
    X: ArrayLike,
    y: ArrayLike,
    l2: ArrayLike,
    *,
    intercept: bool = False,
    standardize: bool = False,
    weights: ArrayLike | None = None,
    support: ArrayLike | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Minimise ½‖y − Xw‖² + ½·l2·‖w‖², with **no intercept unless asked**.

    X is (..., n, p); y and `weights` are (..., n); `l2` is (...). With `standardize`, the penalty
    applies to columns of unit variance, and `coef` is still in the caller's units. `support` is as
    in `ols`. See Hoerl and Kennard (1970).
    """
    data, options = regression(X, y, weights, intercept, standardize)
    if support is not None or is_sparse(X):
        job = _SPARSE_RIDGE if is_sparse(X) else _RIDGE_ON_SUPPORT
        return run(job, data | {"l2": l2, "support": support}, threads, progress, **options)
    data["l2"] = l2
    penalties, many = routes.count_penalties(**data)
    job = _MANY_PENALTIES if many else _RIDGE
    if penalties == 1 and not standardize:
        job = _for_weights(job, data)
    return run(job, data, threads, progress, penalties=penalties, **options)


def ridge_cv(
    X: ArrayLike,
    y: ArrayLike,
    l2s: ArrayLike | None = None,
    *,
    n_l2s: int | None = None,
    folds: int | ArrayLike | None = None,
    rule: Literal["min", "1se"] = "min",
    seed: int = 0,
    intercept: bool = False,
    standardize: bool = False,
    weights: ArrayLike | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> RidgeCVFit:
    """`ridge` at a penalty that cross-validation chooses for each instance.

    `l2s` is (..., A). By default it is `n_l2s` = 50 log-spaced values, from 100 times the largest
    squared singular value of each design down to a thousandth of the smallest. That grid goes on
    while the score still falls, and ends sooner where only chance favours a tiny penalty.

    By default each row in turn is dropped with all its weight (Allen, 1974); the intercept is
    refitted each time, while the penalty and the scales of `standardize` stay as they are. Or else
    `folds` is a number of folds, into which `seed` shuffles the rows, or a label for each row,
    (..., n); each fold's penalties are scaled by its share of the weight. Rule "min" takes the best
    score, and "1se" the largest penalty within one standard error of it.
    """
    if l2s is not None and n_l2s is not None:
        raise ValueError("n_l2s sizes the default grid, but l2s was given: pass only one of them")
    data, options = regression(X, y, weights, intercept, standardize)
    if l2s is None:
        options["A"] = _GRID_SIZE if n_l2s is None else whole_number("n_l2s", n_l2s)
    if folds is not None:
        folds, choosing = folds_of(data["X"], folds, rule, seed)
    elif seed != 0:
        raise ValueError("seed shuffles rows into a number of folds, but folds is None")
    else:
        choosing = {"n_folds": None, "one_se": choice("rule", rule, ("min", "1se")) == "1se"}
    arguments = {**data, "l2s": l2s, "folds": folds}
    return run(_RIDGE_CV, arguments, threads, progress, **options, **choosing)
