"""Penalties that level off, and so leave large coefficients unshrunk."""

from numbers import Real
from typing import Self

from ..simd import Vector, any_lane, maximum, minimum, where
from .base import Column, Penalty, Sloped, clip


class _Concave(Sloped):
    """The slope is l1 up to |w| = knee·l1/d, and falls evenly to 0 at gamma·l1/d.

    d is the column's squared length, so that the shape does not depend on the column's units.
    """

    gamma: float
    knee: float

    @classmethod
    def _with(cls, gamma: float, knee: float) -> Self:
        if not (isinstance(gamma, Real) and gamma > knee + 1):
            raise ValueError(f"gamma must be one number above {knee + 1:g}, but got {gamma!r}")
        return Penalty.__new__(cls, float(gamma), knee, arguments=(gamma,))

    def value(self, w: Vector, column: Column) -> Vector:
        unit = column.l1 / column.squares
        size = minimum(self.gamma * unit, abs(w))
        past_knee = maximum(size - self.knee * unit, 0)
        fall = column.squares * (0.5 / (self.gamma - self.knee))
        return column.l1 * size - fall * past_knee * past_knee

    def slope(self, w: Vector, column: Column) -> Vector:
        past_knee = maximum(abs(w) * column.squares - self.knee * column.l1, 0)
        return maximum(column.l1 - past_knee * (1 / (self.gamma - self.knee)), 0)

    def prox(self, x: Vector, step: Vector, column: Column) -> Vector:
        threshold, size = step * column.l1, abs(x)
        convexity = 1 - step * column.squares * (1 / (self.gamma - self.knee))
        soft = maximum(0, size - threshold)
        falling = (size - threshold * (1 / (1 - self.knee / self.gamma))) * (1 / convexity)
        kept = minimum(maximum(soft, falling) if self.knee else maximum(0, falling), size)
        w = clip(where(x < 0, 0 - kept, kept), column)
        if not any_lane(convexity <= 0):
            return w
        # After a long step the minimum lies before the knee or where the penalty is flat.
        unit = column.l1 / column.squares
        near, far = minimum(self.knee * unit, soft), maximum(self.gamma * unit, size)
        near = clip(where(x < 0, 0 - near, near), column)
        far = clip(where(x < 0, 0 - far, far), column)
        saving = (near - far) * (0.5 * (near + far) - x)
        cost = step * (self.value(far, column) - self.value(near, column))
        return where(convexity > 0, w, where(saving > cost, far, near))


class MCP(_Concave):
    """The minimax concave penalty (Zhang, 2010), for gamma above 1.

    Its slope falls evenly from l1 at 0, to 0 at |wⱼ| = gamma·l1/dⱼ. dⱼ is column j's weighted
    squared length.
    """

    def __new__(cls, gamma: float = 3) -> Self:
        return cls._with(gamma, 0.0)


class SCAD(_Concave):
    """The smoothly clipped absolute deviation (Fan and Li, 2001), for gamma above 2.

    Its slope is l1 up to |wⱼ| = l1/dⱼ, and then falls evenly to 0 at gamma times that. dⱼ is
    column j's weighted squared length.
    """

    def __new__(cls, gamma: float = 3.7) -> Self:
        return cls._with(gamma, 1.0)
