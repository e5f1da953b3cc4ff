"""The lasso's penalty."""

from ..prox import shrink
from ..simd import Vector, maximum, where
from .base import Column, Sloped, clip


class L1(Sloped):
    """l1·|w|"""

    def prox(self, x: Vector, step: Vector, column: Column) -> Vector:
        threshold = step * column.l1
        return clip(shrink(x, -threshold, threshold), column)

    def slope(self, w: Vector, column: Column) -> Vector:
        return column.l1

    def is_convex(self) -> bool:
        return True

    def cost(self, w: Vector, column: Column) -> Vector:
        return column.l1 * abs(w)

    def dual_norm(self, correlation: Vector, column: Column) -> Vector:
        """The least l1 that holds the coefficient at 0. A lower bound of 0 does so on its side."""
        return maximum(correlation, where(column.low < 0, -1.0, 1.0) * correlation)
