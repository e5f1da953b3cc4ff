"""The lasso family."""

from .fits import LassoFit, LassoPath, l1_max, lasso, lasso_path
from .resampling import LassoCVFit, Stability, lasso_cv, stability_selection

__all__ = [
    "LassoCVFit",
    "LassoFit",
    "LassoPath",
    "Stability",
    "l1_max",
    "lasso",
    "lasso_cv",
    "lasso_path",
    "stability_selection",
]
