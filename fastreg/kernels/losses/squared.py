"""Least squares."""

from ..simd import Vector, splat
from .base import Loss


class Squared(Loss):
    """½(η − y)²"""

    def value(self, eta: Vector, y: Vector) -> Vector:
        return 0.5 * (eta - y) * (eta - y)

    def slope(self, eta: Vector, y: Vector) -> Vector:
        return eta - y

    def curvature(self, eta: Vector, y: Vector) -> Vector:
        return splat(eta, 1.0)

    def is_squared(self) -> bool:
        return True

    def max_curvature(self) -> float:
        return 1.0
