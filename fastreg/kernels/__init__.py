"""The kernels behind the Python API, for your own `@njit` and `prange` code."""

from .filters import condition, gd_leap, gd_step
from .prox import soft_threshold
from .status import Status

__all__ = ["Status", "condition", "gd_leap", "gd_step", "soft_threshold"]
