"""Least squares, ridge, gradient descent and what else follows from the SVD of X."""

from .conditioning import cond
from .cross_validation import RidgeCVFit, ridge_cv
from .descent import gradient_descent
from .early_stopping import EarlyStopFit, early_stop
from .ridge import OlsFit, ols, ridge
from .risk import Risk, gd_risk, ridge_risk

__all__ = [
    "EarlyStopFit",
    "OlsFit",
    "RidgeCVFit",
    "Risk",
    "cond",
    "early_stop",
    "gd_risk",
    "gradient_descent",
    "ols",
    "ridge",
    "ridge_cv",
    "ridge_risk",
]
