"""Filters and their condition numbers at many steps, for a chunk of spectra.

Steps go in blocks that fill the vector lanes. Where they are evenly spaced, each block follows
from the last by the recursion, at one multiply-add an element; otherwise by the closed form.
"""

import numpy as np

from ..base.chunks import row
from ..base.jit import Array, helper, inline, kernel
from ..base.simd import (
    LANES,
    Vector,
    bits,
    lanes,
    load,
    load_first,
    maximum,
    minimum,
    splat,
    store,
    store_first,
    zeros,
)
from ..base.status import Status
from ..base.workspace import arena, padded, shaped, take
from ..linalg.arrays import fill
from .filters import Rate, condition, filter_at, leap, rate_of, ridge_factor, spread, stability

# Blocks between fresh starts from the closed form, which stop rounding errors from adding up.
_RESTART, _RUN = 64, 32
# Uneven steps do work on every element of a block, so they repay a longer one with less padding.
_BLOCK, _LONG_BLOCK = 64, 256
# Neither this nor its inverse is near the end of float32's range.
_SAFE_SQUARE = 1e30
# Rows of the scratch table.
_S, _STEP_SIZE, _L2, _Z0, _STEPS, _DECAY, _LOG, _LIMIT, _POWER, _GAIN, _Z = range(11)
_SCALE, _SHIFT, _ROWS = range(11, 14)


def filter_workspace(r: int) -> Array:
    """Scratch for `filter_chunk` or `condition_chunk`."""
    return np.empty((_ROWS + 4 * LANES) * (r + _LONG_BLOCK + 6 * LANES))


@helper
def _spacing(steps: Array) -> float:
    """The common difference of rising, evenly spaced steps, or else 0."""
    gap = steps[1] - steps[0] if len(steps) > 2 else 0.0
    uneven = 0
    for k in range(2, len(steps)):
        uneven += steps[k] - steps[k - 1] != gap
    return 0.0 if uneven else max(gap, 0.0)


@helper
def _tabulate_rates(table: Array, size: int, hop: float) -> None:
    """Fill in the rates, and the recursion that advances by `hop` steps."""
    zero = zeros(table)
    for i in range(0, size, LANES):
        step_size, l2 = load(zero, table, (_STEP_SIZE, i)), load(zero, table, (_L2, i))
        rate = rate_of(load(zero, table, (_S, i)), step_size, l2)
        store(rate.decay, table, (_DECAY, i))
        store(rate.log, table, (_LOG, i))
        store(rate.limit, table, (_LIMIT, i))
        if hop:
            power, gain = leap(rate, splat(zero, hop))
            store(power, table, (_POWER, i))
            store(gain, table, (_GAIN, i))


@inline
def _place(table: Array, at: int, s: Array, z0: Array, step_size: float, l2: float) -> None:
    """Copy one instance into the table. It spills past its end, so place them in order."""
    zero = zeros(table)
    for i in range(0, len(s), LANES):
        store(load_first(zero, s, i, len(s) - i), table, (_S, at + i))
        store(load_first(zero, z0, i, len(z0) - i), table, (_Z0, at + i))
        store(splat(zero, step_size), table, (_STEP_SIZE, at + i))
        store(splat(zero, l2), table, (_L2, at + i))


@inline
def _place_steps(table: Array, at: int, steps: Array, r: int) -> None:
    """Each step r times over. This spills too."""
    zero = zeros(table)
    if r == 1:
        for d in range(0, len(steps), LANES):
            store(load_first(zero, steps, d, len(steps) - d), table, (_STEPS, at + d))
        return
    for d in range(len(steps)):
        for j in range(0, r, LANES):
            store(splat(zero, steps[d]), table, (_STEPS, at + d * r + j))


@kernel
def check_spectra(
    s: Array, step_size: Array, l2: Array, z0: Array, status: Array, stable_step: Array
) -> None:
    count = len(status)
    for i in range(count):
        status[i], stable_step[i] = stability(
            s[row(s, i, count)],
            z0[row(z0, i, count)],
            step_size[row(step_size, i, count)],
            l2[row(l2, i, count)],
        )


@kernel
def filter_chunk(
    s: Array,
    steps: Array,
    step_size: Array,
    l2: Array,
    z0: Array,
    status: Array,
    z: Array,
    work: Array,
) -> None:
    """A block is a run of z's memory: several steps of one instance, or several instances."""
    count, K, r = z.shape
    uneven = K * r >= 4 * _LONG_BLOCK and len(steps) == 1 and not _spacing(steps[0])
    block = _LONG_BLOCK if uneven else _BLOCK
    depth, group = min(K, max(1, block // r)), max(1, block // (K * r))
    table = take(arena(work), (_ROWS, padded(max(r, block), work) + 4 * LANES))
    out, hop = shaped(z, (z.size,)), 0.0
    for first in range(0, count, group):
        members = range(first, min(first + group, count))
        if depth < K and (first == 0 or len(steps) > 1):
            hop = depth * _spacing(steps[row(steps, first, count)])
        for i in members:
            for d in range(depth):
                a, penalty = step_size[row(step_size, i, count)], l2[row(l2, i, count)]
                at = ((i - first) * depth + d) * r
                _place(table, at, s[row(s, i, count)], z0[row(z0, i, count)], a, penalty)
        _tabulate_rates(table, len(members) * depth * r, hop)
        span = depth * (_RUN if hop and status[first] == Status.CONVERGED else 1)
        for k in range(0, K, span):
            for i in members:
                wanted, at = steps[row(steps, i, count), k : k + depth], (i - first) * depth * r
                _place_steps(table, at, wanted, r)
            start, size = (first * K + k) * r, len(members) * min(depth, K - k) * r
            _evaluate(table, out[start : start + size])
            if span > depth:
                _recur(table, size, out[start + size : start + min(span, K - k) * r])
        for i in members:
            if status[i] == Status.NOT_FINITE:
                fill(out[i * K * r : (i + 1) * K * r], np.nan)


@inline
def _recur(table: Array, size: int, out: Array) -> None:
    """Fill `out` with the blocks that follow the one just evaluated."""
    zero = zeros(table, 4)
    for i in range(0, size, lanes(zero)):
        power, gain = load(zero, table, (_POWER, i)), load(zero, table, (_GAIN, i))
        z = load(zero, table, (_Z, i))
        for at in range(i, len(out), size):
            z = power * z + gain
            store_first(z, out, at, min(size - i, len(out) - at))


@helper
def _evaluate(table: Array, out: Array) -> None:
    zero = zeros(table, 4)  # four chains of dependent operations at a time
    for i in range(0, len(out), lanes(zero)):
        decay, log = load(zero, table, (_DECAY, i)), load(zero, table, (_LOG, i))
        rate = Rate(decay, log, load(zero, table, (_LIMIT, i)))
        z = filter_at(rate, load(zero, table, (_Z0, i)), load(zero, table, (_STEPS, i)))
        store(z, table, (_Z, i))
        store_first(z, out, i, len(out) - i)


@inline
def _extremes(s: Array) -> tuple[int, int]:
    weak = strong = 0
    for i in range(len(s)):
        weak = i if abs(s[i]) < abs(s[weak]) else weak
        strong = i if abs(s[i]) > abs(s[strong]) else strong
    return weak, strong


@kernel
def condition_chunk(
    s: Array,
    steps: Array,
    step_size: Array,
    l2: Array,
    z0: Array,
    weak_strong: bool,
    status: Array,
    out: Array,
    work: Array,
) -> None:
    """Here the lanes hold steps, so that extremes over the spectrum need no shuffles."""
    count, r = len(out), s.shape[1]
    scratch, hop = arena(work), 0.0
    table = take(scratch, (_ROWS, padded(r, work) + 2 * LANES))
    state = take(scratch, (r + 1, 4 * LANES))
    for i in range(count):
        if i == 0 or len(steps) > 1:
            hop = 4 * LANES * _spacing(steps[row(steps, i, count)])
        if status[i] == Status.NOT_FINITE:
            fill(out[i], np.nan)
            continue
        values, starts = s[row(s, i, count)], z0[row(z0, i, count)]
        a, penalty = step_size[row(step_size, i, count)], l2[row(l2, i, count)]
        if weak_strong:
            for at, j in enumerate(_extremes(values)):
                _place(table, at, values[j : j + 1], starts[j : j + 1], a, penalty)
        else:
            _place(table, 0, values, starts, a, penalty)
        size = 2 if weak_strong else r
        _tabulate_rates(table, size, hop)
        recurs = hop > 0 and status[i] == Status.CONVERGED
        _track(table, state[:size], steps[row(steps, i, count)], recurs, weak_strong, out[i])


@helper
def _track(
    table: Array, state: Array, steps: Array, recurs: bool, weak_strong: bool, out: Array
) -> None:
    """`state` holds z at a block of steps; the rows _SCALE and _SHIFT take that to a later one."""
    zero, one = zeros(table, 4), zeros(table)
    for block, k in enumerate(range(0, len(out), lanes(zero))):
        fresh = not (recurs and block % _RESTART)
        if fresh:
            _restart(table, state, load_first(zero, steps, k, len(steps) - k))
        for j in range(0, len(state), LANES):
            power, gain = load(one, table, (_POWER, j)), load(one, table, (_GAIN, j))
            store(one + 1 if fresh else power * load(one, table, (_SCALE, j)), table, (_SCALE, j))
            store(
                one if fresh else power * load(one, table, (_SHIFT, j)) + gain, table, (_SHIFT, j)
            )
        if weak_strong:
            ratio = _later(table, state, 0) / _later(table, state, 1)
        else:
            high, low = zero, splat(zero, np.inf)
            for j in range(len(state)):
                size = abs(_later(table, state, j))
                high, low = maximum(size, high), minimum(size, low)
            ratio = spread(high, low)
        store_first(ratio, out, k, len(out) - k)


@inline
def _later(table: Array, state: Array, j: int) -> Vector:
    return table[_SCALE, j] * load(zeros(table, 4), state, (j, 0)) + table[_SHIFT, j]


@inline
def _restart(table: Array, state: Array, steps: Vector) -> None:
    for j in range(len(state)):
        decay, log = splat(steps, table[_DECAY, j]), splat(steps, table[_LOG, j])
        rate = Rate(decay, log, splat(steps, table[_LIMIT, j]))
        store(filter_at(rate, splat(steps, table[_Z0, j]), steps), state, (j, 0))


@kernel
def stored_condition_chunk(s: Array, z: Array, weak_strong: bool, out: Array) -> None:
    """Condition numbers from z itself, for when the steps are too few to fill the lanes."""
    for i in range(len(out)):
        weak, strong = _extremes(s[row(s, i, len(out))]) if weak_strong else (0, 0)
        for k in range(out.shape[1]):
            out[i, k] = z[i, k, weak] / z[i, k, strong] if weak_strong else condition(z[i, k])


@kernel
def ridge_chunk(s: Array, l2: Array, status: Array, z: Array) -> None:
    """Spectra that share a penalty are one run, so that short ones fill the lanes too."""
    (count, r), zero = z.shape, zeros(z)
    run = z.size if len(s) == count and len(l2) == 1 else r
    fill(status, Status.CONVERGED)
    for i in range(0, count, run // r):
        values, out = shaped(s[row(s, i, count)], (run,)), shaped(z[i], (run,))
        penalty = l2[row(l2, i, count)]
        for at in range(0, run, lanes(zero)):
            value = load_first(zero, values, at, run - at)
            square = value * value + splat(zero, penalty)
            store_first(value / square, out, at, run - at)
            unsafe = ~(bits(square > 1 / _SAFE_SQUARE) & bits(square < _SAFE_SQUARE))
            for lane in range(min(lanes(zero), run - at) if unsafe % (1 << lanes(zero)) else 0):
                if unsafe >> lane & 1:
                    out[at + lane] = ridge_factor(values[at + lane], penalty)
                if not abs(values[at + lane]) < np.inf:
                    status[i + (at + lane) // r] = Status.NOT_FINITE
    for i in range(count):
        if status[i]:
            fill(z[i], np.nan)
