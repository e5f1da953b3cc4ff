"""The lasso with few columns, one instance in each vector lane.

Sweeps of soft-threshold steps guess the support, and an exact solve on it is checked against the
optimality conditions. An instance that fails a few rounds of that is left to the general solver.
"""

from typing import NamedTuple

import numpy as np

from ..chunks import row
from ..compiler.jit import Array, inline, kernel
from ..linalg.lane_algebra import (
    Layout,
    Upcoming,
    add_product,
    fetch,
    flipped,
    get,
    lane_factorise,
    lane_gram,
    lane_solve,
    layout_of,
    put,
    to_lanes,
)
from ..simd import LANES, Vector, bits, maximum, prefetch, sqrt, where, zeros
from ..simd.views import shaped
from ..simd.workspace import Arena, arena, buffer, stack, take
from ..status import Status
from .gap import Sums, add_column, gap_at, rounding_cost, tolerated
from .problem import PENALTY, Settings, noise, unit_column

#: Beyond these, a register's worth of instances no longer fits the cache.
MOST_COLUMNS, MOST_ELEMENTS = 16, 2048
_ROUNDS, _SWEEPS = 4, 10
#: The most iterations that an instance spends here.
MOST_ITERATIONS = _ROUNDS * (_SWEEPS + 1)
# Squared lengths between this and its reciprocal can be multiplied and divided freely.
_SAFE = 1e-60
_PREFETCHED_ROWS = 64


class Instances(NamedTuple):
    """Each array is (size, LANES); the last four have one row."""

    gram: Array
    system: Array  # the Gram matrix of the support, and then its factors
    target: Array  # Xᵀy
    w: Array
    correlation: Array  # Xᵀ(y − Xw)
    # For sweeps, divided by ‖xⱼ‖² + l2: xⱼᵀy, l1, and the Gram entries from column j + 1 round.
    scaled: Array
    cycle: Array  # w, twice over
    solution: Array
    spare: Array
    l1: Array
    l2: Array
    squares: Array  # of y
    gap: Array


def lanes_workspace(n: int, p: int) -> Array:
    return buffer((n * p + n + 3 * p * p + 9 * p + 4) * LANES)


@inline
def _take_group(memory: Arena, p: int) -> Instances:
    squares, rows = take(memory, (2, p * p, LANES)), take(memory, (4, p, LANES))
    scaled, doubles = take(memory, (p * (p + 1), LANES)), take(memory, (2, 2 * p, LANES))
    one = take(memory, (4, 1, LANES))
    vectors = rows[0], rows[1], rows[2], scaled, doubles[0], rows[3], doubles[1]
    return Instances(squares[0], squares[1], *vectors, one[0], one[1], one[2], one[3])


@kernel
def lasso_lanes(
    X: Array,
    transposed: bool,
    y: Array,
    l1: Array,
    l2: Array,
    settings: Settings,
    coef: Array,
    gap: Array,
    n_iter: Array,
    status: Array,
    work: Array,
) -> bool:
    """Solve the PENDING instances that are easy, and say whether any is left."""
    (count, p), n, memory = coef.shape, y.shape[1], arena(work)
    layout, place, left = layout_of(n, p, transposed), stack(1, np.intp), False
    group, flat = _take_group(memory, p), shaped(X, (count, n * p))
    columns, targets = take(memory, (n * p, LANES)), take(memory, (n, LANES))
    eps = np.finfo(coef.dtype).eps if coef.itemsize == 4 else 0.0
    for first in range(0, count, LANES):
        end, place[0] = min(first + LANES, count), 0
        upcoming = shaped(flat[end:], (min(LANES, count - end) * n * p,)), place
        to_lanes(flat[first:end], columns, upcoming)
        to_lanes(y[first:end], targets, upcoming)
        for lane in range(LANES):
            i = min(first + lane, count - 1)
            group.l1[0, lane] = l1[row(l1, i, count)]
            group.l2[0, lane] = l2[row(l2, i, count)]
        _load(group, columns, layout, targets, upcoming)
        awaited = (1 << (end - first)) - 1
        for turn in range(1, _ROUNDS + 1):
            _sweep(group, settings.low, upcoming)
            if turn == 1:
                for j in range(0, min(n, _PREFETCHED_ROWS) * LANES, LANES):
                    prefetch(y, (end, j))
            _solve_on_support(group, noise(n), upcoming)
            solved = awaited & _certify(group, settings, noise(n), eps)
            awaited ^= solved
            for lane in range(end - first):
                if solved >> lane & 1:
                    i = first + lane
                    for j in range(p):
                        coef[i, j] = group.w[j, lane]
                    gap[i], n_iter[i] = group.gap[0, lane], turn * (_SWEEPS + 1)
                    status[i] = Status.CONVERGED
            if not awaited:
                break
        left |= awaited != 0
    return left


@inline
def _load(group: Instances, X: Array, layout: Layout, y: Array, upcoming: Upcoming) -> None:
    n, p, G = len(y), len(group.w), group.gram
    zero = squares = zeros(G)
    lane_gram(X, layout, G, upcoming)
    for j in range(p):
        for i in range(j):
            put(G, j * p + i, get(G, i * p + j))
        put(group.target, j, zero)
        put(group.w, j, zero)
    add_product(X, flipped(layout), y, 1.0, group.target)
    for j in range(p):
        inverse, at = 1 / (get(G, j * p + j) + get(group.l2, 0)), j * (p + 1)
        put(group.scaled, at, inverse * get(group.target, j))
        put(group.scaled, at + 1, inverse * get(group.l1, 0))
        for i in range(j + 1, j + p):
            put(group.scaled, at + 1 + i - j, inverse * get(G, j * p + (i if i < p else i - p)))
    for i in range(n):
        squares += get(y, i) * get(y, i)
    put(group.squares, 0, squares)


@inline
def _sweep(group: Instances, low: float, upcoming: Upcoming) -> None:
    """Coordinate descent. Each sum takes the newest coefficient last, so only that term waits."""
    p, scaled, cycle = len(group.w), group.scaled, group.cycle
    for j in range(p):
        put(cycle, j, get(group.w, j))
    newest = get(group.w, p - 1)
    for _ in range(_SWEEPS):
        fetch(upcoming, 8)
        for j in range(p):
            at = j * (p + 1)
            ahead, l1 = get(scaled, at), get(scaled, at + 1)
            for i in range(1, p - 1):
                ahead -= get(scaled, at + 1 + i) * get(cycle, j + i)
            if p > 1:
                ahead -= get(scaled, at + p) * newest
            newest = PENALTY.prox(ahead, 1.0, unit_column(l1, low))
            put(cycle, j, newest)
            put(cycle, j + p, newest)
    for j in range(p):
        put(group.w, j, get(cycle, j))


@inline
def _signed(size: Vector, sign: Vector) -> Vector:
    return where(sign > 0, size, where(sign < 0, -size, 0))


@inline
def _solve_on_support(group: Instances, noise: float, upcoming: Upcoming) -> None:
    """Replace w by the minimiser with its support and signs, with 0 wherever a sign flips."""
    p, G = len(group.w), group.gram
    l1, squares = get(group.l1, 0), get(group.squares, 0)
    for j in range(p):
        w = get(group.w, j)
        put(group.solution, j, where(w != 0, get(group.target, j) - _signed(l1, w), 0))
        put(group.system, j * p + j, get(G, j * p + j))
        for i in range(j + 1, p):
            put(group.system, j * p + i, where(w * get(group.w, i) != 0, get(G, j * p + i), 0))
    lane_factorise(group.system, get(group.l2, 0), _SAFE, group.spare, upcoming)
    lane_solve(group.system, group.solution, upcoming)
    for j in range(p):
        exact = get(group.solution, j)
        # What rounding alone could produce is 0, as it must be at l1_max.
        exact = where(exact * exact * get(G, j * p + j) > noise**2 * squares, exact, 0)
        put(group.w, j, where(exact * get(group.w, j) > 0, exact, 0))
        put(group.correlation, j, get(group.target, j))
    add_product(G, (p, p, 1, p), group.w, -1.0, group.correlation)


@inline
def _certify(group: Instances, settings: Settings, noise: float, eps: float) -> int:
    """Record each lane's relative gap, and return those that are optimal, as bits."""
    p, l1, l2, squares = len(group.w), get(group.l1, 0), get(group.l2, 0), get(group.squares, 0)
    zero = explained = zeros(group.w)
    sums = Sums(zero, zero, zero, zero, zero)
    safe = bits(squares > _SAFE) & bits(squares < 1 / _SAFE)
    for j in range(p):
        w, correlation = get(group.w, j), get(group.correlation, j)
        size = get(group.gram, j * p + j)
        safe &= bits(size > _SAFE) & bits(size < 1 / _SAFE) & bits(w * w < 1 / _SAFE)
        explained += w * (correlation + get(group.target, j))
        norm = sqrt(size)
        share = 1 / norm
        column = unit_column(l1 * share, settings.low)
        sums = add_column(sums, w * norm, correlation * share, l2 * share * share, column)
    slack, penalty = noise * (sqrt(squares) + sums.length), sums.lasso + 0.5 * sums.ridge
    gap = gap_at(sums, 1.0, squares, slack) + rounding_cost(penalty, sums.length, eps)
    objective = 0.5 * maximum(squares - explained, 0) + penalty
    put(group.gap, 0, where(gap < objective, gap / objective, 1))
    met = bits(gap <= tolerated(objective, squares, settings.tol, 0.0))
    return safe & met & bits(sums.excess <= slack)
