"""Figures, drawn with matplotlib. Each function returns its `Figure`."""

from ._four_cases import four_cases
from ._lowrank import decomposition, rectification

__all__ = ["decomposition", "four_cases", "rectification"]
