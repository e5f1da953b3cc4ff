"""Solve very many regularised least-squares problems at once."""

from . import kernels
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
    "Fit",
    "Rectification",
    "Result",
    "RobustPCA",
    "Separation",
    "SolverWarning",
    "Status",
    "complete",
    "gd_condition",
    "gd_filter",
    "kernels",
    "lipschitz",
    "pgd",
    "ridge_filter",
    "robust_pca",
    "separate_background",
    "soft_threshold",
    "svt",
    "tilt",
]
