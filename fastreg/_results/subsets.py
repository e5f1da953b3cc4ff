"""What the methods that choose columns return."""

from dataclasses import dataclass

from .._inputs.containers import Array
from ..kernels.status import Status
from .base import Fit
from .paths import Path


@dataclass(frozen=True, eq=False)
class SubsetFit(Fit):
    """Least squares on `n_nonzero` chosen columns. `rss` is the weighted sum of squared errors."""

    rss: Array
    n_nonzero: Array

    advice = {
        **Fit.advice,
        Status.RULE_NOT_MET: "noise is below the residual of least squares on all columns, "
        "which is the fit returned; raise it, or an estimator's tol",
    }


@dataclass(frozen=True, eq=False)
class SubsetPath(SubsetFit, Path):
    """Every field has an axis for the sizes, after the batch axes."""


@dataclass(frozen=True, eq=False)
class BestSubsetFit(SubsetFit):
    """No subset of this size has an rss below (1 − `gap`)·`rss`. `n_nodes` counts the search."""

    gap: Array
    n_nodes: Array

    advice = {
        **Fit.advice,
        Status.MAX_ITER: "the fit is the best found, with a gap of {gap:.2g}, where 1 means that "
        "nothing was proved; raise max_nodes, or ask for smaller sizes",
    }


@dataclass(frozen=True, eq=False)
class BestSubsetPath(BestSubsetFit, SubsetPath):
    """Every field has an axis for the sizes, after the batch axes."""


@dataclass(frozen=True, eq=False)
class BasisPursuitFit(SubsetFit):
    """No exact fit has an objective below (1 − `gap`) times this one's; NaN if it is not exact."""

    gap: Array
    n_iter: Array

    advice = {
        **Fit.advice,
        Status.MAX_ITER: "raise max_iter",
        Status.PRECISION_LIMIT: "rounding prevents a proof that the fit has the least norm; "
        "use float64, or put the rows in like units",
        Status.NO_SOLUTION: "no w has Xw = y, and the closest, which is returned, leaves an rss of "
        "{rss:.3g}; for noisy data use lasso or omp",
    }
