"""Losses to pass as `loss=`, beside the names "squared", "logistic" and "poisson"."""

from .kernels.losses import Custom, Huber, Logistic, Poisson, Squared

__all__ = ["Custom", "Huber", "Logistic", "Poisson", "Squared"]

for _name in __all__:  # so that pickles hold the public name
    globals()[_name].__module__ = __name__
