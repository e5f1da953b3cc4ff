"""The lasso's penalty."""

from ..prox import shrink
from ..simd import Vector
from .base import Column, Penalty, clip


class L1(Penalty):
    """l1·|w|"""

    def prox(self, x: Vector, step: Vector, column: Column) -> Vector:
        threshold = step * column.l1
        return clip(shrink(x, -threshold, threshold), column)
