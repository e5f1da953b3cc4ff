"""Scoring paths on held-out rows, and choosing a penalty from the scores."""

import math

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, allocating, inline, kernel
from ..linalg.arrays import fill
from ..linalg.row_sums import combine, find_support
from ..selection import at_edge
from ..simd import LANES, load_first, total, zeros
from ..simd.workspace import padded

# Held-out rows predicted at a time.
_PANEL = 64


@allocating
def held_out_errors(
    X: Array, y: Array, held: Array, coef: Array, intercept: Array, out: Array
) -> None:
    """Sum the squared errors of each path, (count, A, p), with the weights `held`."""
    (count, A, p), n = coef.shape, X.shape[1]
    designs, width = max(len(X), len(held)), padded(p, out)
    rows, places = np.empty(_PANEL, np.uint32), np.empty(width, np.uint32)
    panel, w = np.zeros((p, _PANEL)), np.zeros(width)
    observed, weight, predicted = np.empty(_PANEL), np.empty(_PANEL), np.empty(_PANEL)
    fill(out.ravel(), 0.0)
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
                for a in range(A):
                    for j in range(p):
                        w[j] = coef[i, a, j]
                    combine(
                        panel, w, places[: find_support(w, places)], predicted[: padded(size, w)]
                    )
                    out[i, a] += _squared_error(observed[:size], predicted, intercept[i, a], weight)
            size = 0


@inline
def _squared_error(observed: Array, predicted: Array, intercept: float, weight: Array) -> float:
    zero = sums = zeros(observed)
    for k in range(0, len(observed), LANES):
        left = len(observed) - k
        error = (
            load_first(zero, observed, k, left) - load_first(zero, predicted, k, left) - intercept
        )
        sums += load_first(zero, weight, k, left) * error * error
    return total(sums)


@kernel
def choose_penalties(
    errors: Array,
    sizes: Array,
    l1s: Array,
    one_se: bool,
    scores: Array,
    score_errors: Array,
    chosen: Array,
    edge: Array,
) -> None:
    """From each fold's summed errors, (folds, count, A), and weight. Ties go to the larger l1."""
    for i in range(len(l1s)):
        best, lowest, margin = 0, np.inf, 0.0
        for a in range(l1s.shape[1]):
            scores[i, a], score_errors[i, a] = score, error = _over_folds(
                errors[:, i, a], sizes[:, i]
            )
            if score < lowest or (score == lowest and l1s[i, a] > l1s[i, best]):
                best, lowest, margin = a, score, error
        chosen[i], edge[i] = l1s[i, best], at_edge(l1s[i], best)
        for a in range(l1s.shape[1] if one_se else 0):
            if _over_folds(errors[:, i, a], sizes[:, i])[0] <= lowest + margin:
                chosen[i] = max(chosen[i], l1s[i, a])


@inline
def _over_folds(errors: Array, sizes: Array) -> tuple[float, float]:
    """The weighted mean of the folds' mean errors, and its standard error."""
    weight = summed = spread = 0.0
    folds = 0
    for k in range(len(sizes)):
        weight, summed, folds = weight + sizes[k], summed + errors[k], folds + (sizes[k] > 0)
    for k in range(len(sizes)):
        if sizes[k] > 0 and summed > 0:  # relative, since squares of squares could overflow
            spread += sizes[k] * (errors[k] / summed * (weight / sizes[k]) - 1) ** 2
    return summed / weight, summed / weight * math.sqrt(spread / weight / (folds - 1))
