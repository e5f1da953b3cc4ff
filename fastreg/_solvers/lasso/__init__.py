"""The lasso family."""

from .cross_validation import LassoCVFit, lasso_cv
from .fits import l1_max, lasso, lasso_path
from .results import LassoFit, LassoPath
from .stability import Stability, stability_selection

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
