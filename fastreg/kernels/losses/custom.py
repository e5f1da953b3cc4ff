"""A loss of the user's own."""

import math
from functools import cache
from numbers import Real
from typing import Any, Self

import numpy as np

from ..compiler.callbacks import address_of, call_back, inlinable
from ..compiler.jit import Compiled, inline
from ..simd import LANES, Vector, lanes, load, maximum, splat, store, where
from ..simd.elementary import exp
from ..simd.workspace import stack
from .base import Loss

# Eight registers of float32.
_LONGEST_VECTOR = 16 * LANES
# Where a logistic slope, however it is written, has not yet rounded to 0 and not yet overflowed.
_NEAR, _FAR = 30.0, 700.0


class Custom(Loss):
    """A convex loss from three `@njit` functions of the scalars (η, y).

    They give its value and its first two derivatives by η. `max_curvature` bounds the last; without
    it, `pgd` finds its step by backtracking.
    """

    value_address: int
    slope_address: int
    curvature_address: int
    curvature_bound: float

    def __new__(
        cls,
        value: Compiled,
        slope: Compiled,
        curvature: Compiled,
        max_curvature: float | None = None,
    ) -> Self:
        bound = math.inf if max_curvature is None else max_curvature
        if not (isinstance(bound, Real) and bound > 0):
            raise ValueError(f"max_curvature must be None or above 0, but got {max_curvature!r}")
        functions = value, slope, curvature
        addresses = map(_over_rows, ("value", "slope", "curvature"), functions)
        return super().__new__(cls, *addresses, float(bound), arguments=(*functions, max_curvature))

    def value(self, eta: Vector, y: Vector) -> Vector:
        """As the user gives it: its minimum is not known."""
        return _evaluate(self.value_address, eta, y)

    def slope(self, eta: Vector, y: Vector) -> Vector:
        return _evaluate(self.slope_address, eta, y)

    def curvature(self, eta: Vector, y: Vector) -> Vector:
        return _evaluate(self.curvature_address, eta, y)

    def conjugate_gap(self, eta: Vector, y: Vector, dual: Vector) -> Vector:
        """No conjugate is known, so there is no duality gap."""
        return eta * math.nan

    def slope_range(self, y: Vector) -> tuple[Vector, Vector]:
        """0 on a side where the loss still falls far away, and otherwise infinite."""
        return -_limit(self, y, -1.0), _limit(self, y, 1.0)

    def link(self, y: Vector) -> Vector:
        return splat(y, 0.0)

    def max_curvature(self) -> float:
        return self.curvature_bound


@cache
def _over_rows(name: str, function: Compiled) -> int:
    scalar = inlinable(name, function)

    def loop(eta: Any, y: Any, _: int, count: int) -> None:
        try:
            for i in range(count):
                eta[i] = scalar(eta[i], y[i])
        except Exception:  # it could not leave the kernel, so it shows as a status
            for i in range(count):
                eta[i] = math.nan

    return address_of(
        loop, exp, f"{name} must be a function of the scalars (eta, y), giving a number"
    )


@inline
def _limit(loss: Custom, y: Vector, side: float) -> Vector:
    near = side * loss.slope(splat(y, side * _NEAR), y)
    far = side * loss.slope(side * _FAR * maximum(abs(y), 1), y)
    return where(near < 0, where(far <= 0, 0, math.inf), math.inf)


@inline
def _evaluate(address: int, eta: Vector, y: Vector) -> Vector:
    values, targets = stack(_LONGEST_VECTOR, np.float64), stack(_LONGEST_VECTOR, np.float64)
    store(eta, values, 0)
    store(y, targets, 0)
    call_back(address, values, targets, 1, lanes(eta))
    return load(eta, values, 0)
