"""Solve very many regularised least-squares problems at once."""

from . import kernels
from ._least_squares import (
    EarlyStopFit,
    OlsFit,
    RidgeCVFit,
    Risk,
    cond,
    early_stop,
    gd_risk,
    gradient_descent,
    norm,
    ols,
    ridge,
    ridge_cv,
    ridge_risk,
)
from ._lowrank import (
    Completion,
    Rectification,
    RobustPCA,
    Separation,
    complete,
    robust_pca,
    separate_background,
    svt,
    tilt,
)
from ._pgd import lipschitz, pgd, soft_threshold
from ._results import Fit, Result, SolverWarning
from ._spectral import gd_condition, gd_filter, ridge_filter
from .kernels.status import Status

__all__ = [
    "Completion",
    "EarlyStopFit",
    "Fit",
    "OlsFit",
    "Rectification",
    "Result",
    "RidgeCVFit",
    "Risk",
    "RobustPCA",
    "Separation",
    "SolverWarning",
    "Status",
    "complete",
    "cond",
    "early_stop",
    "gd_condition",
    "gd_filter",
    "gd_risk",
    "gradient_descent",
    "kernels",
    "lipschitz",
    "norm",
    "ols",
    "pgd",
    "ridge",
    "ridge_cv",
    "ridge_filter",
    "ridge_risk",
    "robust_pca",
    "separate_background",
    "soft_threshold",
    "svt",
    "tilt",
]
