"""Proximal gradient descent on any smooth function that the user gives by its gradient."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..compiler.jit import Array, Compiled, higher_order, inline
from ..penalties import L1
from ..penalties.base import Column
from ..simd.borrowing import borrowed
from ..simd.entries import has_entries, one_or_each
from ..status import Status
from .step import momentum, proximal_step

_L1 = L1()
# Watching a step costs more than taking it. Without `tol`, the first few and the last two are
# watched, and two of each period, since gradients that disprove `lipschitz` go on doing so.
_WATCHED, _PERIOD = 8, 32


class Pace(NamedTuple):
    """What one step does to every coefficient."""

    step_size: float
    repeated: float  # the share of the last move that the present point repeats
    repeat: float  # and that the next point is to repeat
    positive: bool


@inline
def _step(
    w: float, move: float, gradient: float, l1: float, pace: Pace
) -> tuple[float, float, float]:
    """The next iterate, the move to it, and the point of the next gradient."""
    step_size, repeated, repeat, positive = pace
    new = proximal_step(_L1, w, gradient, step_size, 0.0, Column(l1, 0.0, 0.0, np.inf, positive))
    moved = new - (w - repeated * move)
    return new, moved, new + repeat * moved


@higher_order
def prox_gradient(
    grad: Compiled,
    args: tuple[Any, ...],
    w: Array,
    l1: float | Array,
    lipschitz: float,
    steps: int,
    accelerate: bool = False,
    positive: bool = False,
    work: Array | None = None,
    tol: float | None = None,
) -> Status:
    """Take `steps` ISTA or FISTA steps on f(w) + Σ l1ⱼ·|wⱼ| from w, in place.

    f is convex, and `grad(w, out, *args)` is an `@njit` function that writes its gradient, which
    must be `lipschitz`-Lipschitz. If the gradients prove that it is not, the status is DIVERGED.
    `l1` is a number or has one for each coefficient. `work` is a (2, len(w)) array of w's dtype,
    allocated here if not given.

    With `tol`, it stops once lipschitz·‖step‖ is at most `tol` times the longest gradient so far,
    or the step is mere rounding. If the steps run out first, the status is MAX_ITER.
    """
    p, eps = len(w), np.finfo(w.dtype).eps
    scratch = np.empty((2, p), w.dtype) if work is None else work
    fits = len(scratch) >= 2 and scratch.shape[1] >= p and scratch.itemsize == w.itemsize
    if not (fits and has_entries(l1, p)):
        return Status.BAD_SHAPE
    valid = 0 < lipschitz < np.inf and (True if tol is None else tol >= 0)
    for j in range(p):
        valid &= 0 <= one_or_each(l1, j) < np.inf
    if not valid:
        w[:] = np.nan
        return Status.NOT_FINITE

    # On the way, w is the point of the next gradient: the iterate plus `repeat` times its `move`.
    move, gradient = scratch[0, :p], scratch[1, :p]
    move[:] = 0
    arguments = borrowed((w, gradient, *args))
    t, repeat, met, too_small = 1.0, 0.0, False, False
    steepest = old_slope = travelled = move_length = 0.0
    for k in range(steps):
        grad(*arguments)
        last, repeated = met or k == steps - 1, repeat
        if accelerate:
            t, repeat = (t, 0.0) if last else momentum(t)
        pace = Pace(1 / lipschitz, repeated, repeat, positive)
        if tol is None and _WATCHED <= k < steps - 2 and k % _PERIOD > 1:
            for j in range(p):
                _, move[j], w[j] = _step(w[j], move[j], gradient[j], one_or_each(l1, j), pace)
            move_length = np.inf  # the next gradient has none to be compared with
            continue
        slope = next_slope = 0.0  # along the last move, and along this one
        gradient_squares = step_squares = move_squares = travel_squares = squares = 0.0
        for j in range(p):
            new, moved, point = _step(w[j], move[j], gradient[j], one_or_each(l1, j), pace)
            slope, next_slope = slope + gradient[j] * move[j], next_slope + gradient[j] * moved
            gradient_squares += gradient[j] ** 2
            step_squares += (new - w[j]) ** 2
            travel_squares += (point - w[j]) ** 2
            move_squares, squares = move_squares + moved**2, squares + new**2
            w[j], move[j] = point, moved
        steepest = max(steepest, math.sqrt(gradient_squares))
        # The rounding of the user's gradient is unknown, so half its digits are doubted.
        doubt = math.sqrt(eps) * (steepest + lipschitz * math.sqrt(squares))
        too_small |= abs(slope - old_slope) > (lipschitz * travelled + doubt) * move_length
        old_slope, travelled = next_slope, math.sqrt(travel_squares)
        move_length = math.sqrt(move_squares)
        if not squares < np.inf:
            return Status.DIVERGED
        if tol is not None:
            met |= math.sqrt(step_squares) <= tol * steepest / lipschitz + eps * math.sqrt(squares)
        if last:
            break
    if too_small:
        return Status.DIVERGED
    return Status.CONVERGED if met or tol is None else Status.MAX_ITER
