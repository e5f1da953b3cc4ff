"""Robust regression."""

import math
from numbers import Real
from typing import Self

from ..simd import Vector, maximum, minimum, splat, where
from .base import Loss


class Huber(Loss):
    """½(η − y)² up to |η − y| = delta, which is in y's units, and linear beyond (Huber, 1964)."""

    delta: float

    def __new__(cls, delta: float) -> Self:
        if not (isinstance(delta, Real) and 0 < delta < math.inf):
            raise ValueError(f"delta must be one finite number above 0, but got {delta!r}")
        return super().__new__(cls, float(delta))

    def value(self, eta: Vector, y: Vector) -> Vector:
        slope = self.slope(eta, y)
        return slope * (eta - y - 0.5 * slope)

    def slope(self, eta: Vector, y: Vector) -> Vector:
        return minimum(self.delta, maximum(-self.delta, eta - y))

    def curvature(self, eta: Vector, y: Vector) -> Vector:
        return where(abs(eta - y) <= self.delta, 1, 0)

    def secant(self, eta: Vector, y: Vector) -> Vector:
        return self.delta / maximum(abs(eta - y), self.delta)

    def conjugate_gap(self, eta: Vector, y: Vector, dual: Vector) -> Vector:
        slope = self.slope(eta, y)
        return (slope - dual) * (eta - y - 0.5 * (slope + dual))

    def slope_range(self, y: Vector) -> tuple[Vector, Vector]:
        return splat(y, -self.delta), splat(y, self.delta)

    def max_curvature(self) -> float:
        return 1.0
