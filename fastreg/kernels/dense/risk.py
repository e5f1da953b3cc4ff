"""The exact bias² and variance of gradient descent and of ridge, for a chunk of spectra.

A filter z leaves the share 1 − s·z of the signal unfitted, and passes noise·z. Lanes hold
steps or penalties, unless those are too few to fill them.
"""

import numpy as np

from ..base.chunks import row
from ..base.jit import Array, helper, inline, kernel
from ..base.simd import (
    LANES,
    Vector,
    load,
    load_first,
    splat,
    store,
    store_first,
    total,
    where,
    zeros,
)
from ..base.status import Status
from ..base.workspace import arena, padded, take
from ..descent.filters import Rate, leap, rate_of, ridge_factor, stability
from ..linalg.arrays import fill

# Rows of the scratch table. `_KEPT` is the share of the signal that l2 never lets descent fit.
_S, _SIGNAL, _NOISE, _KEPT, _DECAY, _LOG, _LIMIT, _ROWS = range(8)


def risk_workspace(r: int) -> Array:
    return np.empty(_ROWS * (r + LANES) + 16)


@kernel
def risk_chunk(
    s: Array,
    signal: Array,
    noise: Array,
    path: Array,
    step_size: Array,
    l2: Array,
    prediction: bool,
    bias2: Array,
    variance: Array,
    status: Array,
    stable_step: Array,
    work: Array,
) -> None:
    """`path` holds steps, or penalties if `step_size` is empty."""
    count, r, descent = len(status), s.shape[1], len(step_size) > 0
    table = take(arena(work), (_ROWS, padded(r, work)))
    zero = zeros(table)
    for i in range(count):
        values, truth = s[row(s, i, count)], signal[row(signal, i, count)]
        a = step_size[row(step_size, i, count)] if descent else 0.0
        penalty = l2[row(l2, i, count)] if descent else 0.0
        status[i], stable_step[i] = stability(values, truth, a, penalty)
        if status[i] == Status.NOT_FINITE:
            fill(bias2[i], np.nan)
            fill(variance[i], np.nan)
            continue
        for j in range(0, r, LANES):
            value = load_first(zero, values, j, r - j)
            weight = value if prediction else zero + 1
            store(value, table, (_S, j))
            store(weight * load_first(zero, truth, j, r - j), table, (_SIGNAL, j))
            store(weight * noise[row(noise, i, count)], table, (_NOISE, j))
            if descent:
                rate = rate_of(value, a, penalty)
                store(_unfitted(value, zero + penalty), table, (_KEPT, j))
                store(rate.decay, table, (_DECAY, j))
                store(rate.log, table, (_LOG, j))
                store(rate.limit, table, (_LIMIT, j))
        _sum_terms(table, r, descent, path[row(path, i, count)], bias2[i], variance[i])


@inline
def _unfitted(s: Vector, l2: Vector) -> Vector:
    """l2 / (s² + l2), without overflow; 1 at s = 0."""
    return where(s == 0, 1, 1 / (1 + s * (s / l2)))


@helper
def _sum_terms(
    table: Array, r: int, descent: bool, path: Array, bias2: Array, variance: Array
) -> None:
    zero, K = zeros(table), len(path)
    across = r * padded(K, table) <= K * (padded(r, table) + LANES)
    for k in range(0, K, LANES if across else 1):
        at = load_first(zero, path, k, K - k) if across else splat(zero, path[k])
        missed = passed = zero
        for j in range(0, r, 1 if across else LANES):
            s = _read(table, _S, j, across)
            if descent:
                decay, log = _read(table, _DECAY, j, across), _read(table, _LOG, j, across)
                power, z = leap(Rate(decay, log, _read(table, _LIMIT, j, across)), at)
                kept = _read(table, _KEPT, j, across)
                unfitted = where(s == 0, 1, kept + (1 - kept) * power)
            else:
                unfitted, z = _unfitted(s, at), ridge_factor(s, at)
            missed += _square(_read(table, _SIGNAL, j, across), unfitted)
            passed += _square(where(s == 0, 0, _read(table, _NOISE, j, across)), z)
        if across:
            store_first(missed, bias2, k, K - k)
            store_first(passed, variance, k, K - k)
        else:
            bias2[k], variance[k] = total(missed), total(passed)


@inline
def _read(table: Array, name: int, j: int, one: bool) -> Vector:
    return splat(zeros(table), table[name, j]) if one else load(zeros(table), table, (name, j))


@inline
def _square(size: Vector, share: Vector) -> Vector:
    """(size·share)², which is 0 for a size of 0 even if the share has diverged."""
    return where(size == 0, 0, (size * share) * (size * share))
