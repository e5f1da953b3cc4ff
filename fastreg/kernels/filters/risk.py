"""The exact bias² and variance of gradient descent and of ridge, for a chunk of spectra.

A filter z leaves the share 1 − s·z of the signal unfitted, and passes noise·z. Lanes hold
steps or penalties, unless those are too few to fill them.
"""

from typing import NamedTuple

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, helper, inline, kernel
from ..linalg.arrays import fill
from ..linalg.magnitudes import peak
from ..simd import (
    LANES,
    Vector,
    lanes,
    load,
    load_first,
    splat,
    store,
    store_first,
    total,
    where,
    zeros,
)
from ..simd.workspace import arena, buffer, padded, take
from ..status import Status
from .descent import Rate, powers_of, rate_of, ridge_factor, stability

# Rows of the scratch table. `_LOST` is the part of the signal that is never fitted, as where s is
# 0, and `_SIGNAL` is the rest. `_LIMIT` is the limit of the filter, or 1/s for ridge.
_LOST, _SIGNAL, _NOISE, _DECAY, _LOG, _LIMIT, _ROWS = range(7)


class Model(NamedTuple):
    """Blocks of a chunk."""

    s: Array
    signal: Array
    noise: Array
    path: Array  # steps, or penalties if `step_size` is empty
    step_size: Array
    l2: Array


class Curves(NamedTuple):
    bias2: Array
    variance: Array
    risk: Array


def risk_workspace(r: int) -> Array:
    return buffer(_ROWS * (r + LANES))


@kernel
def risk_chunk(
    model: Model, prediction: bool, curves: Curves, status: Array, stable_step: Array, work: Array
) -> None:
    (s, signal, noise, path, step_size, l2), (bias2, variance, risk) = model, curves
    count, r, descent = len(status), s.shape[1], len(step_size) > 0
    table = take(arena(work), (_ROWS, padded(r, work)))
    zero = zeros(table)
    for i in range(count):
        values, truth = s[row(s, i, count)], signal[row(signal, i, count)]
        a = step_size[row(step_size, i, count)] if descent else 0.0
        penalty = l2[row(l2, i, count)] if descent else 0.0
        status[i], stable_step[i] = stability(peak(values) + 0 * peak(truth), a, penalty)
        if status[i] == Status.NOT_FINITE:
            fill(bias2[i], np.nan)
            fill(variance[i], np.nan)
            fill(risk[i], np.nan)
            continue
        for j in range(0, r, LANES):
            value = load_first(zero, values, j, r - j)
            weight = value if prediction else zero + 1
            whole = weight * load_first(zero, truth, j, r - j)
            lost = where(value == 0, 1, 1 / (1 + value * (value / penalty)) if penalty else zero)
            store(whole * lost, table, (_LOST, j))
            store(whole * (1 - lost), table, (_SIGNAL, j))
            store(where(value == 0, 0, weight * noise[row(noise, i, count)]), table, (_NOISE, j))
            if descent:
                rate = rate_of(value, a, penalty)
                store(rate.decay, table, (_DECAY, j))
                store(rate.log, table, (_LOG, j))
                store(rate.limit, table, (_LIMIT, j))
            else:
                store(ridge_factor(value, 0.0), table, (_LIMIT, j))
        _sum_terms(table, r, descent, path[row(path, i, count)], bias2[i], variance[i])
        for k in range(risk.shape[1]):
            risk[i, k] = bias2[i, k] + variance[i, k]


@helper
def _sum_terms(
    table: Array, r: int, descent: bool, path: Array, bias2: Array, variance: Array
) -> None:
    zero, wide, K = zeros(table), zeros(table, 2), len(path)
    if r * (K + lanes(wide) // 2) <= K * (padded(r, table) + LANES):
        for k in range(0, K, lanes(wide)):
            at, missed, passed = load_first(wide, path, k, K - k), wide, wide
            for j in range(r):
                bias, noise = _errors(wide, table, j, descent, at)
                missed, passed = missed + bias * bias, passed + noise * noise
            store_first(missed, bias2, k, K - k)
            store_first(passed, variance, k, K - k)
        return
    for k in range(K):
        squares = zero, zero
        for j in range(0, r, LANES):
            errors = _errors(zero, table, j, descent, splat(zero, path[k]))
            squares = squares[0] + errors[0] * errors[0], squares[1] + errors[1] * errors[1]
        bias2[k], variance[k] = total(squares[0]), total(squares[1])


@inline
def _errors(like: Vector, table: Array, j: int, descent: bool, at: Vector) -> tuple[Vector, Vector]:
    """The signal that is missed, and the noise that is passed, at steps or penalties `at`."""
    limit = _read(like, table, _LIMIT, j)
    if descent:
        rate = Rate(_read(like, table, _DECAY, j), _read(like, table, _LOG, j), limit)
        unfitted, z = powers_of(rate, at)
    else:
        ratio = at * limit * limit
        kept = 1 / (1 + ratio)
        unfitted, z = where(ratio > 1, 1 - kept, ratio * kept), kept * limit
    missed = _read(like, table, _LOST, j) + _times(_read(like, table, _SIGNAL, j), unfitted)
    return missed, _times(_read(like, table, _NOISE, j), z)


@inline
def _read(like: Vector, table: Array, name: int, j: int) -> Vector:
    """One register of a row; or, for a vector of steps, which is wider, one element."""
    return splat(like, table[name, j]) if lanes(like) > LANES else load(like, table, (name, j))


@inline
def _times(size: Vector, share: Vector) -> Vector:
    """It is 0 for a size of 0 even if the share has diverged."""
    return where(size == 0, 0, size * share)
