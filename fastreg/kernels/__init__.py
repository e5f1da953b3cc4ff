"""The kernels behind the Python API, for your own `@njit` and `prange` code."""

from .custom_loss import prox_gradient
from .filters import condition, gd_leap, gd_step
from .nuclear import svt, svt_workspace
from .pgd_blocks import pgd, pgd_workspace
from .prox import soft_threshold
from .status import Status

__all__ = [
    "Status",
    "condition",
    "gd_leap",
    "gd_step",
    "pgd",
    "pgd_workspace",
    "prox_gradient",
    "soft_threshold",
    "svt",
    "svt_workspace",
]
