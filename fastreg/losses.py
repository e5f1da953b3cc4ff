"""Losses to pass as `loss=`, beside the names "squared", "logistic" and "poisson"."""

from ._pickling import publish
from .kernels.losses import Custom, Huber, Logistic, Poisson, Squared

__all__ = ["Custom", "Huber", "Logistic", "Poisson", "Squared"]

publish(__name__)
