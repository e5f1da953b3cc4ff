"""Logistic regression."""

from ..compiler.jit import Array
from ..simd import Vector, any_lane, maximum, where
from ..simd.elementary import exp, exp_as_ratio, log, log1p
from .base import Loss
from .poisson import divergence


class Logistic(Loss):
    """log(1 + e^η) − yη, for y from 0 to 1."""

    has_classes = True
    expected = (
        "from 0 to 1 for the logistic loss. For two classes pass y == the positive label, "
        "and for counts pass successes / trials with weights=trials"
    )

    def value(self, eta: Vector, y: Vector) -> Vector:
        shared = log1p(exp(-abs(eta)))
        if_one, if_zero = shared + maximum(-eta, 0), shared + maximum(eta, 0)
        if any_lane(y * (1 - y) > 0):
            return divergence(-if_one, y) + divergence(-if_zero, 1 - y)
        return where(y > 0.5, if_one, if_zero)

    def slope(self, eta: Vector, y: Vector) -> Vector:
        # Each class keeps its relative accuracy where it is fitted almost perfectly.
        ones, zeros = exp_as_ratio(eta)
        return ((1 - y) * ones - y * zeros) / (ones + zeros)

    def curvature(self, eta: Vector, y: Vector) -> Vector:
        ones, zeros = exp_as_ratio(eta)
        share = 1 / (ones + zeros)
        return (ones * share) * (zeros * share)

    def slope_range(self, y: Vector) -> tuple[Vector, Vector]:
        return -y, 1 - y

    def link(self, y: Vector) -> Vector:
        return log(y) - log(1 - y)

    def max_curvature(self) -> float:
        return 0.25

    def domain(self) -> tuple[float, float]:
        return 0.0, 1.0

    def mean(self, eta: Array) -> Array:
        from scipy.special import expit

        return expit(eta)
