"""Figures, drawn with matplotlib. Each function returns its `Figure`."""

from ._four_cases import four_cases

__all__ = ["four_cases"]
