"""Grids, random splits, held-out scores and the choice of a penalty."""

import math
from typing import NamedTuple

import numpy as np

from .chunks import row
from .compiler.jit import Array, inline, kernel
from .linalg.arrays import fill
from .linalg.row_sums import combine, find_support
from .losses import Loss
from .shuffle import random_order
from .simd import LANES, iota, load, total, where, zeros
from .simd.workspace import arena, buffer, padded, take

# Held-out rows predicted at a time.
_PANEL = 64
# A score that fell by less than this share over the grid's last decade has levelled off. Near a
# penalty of 0 it is smooth, so all lower penalties together could gain a ninth of that.
_LEVEL = 1e-3


@inline
def log_grid(top: float, ratio: float, out: Array) -> None:
    """Log-spaced values from `top` down to ratio·top."""
    factor, value = ratio ** (1 / max(len(out) - 1, 1)), top
    for k in range(len(out)):
        out[k] = value
        value *= factor


@kernel
def deal(weights: Array, seed: int, first: int, order: Array, out: Array) -> None:
    """Give each row of positive weight its place in each shuffle of those rows, and others -1.

    So rows of weight 0 change nothing, as if they had been dropped.
    """
    for d in range(len(weights)):
        present = 0
        for weight in weights[d]:
            present += weight > 0
        for draw in range(out.shape[1]):
            random_order(seed, first + draw, order[:present])
            seen = 0
            for i in range(weights.shape[1]):
                out[d, draw, i] = order[seen] if weights[d, i] > 0 else -1
                seen += weights[d, i] > 0


def scoring_workspace(p: int) -> Array:
    """Zeros, since the last panel's idle lanes are read."""
    return np.zeros_like(buffer((p + 5) * _PANEL + 2 * (p + LANES)))


@kernel
def held_out_errors(
    loss: Loss,
    X: Array,
    y: Array,
    offset: Array,
    held: Array,
    paths: tuple[Array, Array],
    out: Array,
    work: Array,
) -> None:
    """Sum the deviance of each path, (count, A, p) and (count, A), with the weights `held`."""
    (coef, intercept), n, memory = paths, X.shape[1], arena(work)
    (count, A, p), designs = coef.shape, max(len(X), len(held))
    rows, places = take(memory, _PANEL, np.uint32), take(memory, padded(p, out), np.uint32)
    panel, w = take(memory, (p, _PANEL)), take(memory, len(places))
    weight, observed = take(memory, _PANEL), take(memory, _PANEL)
    known, predicted = take(memory, _PANEL), take(memory, _PANEL)
    for errors in out:
        fill(errors, 0.0)
    for d in range(designs):
        own, weights, size = X[row(X, d, designs)], held[row(held, d, designs)], 0
        for r in range(n):
            if weights[r] > 0:
                rows[size], weight[size] = r, weights[r]
                for j in range(p):
                    panel[j, size] = own[r, j]
                size += 1
            if size < _PANEL and (r < n - 1 or size == 0):
                continue
            for i in range(d * count // designs, (d + 1) * count // designs):
                for k in range(size):
                    observed[k] = y[row(y, i, count), rows[k]]
                    known[k] = offset[row(offset, i, count), rows[k]] if offset.size else 0.0
                for a in range(A):
                    for j in range(p):
                        w[j] = coef[i, a, j]
                    support, zero = places[: find_support(w, places)], zeros(w)
                    combine(panel, w, support, predicted[: padded(size, w)])
                    sums = zero
                    for k in range(0, size, LANES):
                        eta = load(zero, predicted, k) + load(zero, known, k) + intercept[i, a]
                        value = load(zero, weight, k) * loss.value(eta, load(zero, observed, k))
                        sums += where(iota(zero) < size - k, value, 0)
                    out[i, a] += 2 * total(sums)
            size = 0


@kernel
def average_folds(errors: Array, sizes: Array, mean: Array, standard_error: Array) -> None:
    """From each fold's summed errors, (folds, count, A), and a block of its weight, (m, folds)."""
    for i in range(len(mean)):
        own, weight, folds = sizes[row(sizes, i, len(mean))], 0.0, 0
        for size in own:
            weight, folds = weight + size, folds + (size > 0)
        for a in range(mean.shape[1]):
            summed = spread = 0.0
            for k in range(len(own)):
                summed += errors[k, i, a]
            for k in range(len(own)):
                if own[k] > 0 and summed != 0:  # relative, as squares of squares can overflow
                    share = errors[k, i, a] / summed * (weight / own[k])
                    spread += own[k] * (share - 1) ** 2
            mean[i, a] = summed / weight
            standard_error[i, a] = abs(mean[i, a]) * math.sqrt(spread / weight / (folds - 1))


@kernel
def count_selected(coef: Array, status: Array, counts: Array, worst: Array) -> None:
    """Sum over the draws, which are the second of three axes. A NaN makes its count NaN."""
    for d in range(len(coef)):
        fill(counts[d], 0.0)
        fill(worst[d], 0)
        for draw in range(coef.shape[1]):
            for j, w in enumerate(coef[d, draw]):
                counts[d, j] += (w != 0) + 0 * w
            for j, code in enumerate(status[d, draw]):
                worst[d, j] = max(worst[d, j], code)


class Choice(NamedTuple):
    """For each instance."""

    penalty: Array
    at_edge: Array
    too_short: Array  # the least penalty beats the others, and is above 0
    falling: Array  # lower penalties would score better, if the grid descends


@kernel
def choose_penalties(grids: Array, scores: Array, errors: Array, one_se: bool, out: Choice) -> None:
    """Ties go to the larger penalty, and a score that is not finite gives NaN."""
    for i in range(len(scores)):
        grid, score, best, finite = grids[row(grids, i, len(scores))], scores[i], 0, True
        least = most = grid[0]
        fall = score[0] - score[-1]  # over the last decade
        for a in range(len(grid)):
            finite &= abs(score[a]) < np.inf
            least, most = min(least, grid[a]), max(most, grid[a])
            if score[a] < score[best] or (score[a] == score[best] and grid[a] > grid[best]):
                best = a
            if grid[a] >= 10 * grid[-1]:
                fall = score[a] - score[-1]
        chosen = grid[best] if finite else np.nan
        out.at_edge[i], out.too_short[i] = chosen in (least, most), 0 < chosen == least < most
        near = finite and score[-1] - score[best] <= errors[i, -1] < fall
        out.falling[i] = (out.too_short[i] or near) and fall > _LEVEL * abs(score[-1])
        if one_se and finite:
            for a in range(len(grid)):
                if score[a] <= score[best] + errors[i, best]:
                    chosen = max(chosen, grid[a])
        out.penalty[i] = chosen
