"""What a loss supplies."""

import math

from ..compiler.jit import Array
from ..compiler.terms import Term
from ..simd import Vector, splat


class Loss(Term):
    """A convex function of a row's linear predictor η and its target y.

    The methods take vectors. `slope` takes either precision, and the others float64.
    """

    #: What y must be, and how to recode one that is not.
    expected = ""
    #: Whether y labels classes, whose shares a split of the rows should keep.
    has_classes = False

    def value(self, eta: Vector, y: Vector) -> Vector:
        """Counted from its minimum over η, so that it is half the row's deviance."""
        raise NotImplementedError

    def slope(self, eta: Vector, y: Vector) -> Vector:
        raise NotImplementedError

    def curvature(self, eta: Vector, y: Vector) -> Vector:
        raise NotImplementedError

    def secant(self, eta: Vector, y: Vector) -> Vector:
        """A cautious curvature for first steps, where the true one may vanish."""
        return self.curvature(eta, y)

    def conjugate_gap(self, eta: Vector, y: Vector, dual: Vector) -> Vector:
        """value(η) + conjugate(dual) − dual·η, for a dual within the range of the slope.

        It is a row's share of a duality gap. This form holds where the slope is mean(η) − y.
        """
        return self.value(eta, y + dual)

    def slope_range(self, y: Vector) -> tuple[Vector, Vector]:
        """The slope's limits as η falls and rises. A limit of 0 means that there is no minimum."""
        return splat(y, -math.inf), splat(y, math.inf)

    def link(self, y: Vector) -> Vector:
        """The η at which the loss is least, as a start."""
        return y

    def is_squared(self) -> bool:
        return False

    def max_curvature(self) -> float:
        return math.inf

    def domain(self) -> tuple[float, float]:
        """The least and the greatest y."""
        return -math.inf, math.inf

    def mean(self, eta: Array) -> Array:
        """What `predict` returns. It runs in NumPy."""
        return eta
