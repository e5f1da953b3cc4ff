"""Many weightings of one X, in lanes.

With X = Q·T, each system QᵀWQ is the weights times the outer products of Q's rows. It is as well
conditioned as the weights allow, whatever X is, so it needs no refinement.
"""

from typing import NamedTuple

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, inline, kernel
from ..design.lanes import gather, lane_intercept
from ..linalg.arrays import copy, fill
from ..linalg.lane_algebra import get, lane_factorise, lane_solve, put, to_lanes, unpack_triangle
from ..linalg.products import matmul
from ..linalg.row_sums import combine
from ..simd import (
    LANES,
    bits,
    iota,
    list_places,
    load,
    load_first,
    prefetch,
    store,
    store_first,
    total,
    where,
    zeros,
)
from ..simd.views import shaped
from ..simd.workspace import arena, buffer, padded, take
from .normal_equations import UNPOLISHED, refinements, safe_square
from .normal_lanes import deliver, lanes_in_range

# A direction whose rows have less than this share of the mean weight is left to QR.
_LEAST_SHARE = 0.02
# While at most this share of the weights is not 1, summing those rows beats a matrix product.
_MOST_EXCESS = 0.4
# Targets are fetched so many instances ahead.
_AHEAD = 4


class Whitened(NamedTuple):
    """With an intercept, X is centred and Q has one more column, which is constant."""

    Q: Array  # (n, q), orthonormal
    pairs: Array  # each row's products qᵢ·qⱼ for i ≥ j, by columns of that triangle
    whole: Array  # their sum over all rows. Zeros pad both to whole registers.
    penalty: Array  # ‖w‖² as a form in Q's coordinates, packed alike
    back: Array  # from those coordinates to w, and last to the constant
    means: Array  # of X's columns


def reweighted_workspace(n: int, q: int) -> Array:
    return buffer((3 * n + 2 * q * q + 8 * q + 7 * LANES) * LANES)


@kernel
def solve_reweighted(
    design: Whitened,
    y: Array,
    weights: Array,
    l2: Array,
    coef: Array,
    intercept: Array,
    status: Array,
    work: Array,
) -> bool:
    """Solve the instances that can be solved, and return whether any is left PENDING."""
    (count, p), (n, q), memory = coef.shape, design.Q.shape, arena(work)
    given, weighted = take(memory, (LANES, padded(n, work))), take(memory, (LANES, padded(n, work)))
    sides = take(memory, (LANES, q))
    sums, system = take(memory, (LANES, len(design.whole))), take(memory, (q * q + LANES, LANES))
    excess, places = take(memory, weighted.shape[1]), take(memory, n, np.uint32)
    step, spare = take(memory, (q, LANES)), take(memory, (2 * q, LANES))
    fit, means = take(memory, (p + 1, LANES)), take(memory, (p + 1, LANES))
    penalty, totals = take(memory, (1, LANES)), take(memory, (2, LANES))
    zero, safe, left = zeros(work), safe_square(work), False
    fill(shaped(given, (given.size,)), 0.0)
    for j in range(p):
        put(means, j, zero + design.means[j])
    for first in range(0, count, LANES):
        members = min(LANES, count - first)
        mostly_ones = True
        for lane in range(members):
            own, target = given[lane], y[row(y, first + lane, count)]
            copy(weights[first + lane], own)
            totals[0, lane], totals[1, lane] = _weigh(target, own, q > p, weighted[lane])
            mostly_ones = mostly_ones and _sum_excess(
                design, target, own, excess, places, sums[lane]
            )
        if not mostly_ones:
            matmul(given[:members, :n], design.pairs, sums)
        matmul(weighted[:members, :n], design.Q, sides)
        to_lanes(sums[:members], system, None)
        to_lanes(sides[:members], step, None)
        gather(l2, 0.0, first, count, penalty, None)
        solved, least = -1, _LEAST_SHARE / n * get(totals, 0)
        for j in range(q):
            solved &= bits(get(system, j * q - j * (j - 1) // 2) > least)
        for k in range(len(design.penalty)):
            put(system, k, get(system, k) + get(penalty, 0) * design.penalty[k])
        unpack_triangle(system, q)
        magnification = lane_factorise(system, zero, safe, spare, None)
        solved &= bits(refinements(magnification, q, UNPOLISHED, zero, zero, work) == 0)
        lane_solve(system, step, None)
        matmul(design.back, step, fit)
        put(means, p, get(fit, p) + get(totals, 1))
        level = lane_intercept(means, fit[:p], coef)
        store_first(level, intercept, first, members)
        solved &= lanes_in_range(fit[:p], safe, coef) & bits(abs(level) < np.finfo(coef.dtype).max)
        left |= deliver(fit[:p], solved, coef[first:], status[first : first + members])
    return left


@inline
def _sum_excess(
    design: Whitened, y: Array, weights: Array, excess: Array, places: Array, out: Array
) -> bool:
    """The system, from the rows whose weight is not 1; or False if there are too many."""
    n, zero, size = len(y), zeros(out), 0
    for i in range(0, len(weights), LANES):
        prefetch(y, i + _AHEAD * n)
        difference = where(iota(zero) < n - i, load(zero, weights, i) - 1, 0)
        store(difference, excess, i)
        size = list_places(difference != 0, i, places, size)
    if size > _MOST_EXCESS * n:
        return False
    combine(design.pairs, excess, shaped(places, (size,)), out)
    for j in range(0, len(out), LANES):
        store(load(zero, out, j) + load(zero, design.whole, j), out, j)
    return True


@inline
def _weigh(y: Array, weights: Array, centre: bool, out: Array) -> tuple[float, float]:
    """out = weights·(y − mean). Returns the total weight, and the mean: 0 unless centred."""
    n, mean = len(y), 0.0
    zero = weight = weighted = zeros(out)
    for i in range(0, n, LANES):
        prefetch(y, i + _AHEAD * n)
        own = load(zero, weights, i)
        value = where(
            own > 0,
            own * (load(zero, y, i) if i + LANES <= n else load_first(zero, y, i, n - i)),
            0,
        )
        store(value, out, i)
        weight, weighted = weight + own, weighted + value
    if centre:
        mean = total(weighted) / total(weight)
        for i in range(0, n, LANES):
            store(load(zero, out, i) - mean * load(zero, weights, i), out, i)
    return total(weight), mean
