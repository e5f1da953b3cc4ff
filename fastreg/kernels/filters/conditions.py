"""Condition numbers of filters, for a chunk of spectra, without storing the filters.

The lanes hold steps or, if those are few, instances. Extremes over a spectrum need no shuffles.
"""

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, helper, inline, kernel
from ..linalg.arrays import SAFE_SQUARE, fill
from ..linalg.lane_algebra import from_lanes, get, put
from ..simd import (
    LANES,
    Vector,
    any_lane,
    load,
    load_down,
    load_first,
    maximum,
    minimum,
    splat,
    store,
    store_first,
    where,
    zeros,
)
from ..simd.workspace import arena, buffer, padded, take
from ..status import Status, any_is
from .descent import condition, filter_at, rate_of, spread
from .spectra import (
    GAIN,
    POWER,
    ROWS,
    STRIP,
    Descents,
    check_spectra,
    evaluate_strip,
    of_lanes,
    place,
    spacing,
    table_shape,
    tabulate_rates,
)

# Strips between fresh starts from the closed form, which stop rounding errors from adding up.
_RESTART = 64
# Steps of the recursion that cost as much as the closed form does once.
_WALK = 3

Pair = tuple[Vector, Vector]


def condition_workspace(r: int, K: int) -> Array:
    return buffer((ROWS + 2 + STRIP) * (r + 2 * STRIP) + 2 * K * LANES)


@inline
def _extremes(s: Array) -> tuple[int, int]:
    weak = strong = 0
    for i in range(len(s)):
        weak = i if abs(s[i]) < abs(s[weak]) else weak
        strong = i if abs(s[i]) > abs(s[strong]) else strong
    return weak, strong


@kernel
def across_steps(
    chunk: Descents, weak_strong: bool, status: Array, stable_step: Array, out: Array, work: Array
) -> None:
    """Fill out, (count, K)."""
    memory, count, hop = arena(work), len(out), 0.0
    check_spectra(chunk.s, chunk.step_size, chunk.l2, chunk.z0, status, stable_step)
    size = 2 if weak_strong else chunk.s.shape[1]
    table, strip = take(memory, table_shape(size)), take(memory, (size, STRIP))
    later = take(memory, (2, padded(size, work)))
    for i in range(count):
        steps = chunk.steps[row(chunk.steps, i, count)]
        if i == 0 or len(chunk.steps) > 1:
            hop = STRIP * spacing(steps)
        if status[i] == Status.NOT_FINITE:
            fill(out[i], np.nan)
            continue
        if weak_strong:
            for at, j in enumerate(_extremes(chunk.s[row(chunk.s, i, count)])):
                place(table[:, at:], 1, chunk, i, count, slice(j, j + 1))
        else:
            place(table, 1, chunk, i, count, slice(size))
        tabulate_rates(table, size, hop)
        recurs = hop > 0 and status[i] == Status.CONVERGED
        if recurs and size == 2 and not weak_strong:
            _track_pair(table, strip, steps, out[i])
        else:
            _track(table, strip, later, steps, recurs, weak_strong, out[i])


@helper
def _track_pair(table: Array, strip: Array, steps: Array, out: Array) -> None:
    """Two elements stay in registers, and then only division takes time."""
    half, K = zeros(table, 2), len(out)
    powers, gains = (table[POWER, 0], table[POWER, 1]), (table[GAIN, 0], table[GAIN, 1])
    for first in range(0, K, _RESTART * STRIP):
        _evaluate(table, steps[first:], strip)
        early = load(half, strip, (0, 0)), load(half, strip, (1, 0))
        late = load(half, strip, (0, STRIP // 2)), load(half, strip, (1, STRIP // 2))
        for k in range(first, min(first + _RESTART * STRIP, K), STRIP):
            ratios = _two_spreads(_sorted_sizes(early), _sorted_sizes(late))
            if k + STRIP <= K:
                store(ratios[0], out, k)
                store(ratios[1], out, k + STRIP // 2)
            else:
                store_first(ratios[0], out, k, K - k)
                store_first(ratios[1], out, k + STRIP // 2, K - k - STRIP // 2)
            early = powers[0] * early[0] + gains[0], powers[1] * early[1] + gains[1]
            late = powers[0] * late[0] + gains[0], powers[1] * late[1] + gains[1]


@inline
def _sorted_sizes(z: Pair) -> Pair:
    return maximum(abs(z[0]), abs(z[1])), minimum(abs(z[0]), abs(z[1]))


@inline
def _two_spreads(one: Pair, other: Pair) -> Pair:
    """`spread` of each (high, low), with one division unless their products are out of range."""
    product, first, second = one[1] * other[1], one[0] * other[1], other[0] * one[1]
    if any_lane(where(first + second < 1 / SAFE_SQUARE, product, 0) < SAFE_SQUARE):
        return spread(*one), spread(*other)
    inverse = 1 / product
    return maximum(first * inverse, 1), maximum(second * inverse, 1)


@helper
def _evaluate(table: Array, steps: Array, strip: Array) -> None:
    evaluate_strip(table, load_first(zeros(table, 4), steps, 0, len(steps)), strip)


@helper
def _track(
    table: Array,
    strip: Array,
    later: Array,
    steps: Array,
    recurs: bool,
    weak_strong: bool,
    out: Array,
) -> None:
    """`strip` holds z at some steps; the scale and shift in `later` take that to the present."""
    zero, one = zeros(table, 4), zeros(table)
    for turn, k in enumerate(range(0, len(out), STRIP)):
        fresh = not (recurs and turn % _RESTART)
        if fresh:
            _evaluate(table, steps[k:], strip)
        for j in range(0, len(strip), LANES):
            power, gain = load(one, table, (POWER, j)), load(one, table, (GAIN, j))
            store(one + 1 if fresh else power * load(one, later, (0, j)), later, (0, j))
            store(one if fresh else power * load(one, later, (1, j)) + gain, later, (1, j))
        if weak_strong:
            ratio = _present(strip, later, 0) / _present(strip, later, 1)
        else:
            high, low = zero, splat(zero, np.inf)
            for j in range(len(strip)):
                size = abs(_present(strip, later, j))
                high, low = maximum(size, high), minimum(size, low)
            ratio = spread(high, low)
        store_first(ratio, out, k, len(out) - k)


@inline
def _present(strip: Array, later: Array, j: int) -> Vector:
    return later[0, j] * load(zeros(strip, 4), strip, (j, 0)) + later[1, j]


@kernel
def across_instances(
    chunk: Descents, weak_strong: bool, status: Array, stable_step: Array, out: Array, work: Array
) -> None:
    """As `across_steps`, for instances that share their steps. Other blocks have 1 row or all."""
    memory, (count, K) = arena(work), out.shape
    check_spectra(chunk.s, chunk.step_size, chunk.l2, chunk.z0, status, stable_step)
    above, below, steps = take(memory, (K, LANES)), take(memory, (K, LANES)), chunk.steps[0]
    walks, zero = steps[-1] <= _WALK * (K + 1), zeros(work)
    for k in range(1, K):
        walks &= steps[k - 1] <= steps[k]
    for i in range(0, count, LANES):
        a, l2 = of_lanes(zero, chunk.step_size, i), of_lanes(zero, chunk.l2, i)
        least, most = splat(zero, np.inf), zero - 1
        for j in range(chunk.s.shape[1]):
            s = load_down(zero, chunk.s, i, j)
            z = z0 = load_down(zero, chunk.z0, i, j) if chunk.z0.size else zero
            keep, done = 1 - a * (s * s + l2), 0
            if not walks:
                rate = rate_of(s, a, l2)
            for k in range(K):
                while walks and done < steps[k]:
                    z, done = keep * z + a * s, done + 1
                if not walks:
                    z = filter_at(rate, z0, splat(zero, steps[k]))
                if weak_strong:
                    put(above, k, where(abs(s) < least, z, get(above, k)))
                    put(below, k, where(abs(s) > most, z, get(below, k)))
                else:
                    put(above, k, maximum(abs(z), get(above, k)) if j else abs(z))
                    put(below, k, minimum(abs(z), get(below, k)) if j else abs(z))
            least, most = minimum(abs(s), least), maximum(abs(s), most)
        for k in range(K):
            high, low = get(above, k), get(below, k)
            put(above, k, high / low if weak_strong else spread(high, low))
        from_lanes(above, out[i : i + LANES])
    if any_is(status, Status.NOT_FINITE.value):
        for i in range(count):
            if status[i] == Status.NOT_FINITE:
                fill(out[i], np.nan)


@kernel
def from_filters(s: Array, z: Array, weak_strong: bool, out: Array) -> None:
    """From z itself, for when neither steps nor instances can fill the lanes."""
    for i in range(len(out)):
        weak, strong = _extremes(s[row(s, i, len(out))]) if weak_strong else (0, 0)
        for k in range(out.shape[1]):
            out[i, k] = z[i, k, weak] / z[i, k, strong] if weak_strong else condition(z[i, k])
