"""Gradient descent on many small, tall designs, from start to end for a register's worth at once.

Their eigenvectors then never leave the cache, however long the chunk. Each kernel leaves PENDING
the instances that are ill-conditioned or fail, and returns at once if the first group all are.
"""

import math
from typing import NamedTuple

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, helper, inline, kernel
from ..filters import stopping
from ..filters.paths import filter_chunk
from ..filters.spectra import Descents
from ..linalg.arrays import copy, dot, fill
from ..linalg.gram_spectra import CANCELLED, rotate, sorted_spectra
from ..linalg.lane_eigen import eigen_words
from ..linalg.magnitudes import is_squarable, peak
from ..linalg.products import matvec
from ..simd import LANES
from ..simd.views import oriented, shaped
from ..simd.workspace import Arena, arena, buffer, take
from ..status import PENDING, Status


class TallDesigns(NamedTuple):
    """Blocks of a chunk, in which each instance has its own X."""

    X: Array
    transposed: bool
    y: Array
    worst: Array  # the relative error of X's worst column
    step_size: Array  # empty for the default


class LaneSpectra(NamedTuple):
    store: Array
    s: Array  # NaN for an instance that is left
    coordinates: Array
    work: Array


class Stops(NamedTuple):
    """For each instance."""

    coef: Array
    top: Array  # the largest singular value
    steps: Array
    condition: Array
    status: Array


def spectra_workspace(n: int, p: int, K: int) -> Array:
    return buffer(eigen_words(p) + n + LANES * (p * (p + K + 4) + 16))


@inline
def _take_spectra(memory: Arena, p: int) -> LaneSpectra:
    store, work = take(memory, (1, eigen_words(p))), take(memory, LANES * (p * p + 1))
    return LaneSpectra(store, take(memory, (LANES, p)), take(memory, (LANES, p)), work)


@helper
def _diagonalise(problems: TallDesigns, first: int, size: int, spectra: LaneSpectra) -> bool:
    """Find the spectra and the coordinates of y. Returns whether any are sound."""
    X, count, s = problems.X[first : first + size], len(problems.X), spectra.s[:size]
    if not sorted_spectra(X, problems.transposed, spectra.store, s, spectra.work):
        return False
    for k in range(size):
        y = problems.y[row(problems.y, first + k, count)]
        matvec(oriented(X[k], not problems.transposed), y, spectra.coordinates[k])
    rotate(spectra.store, shaped(spectra.coordinates, (size, 1, s.shape[1])), True, spectra.work)
    for k in range(size):
        for j in range(s.shape[1]):
            spectra.coordinates[k, j] /= s[k, j]
        sound = s[k, -1] > problems.worst[row(problems.worst, first + k, count)] * s[k, 0]
        if not (sound and is_squarable(s[k, 0]) and is_squarable(peak(spectra.coordinates[k]))):
            fill(s[k], np.nan)
    return True


@inline
def _to_units(problems: TallDesigns, i: int, unit: float, s: Array) -> float:
    """Divide instance i's spectrum by the unit in which the default step is 1. Returns its step."""
    for j in range(len(s)):
        s[j] /= unit
    given = problems.step_size
    return given[row(given, i, len(problems.X))] * unit * unit if len(given) else 1.0


@kernel
def descend_in_lanes(
    problems: TallDesigns,
    steps: Array,
    l2: Array,
    out: Array,
    status: Array,
    work: Array,
    filter_work: Array,
) -> None:
    """Fill out, (count, K, p), from `steps` that have 1 row or all."""
    (count, K, p), memory = out.shape, arena(work)
    spectra, z = _take_spectra(memory, p), take(memory, (LANES, K, p))
    units, step_sizes = take(memory, LANES), take(memory, LANES)
    penalties, stable = take(memory, LANES), take(memory, LANES)
    for first in range(0, count, LANES):
        size = min(LANES, count - first)
        if not _diagonalise(problems, first, size, spectra):
            if first == 0:
                return
            continue
        for k in range(size):
            own = l2[row(l2, first + k, count)]
            units[k] = math.hypot(spectra.s[k, 0], math.sqrt(own))
            step_sizes[k] = _to_units(problems, first + k, units[k], spectra.s[k])
            penalties[k] = own / units[k] / units[k]
        wanted = steps[first : first + size] if len(steps) > 1 else steps
        chunk = Descents(
            spectra.s[:size], wanted, step_sizes[:size], penalties[:size], shaped(z, (1, 0))
        )
        filter_chunk(chunk, status[first : first + size], stable, z[:size], filter_work)
        for k in range(size):
            for at in range(K):
                for j in range(p):
                    z[k, at, j] *= spectra.coordinates[k, j] * (1 / units[k])
        rotate(spectra.store, z[:size], False, spectra.work)
        copy(shaped(z, (size * K * p,)), shaped(out[first], (size * K * p,)))
        for i in range(first, first + size):
            status[i] = PENDING if status[i] else 0


@kernel
def stop_in_lanes(
    problems: TallDesigns,
    rules: stopping.Rule,
    max_steps: float,
    weak_strong: bool,
    out: Stops,
    work: Array,
    filter_work: Array,
) -> None:
    """For the rules that need only the spectrum."""
    (count, p), memory = out.coef.shape, arena(work)
    spectra, fitted = _take_spectra(memory, p), take(memory, problems.y.shape[1])
    step_sizes, outside = take(memory, LANES), take(memory, LANES)
    rows, allowance = take(memory, LANES), take(memory, LANES)
    safe = stopping.Safe(take(memory, LANES), take(memory, LANES))
    for first in range(0, count, LANES):
        size, part = min(LANES, count - first), slice(first, first + LANES)
        if not _diagonalise(problems, first, size, spectra):
            if first == 0:
                return
            continue
        s, c, coef = spectra.s[:size], spectra.coordinates[:size], out.coef[part]
        _find_outside(problems, first, spectra, coef, fitted, outside)
        for k in range(size):
            own = stopping.rule_of(rules, first + k, count)
            rows[k], allowance[k], safe.first[k], safe.last[k] = own.rows, own.allowance, 0, np.inf
            out.top[first + k] = s[k, 0]
            step_sizes[k] = _to_units(problems, first + k, s[k, 0], s[k])
        steps, status = out.steps[part], out.status[part]
        runs = stopping.Runs(s, step_sizes[:size], c, outside[:size], max_steps)
        rule = stopping.Rule(
            rules.kind, rows[:size], allowance[:size], rules.curvature, rules.slope
        )
        stopping.stop_chunk(runs, rule, safe, steps, status, filter_work)
        at_stop = s, step_sizes[:size], steps, weak_strong, c
        stopping.filter_at_stop(*at_stop, coef, out.condition[part], status, filter_work)
        for k in range(size):
            status[k] = PENDING if status[k] == Status.NOT_FINITE else status[k]
            for j in range(p):
                coef[k, j] /= out.top[first + k]
        rotate(spectra.store, shaped(coef, (size, 1, p)), False, spectra.work)


@inline
def _find_outside(
    problems: TallDesigns, first: int, spectra: LaneSpectra, coef: Array, fitted: Array, out: Array
) -> None:
    """The squared residuals of least squares. `coef` and `fitted` are scratch."""
    (size, p), solved = coef.shape, False
    for k in range(size):
        y, c = problems.y[row(problems.y, first + k, len(problems.X))], spectra.coordinates[k]
        whole = dot(y, y)
        out[k] = whole - dot(c, c)
        if not out[k] < CANCELLED * whole:
            continue
        if not solved:
            for lane in range(size):
                for j in range(p):
                    coef[lane, j] = spectra.coordinates[lane, j] / spectra.s[lane, j]
            rotate(spectra.store, shaped(coef, (size, 1, p)), False, spectra.work)
            solved = True
        matvec(oriented(problems.X[first + k], problems.transposed), coef[k], fitted)
        for i in range(len(y)):
            fitted[i] -= y[i]
        out[k] = dot(fitted, fitted)
