"""Exact leave-one-out scores of ridge, for many penalties and targets from one SVD.

With h = l2 / (s² + l2) and c = Uᵀy, the fit without row i misses it by

    (residualᵢ + Σ Uᵢⱼ·hⱼ·cⱼ) / (slackᵢ + Σ Uᵢⱼ²·hⱼ)

where the residual and the slack, 1 − leverage, are those of least squares. Nothing here cancels as
l2 falls to 0.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, helper, inline, kernel
from ..filters.descent import ridge_factor
from ..filters.horizon import safe_range, take_path, weakest
from ..linalg.arrays import EPS, copy, copy_matrix, fill
from ..linalg.gram_spectra import WELL_CONDITIONED
from ..linalg.magnitudes import peak
from ..linalg.products import matmul
from ..selection import log_grid
from ..simd import LANES, load, load_first, maximum, sqrt, store, store_first, total, where, zeros
from ..simd.views import shaped
from ..simd.workspace import arena, buffer, padded, take

# Rows of X handled at once, so that a panel's errors stay in cache.
_ROWS_AT_ONCE = 256
# The default grid runs from where 1% of the strongest component is kept to where 99.9% of the
# weakest is.
_ABOVE, _BELOW = 1e2, 1e-3


class Fits(NamedTuple):
    """Blocks of a chunk: first of its designs, and then of its targets."""

    u: Array  # its rows are 0 where s is
    s: Array
    summaries: Array
    roots: Array
    free_rows: Array  # an instance without any has no slack
    y: Array
    coordinates: Array


class Panel(NamedTuple):
    """Some rows of one design. The last row of `damping` is 1, which gives plain least squares."""

    damping: Array  # h for each penalty
    u: Array
    slack: Array
    lightness: Array  # 1 / each row's weight
    inflation: Array  # 1 / (1 − leverage), for each penalty
    damped: Array
    errors: Array


def scores_workspace(r: int, penalties: int) -> Array:
    return buffer(
        2 * (r + penalties + 2 * LANES) * _ROWS_AT_ONCE + 2 * (penalties + 1) * (r + LANES)
    )


@kernel
def default_grids(s: Array, l2s: Array) -> None:
    for d in range(len(s)):
        top, bottom = (s[d, 0], s[d, weakest(s[d])]) if s[d, 0] else (1.0, 1.0)
        log_grid(_ABOVE * top * top, _BELOW / _ABOVE * (bottom / top) ** 2, l2s[d])


@kernel
def least_safe_penalties(fits: Fits, l2s: Array, scores: Array, out: Array, work: Array) -> None:
    """The last safe value in each instance's descending grid."""
    (count, A), zero = scores.shape, zeros(work)
    path = take_path(arena(work), padded(A, work))
    for i in range(count):
        s, grid = fits.s[row(fits.s, i, count)], l2s[row(l2s, i, count)]
        c, rank = fits.coordinates[row(fits.coordinates, i, count)], weakest(s) + 1
        for a in range(0, A, LANES):
            time = s[0] * s[0] / load_first(zero, grid, a, A - a)
            free, squares = zero + fits.free_rows[row(fits.free_rows, i, count)], zero
            for j in range(rank):
                relative = s[j] / s[0]
                unfitted = 1 / (1 + time * (relative * relative))
                coef = (c[j] * relative) * (time * unfitted)
                free, squares = free + unfitted, squares + coef * coef
            store(time, path.times, a)
            store(free, path.free_rows, a)
            store(squares, path.squares, a)
        copy(scores[i], path.scores)
        rows = fits.summaries[row(fits.summaries, i, count)].rows
        out[i] = grid[safe_range(path, A, rank, float(rows))[1]]


@kernel
def score_chunk(fits: Fits, l2s: Array, scores: Array, errors: Array, work: Array) -> None:
    """Weighted mean squared errors (count, A), and their standard errors over the rows."""
    (count, A), (_, r, n), groups = scores.shape, fits.u.shape, max(len(fits.u), len(l2s))
    fill(shaped(scores, (scores.size,)), 0.0)
    fill(shaped(errors, (errors.size,)), 0.0)
    for group in range(groups):
        d, staged = row(fits.u, group, groups), row(fits.summaries, group, groups)
        summary, roots = fits.summaries[staged], fits.roots[staged]
        for first in range(0, n, _ROWS_AT_ONCE):
            scratch, width = arena(work), padded(min(_ROWS_AT_ONCE, n - first), work)
            panel = Panel(
                take(scratch, (A + 1, padded(r, work))),
                take(scratch, (r, width)),
                take(scratch, width),
                take(scratch, width),
                take(scratch, (A + 1, width)),
                take(scratch, (A + 1, padded(r, work))),
                take(scratch, (A + 1, width)),
            )
            if not first:
                _tabulate_damping(fits.s[d], l2s[row(l2s, group, groups)], panel.damping)
            u, loaded = fits.u[d, :, first : first + width], -1
            for i in range(group * count // groups, (group + 1) * count // groups):
                has_slack = fits.free_rows[row(fits.free_rows, i, count)] > 0
                if has_slack != loaded:
                    least = _rounding_of_slack(fits.s[d], summary.rows) if has_slack else np.inf
                    _load_panel(u, summary, roots[first : summary.rows], least, panel)
                    loaded = has_slack
                at = row(fits.y, i, count)
                unit = max(peak(fits.y[at]), 1e-300)  # so that fourth powers stay in range
                y, coordinates = fits.y[at, first:], fits.coordinates[at]
                _add_errors(panel, y, coordinates, 1 / unit, scores[i], errors[i])
                if first + width >= n:
                    _average(summary, unit, scores[i], errors[i])


@inline
def _rounding_of_slack(s: Array, rows: int) -> float:
    """A u that came from a Gram matrix is orthogonal only to eps times that one's condition."""
    condition = min(s[0] / s[weakest(s)], WELL_CONDITIONED) if s[0] else 1.0
    return (8 * (len(s) + 8 + condition * condition) + rows) * EPS


@inline
def _average(summary: Any, unit: float, scores: Array, errors: Array) -> None:
    """From the weighted sums of the errors' second and fourth powers."""
    zero, share, A = zeros(scores), 1 / summary.weight, len(scores)
    for a in range(0, A, LANES):
        mean = share * load_first(zero, scores, a, A - a)
        variance = maximum(share * load_first(zero, errors, a, A - a) - mean * mean, 0)
        store_first(mean * unit * unit, scores, a, A - a)
        store_first(sqrt(variance * (1 / max(summary.rows - 1, 1))) * unit * unit, errors, a, A - a)


@inline
def _tabulate_damping(s: Array, l2s: Array, damping: Array) -> None:
    zero = zeros(damping)
    # A penalty too small to show in any fit stands for 0, and settles the 0/0 of an exact fit.
    least = max(1e-10 * float(s[weakest(s)]), 1e-300)
    for a in range(len(damping)):
        reciprocal = 1 / max(math.sqrt(l2s[a]), least) if a < len(l2s) else 0.0
        for j in range(0, len(s), LANES):
            ratio = load_first(zero, s, j, len(s) - j) * reciprocal
            store(1 / (1 + ratio * ratio), damping, (a, j))


@helper
def _load_panel(u: Array, summary: Any, roots: Array, least: float, panel: Panel) -> None:
    (r, width), zero, A = panel.u.shape, zeros(panel.u), len(panel.damping) - 1
    copy_matrix(u, panel.u)
    for j in range(r):
        for i in range(0, width, LANES):
            store(load(zero, panel.u, (j, i)) * load(zero, panel.u, (j, i)), panel.u, (j, i))
    matmul(panel.damping[:, :r], panel.u, panel.inflation)
    for i in range(0, width, LANES):
        root = load_first(zero, roots, i, len(roots) - i)
        store(where(root > 0, 1 / (root * root), 1), panel.lightness, i)
        slack = (
            1
            - root * root * (summary.centred / summary.weight)
            - load(zero, panel.inflation, (A, i))
        )
        slack = where(slack > least, slack, 0)
        store(slack, panel.slack, i)
        for a in range(A):
            room = slack + load(zero, panel.inflation, (a, i))
            store(where(room > 0, 1 / room, 0), panel.inflation, (a, i))
    copy_matrix(u, panel.u)


@helper
def _add_errors(
    panel: Panel, y: Array, coordinates: Array, scale: float, scores: Array, fourths: Array
) -> None:
    (r, width), zero, A = panel.u.shape, zeros(panel.u), len(scores)
    for j in range(0, r, LANES):
        c = scale * load_first(zero, coordinates, j, r - j)
        for a in range(A + 1):
            store(c * load(zero, panel.damping, (a, j)), panel.damped, (a, j))
    matmul(panel.damped[:, :r], panel.u, panel.errors)
    for i in range(0, width, LANES):
        residual = scale * load_first(zero, y, i, len(y) - i) - load(zero, panel.errors, (A, i))
        store(where(load(zero, panel.slack, i) > 0, residual, 0), panel.errors, (A, i))
    for a in range(A):
        second = fourth = zero
        for i in range(0, width, LANES):
            error = load(zero, panel.errors, (A, i)) + load(zero, panel.errors, (a, i))
            error *= load(zero, panel.inflation, (a, i))
            square = error * error
            second += square
            fourth += square * (square * load(zero, panel.lightness, i))
        scores[a] += total(second)
        fourths[a] += total(fourth)


@kernel
def apply_ridge(s: Array, l2: Array, coordinates: Array, out: Array) -> None:
    """Apply each instance's ridge filter."""
    (count, r), zero = out.shape, zeros(out)
    for i in range(count):
        values, c = s[row(s, i, count)], coordinates[row(coordinates, i, count)]
        for j in range(0, r, LANES):
            z = ridge_factor(load_first(zero, values, j, r - j), l2[row(l2, i, count)])
            store_first(z * load_first(zero, c, j, r - j), out, (i, j), r - j)
