"""The exact bias² and variance of gradient descent and of ridge, for a chunk of spectra.

A filter z leaves the share 1 − s·z of the signal unfitted, and passes noise·z. Lanes hold
steps or penalties; if those are too few to fill them, a spectrum, or else instances.
"""

from typing import NamedTuple

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, helper, inline, kernel
from ..linalg.arrays import fill
from ..linalg.lane_algebra import from_lanes, get, put
from ..linalg.magnitudes import peak
from ..simd import (
    LANES,
    Vector,
    any_lane,
    lanes,
    load,
    load_down,
    load_first,
    maximum,
    splat,
    store,
    store_first,
    total,
    where,
    zeros,
)
from ..simd.views import shaped
from ..simd.workspace import arena, buffer, padded, take
from ..status import Status
from .descent import Rate, powers_of, rate_of, stability
from .spectra import of_lanes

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
    status: Array
    stable_step: Array


def risk_workspace(r: int, K: int) -> Array:
    return buffer(_ROWS * (r + LANES) + 2 * (K + 1) * LANES)


@kernel
def risk_chunk(model: Model, prediction: bool, curves: Curves, work: Array) -> None:
    (s, signal, noise, path, step_size, l2), (bias2, variance, risk, status, stable_step) = (
        model,
        curves,
    )
    count, r, descent = len(status), s.shape[1], len(step_size) > 0
    table = take(arena(work), (_ROWS, padded(r, work)))
    zero = zeros(table)
    for i in range(count):
        values, truth = s[row(s, i, count)], signal[row(signal, i, count)]
        a: Vector = step_size[row(step_size, i, count)] if descent else 0.0
        penalty: Vector = l2[row(l2, i, count)] if descent else 0.0
        status[i], stable_step[i] = stability(peak(values) + 0 * peak(truth), a, penalty)
        if status[i] == Status.NOT_FINITE:
            fill(bias2[i], np.nan)
            fill(variance[i], np.nan)
            fill(risk[i], np.nan)
            continue
        for j in range(0, r, LANES):
            some = load_first(zero, values, j, r - j), load_first(zero, truth, j, r - j)
            terms = Model(*some, noise[row(noise, i, count)], path, a, penalty)
            _tabulate(table, j, terms, prediction, descent)
        _sum_terms(table, r, descent, path[row(path, i, count)], bias2[i], variance[i])
        _add(curves, i, 1)


@kernel
def risk_across_instances(model: Model, prediction: bool, curves: Curves, work: Array) -> None:
    """As `risk_chunk`, for instances that share their path. Other blocks have 1 row or all."""
    (count, K), memory, zero = curves.risk.shape, arena(work), zeros(work)
    table, peaks = take(memory, (_ROWS, LANES)), take(memory, (1, LANES))
    missed, passed = take(memory, (K, LANES)), take(memory, (K, LANES))
    path, descent, status = model.path[0], len(model.step_size) > 0, curves.status
    fill(status, Status.CONVERGED)
    for i in range(0, count, LANES):
        a = of_lanes(zero, model.step_size, i) if descent else zero
        l2 = of_lanes(zero, model.l2, i) if descent else zero
        most = nans = zero
        for j in range(model.s.shape[1]):
            s, signal = load_down(zero, model.s, i, j), load_down(zero, model.signal, i, j)
            most, nans = maximum(abs(s), most), nans + 0 * s + 0 * signal
            noise = of_lanes(zero, model.noise, i)
            _tabulate(table, 0, Model(s, signal, noise, path, a, l2), prediction, descent)
            for k in range(K):
                bias, noise = _errors(zero, table, 0, descent, splat(zero, path[k]))
                put(missed, k, (get(missed, k) if j else zero) + bias * bias + nans)
                put(passed, k, (get(passed, k) if j else zero) + noise * noise + nans)
        from_lanes(missed, curves.bias2[i : i + LANES])
        from_lanes(passed, curves.variance[i : i + LANES])
        curvature = most * most + l2 + nans
        if descent:
            store_first(2 / curvature, curves.stable_step, i, count - i)
        if any_lane(where(a * curvature <= 2, 0, 1) > 0):
            put(peaks, 0, most + nans)
            for at in range(i, min(i + LANES, count)):
                step_size = model.step_size[row(model.step_size, at, count)] if descent else 0.0
                penalty = model.l2[row(model.l2, at, count)] if descent else 0.0
                status[at] = stability(peaks[0, at - i], step_size, penalty)[0]
    _add(curves, 0, count)


@inline
def _add(curves: Curves, first: int, instances: int) -> None:
    size, zero = instances * curves.risk.shape[1], zeros(curves.risk)
    bias2, variance = shaped(curves.bias2[first], (size,)), shaped(curves.variance[first], (size,))
    for k in range(0, size, lanes(zero)):
        both = load_first(zero, bias2, k, size - k) + load_first(zero, variance, k, size - k)
        store_first(both, shaped(curves.risk[first], (size,)), k, size - k)


@inline
def _tabulate(
    table: Array,
    j: int,
    terms: Model,
    prediction: bool,
    descent: bool,
) -> None:
    """Fill the table from column j on. `terms` holds a register of each block but the path."""
    (s, signal, noise, _, step_size, l2), zero = terms, zeros(table)
    weight = s if prediction else zero + 1
    lost = where(s == 0, 1, 1 / (1 + s * (s / l2)) if any_lane(l2 > 0) else zero)
    store(weight * signal * lost, table, (_LOST, j))
    store(weight * signal * (1 - lost), table, (_SIGNAL, j))
    store(where(s == 0, 0, weight * noise), table, (_NOISE, j))
    if descent:
        rate = rate_of(s, step_size, l2)
        store(rate.decay, table, (_DECAY, j))
        store(rate.log, table, (_LOG, j))
        store(rate.limit, table, (_LIMIT, j))
    else:
        store(where(s == 0, 0, 1 / s), table, (_LIMIT, j))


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
