"""Poisson regression."""

import math

import numpy as np

from ..compiler.jit import Array
from ..simd import Vector, where
from ..simd.elementary import exp, exp_and_expm1, log
from .base import Loss


class Poisson(Loss):
    """e^η − yη, for y of at least 0."""

    expected = (
        "at least 0 for the Poisson loss. If a negative count marks a missing one, "
        "pass weights=y >= 0"
    )

    def value(self, eta: Vector, y: Vector) -> Vector:
        # From the log of mean / y, since for large counts the plain terms cancel.
        excess = where(y > 0, eta - log(y), eta)
        ratio, ratio_less_one = exp_and_expm1(excess)
        return where(y > 0, y * (ratio_less_one - excess), ratio)

    def slope(self, eta: Vector, y: Vector) -> Vector:
        return exp(eta) - y

    def curvature(self, eta: Vector, y: Vector) -> Vector:
        return exp(eta)

    def domain(self) -> tuple[float, float]:
        return 0.0, math.inf

    def mean(self, eta: Array) -> Array:
        return np.exp(eta)
