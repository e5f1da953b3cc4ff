"""The proximal gradient step and FISTA's momentum (Beck and Teboulle, 2009)."""

import math

from ..compiler.jit import formula, inline
from ..penalties.base import Column, Penalty
from ..simd import Vector

#: With this momentum, iterates may grow once the step times the curvature is larger.
ACCELERATED_LIMIT = 4 / 3


@inline
def proximal_step(
    penalty: Penalty, point: Vector, gradient: Vector, step: Vector, l2: Vector, column: Column
) -> Vector:
    """For scalars and vectors alike. `gradient` is the loss's, without the L2 term."""
    return penalty.prox((1 - step * l2) * point - step * gradient, step, column)


@formula
def momentum(t: float) -> tuple[float, float]:
    """FISTA's next t (from t = 1), and the share of the last move to repeat."""
    following = (1 + math.sqrt(1 + 4 * t * t)) / 2
    return following, (t - 1) / following
