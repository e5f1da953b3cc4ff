"""The results of least squares, ridge, early stopping and risk curves."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._inputs.containers import Array
from ..kernels.status import Status
from .base import Fit, Iterates, Result, Values

# For functions that refuse such data, since their penalties and scores are squares.
_OUT_OF_RANGE = "must lie within 1e±145; rescale it"


@dataclass(frozen=True, eq=False)
class OlsFit(Fit):
    """`rank` is that of X, after any centring; it does not count the intercept."""

    rank: Array


@dataclass(frozen=True, eq=False)
class RidgeCVFit(Fit):
    """The fit at `l2`, the best of `l2s` (..., A) by `scores` (..., A).

    `scores` is the held-out weighted mean squared error, and `score_errors` its standard error over
    the folds or rows. `at_edge` says that the best score lies at an end of the grid, and
    `grid_too_short` that this is the low end of a grid that the caller gave.
    """

    l2: Array
    l2s: Array
    scores: Array
    at_edge: Array
    grid_too_short: Any = np.False_
    score_errors: Any = None

    limits = f"needs two or more rows or folds with weight. If it has them, it {_OUT_OF_RANGE}"
    cautions = {
        "grid_too_short": "the best score is at the least penalty of the grid, so a smaller one "
        "may be much better; extend l2s, or leave it out"
    }


@dataclass(frozen=True, eq=False)
class EarlyStopFit(Fit):
    """The iterate after `steps` steps of size `step_size`.

    `l2_equivalent` is the ridge penalty that acts alike on small singular values: without momentum,
    1 / (step_size·steps). `condition` is that of the filter there, over the values of s above 0.
    Steps above `stable_step` diverge. For conjugate gradients, `step_size` is a mean.
    """

    steps: Array
    step_size: Array
    stable_step: Array
    l2_equivalent: Array
    condition: Array

    limits = _OUT_OF_RANGE
    advice = {
        **Iterates.advice,
        **Fit.advice,
        Status.RULE_NOT_MET: "the fit is the last iterate. Either the steps ran out (raise "
        "max_steps, an estimator's max_iter, or standardize), or no step can meet the rule: "
        "a given noise is below the least-squares residual, or the rows are too few",
    }


@dataclass(frozen=True, eq=False)
class KrylovIterates(Values):
    advice = {Status.NOT_FINITE: "X or y holds NaN or infinity; or rescale an X beyond 1e±145"}


@dataclass(frozen=True, eq=False)
class Risk(Result):
    """Expected squared errors (..., K): `total` = `bias2` + `variance`."""

    bias2: Array
    variance: Array
    total: Array


@dataclass(frozen=True, eq=False)
class DescentRisk(Risk):
    stable_step: Array

    advice = Iterates.advice
