"""The kernels behind the Python API, for your own `@njit` and `prange` code."""

from .base.status import Status
from .dense.least_squares import ols, ols_workspace, ridge, ridge_workspace
from .descent.custom_loss import prox_gradient
from .descent.filters import condition, gd_leap, gd_step
from .descent.pgd_rows import pgd, pgd_workspace
from .lowrank.nuclear import svt, svt_workspace
from .prox import soft_threshold
from .sparse.single import l1_max, lasso, lasso_workspace

__all__ = [
    "Status",
    "condition",
    "gd_leap",
    "gd_step",
    "l1_max",
    "lasso",
    "lasso_workspace",
    "ols",
    "ols_workspace",
    "pgd",
    "pgd_workspace",
    "prox_gradient",
    "ridge",
    "ridge_workspace",
    "soft_threshold",
    "svt",
    "svt_workspace",
]
