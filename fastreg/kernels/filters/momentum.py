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
    load_first,
    maximum,
    minimum,
    store,
    store_first,
    transpose_tile,
    zeros,
)
from ..simd.workspace import Arena, arena, buffer, take
from . import heavy_ball, nesterov
from .descent import FARTHEST, SLOWEST, spread
from .heavy_ball import Motion
from .spectra import STRIP, Descents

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


@helper
def _place(
    chunk: Descents,
    betas: Array,
    i: int,
    count: int,
    strips: Strips,
    at: int,
    lane: int,
    part: range,
    down: bool,
) -> None:
    """Put elements of instance i at rest, from strips[at, lane] on: `down` that lane, or across."""
    s, z0 = chunk.s[row(chunk.s, i, count)], chunk.z0[row(chunk.z0, i, count)]
    a, l2 = chunk.step_size[row(chunk.step_size, i, count)], chunk.l2[row(chunk.l2, i, count)]
    beta = betas[row(betas, i, count)]
    for j in part:
        value, start = np.float64(s[j]), z0[j] if len(z0) else 0.0
        decay, place = max(a * (value * value + l2), SLOWEST), (np.uintp(at), np.uintp(lane))
        strips.decay[place], strips.beta[place] = decay, beta
        strips.start[place], strips.way[place] = start, a * value / decay - start
        strips.fitted[place] = strips.speed[place] = 0.0
        at, lane = at + down, lane + (not down)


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
                _place(chunk, betas, i, count, strips, 0, i * r + part.start - first, part, False)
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


@kernel
def conditions_with_momentum(
    chunk: Descents, betas: Array, out: Array, work: Array, control: Array
) -> None:
    """max|z| / min|z|, (count, K), for instances that share their steps and lie side by side."""
    (count, K), memory, zero = out.shape, arena(work), zeros(work, 4)
    r, steps = chunk.s.shape[1], chunk.steps[0]
    strips, tiles = _take_strips(memory, r), take(memory, (2, _DEPTH, STRIP))
    high, low = tiles[0], tiles[1]
    for first in range(0, count, STRIP):
        members, since, later = min(STRIP, count - first), (0.0, 0.0), (0.0, 0.0)
        for lane in range(STRIP):
            _place(
                chunk, betas, first + min(lane, members - 1), count, strips, 0, lane, range(r), True
            )
        for k in range(0, K, _DEPTH):
            depth, since = min(_DEPTH, K - k), later
            consecutive = _consecutive(since[0], steps[k : k + depth])
            for d in range(depth):
                store(zero, high, (d, 0))
                store(zero + np.inf, low, (d, 0))
            for j in range(r):
                reached, t = _trace(
                    strips, j, since, steps[k : k + depth], consecutive, high, low, control
                )
                later = reached, max(later[1], t)  # an element that has settled stops counting
            for d in range(depth):
                store(spread(load(zero, high, (d, 0)), load(zero, low, (d, 0))), high, (d, 0))
            for lane in range(0, members, LANES):
                for d in range(0, depth, LANES):
                    transpose_tile(zeros(work), high[:depth, :members], out[first:, k:], d, lane)
