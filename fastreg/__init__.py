"""Solve very many regularised least-squares problems at once."""

from importlib import import_module
from types import ModuleType

from . import kernels, losses, penalties
from ._api.descent import conjugate_gradient, early_stop, gradient_descent
from ._api.elementwise import ridge_filter, soft_threshold
from ._api.filters import gd_condition, gd_filter, gd_risk, ridge_risk
from ._api.glm import glm
from ._api.images import separate_background, tilt
from ._api.lasso import l1_max, lasso, lasso_path
from ._api.lasso_resampling import lasso_cv, stability_selection
from ._api.least_squares import ols, ridge, ridge_cv
from ._api.lowrank import complete, robust_pca, svt
from ._api.norms import cond, norm
from ._api.pgd import lipschitz, pgd
from ._api.subsets import basis_pursuit, best_subset, forward_stepwise, omp
from ._pickling import keep_released_modules, publish
from ._results.base import Fit, Result
from ._results.glm import GlmErrors, GlmFit, OlsErrors
from ._results.lasso import LassoCVFit, LassoFit, LassoPath, Stability
from ._results.least_squares import DescentRisk, EarlyStopFit, OlsFit, RidgeCVFit, Risk
from ._results.lowrank import Completion, Rectification, RobustPCA, Separation
from ._results.paths import BestFit
from ._results.subsets import BasisPursuitFit, BestSubsetFit, BestSubsetPath, SubsetFit, SubsetPath
from ._results.warning import SolverWarning
from .kernels.status import Status

__all__ = [
    "BasisPursuitFit",
    "BestFit",
    "BestSubsetFit",
    "BestSubsetPath",
    "Completion",
    "DescentRisk",
    "EarlyStopFit",
    "Fit",
    "GlmErrors",
    "GlmFit",
    "LassoCVFit",
    "LassoFit",
    "LassoPath",
    "OlsErrors",
    "OlsFit",
    "Rectification",
    "Result",
    "RidgeCVFit",
    "Risk",
    "RobustPCA",
    "Separation",
    "SolverWarning",
    "Stability",
    "Status",
    "SubsetFit",
    "SubsetPath",
    "basis_pursuit",
    "best_subset",
    "complete",
    "cond",
    "conjugate_gradient",
    "early_stop",
    "forward_stepwise",
    "gd_condition",
    "gd_filter",
    "gd_risk",
    "glm",
    "gradient_descent",
    "kernels",
    "l1_max",
    "lasso",
    "lasso_cv",
    "lasso_path",
    "lipschitz",
    "losses",
    "norm",
    "ols",
    "omp",
    "penalties",
    "pgd",
    "ridge",
    "ridge_cv",
    "ridge_filter",
    "ridge_risk",
    "robust_pca",
    "separate_background",
    "soft_threshold",
    "stability_selection",
    "svt",
    "tilt",
]

publish(__name__)
keep_released_modules()


def __getattr__(name: str) -> ModuleType:
    """`plot` and `estimators` load on first use, since their libraries are slow to import."""
    if name in ("plot", "estimators"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
