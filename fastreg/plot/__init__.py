"""Figures, drawn with matplotlib. Each function returns its `Figure`."""

from ._four_cases import four_cases
from ._lowrank import decomposition, rectification
from ._paths import coefficient_path, cv_curve, filter_factors, risk_curves

__all__ = [
    "coefficient_path",
    "cv_curve",
    "decomposition",
    "filter_factors",
    "four_cases",
    "rectification",
    "risk_curves",
]
