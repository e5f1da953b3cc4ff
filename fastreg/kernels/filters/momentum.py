"""Filters with momentum and their condition numbers, for a chunk of spectra at rising steps.

A filter with momentum is a function that advances a `Motion`. Here and in `stepwise`, all else
follows from `advance`.
"""

from typing import NamedTuple

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, helper, inline, kernel
from ..simd import (
    LANES,
    Vector,
    load,
    load_down,
    load_first,
    maximum,
    minimum,
    splat,
    store,
    store_first,
    transpose_tile,
    zeros,
)
from ..simd.workspace import Arena, arena, buffer, take
from . import heavy_ball, nesterov
from .descent import FARTHEST, SLOWEST, spread
from .heavy_ball import Motion
from .spectra import STRIP, Descents, of_lanes

#: In the place of β.
NESTEROV = -1.0
# Steps at a time: few enough that a strip's values stay in the first-level cache.
_DEPTH = 32


class Strips(NamedTuple):
    """Elements of filters side by side, a strip in each row. z is start + way·fitted."""

    decay: Array
    beta: Array
    start: Array
    way: Array
    # Where they have got to.
    fitted: Array
    speed: Array


@inline
def advance(
    motion: Motion, d: Vector, beta: Vector, steps: float, kind: float, control: Array
) -> Motion:
    """`kind` is any one lane of `beta`."""
    if kind == NESTEROV:
        return nesterov.advance(motion, d, min(steps, FARTHEST), control)
    return heavy_ball.advance(motion, d, beta, min(steps, FARTHEST))


def momentum_workspace(r: int) -> Array:
    return buffer((6 * r + 2 * _DEPTH + 3) * STRIP)


@inline
def _take_strips(memory: Arena, count: int) -> Strips:
    rows = take(memory, (6, count, STRIP))
    return Strips(rows[0], rows[1], rows[2], rows[3], rows[4], rows[5])


@inline
def _place(
    strips: Strips,
    at: int,
    lane: int,
    s: Vector,
    z0: Vector,
    step_size: Vector,
    l2: Vector,
    beta: Vector,
) -> None:
    """Put a register of elements at rest."""
    place = at, lane
    decay, room = maximum(step_size * (s * s + l2), SLOWEST), STRIP - lane
    store_first(decay, strips.decay, place, room)
    store_first(splat(s, 0.0) + beta, strips.beta, place, room)
    store_first(z0, strips.start, place, room)
    store_first(step_size * s / decay - z0, strips.way, place, room)
    store_first(splat(s, 0.0), strips.fitted, place, room)
    store_first(splat(s, 0.0), strips.speed, place, room)


@helper
def _place_along(
    chunk: Descents, betas: Array, i: int, count: int, strips: Strips, lane: int, part: range
) -> None:
    """Elements of instance i, from a lane on. It spills past its end, so place them in order."""
    s, z0 = chunk.s[row(chunk.s, i, count)], chunk.z0[row(chunk.z0, i, count)]
    a, l2 = chunk.step_size[row(chunk.step_size, i, count)], chunk.l2[row(chunk.l2, i, count)]
    zero, beta = zeros(strips.decay), betas[row(betas, i, count)]
    for j in range(part.start, part.stop, LANES):
        values, start = load_first(zero, s, j, part.stop - j), load_first(zero, z0, j, len(z0) - j)
        _place(strips, 0, lane + j - part.start, values, start, a, l2, beta)


@inline
def _place_across(chunk: Descents, betas: Array, first: int, strips: Strips) -> None:
    """Element j of a strip of instances goes in row j."""
    zero = zeros(strips.decay)
    for lane in range(0, STRIP, LANES):
        i = first + lane
        a, l2 = of_lanes(zero, chunk.step_size, i), of_lanes(zero, chunk.l2, i)
        for j in range(len(strips.decay)):
            z0 = load_down(zero, chunk.z0, i, j) if chunk.z0.size else zero
            s = load_down(zero, chunk.s, i, j)
            _place(strips, j, lane, s, z0, a, l2, of_lanes(zero, betas, i))


@inline
def _record(value: Vector, k: int, z: Array, low: Array | None) -> None:
    if low is None:
        store(value, z, (k, 0))
    else:
        store(maximum(abs(value), load(value, z, (k, 0))), z, (k, 0))
        store(minimum(abs(value), load(value, low, (k, 0))), low, (k, 0))


@inline
def _consecutive(last: float, steps: Array) -> bool:
    follows = True
    for k in range(len(steps)):
        follows &= steps[k] - last == k + 1
    return follows


@helper
def _trace(
    strips: Strips,
    at: int,
    since: tuple[float, float],
    steps: Array,
    consecutive: bool,
    z: Array,
    low: Array | None,
    control: Array,
) -> tuple[float, float]:
    """Fill z, (steps, STRIP), for one strip. Returns `since`: the last step, and its t.

    Given `low`, that and z instead keep the least and the greatest sizes so far.
    """
    zero = zeros(z, 4)
    d, beta = load(zero, strips.decay, (at, 0)), load(zero, strips.beta, (at, 0))
    start, way = load(zero, strips.start, (at, 0)), load(zero, strips.way, (at, 0))
    motion = Motion(load(zero, strips.fitted, (at, 0)), load(zero, strips.speed, (at, 0)), *since)
    kind = strips.beta[at, 0]
    if consecutive and kind != NESTEROV:
        fitted, speed = motion.fitted, motion.speed
        for k in range(len(steps)):
            fitted, speed = heavy_ball.step(fitted, speed, d, beta)
            _record(start + way * fitted, k, z, low)
        motion = Motion(fitted, speed, steps[-1], 0.0)
    else:
        for k in range(len(steps)):
            motion = advance(motion, d, beta, steps[k], kind, control)
            _record(start + way * motion.fitted, k, z, low)
    store(motion.fitted, strips.fitted, (at, 0))
    store(motion.speed, strips.speed, (at, 0))
    return motion.steps, motion.t


@kernel
def filters_with_momentum(
    chunk: Descents, betas: Array, z: Array, work: Array, control: Array
) -> None:
    """Fill z, (count, K, r).

    A strip holds consecutive elements of the instances that share their steps.
    """
    (count, K, r), memory = z.shape, arena(work)
    strips, tile, zero = _take_strips(memory, 1), take(memory, (_DEPTH, STRIP)), zeros(work)
    size = count // len(chunk.steps) * r
    for group, steps in enumerate(chunk.steps):
        for first in range(group * size, (group + 1) * size, STRIP):
            end, since = min(first + STRIP, (group + 1) * size), (0.0, 0.0)
            members = range(first // r, (end - 1) // r + 1)
            store(zeros(work, 4), strips.decay, (0, 0))  # lanes without an element stay still
            for i in members:
                part = range(max(first - i * r, 0), min(end - i * r, r))
                _place_along(chunk, betas, i, count, strips, i * r + part.start - first, part)
            for k in range(0, K, _DEPTH):
                some = steps[k : k + _DEPTH]
                since = _trace(
                    strips, 0, since, some, _consecutive(since[0], some), tile, None, control
                )
                for i in members:
                    stop = min(end - i * r, r)
                    for j in range(max(first - i * r, 0), stop, LANES):
                        for d in range(min(_DEPTH, K - k)):
                            values = load_first(zero, tile, (d, i * r + j - first), stop - j)
                            store_first(values, z, (i, k + d, j), stop - j)


@helper
def _track_two(strips: Strips, one: int, other: int, high: Array, low: Array) -> None:
    """As `_trace` for a heavy ball at every step. Stores bound that, so two strips share them."""
    zero = zeros(high, 4)
    beta, a, b = load(zero, strips.beta, (one, 0)), (one, 0), (other, 0)
    first = load(zero, strips.fitted, a), load(zero, strips.speed, a)
    second = load(zero, strips.fitted, b), load(zero, strips.speed, b)
    for k in range(len(high)):
        first = heavy_ball.step(*first, load(zero, strips.decay, a), beta)
        second = heavy_ball.step(*second, load(zero, strips.decay, b), beta)
        x = abs(load(zero, strips.start, a) + load(zero, strips.way, a) * first[0])
        y = abs(load(zero, strips.start, b) + load(zero, strips.way, b) * second[0])
        store(maximum(x, maximum(y, load(zero, high, (k, 0)))), high, (k, 0))
        store(minimum(x, minimum(y, load(zero, low, (k, 0)))), low, (k, 0))
    for place, (fitted, speed) in (a, first), (b, second):
        store(fitted, strips.fitted, place)
        store(speed, strips.speed, place)


@kernel
def conditions_with_momentum(
    chunk: Descents, betas: Array, out: Array, work: Array, control: Array
) -> None:
    """max|z| / min|z|, (count, K), for instances that share their steps and lie side by side.

    Other blocks have 1 row or all.
    """
    (count, K), memory, zero = out.shape, arena(work), zeros(work, 4)
    r, steps = chunk.s.shape[1], chunk.steps[0]
    strips, tiles = _take_strips(memory, r), take(memory, (2, _DEPTH, STRIP))
    for first in range(0, count, STRIP):
        members, later = min(STRIP, count - first), (0.0, 0.0)
        _place_across(chunk, betas, first, strips)
        for k in range(0, K, _DEPTH):
            some, since = steps[k : k + _DEPTH], later
            high, low = tiles[0, : len(some)], tiles[1, : len(some)]
            for d in range(len(some)):
                store(zero, high, (d, 0))
                store(zero + np.inf, low, (d, 0))
            if betas[0] != NESTEROV and _consecutive(since[0], some):
                for j in range(0, r, 2):
                    _track_two(strips, j, min(j + 1, r - 1), high, low)
                later = some[-1], 0.0
            else:
                for j in range(r):
                    reached, t = _trace(strips, j, since, some, False, high, low, control)
                    later = reached, max(later[1], t)  # an element that has settled stops counting
            for d in range(len(some)):
                store(spread(load(zero, high, (d, 0)), load(zero, low, (d, 0))), high, (d, 0))
            for lane in range(0, members, LANES):
                for d in range(0, len(some), LANES):
                    transpose_tile(zeros(work), high[:, :members], out[first:, k:], d, lane)
