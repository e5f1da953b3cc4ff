"""The heavy ball (Polyak, 1964): each step repeats the share β of the last move.

The error and the last move are multiplied by M = [[1 − d, β], [−d, β]] at each step. Its powers are
(1 − fitted)·I + speed·(M − (1 − d)·I), and are found by squaring. That needs no roots, so it is the
same whether they are complex, equal or real, and a tiny d keeps all its digits.
"""

import math
from typing import NamedTuple

from ..compiler.jit import inline
from ..simd import Vector, splat

# More steps than these cost less by squaring.
_WALK = 24


class Motion(NamedTuple):
    """A filter after some `steps` from rest, with d = a·(s² + l2)."""

    fitted: Vector  # the share of the way from its start to its limit
    speed: Vector  # the last change in that share, over d
    steps: float
    t: float  # for Nesterov's momentum


@inline
def at_rest(zero: Vector) -> Motion:
    return Motion(zero, zero, 0.0, 0.0)


@inline
def step(fitted: Vector, speed: Vector, d: Vector, beta: Vector) -> tuple[Vector, Vector]:
    speed = (beta * speed + 1) - fitted
    return fitted + d * speed, speed


@inline
def leap(steps: float, d: Vector, beta: Vector) -> tuple[Vector, Vector]:
    """`fitted` and `speed` after so many steps from rest."""
    fitted = speed = splat(d, 0.0)
    bit, coupling, drag = math.ldexp(0.5, math.frexp(steps)[1]), beta * d, beta - 1 + d
    while bit >= 1:
        fitted, speed = (
            fitted * (2 - fitted) + coupling * speed * speed,
            speed * (2 - 2 * fitted + drag * speed),
        )
        if steps >= bit:
            (fitted, speed), steps = step(fitted, speed, d, beta), steps - bit
        bit /= 2
    return fitted, speed


@inline
def advance(motion: Motion, d: Vector, beta: Vector, steps: float) -> Motion:
    """On to a later step."""
    fitted, speed = motion.fitted, motion.speed
    if steps - motion.steps > _WALK:
        fitted, speed = leap(steps, d, beta)
    else:
        for _ in range(int(steps - motion.steps)):
            fitted, speed = step(fitted, speed, d, beta)
    return Motion(fitted, speed, steps, 0.0)
