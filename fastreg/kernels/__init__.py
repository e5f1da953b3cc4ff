"""The kernels behind the Python API, for your own `@njit` and `prange` code."""

from .filters.descent import condition
from .filters.single import gd_leap, gd_step
from .lasso_solver.single import l1_max, lasso, lasso_workspace
from .least_squares.conjugate_gradient import conjugate_gradient, conjugate_gradient_workspace
from .least_squares.single import ols, ols_workspace, ridge, ridge_workspace
from .lowrank.nuclear import svt, svt_workspace
from .newton.single import glm, glm_workspace
from .prox import soft_threshold
from .proximal.any_gradient import prox_gradient
from .proximal.single import pgd, pgd_workspace
from .status import Status
from .subsets.single import (
    basis_pursuit,
    best_subset,
    best_subset_workspace,
    forward_stepwise,
    omp,
    pursuit_workspace,
)

__all__ = [
    "Status",
    "basis_pursuit",
    "best_subset",
    "best_subset_workspace",
    "condition",
    "conjugate_gradient",
    "conjugate_gradient_workspace",
    "forward_stepwise",
    "gd_leap",
    "gd_step",
    "glm",
    "glm_workspace",
    "l1_max",
    "lasso",
    "lasso_workspace",
    "ols",
    "ols_workspace",
    "omp",
    "pgd",
    "pgd_workspace",
    "prox_gradient",
    "pursuit_workspace",
    "ridge",
    "ridge_workspace",
    "soft_threshold",
    "svt",
    "svt_workspace",
]
