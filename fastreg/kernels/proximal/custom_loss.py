"""Proximal gradient descent on a loss of the user's own."""

from typing import Any

import numpy as np

from ..compiler.jit import Array, Compiled, higher_order
from ..prox import momentum, shrink
from ..status import Status


@higher_order
def prox_gradient(
    grad: Compiled,
    args: tuple[Any, ...],
    w: Array,
    l1: float,
    lipschitz: float,
    steps: int,
    accelerate: bool = False,
    positive: bool = False,
    work: Array | None = None,
) -> Status:
    """Take `steps` ISTA or FISTA steps on f(w) + l1·‖w‖₁ from w, in place.

    f is convex, and `grad(w, out, *args)` is an `@njit` function that writes its gradient, which
    must be `lipschitz`-Lipschitz. `work` is a (2, len(w)) array of w's dtype, allocated here if
    not given. Returns DIVERGED if w ends up not finite. Beck and Teboulle (2009).
    """
    p = len(w)
    scratch = np.empty((2, p), w.dtype) if work is None else work
    if len(scratch) < 2 or scratch.shape[1] < p:
        return Status.BAD_SHAPE
    if not (0 <= l1 < np.inf and 0 < lipschitz < np.inf):
        w[:] = np.nan
        return Status.NOT_FINITE
    point, gradient = scratch[0, :p], scratch[1, :p]
    for j in range(p):
        point[j] = w[j]
    step, t, repeat = 1 / lipschitz, 1.0, 0.0
    low = -np.inf if positive else -step * l1
    for _ in range(steps):
        grad(point, gradient, *args)
        if accelerate:
            t, repeat = momentum(t)
        for j in range(p):
            previous, ahead = w[j], point[j] - step * gradient[j]
            w[j] = shrink(ahead, low, step * l1)
            point[j] = w[j] + repeat * (w[j] - previous)
    for j in range(p):
        if not np.isfinite(w[j]):
            return Status.DIVERGED
    return Status.CONVERGED
