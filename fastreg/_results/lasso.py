"""What the lasso family returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._inputs.containers import Array
from ..kernels.status import Status
from .base import Fit, Result, Values
from .paths import Path

_ADVICE = {
    **Result.advice,
    Status.NOT_FINITE: Fit.advice[Status.NOT_FINITE],
    Status.NO_SOLUTION: "if the fit is NaN, no coefficients meet bounds, positive and total "
    "together; widen the bounds. Otherwise no finite fit is best, since y has one class or no "
    "counts, or the unpenalised columns separate it; penalise those by l1 or l2, or drop them",
}
_IN_PART = _ADVICE[Status.NO_SOLUTION] + ". This may hold only for the rows of one "


@dataclass(frozen=True, eq=False)
class LassoFit(Fit):
    """`gap` bounds the objective's distance from its minimum, as a share of the objective."""

    gap: Array
    n_iter: Array

    advice = _ADVICE


@dataclass(frozen=True, eq=False)
class LassoPath(LassoFit, Path):
    """Every field has an axis for the penalties `l1s`, after the batch axes."""

    l1s: Array


@dataclass(frozen=True, eq=False)
class LassoCVFit(LassoFit):
    """The fit to all rows at the chosen `l1`.

    `scores` is the held-out weighted mean deviance at each of `l1s`, and `score_errors` its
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
        **_ADVICE,
        Status.NO_SOLUTION: _IN_PART + "training fold, as when a class lies within one fold",
    }
    limits = f"at least two folds must have weight. Or it {Fit.limits}"


@dataclass(frozen=True, eq=False)
class Stability(Result):
    """`frequency`, (..., A, p), is the share of subsamples in which a coefficient is not 0."""

    frequency: Array

    advice = {**_ADVICE, Status.NO_SOLUTION: _IN_PART + "subsample"}


@dataclass(frozen=True, eq=False)
class L1Max(Values):
    advice = _ADVICE
