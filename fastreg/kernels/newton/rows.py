"""A loss's terms for each row, from the linear predictors of finished fits."""

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, inline, kernel
from ..losses import Loss
from ..simd import LANES, Vector, iota, load_first, store_first, total, where, zeros
from ..simd.workspace import stack


@inline
def _part(block: Array, i: int, count: int, j: int, absent: float) -> Vector:
    zero, values = zeros(stack(1, np.float64)), block[row(block, i, count)]
    return load_first(zero, values, j, len(values) - j) if len(values) else zero + absent


@kernel
def sum_rows(
    loss: Loss,
    eta: Array,
    y: Array,
    weights: Array,
    offset: Array,
    deviance: Array,
    scores: Array,
    curvatures: Array,
) -> None:
    """`eta` lacks the offset. Unless empty, the last two get weight·slope and weight·curvature."""
    count, n = eta.shape
    for i in range(count):
        sums = zeros(eta)
        for j in range(0, n, LANES):
            weight = where(iota(sums) < n - j, _part(weights, i, count, j, 1.0), 0)
            at = where(
                weight > 0, _part(eta, i, count, j, 0.0) + _part(offset, i, count, j, 0.0), 0
            )
            target = where(weight > 0, _part(y, i, count, j, 0.0), 0)
            sums += where(weight > 0, weight * loss.value(at, target), 0)
            if len(scores):
                score, curvature = loss.slope(at, target), loss.curvature(at, target)
                store_first(where(weight > 0, weight * score, 0), scores, (i, j), n - j)
                store_first(where(weight > 0, weight * curvature, 0), curvatures, (i, j), n - j)
        deviance[i] = 2 * total(sums)
