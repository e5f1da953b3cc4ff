"""Poisson regression."""

import math

import numpy as np

from ..compiler.jit import Array, inline
from ..simd import Vector, splat, where
from ..simd.elementary import exp, exp_and_expm1, log
from .base import Loss


@inline
def divergence(log_mean: Vector, y: Vector) -> Vector:
    """y·log(y / mean) − y + mean, from the log of their ratio, since the plain terms cancel."""
    excess = where(y > 0, log_mean - log(y), log_mean)
    ratio, ratio_less_one = exp_and_expm1(excess)
    return where(y > 0, y * (ratio_less_one - excess), ratio)


class Poisson(Loss):
    """e^η − yη, for y of at least 0."""

    expected = (
        "at least 0 for the Poisson loss. If a negative count marks a missing one, "
        "pass weights=y >= 0"
    )

    def value(self, eta: Vector, y: Vector) -> Vector:
        return divergence(eta, y)

    def slope(self, eta: Vector, y: Vector) -> Vector:
        return exp(eta) - y

    def curvature(self, eta: Vector, y: Vector) -> Vector:
        return exp(eta)

    def slope_range(self, y: Vector) -> tuple[Vector, Vector]:
        return -y, splat(y, math.inf)

    def link(self, y: Vector) -> Vector:
        return log(y)

    def domain(self) -> tuple[float, float]:
        return 0.0, math.inf

    def mean(self, eta: Array) -> Array:
        return np.exp(eta)
