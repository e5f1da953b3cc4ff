"""Nesterov's momentum, as in FISTA: a heavy ball whose β is (1 − d) times a share that grows to 1.

It has no closed form, so every step is taken until nothing moves.
"""

import numpy as np

from ..chunks import interrupted
from ..compiler.jit import Array, inline
from ..proximal.step import ACCELERATED_LIMIT, momentum
from ..simd import Vector, any_lane, where
from .descent import FARTHEST, SLOWEST
from .heavy_ball import Motion, step

# Steps between looks at the stop flag, and at whether anything still moves.
_BURST = 1024
_SETTLED = 1e-15


@inline
def advance(motion: Motion, d: Vector, steps: float, control: Array) -> Motion:
    """On to a later step."""
    fitted, speed, done, t = motion
    if steps >= FARTHEST:  # the limit, or no end of growth
        fitted, done = (
            where(d > SLOWEST, where(d > ACCELERATED_LIMIT, np.inf, d / d), fitted),
            steps,
        )
    while done < steps:
        burst = min(steps - done, _BURST)
        for _ in range(int(burst)):
            t, share = momentum(t)
            fitted, speed = step(fitted, speed, d, share * (1 - d))
        done += burst
        if burst == _BURST:
            left = where(d > SLOWEST, abs(1 - fitted) + abs(d * speed), 0)
            if interrupted(control) or not any_lane(left > _SETTLED):
                break
    return Motion(fitted, speed, steps, t)
