"""Filters at many steps, for a chunk of spectra.

Steps go in blocks that fill the vector lanes. Where they are evenly spaced, each block follows
from the last by the recursion, at one multiply-add an element; otherwise by the closed form.
"""

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, helper, inline, kernel
from ..linalg.arrays import fill
from ..simd import LANES, lanes, load, load_first, splat, store, store_first, zeros
from ..simd.views import shaped
from ..simd.workspace import Arena, arena, buffer, take
from ..status import Status
from .descent import Rate, filter_at
from .spectra import (
    DECAY,
    GAIN,
    LIMIT,
    LOG,
    POWER,
    ROWS,
    STRIP,
    Z0,
    Descents,
    check_spectra,
    evaluate_strip,
    place,
    spacing,
    table_shape,
    tabulate_rates,
)

# Blocks between fresh starts from the closed form, which stop rounding errors from adding up.
_RUN = 32
# Uneven steps do work on every element of a block, so they repay a longer one with less padding.
_BLOCK, _LONG_BLOCK = 64, 256


def filter_workspace(r: int) -> Array:
    return buffer((ROWS + 2) * (r + _LONG_BLOCK + 2 * STRIP) + LANES * STRIP)


@kernel
def filter_chunk(chunk: Descents, status: Array, stable_step: Array, z: Array, work: Array) -> None:
    """Fill z, (count, K, r)."""
    count, K, r = z.shape
    check_spectra(chunk.s, chunk.step_size, chunk.l2, chunk.z0, status, stable_step)
    recurs = K * r > 4 * _BLOCK and spacing(chunk.steps[0]) > 0
    if r < LANES <= K and not recurs:
        _by_strips(chunk, z, arena(work))
    else:
        block = _BLOCK if recurs or K * r < 4 * _LONG_BLOCK else _LONG_BLOCK
        _by_blocks(chunk, block, status, z, arena(work))
    for i in range(count):
        if status[i] == Status.NOT_FINITE:
            fill(shaped(z[i], (K * r,)), np.nan)


@inline
def _by_strips(chunk: Descents, z: Array, memory: Arena) -> None:
    """For short spectra, the lanes hold steps."""
    count, K, r = z.shape
    strip = take(memory, (r, STRIP))
    table = take(memory, table_shape(r))
    for i in range(count):
        place(table, 1, chunk, i, count, slice(r))
        tabulate_rates(table, r, 0.0)
        steps = chunk.steps[row(chunk.steps, i, count)]
        for k in range(0, K, STRIP):
            evaluate_strip(table, load_first(zeros(table, 4), steps, k, K - k), strip)
            out = z[i, k : k + STRIP]
            if r == 1:
                store_first(load(zeros(table, 4), strip, (0, 0)), shaped(z[i], (K,)), k, K - k)
                continue
            for j in range(r):
                for d in range(len(out)):
                    out[d, j] = strip[j, d]


@inline
def _by_blocks(chunk: Descents, block: int, status: Array, z: Array, memory: Arena) -> None:
    """A block is a run of z's memory: several steps of one instance, or several instances."""
    (count, K, r), steps = z.shape, chunk.steps
    depth, group = min(K, max(1, block // r)), max(1, block // (K * r))
    wanted, latest = take(memory, max(r, block) + STRIP), take(memory, max(r, block) + STRIP)
    table, out, hop = take(memory, table_shape(max(r, block))), shaped(z, (z.size,)), 0.0
    for first in range(0, count, group):
        members = range(first, min(first + group, count))
        if depth < K and (first == 0 or len(steps) > 1):
            hop = depth * spacing(steps[row(steps, first, count)])
        for i in members:
            place(table[:, (i - first) * depth * r :], depth, chunk, i, count, slice(r))
        tabulate_rates(table, len(members) * depth * r, hop)
        span = depth * (_RUN if hop and status[first] == Status.CONVERGED else 1)
        for k in range(0, K, span):
            for i in members:
                own = steps[row(steps, i, count), k : k + depth]
                _repeat_each(own, r, wanted[(i - first) * depth * r :])
            start, size = (first * K + k) * r, len(members) * min(depth, K - k) * r
            _evaluate(table, wanted, latest, out[start : start + size])
            if span > depth:
                _recur(table, latest[:size], out[start + size : start + min(span, K - k) * r])


@inline
def _repeat_each(steps: Array, r: int, out: Array) -> None:
    """It spills past its end, as `place` does."""
    for d in range(len(steps)):
        for j in range(0, r, LANES):
            store(splat(zeros(out), steps[d]), out, d * r + j)


@helper
def _evaluate(table: Array, steps: Array, latest: Array, out: Array) -> None:
    zero = zeros(table, 4)
    for i in range(0, len(out), lanes(zero)):
        decay, log = load(zero, table, (DECAY, i)), load(zero, table, (LOG, i))
        rate = Rate(decay, log, load(zero, table, (LIMIT, i)))
        z = filter_at(rate, load(zero, table, (Z0, i)), load(zero, steps, i))
        store(z, latest, i)
        store_first(z, out, i, len(out) - i)


@inline
def _recur(table: Array, latest: Array, out: Array) -> None:
    """Fill `out` with the blocks that follow the `latest`."""
    zero, size = zeros(table, 4), len(latest)
    for i in range(0, size, lanes(zero)):
        power, gain = load(zero, table, (POWER, i)), load(zero, table, (GAIN, i))
        z = load_first(zero, latest, i, size - i)
        for at in range(i, len(out), size):
            z = power * z + gain
            store_first(z, out, at, min(size - i, len(out) - at))
