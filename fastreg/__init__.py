"""Solve very many regularised least-squares problems at once."""

from . import kernels
from ._pgd import lipschitz, pgd, soft_threshold
from ._results import Fit, Result, SolverWarning
from ._spectral import gd_condition, gd_filter, ridge_filter
from .kernels.status import Status

__all__ = [
    "Fit",
    "Result",
    "SolverWarning",
    "Status",
    "gd_condition",
    "gd_filter",
    "kernels",
    "lipschitz",
    "pgd",
    "ridge_filter",
    "soft_threshold",
]
