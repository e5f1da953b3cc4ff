"""One filter, advanced in place inside your own compiled code."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from ..compiler.jit import INLINED, Array, inline, kernel, tiny_kernel
from ..linalg.arrays import fill
from ..proximal.step import ACCELERATED_LIMIT
from ..simd import LANES, load, maximum, splat, store, zeros
from ..simd.workspace import stack
from ..status import Status
from . import nesterov
from .descent import FARTHEST, SLOWEST, filter_at, rate_of, stability
from .heavy_ball import at_rest, leap

# The stable limit of a·(s² + l2) is 2, and this leaves room for squares in float32.
_SURELY_STABLE = 1.999


def _method(momentum: float | str) -> tuple[float, bool]:
    """A heavy ball's β, and whether it is Nesterov's momentum instead."""
    raise TypeError("only compiled code can call this")


@overload(_method, prefer_literal=True, jit_options=INLINED, strict=False)
def _method_by_type(momentum: Any) -> Any:
    if momentum == types.literal("nesterov"):
        return lambda momentum: (0.0, True)
    return (lambda momentum: (momentum, False)) if isinstance(momentum, types.Number) else None


@inline
def _check(
    z: Array, s: Array, steps: float, step_size: float, l2: float, beta: float, move: Array | None
) -> Status:
    """The status of these steps. If it is NOT_FINITE, z becomes NaN."""
    if not (_holds_filter(z, s) and _holds_filter(move, s)):
        return Status.BAD_SHAPE
    peak, usable = 0.0, steps >= 0 and 0 < step_size < np.inf and 0 <= l2 < np.inf and 0 <= beta < 1
    stable = usable
    for i in range(len(z)):  # unlike a maximum, this fills the vector lanes
        stable &= step_size * (l2 + s[i] * s[i]) + 0 * (z[i] + _entry(move, i)) < _SURELY_STABLE
    if stable:
        return Status.CONVERGED
    for i in range(len(z)):
        peak = max(peak, abs(s[i]))
        usable &= (abs(s[i]) < np.inf) & (abs(z[i] + _entry(move, i)) < np.inf)
    if not usable:
        fill(z, np.nan)
    return stability(peak if usable else np.nan, step_size / (1 + beta), l2)[0]


@inline
def _holds_filter(z: Array | None, s: Array) -> bool:
    if z is None:
        return True
    return len(z) == len(s) and z.dtype.type(0.5) == 0.5  # integers cannot


@inline
def _entry(move: Array | None, i: int) -> float:
    return 0.0 if move is None else move[i]


@tiny_kernel
def gd_step(
    z: Array,
    s: Array,
    step_size: float,
    l2: float = 0.0,
    momentum: float = 0.0,
    move: Array | None = None,
) -> Status:
    """Advance the filter z by one step, in place, and return its status.

    Momentum needs `move`, the last change in z, which starts at 0 and is updated too.
    """
    if move is None and momentum != 0:
        return Status.BAD_SHAPE
    status = _check(z, s, 1.0, step_size, l2, momentum, move)
    if status == Status.CONVERGED or status == Status.DIVERGED:
        for i in range(len(z)):
            change = step_size * (s[i] - (l2 + s[i] * s[i]) * z[i])
            if move is not None:
                move[i] = change = change + momentum * move[i]
            z[i] += change
    return status


@kernel
def gd_leap(
    z: Array,
    s: Array,
    steps: float,
    step_size: float,
    l2: float = 0.0,
    momentum: float | str = 0.0,
    move: Array | None = None,
) -> Status:
    """As `gd_step`, by any number of steps at the cost of a few. Without `move`, z is at rest.

    With "nesterov", it takes every step from the first, and no `move`.
    """
    beta, accelerated = _method(momentum)
    if accelerated and move is not None:
        return Status.BAD_SHAPE
    judged = step_size * 2 / ACCELERATED_LIMIT if accelerated else step_size
    status = _check(z, s, steps, judged, l2, beta, move)
    if status == Status.BAD_SHAPE or status == Status.NOT_FINITE:
        return status
    values, ends, moves = (
        stack(LANES, np.float64),
        stack(LANES, np.float64),
        stack(LANES, np.float64),
    )
    zero = zeros(values)
    for first in range(0, len(z), LANES):
        for lane in range(LANES):
            i = min(first + lane, len(z) - 1)
            values[lane], ends[lane], moves[lane] = s[i], z[i], _entry(move, i)
        rate, start, last = (
            rate_of(load(zero, values, 0), step_size, l2),
            load(zero, ends, 0),
            load(zero, moves, 0),
        )
        if accelerated:
            decay, last_step = maximum(rate.decay, SLOWEST), min(float(steps), FARTHEST)
            fitted = nesterov.advance(at_rest(zero), decay, last_step, values[:0]).fitted
            way = step_size * load(zero, values, 0) / decay - start
            store(start + way * fitted, ends, 0)
        elif move is None and beta == 0:
            store(filter_at(rate, start, splat(zero, steps)), ends, 0)
        else:
            fitted, speed = leap(min(float(steps), FARTHEST), rate.decay, zero + beta)
            way, drag = rate.limit - start, beta - 1 + rate.decay
            store(start + way * fitted + beta * speed * last, ends, 0)
            store(way * rate.decay * speed + (1 - fitted + drag * speed) * last, moves, 0)
        for lane in range(min(LANES, len(z) - first)):
            z[first + lane] = ends[lane]
            if move is not None:
                move[first + lane] = moves[lane]
    return status
