"""The lasso family."""

from .fits import l1_max, lasso, lasso_path
from .resampling import LassoCVFit, Stability, lasso_cv, stability_selection
from .results import LassoFit, LassoPath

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
