"""Where to stop descent with momentum, or conjugate gradients, found by taking their steps.

Their scores oscillate, or depend on y in no simple way, so no grid of steps could be trusted. Time
is counted in plain steps that act alike, which is how plain descent's `stopping` can bound them.
"""

from typing import NamedTuple

import numpy as np

from ..chunks import interrupted, row
from ..compiler.jit import Array, helper, inline, kernel
from ..least_squares import conjugate_gradient as krylov
from ..least_squares.conjugate_gradient import Krylov, Progress
from ..linalg.arrays import EPS, copy, dot, fill
from ..linalg.products import matvec
from ..simd import LANES, iota, largest, load, load_first, maximum, store, total, where, zeros
from ..simd.workspace import arena, buffer, padded, take
from ..status import Status
from .descent import spread
from .heavy_ball import Motion
from .horizon import weakest
from .momentum import advance
from .stopping import DISCREPANCY, GCV, GIVEN, HOLDOUT, Rule, Runs, rule_of

#: In the place of β.
CONJUGATE = -2.0
# A search ends this many times later than both its own best step and that of plain descent.
_PATIENCE, _LEAST_STEPS = 8, 32
# By this step a heavy ball has ceased to oscillate, and goes on in strides of this share.
_SMOOTH, _STRIDE = 4096, 1 / 128
_SETTLED = 1e-12
# An element that decays so slowly measures time.
_CLOCK = 1e-100


class Limits(NamedTuple):
    """In time, but for `wanted`: blocks of a chunk, or their rows for one instance."""

    first: Array
    last: Array
    plain: Array  # where plain descent stops
    wanted: Array  # the steps that the rule GIVEN takes, if that is between `first` and `last`


class Walker(NamedTuple):
    s: Array
    c: Array
    fitted: Array  # the share of each coordinate
    speed: Array
    spare: Array
    cg: Krylov


class Moment(NamedTuple):
    steps: float
    time: float
    moving: bool
    t: float  # for Nesterov's momentum
    progress: Progress  # for conjugate gradients


def stepwise_workspace(r: int) -> Array:
    return buffer((r + 16) * (r + 2 * LANES))


@kernel
def stepwise_chunk(
    runs: Runs, rules: Rule, limits: Limits, betas: Array, out: tuple, work: Array, control: Array
) -> None:
    """Stop the instances whose status is not yet a failure. `z` gets the filter there."""
    steps, times, z, status = out
    (count, r), memory = z.shape, arena(work)
    rows, cg = (
        take(memory, (3, padded(r + 1, work))),
        krylov.take_krylov(memory, r, r, runs.max_steps),
    )
    for i in range(count):
        s, at = runs.s[row(runs.s, i, count)], row(runs.outside, i, count)
        steps[i], times[i] = 0, 0.0
        if status[i] == Status.NOT_FINITE or status[i] == Status.DIVERGED:
            fill(z[i], np.nan)
            continue
        walker = Walker(s, runs.coordinates[at], rows[0], rows[1], rows[2], cg)
        own = Limits(limits.first[i], limits.last[i], limits.plain[i], limits.wanted[i])
        method = betas[row(betas, i, count)], runs.step_size[i]
        rule = rule_of(rules, i, count)
        steps[i], times[i], met = _search(
            walker, method, rule, own, runs.outside[at], runs.max_steps, z[i], control
        )
        if not met:
            status[i] = Status.RULE_NOT_MET


@helper
def _search(
    walker: Walker,
    method: tuple[float, float],
    rule: Rule,
    limits: Limits,
    outside: float,
    max_steps: float,
    z: Array,
    control: Array,
) -> tuple[float, float, bool]:
    """The best step, its time and whether it meets the rule. `z` gets its filter."""
    now, first_met = _start(walker, method[0]), rule.kind == DISCREPANCY or rule.kind == GIVEN
    best, least, stride, finest, closest = now, np.inf, 1.0, np.inf, np.inf
    # A heavy ball overshoots for about 1 / (1 − β) steps, and its best fit may come after them.
    swinging = _PATIENCE / (1 - method[0]) if method[0] > 0 else 0.0
    # A horizon that admits the weakest direction guards nothing, but could cut those steps short.
    admits_all = limits.last * method[1] * walker.s[weakest(walker.s)] ** 2 >= 1
    horizon = np.inf if swinging and admits_all else limits.last
    while not interrupted(control):
        value = _value(walker, rule, limits, outside, now)
        if first_met and value == 0 and stride > 1:  # go back, and on in shorter strides
            finest = np.ceil(stride / _PATIENCE)
            now, stride = _on(walker, method, _start(walker, method[0]), best.steps, control), 1.0
            continue
        # On all rows it swings in another phase than on those that chose the step.
        swung_out = False
        if rule.kind == GIVEN and swinging and now.steps < _SMOOTH:
            misfit = _unfitted(walker)[0]
            swung_out, closest = misfit > closest, min(misfit, closest)
        if (value < least or first_met or least == np.inf) and not swung_out:
            best, least = now, value
            copy(walker.fitted[: len(z)], z)
        spent = (
            now.steps > _PATIENCE * best.steps + _LEAST_STEPS + swinging
            and now.time > _PATIENCE * limits.plain
        )
        if (first_met and value == 0) or spent or now.steps >= max_steps or not now.moving:
            break
        if method[0] >= 0 and now.steps >= _SMOOTH:
            stride = min(np.floor(_STRIDE * now.steps), finest, max_steps - now.steps)
        now = _on(walker, method, now, now.steps + stride, control)
        if now.time > horizon:
            break
    for j in range(len(z)):
        z[j] = z[j] / walker.s[j] if walker.s[j] else 0.0
    if first_met:
        return best.steps, best.time, least == 0 or rule.kind == GIVEN
    return best.steps, best.time, least < np.inf and not (best.steps == max_steps and best.moving)


@inline
def _start(walker: Walker, beta: float) -> Moment:
    fill(walker.fitted, 0.0)
    fill(walker.speed, 0.0)
    if beta != CONJUGATE:
        return Moment(0.0, 0.0, walker.s[0] > 0, 0.0, Progress(0, 0.0, 0.0, 0.0))
    for j in range(len(walker.s)):
        walker.cg.noise[j] = 16 * EPS * walker.s[j]
    progress = krylov.start(walker.cg, walker.s, walker.c)
    return Moment(0.0, 0.0, progress.length > 0, 0.0, progress)


@helper
def _on(
    walker: Walker, method: tuple[float, float], now: Moment, steps: float, control: Array
) -> Moment:
    (beta, step_size), r, zero = method, len(walker.s), zeros(walker.fitted)
    if beta == CONJUGATE:
        progress = krylov.step(walker.cg, walker.s, 0.0, now.progress)
        for j in range(0, r, LANES):
            s, c = load_first(zero, walker.s, j, r - j), load_first(zero, walker.c, j, r - j)
            store(where(c == 0, 0, s * load(zero, walker.cg.coef, j) / c), walker.fitted, j)
        return Moment(steps, progress.time / step_size, progress.length > 0, 0.0, progress)
    left, t = zero, now.t
    for j in range(0, r + 1, LANES):
        s = load_first(zero, walker.s, j, r - j)
        d = where(iota(zero) == r - j, _CLOCK, step_size * s * s)
        motion = Motion(load(zero, walker.fitted, j), load(zero, walker.speed, j), now.steps, now.t)
        fitted, speed, _, t = advance(motion, d, zero + beta, steps, beta, control)
        store(fitted, walker.fitted, j)
        store(speed, walker.speed, j)
        left = maximum(where(s > 0, abs(1 - fitted) + abs(d * speed), 0), left)
    return Moment(steps, walker.fitted[r] / _CLOCK, largest(left) > _SETTLED, t, now.progress)


@inline
def _unfitted(walker: Walker) -> tuple[float, float]:
    """The residual's squares and its degrees of freedom, in X's span. `spare` gets the fit."""
    r, zero = len(walker.s), zeros(walker.fitted)
    squares = free = zero
    for j in range(0, r, LANES):
        c, fitted = load_first(zero, walker.c, j, r - j), load(zero, walker.fitted, j)
        unfitted = where(load_first(zero, walker.s, j, r - j) > 0, 1 - fitted, 0)
        squares, free = squares + (c * unfitted) * (c * unfitted), free + unfitted
        store(c * fitted, walker.spare, j)
    return total(squares), total(free)


@inline
def _value(walker: Walker, rule: Rule, limits: Limits, outside: float, now: Moment) -> float:
    """The lower the better. A rule that takes the first step to meet it gives 0 or 1."""
    if rule.kind == GIVEN:
        return 0.0 if now.steps >= limits.wanted and now.time >= limits.first else 1.0
    r, (squares, free) = len(walker.s), _unfitted(walker)
    if rule.kind == HOLDOUT:
        matvec(rule.curvature, walker.spare, walker.cg.image)
        return dot(walker.spare[:r], walker.cg.image) - 2 * dot(rule.slope, walker.spare)
    residual = outside + squares
    if rule.kind == GCV:
        freedom = rule.allowance + free
        return residual / (freedom * freedom) if freedom >= 1 else np.inf
    return 0.0 if residual <= rule.allowance else 1.0


@kernel
def apply_filters(
    s: Array, coordinates: Array, weak_strong: bool, z: Array, conditions: Array
) -> None:
    """Find each filter's condition number over the values of s above 0, and then apply it."""
    for i in range(len(z)):
        last, high, low = weakest(s[row(s, i, len(z))]), 0.0, np.inf
        for j in range(last + 1):
            high, low = max(high, abs(z[i, j])), min(low, abs(z[i, j]))
        conditions[i] = z[i, last] / z[i, 0] if weak_strong else spread(high, low)
        for j in range(z.shape[1]):
            z[i, j] *= coordinates[row(coordinates, i, len(z)), j]
